import type { Column, Table } from "../../../staging/table.ts";

// Everything here but `Input` and the streams is plain JSON, so that it survives staging, checkpoints and a cluster.

/** The name under which an engine is registered. */
export type Engine = string;

/** A statement as the pieces around its table's name, so that `join(table)` gives it for any table. */
export type Template = string[];

/** A database's own type, with what it can hold. It is plain data, and is the `origin` of a column that was read. */
export interface NativeType {
  engine: Engine;
  /** As the engine's DDL spells it. */
  type: string;
  /** The DuckDB type that its values travel in. */
  holds: string;
  /** The most characters, or bytes, in a value. */
  length?: number;
  bytes?: number;
  /** Trailing spaces are not kept as they were. */
  padded?: boolean;
  /** The digits that it keeps of a second. */
  digits?: number;
  /** The least and the greatest value, where `holds` goes further. */
  range?: [string, string];
  /** An enum's labels. */
  members?: string[];
  /** A decimal that DuckDB has no type for, so that `holds` is VARCHAR. Empty if it has no limits. */
  numeral?: { precision?: number; scale?: number };
  /** The type of an array's items. */
  item?: NativeType;
  /** Postgres's money, or a domain or an array of it, whose text depends on the server's locale. */
  money?: boolean;
  /** A COLLATE clause's name. */
  collation?: string;
  /** The user-defined types that it needs, in order, itself among them. One with no `sql` cannot be made by Kirke. */
  needs?: { name: string; sql?: string }[];
  /** What a Postgres domain, and those that it is based on, ask of a value. */
  domain?: { required: boolean; default?: Default; checked: boolean };
  /** On an origin: some values did not fit `holds`, so the column has them all as the engine prints them. */
  printed?: boolean;
  /** On an origin in SQLite: its times were spelled with a T. */
  iso?: boolean;
}

/** `sql` is in the source's own dialect. The other fields say the same to any engine, where that can be done. */
export interface Default {
  sql?: string;
  value?: string;
  clock?: "now" | "today";
}

/** How a database numbers a column's rows. */
export interface Identity {
  /** The source's next number. */
  next?: string;
  /** `next` is not known, because this user may not read the sequence. */
  unreadable?: boolean;
  sequence?: string;
  always?: boolean;
  /** The step from one number to the next, unless that is 1. */
  increment?: string;
  /** The clauses that give a new Postgres sequence the source's step, limits and start. */
  options?: string;
}

export interface ColumnDef {
  name: string;
  type: NativeType;
  required?: boolean;
  default?: Default;
  identity?: Identity;
  /** The database computes it. `sql` is the clause that does, if another database of its engine can take it. */
  generated?: { sql?: string };
  /** Clauses that only the same engine takes, such as ON UPDATE. `what` names one for people. */
  clauses?: { sql?: string; what?: string }[];
}

/** An index on plain columns. Any other is an `Extra`. */
export interface Index {
  name?: string;
  kind: "primary" | "constraint" | "unique" | "plain";
  columns: string[];
  descending?: string[];
  /** Where it says more than that, such as DEFERRABLE: the statement that makes it in the same engine. */
  sql?: Template;
  /** For people: what is lost without `sql`. */
  clauses?: string;
}

/** Something about a table that no other engine has. Without `sql` it cannot be carried at all. */
export interface Extra {
  what: string;
  /** It is part of `TableDef.native.create`. */
  declared?: boolean;
  /** The statement that gives it to a loaded table of the same engine. */
  sql?: Template;
  /** `sql` names no column and makes no named object, so it also suits a table that was renamed or reshaped. */
  anyTable?: boolean;
  /** For an object outside tables: the statement that brings it up to date in a target that has it already. */
  update?: string;
  /** For an extension, whose `sql` is left to the target's owner: a query that has a row if the target has it. */
  present?: string;
}

export interface TableName {
  /** For people: with its schema, unless that is the default one. */
  name: string;
  /** Quoted and qualified. */
  sql: string;
  /** Set unless it is the default one. */
  schema?: string;
  kind: "table" | "view" | "partition";
  /** The names of the tables that inherit from it, without its partitions. Missing if there are none. */
  children?: string[];
}

/** The tables that a read wants, and those that the user has asked it to leave out. */
export interface TableChoice {
  tables: TableName[];
  leftOut?: TableName[];
}

export interface TableDef extends TableName {
  columns: ColumnDef[];
  indexes: Index[];
  extras: Extra[];
  triggers?: boolean;
  /** About how many rows it has, going by the server's statistics. */
  estimate?: number;
  /** The oids of the partitions and inheriting tables whose rows a copy of the database takes for this table's own. */
  descendants?: string[];
  /** Why a write to it could not be undone. */
  unsafe?: string;
  /** For the same engine: a clause after the column list, statements before the load, or the whole CREATE TABLE. */
  native?: { suffix?: string; partitions?: string[]; create?: string };
}

export interface ForeignKey {
  name?: string;
  table: TableName;
  columns: string[];
  parent: TableName;
  parentColumns: string[];
  onDelete: string;
  onUpdate: string;
  /** Clauses that not every engine has: MATCH FULL before the actions, and DEFERRABLE or NOT VALID after them. */
  match?: string;
  timing?: string;
  /** The whole definition, to put it back as it was. */
  sql?: string;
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

/** A table, or a query with its parameters. */
export type Selection =
  | { table: TableDef; since?: { column: string; value: unknown }; ownRows?: boolean }
  | { query: string; params: readonly unknown[] };

/** Rows that another database can load as they are, without DuckDB. */
export type BulkStream = ServerStream | FileStream;

export interface FileStream {
  engine: Engine;
  columns: readonly Column[];
  file: string;
  table: string;
}

export interface ServerStream {
  engine: Engine;
  columns: readonly Column[];
  /** The named columns, in Postgres's binary COPY format or in the CSV that `spool.ts` describes. */
  open(names: readonly string[], format: "binary" | "csv", to: Engine): AsyncIterable<Block>;
}

/** Whole rows. */
export interface Block {
  bytes: Buffer;
  rows: number;
}

/** What goes into one table. `table` may be called again, and also after `stream` was tried. */
export interface Input {
  name: string;
  table(): Promise<Table>;
  stream?: BulkStream;
  /** The source's table, whose keys, indexes and defaults a new table takes. */
  like?: TableDef;
  /** User code made the rows, so they may not be what `like` says. */
  reshaped?: boolean;
}

export const originOf = ({ origin }: Column): NativeType | undefined =>
  origin && "holds" in origin ? (origin as NativeType) : undefined;

export const columnOf = ({ name, type }: Pick<ColumnDef, "name" | "type">): Column => ({
  name,
  type: type.holds,
  origin: type,
});

export const primaryKeyOf = ({ indexes }: Pick<TableDef, "indexes">): string[] | undefined =>
  indexes.find(({ kind }) => kind === "primary")?.columns;

export const sameColumns = (a: readonly string[], b: readonly string[]): boolean =>
  a.length === b.length && a.every((name) => b.includes(name));

/** DuckDB's decimal where it has one that wide, or else a numeral as text. */
export function decimalType(precision: number, scale: number): Pick<NativeType, "holds" | "numeral"> {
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
