// What a database says of a table. All of it is plain JSON, so that it survives staging, checkpoints and a cluster.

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
  /** Money, or a domain or an array of it, whose text depends on the server's locale. */
  money?: boolean;
  /** A COLLATE clause's name. */
  collation?: string;
  /** The user-defined types that it needs, in order, itself among them. One with no `sql` cannot be made by Kirke. */
  needs?: { name: string; sql?: string }[];
  /** What a domain, and those that it is based on, ask of a value. */
  domain?: { required: boolean; default?: Default; checked: boolean };
  /** On an origin: some values did not fit `holds`, so the column has them all as the engine prints them. */
  printed?: boolean;
  /** On an origin that stores times as text: its times were spelled with a T. */
  iso?: boolean;
  /** On an origin that mixes kinds of value: its stored spelling tags each value with its kind. */
  tagged?: boolean;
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
  /** The clauses that give a new sequence the source's step, limits and start. */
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
  /** It has a collation that `type` does not name, which may take different texts for equal. */
  collated?: boolean;
  /** Clauses that only the same engine takes, such as ON UPDATE. `what` names one for people. */
  clauses?: { sql?: string; what?: string }[];
}

/** `schema` is set where SQL has to name the schema of the extension's objects. */
export interface Extension {
  name: string;
  schema?: string;
}

/** An index on plain columns. Any other is an `Extra`. */
export interface Index {
  name?: string;
  kind: "primary" | "constraint" | "unique" | "plain";
  columns: string[];
  descending?: string[];
  /** Where it says more than that, such as DEFERRABLE: the statement that makes it in the same engine. */
  sql?: Template;
  /** The extensions without which `sql` cannot run. */
  extensions?: Extension[];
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
  /** The extensions without which `sql` cannot run. */
  extensions?: Extension[];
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

export interface TableDef extends TableName {
  columns: ColumnDef[];
  indexes: Index[];
  extras: Extra[];
  triggers?: boolean;
  /** About how many rows it has, going by the server's statistics. */
  estimate?: number;
  /** The server's ids of the partitions and inheriting tables whose rows a copy of the database takes for this table's own. */
  descendants?: string[];
  /** Why a write to it could not be undone. */
  unsafe?: string;
  /** For the same engine: a clause after the column list, statements before the load, or the whole CREATE TABLE. */
  native?: { suffix?: string; partitions?: string[]; create?: string };
  /** On a table that was read: the label of its database, and its own foreign keys. */
  database?: string;
  foreignKeys?: ForeignKey[];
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
