import type { ColumnDef, NativeType } from "../model.ts";
import { parseType } from "./types.ts";

// In its strict mode, InnoDB refuses a table unless its widest row fits half a page. A long column counts as 41 bytes
// there, since a longer value can be stored elsewhere, so a table can have 196 of them.
const [ROW_BYTES, LONG_BYTES] = [8050, 41];

function bytesOf({ type, holds, length = Infinity, bytes = Infinity, members, numeral }: NativeType): number {
  if (numeral || type.startsWith("decimal")) return Number(/\d+/.exec(type)) / 2 + 2;
  if (members) return 2;
  return ["VARCHAR", "BLOB", "JSON"].includes(holds) ? Math.min(length * 4 + 1, bytes + 1, LONG_BYTES) : 8;
}

/**
 * Shares a row's bytes among its text columns, if they would be too many. At level 0 a column takes ASCII, at 1 any
 * text of a quarter the length, and at 2 it stays as it is. True if any was narrowed.
 */
export function narrowText(columns: ColumnDef[], levels: readonly (number | undefined)[]): boolean {
  const sum = (some: ColumnDef[]): number => some.reduce((total, { type }) => total + bytesOf(type), 0);
  const room = ROW_BYTES - columns.length / 8;
  if (sum(columns) <= room) return false;
  const texts = columns.filter(
    ({ type }, at) => (levels[at] ?? 0) < 2 && /^(varchar|\w*text)\b/.test(type.type) && bytesOf(type) === LONG_BYTES,
  );
  const share = Math.floor((room - sum(columns) + sum(texts)) / texts.length) - 1;
  if (texts.length === 0 || share < 4) return false;
  for (const column of texts) {
    column.type = levels[columns.indexOf(column)]
      ? parseType(`varchar(${share >> 2})`, column.type.collation)
      : parseType(`varchar(${share})`, "ascii_bin");
  }
  return true;
}
