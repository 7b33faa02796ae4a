import { ALL_EVENTS, type Extra, type TableName, type TargetTrigger, type TriggerEvent } from "../../schema/model.ts";
import { BUILDING } from "../../schema/names.ts";
import type { Catalog } from "../contract/catalog.ts";
import { LOADS } from "../contract/commit-tokens.ts";
import { describeMysql, HERE } from "./catalog/describe.ts";
import { mysqlForeignKeys } from "./catalog/foreign-keys.ts";
import { quote } from "./dialect.ts";
import type { MysqlDriver } from "./driver.ts";
import { sequenceObjects } from "./sequences.ts";

async function listTables(driver: MysqlDriver): Promise<TableName[]> {
  const rows = (await driver.texts("show full tables")) as [string, string][];
  return rows
    .filter(([name]) => name !== LOADS && !BUILDING.test(name))
    .map(([name, type]) => ({ name, sql: quote(name), kind: /VIEW|SEQUENCE/.test(type) ? "view" : "table" }));
}

/** Dropping a trigger would commit, and would stop it for every other client too. */
async function triggersOf(driver: MysqlDriver, tables: readonly TableName[]): Promise<TargetTrigger[]> {
  const byName = new Map(tables.map((table) => [table.name, table]));
  const rows = await driver.texts(`select event_object_table, trigger_name, lower(event_manipulation)
    from information_schema.triggers where event_object_schema = database()`);
  const triggers = rows.flatMap<TargetTrigger>(([owner, name, event]) => {
    const table = byName.get(owner!);
    const refusal = "MySQL has no way to do that";
    return table ? { what: `trigger ${name}`, table, events: [event as TriggerEvent], switch: { refusal } } : [];
  });
  for (const table of tables) {
    if (await driver.hasPrivilege("TRIGGER", table.name)) continue;
    const refusal = "a user without the TRIGGER privilege cannot see whether there are any";
    triggers.push({ what: "the triggers", table, events: ALL_EVENTS, switch: { refusal } });
  }
  return triggers;
}

/** The privileges of which a user needs one to see each kind of object. */
const NEEDED = { tables: ["SELECT"], routines: ["EXECUTE", "ALTER ROUTINE", "CREATE ROUTINE"], events: ["EVENT"] };

async function otherObjects(driver: MysqlDriver): Promise<Extra[]> {
  const queries = [
    `select lower(table_type), table_name from information_schema.tables where ${HERE} and table_type in ('VIEW', 'SEQUENCE')`,
    "select 'routine', routine_name from information_schema.routines where routine_schema = database()",
    "select 'event', event_name from information_schema.events where event_schema = database()",
  ];
  const objects: Extra[] = [];
  for (const sql of queries) {
    for (const [kind, name] of await driver.texts(`${sql} order by 1, 2`))
      objects.push(...(kind === "sequence" ? await sequenceObjects(driver, name!) : [{ what: `${kind} ${name}` }]));
  }
  const hidden: string[] = [];
  for (const [kind, privileges] of Object.entries(NEEDED)) {
    const held = await Promise.all(privileges.map((privilege) => driver.hasPrivilege(privilege)));
    if (!held.includes(true)) hidden.push(kind);
  }
  if (hidden.length > 0) objects.push({ what: `any ${hidden.join(" or ")} that this user has no privilege to see` });
  return objects;
}

export const mysqlCatalog = (driver: MysqlDriver): Catalog => ({
  tables: () => listTables(driver),
  holdTables: (choose) => driver.snapshot.take(() => listTables(driver), choose),
  describe: (tables) => describeMysql(driver, tables),
  foreignKeys: (tables, inbound) => mysqlForeignKeys(driver, tables, inbound),
  triggers: (tables) => triggersOf(driver, tables),
  otherObjects: () => otherObjects(driver),
  takenNames: () =>
    driver.values(
      "select constraint_name from information_schema.referential_constraints where constraint_schema = database()",
    ),
});
