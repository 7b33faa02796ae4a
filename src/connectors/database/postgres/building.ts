import type { TableDef, TableName } from "../model.ts";
import { BUILDING, workName } from "../names.ts";
import type { PostgresSession } from "./session.ts";

const lockKey = (name: string): string => `hashtext('kirke'), hashtext(${name})`;

/** Takes the lock that a table's writer holds. Gives the tables that killed runs were building, whose locks are free. */
export async function lockTables(session: PostgresSession, names: readonly string[]): Promise<string[]> {
  const list = names.map((name) => `'${workName(name)}'`).sort();
  const rows =
    await session.texts(`select pg_advisory_xact_lock(${lockKey("name")}) from unnest(array[${list}]::text[]) name;
    select oid::regclass from pg_class where relname ~ '${BUILDING.source}' and case when relname ~ '${BUILDING.source}'
      and relkind = 'r' and pg_has_role(relowner, 'usage') then pg_try_advisory_xact_lock(${lockKey("relname")}) end`);
  return rows.flat() as string[];
}

/** Gives a table that another connection built its own name, and its sequences theirs. */
export async function adoptTable(session: PostgresSession, def: TableDef, { name, sql }: TableName): Promise<void> {
  for (const column of def.columns.filter(({ identity }) => identity)) {
    const wanted = session.newTable(`${name}_${column.name}_seq`);
    const [[sequence, taken] = []] = await session.texts(
      `select pg_get_serial_sequence(${session.literal(def.sql)}, ${session.literal(column.name)}), to_regclass(${session.literal(wanted.sql)})`,
    );
    if (!taken) await session.run(`alter sequence ${sequence} rename to ${session.quote(wanted.name)}`);
  }
  await session.run(`alter table ${def.sql} rename to ${session.quote(name)}`);
  def.sql = sql;
}
