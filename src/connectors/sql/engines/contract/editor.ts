import type { ColumnDef, ForeignKey, NativeType, TableDef, TableInput, TableName } from "../../schema/model.ts";
import type { Dialect } from "./dialect.ts";
import type { Driver } from "./driver.ts";

/** The foreign keys that a write touches. */
export interface KeyPlan {
  /** Of new tables. */
  create: ForeignKey[];
  /** Those that would not hold, or would cascade, midway. */
  suspend: ForeignKey[];
  /** All that must hold at the end, the two above among them. */
  all: ForeignKey[];
}

/** Runs a statement that changes a key, or in a dry run only notes it. */
export type ChangeKey = (key: ForeignKey, sql: string) => Promise<void>;

/** The changes of a schema that take more than a statement of the dialect's. */
export interface SchemaEditor {
  /** Waits until no other Kirke is writing to these tables. */
  lock(names: readonly string[]): Promise<void>;
  /** For an `unsafe` table: the name of a copy that takes its place at the commit, if there can be one. */
  standIn?(table: TableDef): Promise<string | undefined>;
  /** A source's table, less the SQL of the parts that this server does not understand. */
  adapt(like: TableDef): Promise<TableDef>;
  /** The statements that must come before a table with these types is made, such as CREATE SCHEMA. */
  prerequisites(table: TableName, types: readonly NativeType[]): Promise<string[]>;
  /** Runs a statement that makes one of the source's `otherObjects`. It notices an object that is not carried. */
  createObject(sql: string): Promise<unknown>;
  addColumn(table: TableDef, column: ColumnDef): Promise<void>;
  /** Readies the foreign keys for a load, and gives the step that ends with all of them holding. */
  holdKeys(plan: KeyPlan, change: ChangeKey): Promise<() => Promise<void>>;
  /** Moves the counters of these identity columns past the table's ids, and up to their `next`. */
  advance(table: TableDef, columns: readonly ColumnDef[]): Promise<void>;
  /** Where this session builds a new table, which is under its own name wherever DDL can be rolled back. */
  building(table: TableName): string;
  /** Missing if no other connection can build a table for this one. */
  readonly workTables?: WorkTables;
}

/** New tables that other connections build under working names, and that this session's commit gives their own. */
export interface WorkTables {
  /** Whether another connection could build this table while this session's own changes are uncommitted. */
  suits(table: TableName, input: TableInput): boolean;
  /** Whether these new tables are too many to make in one transaction, and so must be built by others. */
  needed(inputs: readonly TableInput[]): boolean;
  /** The working name of a table, which is dropped if this session fails. */
  reserve(table: TableName): string;
  /** Gives the sequences and constraints of a built table the names that they will keep. */
  nameParts(built: TableDef): Promise<void>;
  /** Takes a built table over, and gives the SQL name that it has from now on. */
  adopt(built: TableDef, table: TableName): Promise<string>;
}

export function standardEditor(driver: Driver, dialect: Dialect): Omit<SchemaEditor, "holdKeys" | "advance"> {
  return {
    async lock() {},
    adapt: async (like) => like,
    prerequisites: async () => [],
    createObject: (sql) => driver.run(sql),
    async addColumn(table, column) {
      await driver.run(`alter table ${table.sql} add column ${dialect.columnSql(column)}`);
    },
    building: ({ sql }) => sql,
  };
}
