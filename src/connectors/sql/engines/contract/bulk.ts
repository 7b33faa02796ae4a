import type { Table } from "../../../../staging/table.ts";
import type { BulkStream, ColumnDef, ForeignKey, RowSelection, TableDef, TableInput } from "../../schema/model.ts";
import type { Dialect } from "./dialect.ts";
import type { Driver } from "./driver.ts";

/** The column that numbers the rows of a batch table. */
export const ORDINAL = "kirke_row";

/** Rows for `load`: another server's bytes, or a table whose columns are the target's own, in order, and fit them. */
export type Feed = { stream: BulkStream; names: readonly string[] } | { table: Table };

export interface Load {
  into: string;
  columns: readonly ColumnDef[];
  feed: Feed;
  /** The table was made in this attempt. */
  fresh?: boolean;
  onRows(rows: number): void;
}

export interface LoadCounts {
  stored: number;
  /** The rows that a trigger kept out of the table. */
  skipped: number;
}

/** Moves many rows at once: out of the database, into it, and by way of a temporary batch table. */
export interface Bulk {
  /** Fetches all the rows, so that the table outlasts the session. */
  read(selection: RowSelection): Promise<Table>;
  /** A table's rows in a form that a target may load without DuckDB. */
  stream?(table: TableDef, ownRows: boolean): BulkStream | undefined;
  /** Frees a file's tables from the session in a form that the same engine can take. It ends the transaction. */
  setAside?(tables: readonly TableDef[], whole: boolean): Promise<TableInput[]>;
  /** Whether `load` can take this stream. */
  takes(stream: BulkStream): boolean;
  load(load: Load): Promise<LoadCounts>;
  /**
   * Empties tables, children first, and gives the count of rows that each had. `keys` are those that are in force.
   * The tables named in `leftOut` keep their rows, even if they inherit from one that is emptied.
   */
  clear(tables: readonly TableDef[], keys: readonly ForeignKey[], leftOut: readonly string[]): Promise<number[]>;

  /** Makes a temporary table with these columns, after an `ORDINAL` that numbers its rows as they are loaded. */
  createBatch(name: string, columns: readonly ColumnDef[]): Promise<void>;
  /** Gets a loaded batch table ready to be joined on its key. `indexed`: the other table has an index on it. */
  prepareBatch(batch: string, key: readonly string[], indexed: boolean): Promise<void>;
  /** A batch's last row of each key, as something that can follow FROM. */
  lastRows(batch: string, key: readonly string[]): Promise<string>;
  /** Runs the dialect's `updateSql`, and gives the count of rows that changed. */
  update(table: TableDef, batch: string, columns: readonly string[], on: string, where: string): Promise<number>;
  /** Runs an INSERT, and gives the count of rows that the table gained. */
  insert(table: TableDef, sql: string): Promise<number>;
  /**
   * Runs an INSERT of rows that the table numbers itself, and gives what follows the select list in a query of them
   * `as t`. `keyed` is a condition for those among them that came with their key.
   */
  insertTracked(table: TableDef, insert: string, keyed?: string): Promise<{ count: number; stored: string }>;
}

/** The statement that makes a batch table. `ordinal` is what follows the name of `ORDINAL`. */
export function batchSql(dialect: Dialect, name: string, ordinal: string, columns: readonly ColumnDef[]): string {
  return `create temporary table ${name} (${ORDINAL} ${ordinal}, ${columns.map((column) => dialect.columnSql(column))})`;
}

/** `rowId` gives a column whose value is greater in each row that is added to a table. */
export function standardBulk(
  driver: Driver,
  dialect: Dialect,
  rowId: (table: TableDef) => string = () => "rowid",
): Omit<Bulk, "read" | "load" | "createBatch"> {
  return {
    takes: () => false,
    clear: (tables) => Array.fromAsync(tables, ({ sql }) => driver.run(`delete from ${sql}`)),
    async prepareBatch() {},
    async lastRows(batch, key) {
      const rank = `row_number() over (partition by ${dialect.list(key)} order by ${ORDINAL} desc) as kirke_rank`;
      return `(select * from (select b.*, ${rank} from ${batch} as b) as r where kirke_rank = 1)`;
    },
    update: ({ sql }, ...rest) => driver.run(dialect.updateSql(sql, ...rest)),
    insert: (_table, sql) => driver.run(sql),
    async insertTracked(table, insert, keyed = "1 = 0") {
      const id = `t.${rowId(table)}`;
      const [[last] = []] = await driver.texts(`select max(${id}) from ${table.sql} as t`);
      const added = last ? `where ${id} > ${BigInt(last)} or ${keyed}` : "";
      return { count: await driver.run(insert), stored: `from ${table.sql} as t ${added} order by ${id}` };
    },
  };
}
