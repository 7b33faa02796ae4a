import { checkForeignKeys } from "../../schema/foreign-keys.ts";
import type { ForeignKey, TableName } from "../../schema/model.ts";
import type { ChangeKey } from "../contract/editor.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { literal, quote } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";

/** Adds keys. The server checks them through any policy that is forced on a table's owner, so that is lifted meanwhile. */
export async function addKeys(catalog: PostgresCatalog, keys: readonly ForeignKey[], change: ChangeKey): Promise<void> {
  const { driver } = catalog;
  const tables = driver.io.dryRun ? [] : keys.flatMap(({ table, parent }) => [table, parent]);
  const query = `select distinct w.oid from ${catalog.each(tables)} join pg_class c on c.oid = w.oid
    where c.relforcerowsecurity and pg_has_role(c.relowner, 'usage')`;
  const forced = tables.length === 0 ? [] : await driver.texts(query);
  for (const [table] of forced) await driver.run(`alter table ${table} no force row level security`);
  for (const key of keys) await change(key, `alter table ${key.table.sql} add ${catalog.dialect.foreignKeySql(key)}`);
  for (const [table] of forced) await driver.run(`alter table ${table} force row level security`);
}

/** The triggers that enforce a key, if this user may turn them off and a plain join can do their work afterwards. */
async function switchableTriggers(driver: PostgresDriver, key: ForeignKey): Promise<string[][]> {
  if (key.match || key.timing?.includes("NOT VALID")) return [];
  const rows = await driver.texts(`
    select g.tgrelid::regclass, quote_ident(g.tgname) from pg_constraint k join pg_trigger g on g.tgconstraint = k.oid
    where k.conrelid = ${literal(key.table.sql)}::regclass and k.conname = ${literal(key.name!)}
      and g.tgenabled = 'O' and current_setting('is_superuser') = 'on'
      and not exists (select from pg_class where oid in (k.conrelid, k.confrelid) and relkind = 'p')`);
  return rows as string[][];
}

/**
 * Takes a foreign key out of force until the write ends. Dropping it makes readers of both tables wait, so that is the
 * last resort. A key that is `slow` must not be checked row by row, even later.
 */
export async function suspendKey(catalog: PostgresCatalog, key: ForeignKey, slow = false): Promise<void> {
  const { driver } = catalog;
  const { table, parent, timing = "", onDelete } = key;
  const name = quote(key.name!);
  if (timing.includes("NOT ENFORCED")) return;
  const triggers = await switchableTriggers(driver, key);
  if (triggers.length > 0) {
    const turn = (how: string): string =>
      triggers.map(([on, name]) => `alter table ${on} ${how} trigger ${name}`).join(";");
    const only = (end: TableName): TableName => ({ ...end, sql: `only ${end.sql}` });
    await driver.run(turn("disable"));
    driver.suspendedKeys.push(async () => {
      await checkForeignKeys(driver, catalog.dialect, [{ ...key, table: only(table), parent: only(parent) }]);
      await driver.run(turn("enable"));
    });
    return;
  }
  if (!slow && timing.includes("DEFERRABLE") && onDelete === "no action") {
    await driver.run(`set constraints ${quote(table.schema ?? driver.server.schema)}.${name} deferred`);
    return;
  }
  await driver.run(`alter table ${table.sql} drop constraint ${name}`);
  const remedy = slow ? `An index on (${key.columns.join(", ")})` : "A DEFERRABLE key with no action on delete";
  driver.io.notice(
    `the foreign key ${name} of "${table.name}" was dropped for the load, so readers of its tables had to wait. ${remedy} avoids that`,
  );
  driver.suspendedKeys.push((change) => addKeys(catalog, [key], change));
}
