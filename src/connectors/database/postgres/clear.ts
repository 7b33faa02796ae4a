import type { ForeignKey, TableDef } from "../model.ts";
import type { PostgresSession } from "./session.ts";

/**
 * Truncates, in one statement, the tables that have no triggers and that nothing else refers to. DELETE is left for the
 * rest, since it looks for the children of every row.
 */
export async function clearPostgres(
  session: PostgresSession,
  tables: readonly TableDef[],
  keys: readonly ForeignKey[],
): Promise<number[]> {
  const own = ({ sql, native }: TableDef): string => (native?.partitions ? sql : `only ${sql}`);
  const allowed = await session.texts(
    `select has_table_privilege(name, 'truncate') from unnest(array[${tables.map(({ sql }) => session.literal(sql))}]) name`,
  );
  const quick = new Set(
    tables.filter(({ triggers }, at) => !triggers && allowed[at]![0] === "t").map(({ name }) => name),
  );
  for (let size = -1; size !== quick.size; ) {
    size = quick.size;
    for (const { table, parent } of keys) if (!quick.has(table.name)) quick.delete(parent.name);
  }
  const truncated = tables.filter(({ name }) => quick.has(name));
  const counts = new Map<TableDef, number>();
  for (const table of truncated) counts.set(table, await session.count(own(table)));
  if (truncated.length > 0) await session.run(`truncate ${truncated.map(own)}`);
  for (const table of tables) if (!counts.has(table)) counts.set(table, await session.run(`delete from ${own(table)}`));
  return tables.map((table) => counts.get(table)!);
}
