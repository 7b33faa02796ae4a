import type { Extra, ForeignKey, TableChoice, TableDef, TableName, TargetTrigger } from "../../schema/model.ts";

/** What a database says of itself. */
export interface Catalog {
  tables(): Promise<TableName[]>;
  /**
   * Chooses the tables to read, and keeps their definitions from changing until the session ends. It can start the
   * snapshot afresh and call `choose` again, so it comes before all else that a session reads.
   */
  holdTables<T extends TableChoice>(choose: (all: TableName[]) => T): Promise<T>;
  describe(tables: readonly TableName[]): Promise<TableDef[]>;
  /** The keys that these tables have, and with `inbound` also those that refer to them. */
  foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]>;
  /** The triggers that are in force on these tables. */
  triggers(tables: readonly TableName[]): Promise<TargetTrigger[]>;
  /** What the database has besides tables. Those with `sql` are made before any table. */
  otherObjects(): Promise<Extra[]>;
  /** The names that a new index or key cannot have. */
  takenNames(): Promise<string[]>;
}

/** For an engine whose transaction holds its tables still by itself. */
export const standardCatalog = {
  async holdTables<T extends TableChoice>(this: Catalog, choose: (all: TableName[]) => T): Promise<T> {
    return choose(await this.tables());
  },
};
