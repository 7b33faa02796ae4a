import { type Bulk, batchSql, standardBulk } from "../contract/bulk.ts";
import type { SessionContext } from "../session.ts";
import { sqliteDialect as dialect } from "./dialect.ts";
import type { SqliteDriver } from "./driver.ts";
import { loadTable } from "./load.ts";
import { readSqlite } from "./read.ts";
import { loadSetAside, setAside } from "./set-aside.ts";

export function sqliteBulk(driver: SqliteDriver, context: SessionContext): Bulk {
  return {
    ...standardBulk(driver, dialect),
    read: (selection) => readSqlite(driver, context.intent, selection),
    setAside: (tables, whole) => setAside(driver, context, tables, whole),
    takes: ({ engine }) => engine === "sqlite" && driver.value("pragma encoding") === "UTF-8",
    load: (load) =>
      "table" in load.feed ? loadTable(driver, context.io.staging, load.feed.table, load) : loadSetAside(driver, load),
    async createBatch(name, columns) {
      await driver.run(batchSql(dialect, name, "integer primary key", columns));
    },
    async prepareBatch(batch) {
      await driver.run(`analyze temp.${batch}`);
    },
  };
}
