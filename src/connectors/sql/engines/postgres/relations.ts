import type { TableName } from "../../schema/model.ts";
import { BUILDING } from "../../schema/names.ts";
import { literal, tableNameOf } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";

export const USER_SCHEMA = "n.nspname !~ '^pg_' and n.nspname <> 'information_schema'";

export const notOfExtension = (catalog: string, oid: string): string =>
  `not exists (select from pg_depend e where e.classid = '${catalog}'::regclass and e.objid = ${oid} and e.deptype = 'e')`;

/** True of an object that needs nothing but its table, and the sequences, enums and domains that a copy carries, and `allowed`. */
export const standsAlone = (catalog: string, oid: string, allowed = "false"): string => `not exists (
  select from pg_depend x left join pg_type xt on x.refclassid = 'pg_type'::regclass and xt.oid = x.refobjid
  where x.classid = '${catalog}'::regclass and x.objid = ${oid} and x.refobjid >= 16384 and coalesce(xt.typtype not in ('e', 'd'), true)
    and x.refclassid not in ('pg_class'::regclass, 'pg_constraint'::regclass, 'pg_namespace'::regclass) and not ${allowed})`;

export const columnNames = (table: string, numbers: string): string => `(
  select json_agg(a.attname order by u.at) from unnest(${numbers}) with ordinality u(number, at)
  join pg_attribute a on a.attrelid = ${table} and a.attnum = u.number)`;

/** A standby has no rows of an unlogged table or sequence `c`. */
export const ABSENT_ON_STANDBY = "(c.relpersistence = 'u' and pg_is_in_recovery())";

/** A table, view or partition, with its place in a tree of inheritance or partitioning. */
export interface Relation {
  table: TableName;
  oid: string;
  children: Relation[];
  /** The table that it is a partition of. */
  parent?: Relation;
  /** LOCK TABLE takes it, which needs a real table and the right to read all of it. */
  lockable?: boolean;
  /** Row-level security applies to this user. */
  guarded?: boolean;
  /** A trigger sees each new row first, and can skip it or store it elsewhere. */
  intercepted?: boolean;
}

/** The database's relations, by their quoted names. */
export async function listRelations(driver: PostgresDriver): Promise<Map<string, Relation>> {
  const rows = await driver.texts(`
    select n.nspname, c.relname, case when ${driver.since(10, "c.relispartition", "false")} then 'partition'
        when c.relkind in ('r', 'p') and ${notOfExtension("pg_class", "c.oid")} and not ${ABSENT_ON_STANDBY} then 'table' else 'view' end,
      c.oid, c.relkind in ('r', 'p') and has_table_privilege(c.oid, 'select') and has_schema_privilege(n.oid, 'usage'),
      c.relrowsecurity and row_security_active(c.oid),
      case when c.relhastriggers then exists (select from pg_trigger where tgrelid = c.oid and tgtype & 7 = 7) end,
      case when c.relhassubclass then (select string_agg(inhrelid::text, ',') from pg_inherits where inhparent = c.oid) end
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p', 'v', 'm', 'f') and ${USER_SCHEMA} and c.relname !~ '${BUILDING.source}' order by 1, 2`);
  const relations = rows.map(
    ([schema, name, kind, oid, lockable, guarded, intercepted]): Relation => ({
      table: { ...tableNameOf(driver, schema!, name!), kind: kind as TableName["kind"] },
      oid: oid!,
      children: [],
      lockable: lockable === "t",
      guarded: guarded === "t",
      intercepted: intercepted === "t",
    }),
  );
  const byOid = new Map(relations.map((relation) => [relation.oid, relation]));
  for (const [at, parent] of relations.entries()) {
    parent.children = (rows[at]![7]?.split(",") ?? []).flatMap((oid) => byOid.get(oid) ?? []);
    for (const child of parent.children) {
      if (child.table.kind === "partition") child.parent = parent;
      else parent.table.children = [...(parent.table.children ?? []), child.table.name];
    }
  }
  return new Map(relations.map((relation) => [relation.table.sql, relation]));
}

/** A table's partitions or inheriting tables at every depth, less those named in `except` and all below them. */
export function descendantsOf({ children }: Relation, except?: ReadonlySet<string>): Relation[] {
  const kept = children.filter(({ table }) => table.kind === "partition" || !except?.has(table.name));
  return [...new Set(kept.flatMap((child) => [child, ...descendantsOf(child, except)]))];
}

export const ancestorsOf = ({ parent }: Relation): Relation[] => (parent ? [parent, ...ancestorsOf(parent)] : []);

export const oidsOf = (relations: readonly Relation[]): string[] => relations.map(({ oid }) => oid);

/** What follows FROM for the rows of a table and of just these descendants. `is true` keeps the test a hash lookup. */
export function familySql(table: string, descendants: readonly string[] = []): string {
  if (descendants.length === 0) return `only ${table}`;
  return `${table} where (tableoid in (select unnest(${literal(table)}::regclass::oid || '{${descendants}}'::oid[]))) is true`;
}
