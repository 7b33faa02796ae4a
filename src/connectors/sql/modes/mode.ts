import type { ConnectorContext } from "../../connector.ts";
import type { LoadCounts } from "../engines/contract/bulk.ts";
import type { ColumnDef, ForeignKey, TableDef, TriggerEvent } from "../schema/model.ts";
import type { TableWrite } from "../write/table-write.ts";

/** Rows that are ready for a table's columns, and not yet in the database. */
export interface PendingRows {
  /** The table's columns that the rows fill, and those that they leave out. */
  columns: readonly ColumnDef[];
  omitted: readonly ColumnDef[];
  /** The columns that identify a row. Empty unless the mode is `keyed`. */
  key: readonly string[];
  /** Loads the rows into a table that has these columns. `fresh`: the table was made in this attempt. */
  send(into: string, fresh: boolean): Promise<LoadCounts>;
}

/**
 * What a write does with the rows that a table has already. The rest of a write is the same in every mode: making
 * tables, converting values, foreign keys, triggers and the commit. A mode names no engine, and works in a dry run too.
 */
export interface WriteMode {
  /** The kinds of statement that it runs on a table, and so the triggers and foreign keys that it can meet. */
  readonly events: readonly TriggerEvent[];
  /** It matches rows by a key, so it needs one, and refuses a NULL in it. */
  readonly keyed: boolean;
  /** Whether a later run must be able to learn if the commit happened. */
  needsCommitToken(io: ConnectorContext): boolean;
  /** Throws if the mode cannot write to these existing tables. Nothing has been changed yet. */
  check?(writes: readonly TableWrite[]): Promise<void>;
  /**
   * Empties the existing tables, which come parents first, before any is loaded. `keys` are the foreign keys in force,
   * and `leftOut` names the tables that must keep their rows.
   */
  clear?(writes: readonly TableWrite[], keys: readonly ForeignKey[], leftOut: readonly string[]): Promise<void>;
  /** Puts the rows into a table, new or not, and counts them in `write.written`. A failure is undone by the caller. */
  load(write: TableWrite, table: TableDef, rows: PendingRows): Promise<void>;
}
