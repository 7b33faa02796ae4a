import { KirkeError } from "../../../../common/error.ts";
import { thresholds } from "../../../../common/thresholds.ts";
import type { ForeignKey, TableDef, TableName } from "../../schema/model.ts";
import { namesOf, quoted } from "../../schema/names.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { literal } from "./dialect.ts";
import { suspendKey } from "./keys.ts";
import { ancestorsOf, descendantsOf, familySql, oidsOf } from "./relations.ts";

/** Whether the key has no index to find a deleted row's children by, and this user may take it out of force. */
async function isSlow(catalog: PostgresCatalog, { table, parent, name }: ForeignKey): Promise<boolean> {
  const pagesOf = (end: TableName): string => {
    const root = catalog.relation(end.sql);
    return `(select sum(pg_relation_size(o)) / 8192 from unnest('{${oidsOf([root, ...descendantsOf(root)])}}'::oid[]) o)`;
  };
  const rows = await catalog.driver.texts(`
    select 1 from pg_constraint k join pg_class c on c.oid = k.conrelid
    where c.oid = ${catalog.relation(table.sql).oid} and k.conname = ${literal(name!)} and pg_has_role(c.relowner, 'usage')
      and not exists (select from pg_index where indrelid = c.oid and indkey[0] = any(k.conkey) and indisvalid and indpred is null)
      and ${pagesOf(table)} * ${pagesOf(parent)} > ${thresholds.slowDeletePages}`);
  return rows.length > 0;
}

/**
 * Empties tables with DELETE. TRUNCATE would be quicker, but readers queue behind it, and one with an older snapshot
 * then finds the table empty. The rows of a table that inherits from one of them are that table's rows too.
 */
export async function clearTables(
  catalog: PostgresCatalog,
  tables: readonly TableDef[],
  keys: readonly ForeignKey[],
  leftOut: readonly string[],
): Promise<number[]> {
  const { driver } = catalog;
  const guarded = tables.find((table) => catalog.relation(table.sql).guarded);
  if (guarded) {
    throw new KirkeError("usage", `row-level security can hide rows of "${guarded.name}" that a replace must delete`, {
      hint: 'Connect as a role with BYPASSRLS, or delete the rows with execute() and use mode: "append".',
    });
  }
  const named = new Set(namesOf(tables));
  const apart = new Set([...named, ...leftOut]);
  const families = tables.map((table) => descendantsOf(catalog.relation(table.sql), apart));
  // No delete may cascade: not by a key to another table that has the same rows, and not into rows that a policy hides.
  const ancestors = tables.flatMap((table) => ancestorsOf(catalog.relation(table.sql)));
  const sharing = [...families.flat(), ...ancestors].map(({ table }) => table);
  const others = new Set(namesOf(sharing)).difference(named);
  for (const key of await catalog.foreignKeys(sharing, true))
    if (others.has(key.parent.name)) await suspendKey(catalog, key);
  for (const key of keys.filter(({ parent }) => named.has(parent.name))) {
    const slow = await isSlow(catalog, key);
    if (slow || catalog.relation(key.table.sql).guarded) await suspendKey(catalog, key, slow);
  }
  const counts = [];
  for (const [at, { name, sql, native }] of tables.entries()) {
    const children = native?.partitions ? [] : families[at]!;
    counts.push(await driver.run(`delete from ${native?.partitions ? sql : familySql(sql, oidsOf(children))}`));
    const names = quoted(children.map(({ table }) => table.name));
    const notice = `the rows of "${name}" include those of the tables that inherit from it, so ${names} lost theirs too`;
    if (children.length > 0) driver.io.notice(notice);
  }
  return counts;
}
