import { type Bulk, batchSql, standardBulk } from "../contract/bulk.ts";
import { sqliteDialect as dialect } from "./dialect.ts";
import type { SqliteDriver } from "./driver.ts";
import { loadTable } from "./load.ts";
import { readSqlite } from "./read.ts";
import { loadSetAside, setAside } from "./set-aside.ts";

export const sqliteBulk = (driver: SqliteDriver): Bulk => ({
  ...standardBulk(driver, dialect),
  read: (selection) => readSqlite(driver, selection),
  setAside: (tables, whole) => setAside(driver, tables, whole),
  takes: ({ engine }) => engine === "sqlite" && driver.value("pragma encoding") === "UTF-8",
  load: (load) => ("table" in load.feed ? loadTable(driver, load.feed.table, load) : loadSetAside(driver, load)),
  async createBatch(name, columns) {
    await driver.run(batchSql(dialect, name, "integer primary key", columns));
  },
  async prepareBatch(batch) {
    await driver.run(`analyze temp.${batch}`);
  },
});
