/** Options for reaching a database. */
export interface DatabaseOptions {
  username?: string;
  password?: string;
  /** Demands TLS and checks the server's certificate. `ca`, `cert` and `key` are PEM text, or paths of PEM files. */
  tls?: boolean | { ca?: string; cert?: string; key?: string; verify?: boolean };
}

export interface DatabaseReadOptions extends DatabaseOptions {
  table?: string;
  /** SQL in the database's own dialect, with its own placeholders for `params`. */
  query?: string;
  params?: readonly unknown[];
  /** Set by an EDN or YAML reader: the statement that `query` was made from, which names a cursor in its place. */
  template?: { query: string; params: readonly unknown[] };
  /** Reads only the rows that a Postgres policy lets this role see. Without it, a table that hides rows is refused. */
  rowSecurity?: boolean;
}

/** What a number means where it goes to a column of times or intervals, or that it may be rounded. */
export type Conversion = "epoch-s" | "epoch-ms" | "microseconds" | "round";

export interface DatabaseWriteOptions extends DatabaseOptions {
  table?: string;
  /** Adds the columns that an existing table lacks, which are otherwise refused. */
  addColumns?: boolean;
  /** Makes the stored rows the task's result: all their columns, or the ones named. */
  returning?: boolean | readonly string[];
  /** Conversions that Kirke never makes unasked, by `table.column`, or by `column` in a write of one table. */
  convert?: Readonly<Record<string, Conversion>>;
  /** Whether the target's triggers run. They are off in a copy of a whole database, and fire in any other write. */
  targetTriggers?: "off" | "fire";
}
