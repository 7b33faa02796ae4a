import { KirkeError } from "../../../../common/error.ts";
import {
  escaped,
  fieldText,
  type KeyedColumn,
  splitRows,
  strictDecoder,
  unreadableError,
} from "../../read/unreadable.ts";
import type { Blocks } from "../../schema/model.ts";
import type { Texts } from "../contract/driver.ts";
import { CSV, copyOut } from "./copy.ts";
import type { PostgresDriver } from "./driver.ts";

/** The COPY option that has the server send text as the bytes that it stores. */
export const AS_STORED = "encoding 'SQL_ASCII'";

const HINT = 'Name the encoding that the text is in, as in encoding: "windows-1252".';

/** Whether Kirke decodes the text itself. SQL_ASCII means that the server knows no encoding. */
export function readsBytes({ server, intent, location }: PostgresDriver): boolean {
  if (server.encoding !== "UTF8") return server.encoding === "SQL_ASCII" || intent.encoding !== undefined;
  if (intent.encoding === undefined || /^utf-?8$/i.test(intent.encoding)) return false;
  throw new KirkeError("usage", `cannot read ${location.label} as ${intent.encoding}: all its text is UTF-8`, {
    hint: "Leave `encoding` out.",
  });
}

/** The rows of a query of the catalog, whose defaults, labels and comments are in the same encoding as the tables' text. */
export async function decodedTexts(driver: PostgresDriver, sql: string): Promise<Texts[]> {
  if (driver.intent.use !== "read" || !readsBytes(driver)) return driver.texts(sql);
  const [utf8, given] = [await strictDecoder(), await strictDecoder(driver.intent.encoding)];
  const decoded = (field: string): string | null => {
    const bytes = Buffer.from(field, "latin1");
    const text = utf8(bytes) ?? given(bytes);
    if (text !== undefined) return fieldText(text);
    const what = `a definition or comment is not ${driver.intent.encoding ?? "UTF-8"}: ${bytes.toString().slice(0, 80)}`;
    throw new KirkeError("data", `cannot read ${driver.location.label}: ${what}`, { hint: HINT });
  };
  const blocks = await Array.fromAsync(copyOut(driver.client, `copy (${sql}) to stdout (${CSV}, ${AS_STORED})`));
  return blocks.flatMap(({ bytes }) => splitRows(bytes.toString("latin1")).map((row) => row.map(decoded)));
}

/** A code page has bytes that stand for no character, which the server stores but cannot convert. */
function isUndefinedByte({ intent, server }: PostgresDriver, error: unknown): error is KirkeError {
  const code = error instanceof KirkeError && (error.cause as { code?: string })?.code;
  return intent.use === "read" && code === "22P05" && server.encoding !== "UTF8";
}

export function withEncodingHint(driver: PostgresDriver, error: unknown): unknown {
  if (isUndefinedByte(driver, error) && error.message.startsWith("cannot read")) error.hint = HINT;
  return error;
}

/**
 * Passes blocks on. The server does not say which row has an undefined byte, so after that failure the row is looked
 * for in `stored`, which gives the rows as the bytes that the server stores.
 */
export async function* namingUndefinedByte(
  driver: PostgresDriver,
  blocks: Blocks,
  columns: readonly KeyedColumn[],
  stored: () => Blocks,
): Blocks {
  try {
    yield* blocks;
  } catch (error) {
    const sequence = isUndefinedByte(driver, error) && error.message.match(/\b0x[\da-f]{2}\b/g);
    if (!sequence) throw error;
    const wanted = String.fromCharCode(...sequence.map(Number));
    const reason = `${driver.server.encoding} has no character for ${sequence.join(" ")}`;
    await driver.restart();
    let row = 0;
    for await (const { bytes } of stored()) {
      for (const fields of splitRows(bytes.toString("latin1"))) {
        const at = fields.findIndex((field) => field.includes(wanted));
        row++;
        if (at >= 0)
          throw unreadableError(columns, { row, values: fields.map(escaped).map(fieldText), at, reason }, HINT);
      }
    }
    throw error;
  }
}
