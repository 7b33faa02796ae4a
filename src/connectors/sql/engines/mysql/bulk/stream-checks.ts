import { KirkeError } from "../../../../../common/error.ts";
import { splitRows } from "../../../read/unreadable.ts";
import type { Block } from "../../../schema/model.ts";
import type { Load } from "../../contract/bulk.ts";
import type { Server } from "../connect/settings.ts";
import { ROUNDED } from "../types.ts";

const rounded = new RegExp(ROUNDED);

/** The field is JSON inside CSV, so its strings are between doubled quotes. */
const mayBeRounded = (field: string): boolean =>
  /[\d.]{16}|\d[eE]/.test(field) &&
  rounded.test(
    field
      .slice(1)
      .replace(/\\\\|\\""/g, "")
      .replace(/""[^"]*""/g, ""),
  );

/**
 * Another MySQL's rows, up to a value that the server would change with no warning: a number in JSON, even as MySQL
 * printed it, or a NULL that becomes the current time. The failure sends the table by way of DuckDB, which checks all.
 */
export async function* checkedStream(
  { mariadb }: Server,
  { columns, fresh }: Load,
  blocks: AsyncIterable<Block>,
): AsyncGenerator<Block> {
  const checks = columns.flatMap(({ type: { type }, required }, at): ((fields: string[]) => boolean)[] => {
    if (type === "json" && !mariadb) return [(fields) => mayBeRounded(fields[at]!)];
    return required && !fresh && type.startsWith("timestamp") ? [(fields) => fields[at] === "NULL"] : [];
  });
  for await (const block of blocks) {
    const rows = checks.length > 0 ? splitRows(block.bytes.toString("latin1")) : [];
    if (checks.some((changes) => rows.some(changes))) throw new KirkeError("data", "the server would change a value");
    yield block;
  }
}
