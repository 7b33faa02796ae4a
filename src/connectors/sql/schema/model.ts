import type { Column, Table } from "../../../staging/table.ts";
import type { ColumnDef, Default, Engine, NativeType, TableDef, TableName } from "../../../types/definition.ts";
import type { ConnectorContext } from "../../connector.ts";

export type * from "../../../types/definition.ts";

/** The tables that a read wants, and those that the user has asked it to leave out. */
export interface TableChoice {
  tables: TableName[];
  leftOut?: TableName[];
}

export type TriggerEvent = "insert" | "update" | "delete";

/** A trigger of a target's table that is in force. */
export interface TargetTrigger {
  /** For people, as in `trigger count_comments`. */
  what: string;
  table: TableName;
  events: readonly TriggerEvent[];
  /** A write cannot be right while it is in force. */
  unsupported?: boolean;
  /** The statements that turn it off and on again inside a transaction, or why there are none. */
  switch: { off: string; on: string } | { refusal: string };
}

export const ALL_EVENTS: readonly TriggerEvent[] = ["insert", "update", "delete"];

/** The read that rows are for, and the name of these rows in its progress if it has several parts. */
export interface ReadContext {
  io: ConnectorContext;
  part?: string;
}

export interface TableSelection extends ReadContext {
  table: TableDef;
  since?: { column: ColumnDef; value: unknown };
  ownRows?: boolean;
}

/** A table, or a query with its parameters. */
export type RowSelection =
  TableSelection | (ReadContext & { table?: undefined; query: string; params: readonly unknown[] });

/** Rows that another database can load as they are, without DuckDB. */
export type BulkStream = ServerStream | FileStream;

export type FileStream = Omit<ServerStream, "open"> & { file: string; table: string };

export interface ServerStream {
  engine: Engine;
  columns: readonly Column[];
  /** The named columns, in the engine's binary format or the CSV of `spool.ts`. With `zoned`, each instant has its zone. */
  open(names: readonly string[], format: "binary" | "csv", zoned?: boolean): Blocks;
}

/** Rows as bytes. The CSV that a source gives ends with a whole row in each block. */
export interface Block {
  bytes: Buffer;
  rows: number;
}

export type Blocks = AsyncIterable<Block>;

/** What goes into one table. `table` may be called again, and also after `stream` was tried. */
export interface TableInput {
  name: string;
  table(): Promise<Table>;
  stream?: BulkStream;
  /** The source's table, whose keys, indexes and defaults a new table takes. */
  like?: TableDef;
  /** User code made the rows, so they may not be what `like` says. */
  reshaped?: boolean;
}

export const logicalColumn = ({ name, type }: Pick<ColumnDef, "name" | "type">): Column => ({
  name,
  type: type.holds,
  origin: type,
});

export const primaryKeyOf = ({ indexes }: Pick<TableDef, "indexes">): string[] | undefined =>
  indexes.find(({ kind }) => kind === "primary")?.columns;

export const sameColumns = (a: readonly string[], b: readonly string[]): boolean =>
  a.length === b.length && a.every((name) => b.includes(name));

/** DuckDB's decimal where it has one that wide, or else a numeral as text. */
export function decimalHolding(precision: number, scale: number): Pick<NativeType, "holds" | "numeral"> {
  return precision <= 38 && scale >= 0 && scale <= precision
    ? { holds: `DECIMAL(${precision},${scale})` }
    : { holds: "VARCHAR", numeral: { precision, scale } };
}

/** What a default says, if it is a plain literal or the clock. */
export function parseDefault(sql: string): Default | undefined {
  const bare = sql.replace(/^\((.*)\)$/s, "$1").trim();
  if (/^null(::.*)?$/is.test(bare)) return undefined;
  if (/^((current_timestamp|localtimestamp|now)(\(\d?\))?|datetime\('now'\))$/i.test(bare))
    return { sql, clock: "now" };
  if (/^(current_date(\(\))?|curdate\(\)|date\('now'\))$/i.test(bare)) return { sql, clock: "today" };
  if (/^json_(array|object)\(\)$/i.test(bare)) return { sql, value: /array/i.test(bare) ? "[]" : "{}" };
  const [, quoted, plain] = /^(?:'((?:[^']|'')*)'|(-?\d+(?:\.\d+)?|true|false))(?:::[\w ."(),]+)?$/is.exec(bare) ?? [];
  return { sql, value: quoted?.replaceAll("''", "'") ?? plain };
}

export const hasIndexOn = ({ indexes }: TableDef, key: readonly string[]): boolean =>
  indexes.some(({ columns }) => key.includes(columns[0]!));
