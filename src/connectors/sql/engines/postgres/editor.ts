import { type SchemaEditor, standardEditor } from "../contract/editor.ts";
import { adaptTable } from "./adapt.ts";
import { lockTables, workTables } from "./building.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { literal, quote } from "./dialect.ts";
import { addKeys, suspendKey } from "./keys.ts";
import { advanceSequences } from "./sequences.ts";

export function postgresEditor(catalog: PostgresCatalog): SchemaEditor {
  const { driver, dialect } = catalog;
  const standard = standardEditor(driver, dialect);
  return {
    ...standard,
    lock: (names) => lockTables(driver, names),
    adapt: (like) => adaptTable(catalog, like),
    async prerequisites({ schema }, types) {
      const needs = new Map(types.flatMap(({ needs = [] }) => needs.map(({ name, sql }) => [name, sql] as const)));
      const missing = await catalog.missingTypes([...needs.keys()]);
      const schemas = [schema && quote(schema), ...missing.map((name) => /^("(?:[^"]|"")*"|\w+)\./.exec(name)?.[1])];
      const statements = [];
      for (const name of new Set(schemas)) {
        // IF NOT EXISTS would still need the right to make one.
        if (name && !(await driver.texts(`select to_regnamespace(${literal(name)})`))[0]![0])
          statements.push(`create schema if not exists ${name}`);
      }
      return [...statements, ...missing.map((name) => needs.get(name)!)];
    },
    createObject(sql) {
      // A sequence has had a type since version 10.
      const untyped = sql.replace(/(?<=create sequence if not exists .*) as (smallint|integer|bigint) /s, " ");
      return standard.createObject(driver.since(10, sql, untyped));
    },
    async holdKeys({ create, suspend }, change) {
      for (const key of suspend) await suspendKey(catalog, key);
      return async () => {
        // Deferred checks must have run before a table can be altered, and should fail before the commit is tried.
        await driver.run("set constraints all immediate");
        for (const resume of driver.suspendedKeys.splice(0)) await resume(change);
        await addKeys(catalog, create, change);
      };
    },
    advance: (table, columns) => advanceSequences(driver, table, columns),
    workTables: workTables(driver),
  };
}
