import { KirkeError } from "../../../../common/error.ts";
import type { TableChoice, TableName } from "../../schema/model.ts";
import { explaining, namesOf } from "../../schema/names.ts";
import type { PostgresCatalog } from "./catalog.ts";
import type { PostgresDriver } from "./driver.ts";
import { descendantsOf, oidsOf, type Relation } from "./relations.ts";

// A snapshot does not cover TRUNCATE, a rewrite or a rename: a table that had one since then reads as empty, or is
// another table. So tables are locked before the snapshot is taken. One that cannot be is checked once it is locked.

const TRIES = 20;

/** A deadlock, or a table that lost its name, its schema or a grant while its lock was waited for. */
const RACES = ["40P01", "42P01", "3F000", "42501"];

/** How long a second connection to a snapshot waits for a lock. It may be behind an ALTER that waits for the first. */
const SECOND_LOCK_MS = 200;

/** The tables of a read session. */
export interface Held {
  tables: TableName[];
  /** For each table that has any, the oids of the descendants that are not read under their own names. */
  descendants: Map<string, string[]>;
  /** The tables that the server had no locks left for, with the oids of their families. */
  unlocked: Map<string, string[]>;
}

const familyOf = (root: Relation): Relation[] => [root, ...descendantsOf(root)];

/** Locks what a read of the table would, and fails where it would for want of a right or because of a policy. */
const touchSql = (table: string): string => `select from ${table} limit 0`;

/** Whether any of these relations has another file or name now than in the snapshot. */
async function hasChanged(driver: PostgresDriver, oids: string): Promise<boolean> {
  const rows = await driver.texts(`
    select 1 from ${oids} w(oid) left join pg_class c on c.oid = w.oid left join pg_namespace n on n.oid = c.relnamespace
    where c.oid is null or (c.relkind in ('r', 'm') and c.relfilenode not in (0, pg_relation_filenode(c.oid)))
      or (pg_identify_object('pg_class'::regclass, c.oid, 0)).identity is distinct from quote_ident(n.nspname) || '.' || quote_ident(c.relname)
    limit 1`);
  return rows.length > 0;
}

const OWN_LOCKS = "(select relation from pg_locks where pid = pg_backend_pid() and locktype = 'relation')";

/** Throws if it was too late to lock these relations, or by default any that the session has locked. */
export async function refuseChanged(driver: PostgresDriver, what: string, oids: string = OWN_LOCKS): Promise<void> {
  if (!(await hasChanged(driver, oids))) return;
  throw new KirkeError("io", `cannot read ${what}: it was rewritten or renamed after the read began`, {
    hint: `Run again.${oids === OWN_LOCKS ? "" : " With a higher max_locks_per_transaction, the server lets Kirke lock every table at the start."}`,
  });
}

/** Locks a table after the snapshot was taken, and throws if that is too late. */
export async function lockLate(driver: PostgresDriver, table: TableName, oids: readonly string[]): Promise<void> {
  await driver.run(touchSql(table.sql));
  await refuseChanged(driver, `"${table.name}"`, `unnest('{${oids}}'::oid[])`);
}

/** The tables that are locked from the start. They leave half of the server's locks to others. */
function withinBudget(driver: PostgresDriver, roots: readonly Relation[]): Set<Relation> {
  const early = new Set<Relation>();
  let locks = 0;
  for (const root of roots) {
    locks += familyOf(root).length;
    if (locks <= driver.server.locks / 2 || early.size === 0) early.add(root);
  }
  return early;
}

async function joinSnapshot(driver: PostgresDriver, roots: readonly Relation[]): Promise<void> {
  await driver.run(`set local lock_timeout = ${SECOND_LOCK_MS}`);
  for (const root of roots) await lockLate(driver, root.table, oidsOf(familyOf(root)));
  await driver.run("set local lock_timeout = 0");
}

/** Locks the views and the like that LOCK TABLE does not take. False if the snapshot is by now too old for one. */
async function lockRest(driver: PostgresDriver, roots: readonly Relation[]): Promise<boolean> {
  const rest = roots.filter((root) => root.guarded || familyOf(root).some(({ lockable }) => !lockable));
  for (const { table } of rest)
    await explaining(`cannot read "${table.name}" from ${driver.location.label}`, () =>
      driver.run(touchSql(table.sql)),
    );
  return rest.length === 0 || !(await hasChanged(driver, OWN_LOCKS));
}

/** Begins afresh until the snapshot is younger than the locks on all the tables that are chosen from it. */
export async function holdTables<T extends TableChoice>(
  catalog: PostgresCatalog,
  choose: (all: TableName[]) => T,
): Promise<T> {
  const { driver } = catalog;
  let locked = new Set<string>();
  for (let tries = 0; tries < TRIES; tries++) {
    const choice = choose(await catalog.tables());
    const { tables, leftOut = [] } = choice;
    const roots = tables.map((table) => catalog.relation(table.sql));
    const early = withinBudget(driver, roots);
    const wanted = [...early].flatMap(familyOf).flatMap(({ table, lockable }) => (lockable ? table.sql : []));
    if (driver.intent.snapshot) await joinSnapshot(driver, roots);
    else if (!wanted.every((table) => locked.has(table)) || !(await lockRest(driver, [...early]))) {
      locked = new Set(wanted);
      await driver.restart({ lock: [...locked] }).catch((error) => {
        if (!RACES.includes(error.cause?.code)) throw error;
        locked.clear();
        return driver.restart();
      });
      continue;
    }
    const apart = new Set(namesOf([...tables, ...leftOut]));
    const held: Held = { tables, descendants: new Map(), unlocked: new Map() };
    for (const root of roots) {
      const descendants = oidsOf(descendantsOf(root, apart));
      if (descendants.length > 0) held.descendants.set(root.table.sql, descendants);
      if (!early.has(root)) held.unlocked.set(root.table.sql, oidsOf(familyOf(root)));
    }
    catalog.held = held;
    return choice;
  }
  throw new KirkeError("io", `cannot read ${driver.location.label}: its tables kept changing while they were locked`, {
    hint: "Run again when the migration is done.",
  });
}
