import { isUtf8 } from "node:buffer";
import { KirkeError } from "../../../common/error.ts";
import type { ConnectorContext } from "../../connector.ts";
import type { Blocks } from "../schema/model.ts";

/** A source's column. `key` marks those of the primary key, by which a message names a row. */
export interface KeyedColumn {
  name: string;
  key?: boolean;
}

/** A row with a value that no other database or task could take. */
export interface Unreadable {
  /** Counted from 1. */
  row: number;
  /** The row as the source printed it, and the place of that value in it. */
  values: (string | null)[];
  at: number;
  reason: string;
}

export function unreadableError(columns: readonly KeyedColumn[], unreadable: Unreadable, hint: string): KirkeError {
  const { row, values, at, reason } = unreadable;
  const key = columns.flatMap(({ name, key }, index) => (key ? `${name}=${values[index]}` : []));
  const column = columns[at]!.name;
  const place = `row ${row}${key.length > 0 ? ` (${key.join(", ")})` : ""}, column "${column}"`;
  return new KirkeError("data", `${place}: ${reason}`, { row, column, hint });
}

/** Sets rows aside if the task skips errors, and otherwise throws for the first. `remedy` says how to read it. */
export async function refuseRows(
  io: ConnectorContext,
  columns: readonly KeyedColumn[],
  rows: readonly Unreadable[],
  remedy: string,
): Promise<void> {
  if (rows.length === 0) return;
  const hint = `${remedy} To set such rows aside, give the read or the copy onError: "skip".`;
  if (!io.reject) throw unreadableError(columns, rows[0]!, hint);
  const rejects = rows.map(({ row, values, at, reason }) => {
    const item = `{${columns.map(({ name }, index) => `${JSON.stringify(name)}:${JSON.stringify(values[index])}`)}}`;
    return { reason, item, line: row, column: columns[at]!.name };
  });
  await io.reject(rejects);
}

/** The rows of a block of the spool's CSV, as fields with their quotes. */
export function splitRows(csv: string): string[][] {
  const rows: string[][] = [];
  let [fields, start] = [[] as string[], 0];
  for (const { 0: token, index } of csv.matchAll(/"[^"]*"|[,\n]/g)) {
    if (token.length > 1) continue;
    fields.push(csv.slice(start, index));
    start = index + 1;
    if (token === ",") continue;
    rows.push(fields);
    fields = [];
  }
  return rows;
}

export const fieldText = (field: string): string | null =>
  field.startsWith('"') ? field.slice(1, -1).replaceAll('""', '"') : field === "NULL" ? null : field;

/** Bytes that were read as Latin-1, for a message. */
export const escaped = (field: string): string =>
  field.replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);

export const NAME_ENCODING = 'Name its encoding, as in encoding: "windows-1252".';

/** Gives the text of bytes, or undefined if they are not valid in the encoding. */
export type Decode = (bytes: Buffer) => string | undefined;

export async function strictDecoder(encoding = "utf-8"): Promise<Decode> {
  if (/^utf-?8$/i.test(encoding)) return (bytes) => (isUtf8(bytes) ? bytes.toString() : undefined);
  const iconv = (await import("iconv-lite")).default;
  const ascii = 'NULL,"0\\x\n';
  if (!iconv.encodingExists(encoding) || iconv.decode(Buffer.from(ascii), encoding) !== ascii) {
    throw new KirkeError("usage", `"${encoding}" is not an encoding that a database's text can be in`, {
      hint: 'Use a name such as "utf-8", "windows-1252" or "shift_jis".',
    });
  }
  return (bytes) => {
    const text = iconv.decode(bytes, encoding, { stripBOM: false });
    return text.includes("\uFFFD") ? undefined : text;
  };
}

/**
 * Whole rows of the spool's CSV as UTF-8, less those that are refused for their text. `encoding` is that of the columns
 * for which `encoded` is true, or without it of each value that is not UTF-8. A query's columns may be known only once
 * its rows come.
 */
export async function* validText(
  io: ConnectorContext,
  blocks: Blocks,
  columns: readonly KeyedColumn[] | (() => readonly KeyedColumn[]),
  encoding?: string,
  encoded?: readonly boolean[],
): Blocks {
  const [given, utf8] = [await strictDecoder(encoding), await strictDecoder()];
  const counts = { utf8: 0, given: 0 };
  const decode = (field: string, at: number): string | undefined => {
    if (!/[\x80-\xff]/.test(field)) return field;
    const bytes = Buffer.from(field, "latin1");
    if (encoded) return (encoded[at] ? given : utf8)(bytes);
    const text = utf8(bytes);
    counts[text === undefined ? "given" : "utf8"]++;
    return text ?? given(bytes);
  };
  let row = 0;
  for await (const block of blocks) {
    if (!encoding && isUtf8(block.bytes)) {
      row += block.rows;
      yield block;
      continue;
    }
    const [lines, refused] = [[] as string[], [] as Unreadable[]];
    for (const fields of splitRows(block.bytes.toString("latin1"))) {
      const texts = fields.map(decode);
      const at = texts.indexOf(undefined);
      row++;
      if (at < 0) lines.push(`${texts.join(",")}\n`);
      else {
        const values = texts.map((text, index) => fieldText(text ?? escaped(fields[index]!)));
        const expected = encoding && (encoded?.[at] ?? true) ? `valid ${encoding}` : "UTF-8";
        refused.push({ row, values, at, reason: `the text is not ${expected}` });
      }
    }
    await refuseRows(io, typeof columns === "function" ? columns() : columns, refused, NAME_ENCODING);
    if (lines.length > 0) yield { bytes: Buffer.from(lines.join("")), rows: lines.length };
  }
  if (encoding && counts.given > 0 && counts.utf8 > 0)
    io.notice(`${counts.given} values were read as ${encoding}, and ${counts.utf8} that are valid UTF-8 as that`);
}
