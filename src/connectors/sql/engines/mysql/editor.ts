import { KirkeError } from "../../../../common/error.ts";
import { checkForeignKeys } from "../../schema/foreign-keys.ts";
import type { TableDef } from "../../schema/model.ts";
import { BUILDING } from "../../schema/names.ts";
import { type SchemaEditor, standardEditor } from "../contract/editor.ts";
import { adaptMysql } from "./adapt.ts";
import { quote } from "./dialect.ts";
import type { MysqlDriver } from "./driver.ts";
import { needsMyisam } from "./row-width.ts";
import { advanceSequence, changeSequence } from "./sequences.ts";
import { standIn } from "./table-copies.ts";

export function mysqlEditor(driver: MysqlDriver): SchemaEditor {
  const { changes, dialect, server, context } = driver;
  const standard = standardEditor(driver, dialect);
  return {
    ...standard,
    lock: (names) => changes.lock(names),
    standIn: (table) => standIn(driver, table),
    adapt: (like) => adaptMysql(driver, like),
    createObject: (sql) => changeSequence(driver, sql),
    building: (table) => changes.reserve(table),
    workTables: {
      suits: () => true,
      needed: () => false,
      reserve: (table) => changes.reserve(table),
      async nameParts() {},
      adopt: async (built) => built.sql,
    },

    async addColumn(table, column) {
      await standard.addColumn(table, column);
      changes.undo.push(`alter table ${table.sql} drop column ${quote(column.name)}`);
    },

    async holdKeys({ create, suspend, all }, change) {
      // MyISAM would ignore the key.
      const wide = create
        .flatMap(({ table, parent }) => [table, parent] as Partial<TableDef>[])
        .find(({ sql, columns = [] }) => BUILDING.test(sql!) && needsMyisam(server, columns));
      if (wide) {
        throw new KirkeError("usage", `"${wide.name}" has too many long columns for a table with a foreign key`, {
          hint: "Grant this user SESSION_VARIABLES_ADMIN.",
        });
      }
      // With GTIDs on, a copy in MyISAM can change only at the start of a transaction. So far it has only made tables.
      if (changes.pending.copies.length > 0) await driver.run("commit");
      const off = suspend.length > 0 || context.intent.unchecked;
      if (create.length > 0 || off) await driver.run("set foreign_key_checks = 0");
      for (const [table, keys] of Map.groupBy(create, (key) => key.table.sql)) {
        const additions = keys.map((key) => `add ${dialect.foreignKeySql(key)}`);
        await change(keys[0]!, `alter table ${table} ${additions.join(", ")}`);
      }
      if (create.length > 0 && !off) await driver.run("set foreign_key_checks = 1");
      return () => checkForeignKeys(driver, dialect, off ? all : all.filter((key) => create.includes(key)));
    },

    /** InnoDB moves its counter past each id that it is given, and a new table was made with the source's. */
    async advance(table, columns) {
      const isNew = BUILDING.test(table.sql) && !changes.fills.has(table.sql);
      for (const column of isNew ? [] : columns) {
        const { sequence, next } = column.identity!;
        if (sequence) await advanceSequence(driver, table, column);
        else if (next) changes.pending.counters.push({ table: table.name, next });
      }
    },
  };
}
