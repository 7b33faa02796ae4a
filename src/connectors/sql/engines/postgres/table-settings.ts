import type { PostgresDriver } from "./driver.ts";

// The settings of a table that a copy lists and does not carry. None is listed by its own name, so the summary has one
// line for each kind, however many tables have it.

/** A kind of setting, and the joins that find it from a table `w`. */
type Setting = [what: string, joins: string];

const table = (condition: string): string => `join pg_class c on c.oid = w.oid and (${condition})`;
const COLUMNS = "join pg_attribute a on a.attrelid = w.oid and a.attnum > 0 and not a.attisdropped";
const INDEXES = "join pg_index i on i.indrelid = w.oid";
const KEYS = "join pg_constraint k on k.conrelid = w.oid";
const comment = (catalog: string, oid: string): string =>
  `join pg_description o on o.objoid = ${oid} and o.classoid = '${catalog}'::regclass`;

const SETTINGS: [...Setting, since?: number][] = [
  ["REPLICA IDENTITY", table("c.relkind in ('r', 'p') and c.relreplident <> 'd'")],
  ["storage options", table("c.relkind = 'r' and c.reloptions is not null")],
  ["storage options", `${table("true")} join pg_class x on x.oid = c.reltoastrelid and x.reloptions is not null`],
  // The definition of an index has its options, and that of a key has not.
  [
    "storage options",
    `${KEYS} and k.contype in ('p', 'u') join pg_class x on x.oid = k.conindid and x.reloptions is not null`,
  ],
  ["the tablespace", table("c.reltablespace <> 0")],
  ["CLUSTER ON", `${INDEXES} and i.indisclustered`],
  ["SET STORAGE", `${COLUMNS} join pg_type y on y.oid = a.atttypid and y.typstorage <> a.attstorage`],
  ["SET COMPRESSION", `${COLUMNS} and a.attcompression <> ''`, 14],
  ["statistics settings", `${COLUMNS} and (a.attstattarget >= 0 or a.attoptions is not null)`],
  ["extended statistics", "join pg_statistic_ext s on s.stxrelid = w.oid", 10],
  ["comments on indexes", `${INDEXES} ${comment("pg_class", "i.indexrelid")}`],
  ["comments on constraints", `${KEYS} ${comment("pg_constraint", "k.oid")}`],
];

const PARENT_COLUMNS = `${COLUMNS} join pg_inherits h on h.inhrelid = w.oid
  join pg_attribute p on p.attrelid = h.inhparent and p.attname = a.attname`;

/** What a table keeps in a copy, and a partition takes from its parent instead. */
export const PARTITION_SETTINGS: Setting[] = [
  ["comments", comment("pg_class", "w.oid")],
  [
    "NOT NULL",
    `${PARENT_COLUMNS} and a.attnotnull and not p.attnotnull
    left ${KEYS} and k.contype = 'p' and a.attnum = any(k.conkey) where k.oid is null`,
  ],
  [
    "defaults",
    `${PARENT_COLUMNS} join pg_attrdef d on d.adrelid = w.oid and d.adnum = a.attnum
    left join pg_attrdef e on e.adrelid = p.attrelid and e.adnum = p.attnum
    where pg_get_expr(d.adbin, d.adrelid) is distinct from pg_get_expr(e.adbin, e.adrelid)`,
  ],
  ["being unlogged", table("c.relpersistence = 'u'")],
];

/** A query of the settings that some tables have, as `at` and `what`. `each` gives them as `w`, with `oid` and `at`. */
export function settingsSql(driver: PostgresDriver, each: string, more: readonly Setting[] = []): string {
  return [...SETTINGS.filter(([, , since = 0]) => driver.version >= since), ...more]
    .map(([what, joins]) => `select w.at, '${what}'::text as what from ${each} ${joins}`)
    .join(" union ");
}
