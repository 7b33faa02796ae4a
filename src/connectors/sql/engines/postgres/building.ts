import { KirkeError } from "../../../../common/error.ts";
import { thresholds } from "../../../../common/thresholds.ts";
import type { TableDef, TableInput } from "../../schema/model.ts";
import { BUILDING, ownName, workName } from "../../schema/names.ts";
import type { WorkTables } from "../contract/editor.ts";
import { fitName, literal, quote, tableNameOf } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";

// Each table, index and sequence that a transaction makes or changes takes a lock until it ends, and all of a server's
// connections share one fixed store of locks.

const DROPPED_AT_ONCE = 50;

const lockKey = (name: string): string => `hashtext('kirke'), hashtext(${name})`;

const partsOf = ({ indexes, extras, columns }: TableDef): number =>
  indexes.length + extras.filter(({ sql }) => sql).length + columns.filter(({ identity }) => identity).length;

/** Whether making these tables in one transaction would take over half of the server's locks. */
function needsBatches({ server }: PostgresDriver, inputs: readonly TableInput[]): boolean {
  // A table has one lock for itself, two for its long values, and one for its type.
  const locksOf = ({ like }: TableInput): number => 4 + (like ? partsOf(like) : 1);
  return inputs.length > 1 && inputs.reduce((sum, input) => sum + locksOf(input), 0) > server.locks / 2;
}

/** Takes the lock that a table's writer holds, or for many tables one lock that stands for all. */
export async function lockTables(driver: PostgresDriver, names: readonly string[]): Promise<void> {
  const many = names.length > thresholds.manyTables;
  driver.savesLocks = many;
  if (driver.io.dryRun) return;
  if (names.length > driver.server.locks) {
    throw new KirkeError(
      "usage",
      `cannot write to ${driver.location.label}: it can lock about ${driver.server.locks} tables at once, and ${names.length} must commit together`,
      { hint: "Raise the server's max_locks_per_transaction, or copy the tables in parts with include." },
    );
  }
  const list = many ? [] : names.map((name) => `'${workName(name)}'`).sort();
  // The tables that killed runs were building are those whose locks are free.
  const left = await driver.values(`select pg_advisory_xact_lock${many ? "" : "_shared"}(${lockKey("'*'")});
    select pg_advisory_xact_lock(${lockKey("name")}) from unnest(array[${list}]::text[]) name;
    select oid::regclass from pg_class where relname ~ '${BUILDING.source}' and case when relname ~ '${BUILDING.source}'
      and relkind = 'r' and pg_has_role(relowner, 'usage') then pg_try_advisory_xact_lock(${lockKey("relname")}) end
    limit ${DROPPED_AT_ONCE}`);
  if (left.length === 0) return;
  // They must be gone for other connections too, before those can use the names of their indexes.
  await driver.restart({ ending: `drop table if exists ${left} cascade; commit` });
  await lockTables(driver, names);
}

/** Renames what the server named after a table's working name: its sequences and, from version 18, its NOT NULLs. */
async function nameParts(driver: PostgresDriver, def: TableDef): Promise<void> {
  const table = literal(def.sql);
  const nameFor = (column: string, suffix: string): string => fitName(`${ownName(def)}_${column}_${suffix}`);
  for (const { name } of def.columns.filter(({ identity }) => identity)) {
    const wanted = nameFor(name, "seq");
    const [[sequence, taken] = []] = await driver.texts(`select pg_get_serial_sequence(${table}, ${literal(name)}),
      to_regclass(${literal(tableNameOf(driver, def.schema, wanted).sql)})`);
    if (!taken) await driver.run(`alter sequence ${sequence} rename to ${quote(wanted)}`);
  }
  if (driver.version < 18) return;
  const rules = await driver.texts(`select conname, attname from pg_constraint join pg_attribute
    on attrelid = conrelid and attnum = conkey[1] where conrelid = ${table}::regclass and contype = 'n' and conname ~ '^kirke_new_'`);
  for (const [name, column] of rules) {
    const wanted = quote(nameFor(column!, "not_null"));
    await driver.run(`alter table ${def.sql} rename constraint ${quote(name!)} to ${wanted}`);
  }
}

export const workTables = (driver: PostgresDriver): WorkTables => ({
  // Other connections cannot see the schemas, types and sequences that this one has made.
  suits({ schema }, { like }) {
    const own = like?.columns.some((column) => column.type.needs || column.default?.sql?.includes("nextval("));
    return !schema && !own && !like?.native?.partitions;
  },
  needed: (inputs) => needsBatches(driver, inputs),
  reserve({ name, schema }) {
    driver.reserved.push(name);
    return tableNameOf(driver, schema, workName(name)).sql;
  },
  nameParts: (built) => nameParts(driver, built),
  async adopt(built, table) {
    await driver.run(`alter table ${built.sql} rename to ${quote(ownName(table))}`);
    return table.sql;
  },
});

/** Gives an earlier batch table a new name and columns, since a dropped table keeps its locks. False if there is none. */
export async function reuseBatch(driver: PostgresDriver, name: string, columns: string[]): Promise<boolean> {
  // The first column numbers the rows in every batch. Dropped columns still count towards a table's width.
  const [found] = await driver.texts(`
    select c.oid::regclass, string_agg('drop ' || quote_ident(attname), ', ') from pg_class c join pg_attribute on attrelid = c.oid
    where relnamespace = pg_my_temp_schema() and relkind = 'r' and relname ~ '^kirke_batch_' and attnum > 1 and not attisdropped
      and relnatts + ${columns.length} < 399 group by 1 limit 1`);
  if (!found) return false;
  await driver.run(`truncate ${found[0]}; alter table ${found[0]} rename to ${name};
    alter table ${name} ${found[1]}${columns.map((sql) => `, add ${sql}`).join("")}`);
  return true;
}
