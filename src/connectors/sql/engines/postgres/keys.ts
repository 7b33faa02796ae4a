import { checkForeignKeys } from "../../schema/foreign-keys.ts";
import type { ForeignKey, TableName } from "../../schema/model.ts";
import type { PostgresSession } from "./session.ts";

/** Runs a statement that changes the schema. */
export type Change = (key: ForeignKey, sql: string) => Promise<void>;

/** Puts a foreign key back in force, and throws if a row breaks it. */
export type Resume = (change: Change) => Promise<void>;

/** Adds keys. The server checks them through any policy that is forced on a table's owner, so that is lifted meanwhile. */
export async function addKeys(session: PostgresSession, keys: readonly ForeignKey[], change: Change): Promise<void> {
  const tables = session.io.dryRun ? [] : keys.flatMap(({ table, parent }) => [table, parent]);
  const forced =
    tables.length === 0
      ? []
      : await session.texts(`select distinct w.oid from ${session.system.each(tables)} join pg_class c on c.oid = w.oid
          where c.relforcerowsecurity and pg_has_role(c.relowner, 'usage')`);
  for (const [table] of forced) await session.run(`alter table ${table} no force row level security`);
  for (const key of keys) await change(key, `alter table ${key.table.sql} add ${session.dialect.foreignKeySql(key)}`);
  for (const [table] of forced) await session.run(`alter table ${table} force row level security`);
}

/** The triggers that enforce a key, if this user may turn them off and a plain join can do their work afterwards. */
async function switchableTriggers(session: PostgresSession, key: ForeignKey): Promise<string[][]> {
  if (key.match || key.timing?.includes("NOT VALID")) return [];
  const rows = await session.texts(`
    select g.tgrelid::regclass, quote_ident(g.tgname) from pg_constraint k join pg_trigger g on g.tgconstraint = k.oid
    where k.conrelid = ${session.literal(key.table.sql)}::regclass and k.conname = ${session.literal(key.name!)}
      and g.tgenabled = 'O' and current_setting('is_superuser') = 'on'
      and not exists (select from pg_class where oid in (k.conrelid, k.confrelid) and relkind = 'p')`);
  return rows as string[][];
}

/**
 * Takes a foreign key out of force until the write ends. Dropping it makes readers of both tables wait, so that is the
 * last resort. A key that is `slow` must not be checked row by row, even later.
 */
export async function suspendKey(session: PostgresSession, key: ForeignKey, slow = false): Promise<Resume> {
  const { table, parent, timing = "", onDelete } = key;
  const name = session.quote(key.name!);
  if (timing.includes("NOT ENFORCED")) return async () => {};
  const triggers = await switchableTriggers(session, key);
  if (triggers.length > 0) {
    const turn = (how: string): string =>
      triggers.map(([on, name]) => `alter table ${on} ${how} trigger ${name}`).join(";");
    const only = (end: TableName): TableName => ({ ...end, sql: `only ${end.sql}` });
    await session.run(turn("disable"));
    return async () => {
      await checkForeignKeys(session, [{ ...key, table: only(table), parent: only(parent) }]);
      await session.run(turn("enable"));
    };
  }
  if (!slow && timing.includes("DEFERRABLE") && onDelete === "no action") {
    await session.run(`set constraints ${session.quote(table.schema ?? session.schema)}.${name} deferred`);
    return async () => {};
  }
  await session.run(`alter table ${table.sql} drop constraint ${name}`);
  const remedy = slow ? `An index on (${key.columns.join(", ")})` : "A DEFERRABLE key with no action on delete";
  session.io.notice(
    `the foreign key ${name} of "${table.name}" was dropped for the load, so readers of its tables had to wait. ${remedy} avoids that`,
  );
  return (change) => addKeys(session, [key], change);
}
