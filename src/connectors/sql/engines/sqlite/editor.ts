import { quoteText } from "../../../../common/quote.ts";
import { checkForeignKeys } from "../../schema/foreign-keys.ts";
import { type SchemaEditor, standardEditor } from "../contract/editor.ts";
import { sqliteDialect as dialect } from "./dialect.ts";
import type { SqliteDriver } from "./driver.ts";
import { rebuildSql } from "./virtual.ts";

export function sqliteEditor(driver: SqliteDriver): SchemaEditor {
  const { intent, io } = driver.context;
  return {
    ...standardEditor(driver, dialect),

    /** The only such objects are the numbers in the file's header. A target that has its own keeps them. */
    async createObject(sql) {
      const [pragma, value] = sql.split(" = ") as [string, string];
      const own = driver.value(pragma);
      if (own === "0") driver.exec(sql);
      else if (own !== value) io.notice(`not carried: ${sql} (the target has ${own})`);
    },

    async holdKeys({ suspend, all }) {
      if (suspend.length > 0) driver.exec("pragma defer_foreign_keys = on");
      return () => checkForeignKeys(driver, dialect, suspend.length > 0 || intent.unchecked ? all : []);
    },

    async advance({ name }, columns) {
      // A replace or a copy of a database cannot count on triggers to keep a full-text index in step.
      for (const table of intent.unchecked && !io.dryRun ? driver.virtual : [])
        if (table.content === name) await driver.run(rebuildSql(table));
      const next = columns[0]?.identity?.next;
      if (!next || !driver.value("select 1 from sqlite_schema where name = 'sqlite_sequence'")) return;
      const [table, last] = [quoteText(name), BigInt.asIntN(64, BigInt(next) - 1n)];
      if ((await driver.run(`update sqlite_sequence set seq = max(seq, ${last}) where name = ${table}`)) > 0) return;
      await driver.run(
        `insert into sqlite_sequence select name, ${last} from sqlite_schema where name = ${table} and sql like '%autoincrement%'`,
      );
    },
  };
}
