import type { ColumnDef, NativeType } from "../../schema/model.ts";
import type { TypeMap } from "../contract/types.ts";
import type { Server } from "./connect/settings.ts";
import { parseType } from "./native-types.ts";

/** The row format that takes the widest rows and keys, whatever the server's default is. */
export const TABLE_OPTIONS = "engine = InnoDB row_format = dynamic";

// In its strict mode, InnoDB refuses a table unless its widest row fits half a page. A long column counts as 41 bytes
// there, since a longer value can be stored elsewhere, so a table can have 196 of them.
const [ROW_BYTES, LONG_BYTES] = [8050, 41];

const fixedBytes: [RegExp, number][] = [
  [/^(tinyint|year|enum|set|bit)/, 1],
  [/^smallint/, 2],
  [/^(mediumint|date$|time\b)/, 3],
  [/^(int|float)/, 4],
  [/^(bigint|double|datetime|timestamp)/, 8],
];

function bytesOf({ type, length = Infinity, bytes = Infinity, collation = "" }: NativeType): number {
  if (type.startsWith("decimal")) return Math.ceil((Number(/\d+/.exec(type)) * 4) / 9);
  const character = /^utf8(mb3)?_/.test(collation) ? 3 : collation.startsWith("utf") ? 4 : 1;
  const fixed = fixedBytes.find(([pattern]) => pattern.test(type))?.[1];
  return fixed ?? Math.min(length * character + 1, bytes + 1, LONG_BYTES);
}

const sum = (columns: readonly ColumnDef[]): number => columns.reduce((total, { type }) => total + bytesOf(type), 0);
const roomFor = (columns: readonly ColumnDef[]): number => ROW_BYTES - columns.length / 8;

export const isTooWide = (columns: readonly ColumnDef[]): boolean => sum(columns) > roomFor(columns);

export const needsMyisam = ({ strictRows = false }: Server, columns: readonly ColumnDef[]): boolean =>
  strictRows && isTooWide(columns);

/**
 * Shares a row's bytes among its text columns. At level 0 a column takes ASCII, at 1 any text of a quarter the length,
 * and at 2 it stays as it is.
 */
function narrowed(columns: ColumnDef[], levels: readonly number[]): ColumnDef[] {
  const texts = columns.filter(
    ({ type }, at) => levels[at]! < 2 && /^(varchar|\w*text)\b/.test(type.type) && bytesOf(type) === LONG_BYTES,
  );
  const share = Math.floor((roomFor(columns) - sum(columns) + sum(texts)) / texts.length) - 1;
  return columns.map((column, at) => {
    if (share < 4 || !texts.includes(column)) return column;
    const [length, collation] = levels[at] ? [share >> 2, column.type.collation] : [share, "ascii_bin"];
    return { ...column, type: parseType(`varchar(${length})`, collation) };
  });
}

/** MyISAM's keys hold 1,000 bytes. The only VARCHARs at level 2 are those of keys. */
function withShortKeys(columns: ColumnDef[], levels: readonly number[]): ColumnDef[] {
  const keys = columns.filter(({ type }, at) => levels[at] === 2 && type.type.startsWith("varchar"));
  const most = Math.floor(240 / keys.length);
  return columns.map((column) =>
    keys.includes(column) && column.type.length! > most
      ? { ...column, type: parseType(`varchar(${most})`, column.type.collation) }
      : column,
  );
}

export const fitStrictRow: TypeMap["fitRow"] = (table, given, levels) => {
  if (!isTooWide(given)) return { columns: given };
  const reason = "InnoDB allows this many long columns only to a user with SESSION_VARIABLES_ADMIN";
  const columns = narrowed(given, levels);
  return isTooWide(columns)
    ? { columns: withShortKeys(given, levels), notice: `"${table}" is a MyISAM table: ${reason}` }
    : { columns, notice: `"${table}" has short VARCHARs for its text: ${reason}` };
};
