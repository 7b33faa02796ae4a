import { KirkeError } from "../../../../common/error.ts";
import { thresholds } from "../../../../common/thresholds.ts";
import type { Input, TableDef, TableName } from "../../schema/model.ts";
import { BUILDING, workName } from "../../schema/names.ts";
import type { PostgresSession } from "./session.ts";

// Each table, index and sequence that a transaction makes or changes takes a lock until it ends, and all of a server's
// connections share one fixed store of locks.

const DROPPED_AT_ONCE = 50;

const lockKey = (name: string): string => `hashtext('kirke'), hashtext(${name})`;

/** A table's name without its schema. */
export const ownName = ({ name, schema }: TableName): string => name.slice(schema ? schema.length + 1 : 0);

/** Whether making these tables in one transaction would take over half of the server's locks. */
export function needsBatches({ server }: PostgresSession, inputs: readonly Input[]): boolean {
  // A table has one lock for itself, two for its long values, and one for its type.
  const locksOf = ({ like }: Input): number =>
    4 +
    (like
      ? like.indexes.length +
        like.extras.filter(({ sql }) => sql).length +
        like.columns.filter(({ identity }) => identity).length
      : 1);
  return inputs.length > 1 && inputs.reduce((sum, input) => sum + locksOf(input), 0) > server.locks / 2;
}

/**
 * Takes the lock that a table's writer holds, or for many tables one lock that stands for all. Gives some of the tables
 * that killed runs were building, whose locks are free.
 */
export async function lockTables(session: PostgresSession, names: readonly string[]): Promise<string[]> {
  if (names.length > session.server.locks) {
    throw new KirkeError(
      "usage",
      `cannot write to ${session.location.label}: it can lock about ${session.server.locks} tables at once, and ${names.length} must commit together`,
      { hint: "Raise the server's max_locks_per_transaction, or copy the tables in parts with include." },
    );
  }
  const many = names.length > thresholds.manyTables;
  const list = many ? [] : names.map((name) => `'${workName(name)}'`).sort();
  const rows = await session.texts(`select pg_advisory_xact_lock${many ? "" : "_shared"}(${lockKey("'*'")});
    select pg_advisory_xact_lock(${lockKey("name")}) from unnest(array[${list}]::text[]) name;
    select oid::regclass from pg_class where relname ~ '${BUILDING.source}' and case when relname ~ '${BUILDING.source}'
      and relkind = 'r' and pg_has_role(relowner, 'usage') then pg_try_advisory_xact_lock(${lockKey("relname")}) end
    limit ${DROPPED_AT_ONCE}`);
  return rows.flat() as string[];
}

/** Renames what the server named after a table's working name: its sequences and, from version 18, its NOT NULLs. */
export async function nameParts(session: PostgresSession, def: TableDef): Promise<void> {
  const table = session.literal(def.sql);
  const nameFor = (column: string, suffix: string): string => session.fitName(`${ownName(def)}_${column}_${suffix}`);
  for (const { name } of def.columns.filter(({ identity }) => identity)) {
    const wanted = nameFor(name, "seq");
    const [[sequence, taken] = []] =
      await session.texts(`select pg_get_serial_sequence(${table}, ${session.literal(name)}),
      to_regclass(${session.literal(session.nameOf(def.schema ?? session.schema, wanted).sql)})`);
    if (!taken) await session.run(`alter sequence ${sequence} rename to ${session.quote(wanted)}`);
  }
  if (session.version < 18) return;
  const rules = await session.texts(`select conname, attname from pg_constraint join pg_attribute
    on attrelid = conrelid and attnum = conkey[1] where conrelid = ${table}::regclass and contype = 'n' and conname ~ '^kirke_new_'`);
  for (const [name, column] of rules) {
    const wanted = session.quote(nameFor(column!, "not_null"));
    await session.run(`alter table ${def.sql} rename constraint ${session.quote(name!)} to ${wanted}`);
  }
}

/** Gives a table that another connection built its own name. */
export async function adoptTable(session: PostgresSession, def: TableDef, table: TableName): Promise<void> {
  await session.run(`alter table ${def.sql} rename to ${session.quote(ownName(table))}`);
}

/** Gives an earlier batch table a new name and columns, since a dropped table keeps its locks. False if there is none. */
export async function reuseBatch(session: PostgresSession, name: string, columns: string): Promise<boolean> {
  // The first column numbers the rows in every batch. Dropped columns still count towards a table's width.
  const [found] = await session.texts(`
    select c.oid::regclass, string_agg('drop ' || quote_ident(attname), ', ') from pg_class c join pg_attribute on attrelid = c.oid
    where relnamespace = pg_my_temp_schema() and relkind = 'r' and relname ~ '^kirke_batch_' and attnum > 1 and not attisdropped
      and relnatts + ${columns.split(", ").length} < 400 group by 1 limit 1`);
  if (!found) return false;
  const adds = columns.replace(/"(?:[^"]|"")*"|, (?=")/g, (part) => (part === ", " ? ", add " : part));
  await session.run(`truncate ${found[0]}; alter table ${found[0]} rename to ${name};
    alter table ${name} ${found[1]}${adds.slice(adds.indexOf(", add "))}`);
  return true;
}
