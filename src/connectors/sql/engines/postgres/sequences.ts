import type { Extra, Identity, TableName } from "../../schema/model.ts";
import { moveSql } from "./advance.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { literal } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";
import { ABSENT_ON_STANDBY, notOfExtension, USER_SCHEMA } from "./relations.ts";

/** A source's sequence. */
interface Sequence {
  type: string;
  increment: bigint;
  min: bigint;
  max: bigint;
  start: bigint;
  cache: bigint;
  cycle: boolean;
  next: bigint;
}

/** A column that draws from a sequence. */
export interface SequenceUse<T = TableName> {
  table: T;
  column: string;
  type: string;
  oid: string;
  sequence: string;
  /** The column's value is the sequence's own, and not an expression of it. */
  plain: boolean;
  /** The column owns the sequence and none other draws from it, so it can become an identity column. */
  alone: boolean;
}

const BITS: Record<string, bigint> = { smallint: 15n, integer: 31n, bigint: 63n };
const PLAIN = /^nextval\(('([^']|'')*'|\('([^']|'')*'::[a-z ]+\))::regclass\)$/;
/** `nextval('s'::text)` looks its sequence up at each call, so the catalog has no record of the link. */
const LATE_BOUND = String.raw`nextval\(\('((?:[^']|'')*)'::[a-z ]+\)::regclass\)`;
const BATCH = 200;

export async function sequenceUses<T extends TableName>(
  catalog: PostgresCatalog,
  tables: readonly T[],
): Promise<SequenceUse<T>[]> {
  // After a bulk change of the schema the catalog's statistics are stale, so each lookup is left just one index to use.
  const owned = `pg_depend where refclassid = 'pg_class'::regclass and refobjid = w.oid and refobjsubid = a.attnum
    and (classid = 'pg_class'::regclass) is true`;
  const rows = await catalog.texts(`
    select w.at, a.attname, a.atttypid::regtype, s.oid, s.oid::regclass, pg_get_expr(d.adbin, d.adrelid), s.oid in (select objid from ${owned})
    from ${catalog.each(tables)} join pg_attribute a on a.attrelid = w.oid and a.attnum > 0 and not a.attisdropped
    left join pg_attrdef d on d.adrelid = w.oid and d.adnum = a.attnum
    cross join lateral (
      select objid from ${owned} and deptype = 'i'
      union select refobjid from pg_depend
        where classid = 'pg_attrdef'::regclass and objid = d.oid and (refclassid = 'pg_class'::regclass) is true
      union select to_regclass(replace(m[1], '''''', '''')${catalog.driver.since(9.6, "", "::cstring")})
        from regexp_matches(pg_get_expr(d.adbin, d.adrelid), ${literal(LATE_BOUND)}, 'g') m) s(oid)
    where (select relkind from pg_class c where c.oid = s.oid) = 'S'`);
  const users = Map.groupBy(rows, (row) => row[3]);
  return rows.map(([at, column, type, oid, sequence, sql, owns]) => {
    const plain = !sql || PLAIN.test(sql);
    const alone = !sql || (plain && owns === "t" && Object.hasOwn(BITS, type!) && users.get(oid!)!.length === 1);
    return {
      table: tables[Number(at) - 1]!,
      column: column!,
      type: type!,
      oid: oid!,
      sequence: sequence!,
      plain,
      alone,
    };
  });
}

/** Those of the sequences whose next value this user can learn, by oid. */
export async function readSequences(driver: PostgresDriver, oids: readonly string[]): Promise<Map<string, Sequence>> {
  if (oids.length === 0) return new Map();
  const rights = await driver.texts(`
    select c.oid, c.oid::regclass, has_sequence_privilege(c.oid, 'select') and has_schema_privilege(c.relnamespace, 'usage'),
      ${driver.since(10, "has_sequence_privilege(c.oid, 'select, usage')", "false")}
    from pg_class c where c.oid = any('{${oids}}') and not ${ABSENT_ON_STANDBY}`);
  const settings = "seqtypid::regtype::text, seqincrement, seqmin, seqmax, seqstart, seqcache, seqcycle";
  const queries = rights.flatMap(([oid, name, select, usage]) => {
    if (select !== "t" && usage !== "t") return [];
    if (driver.version < 10)
      return `select ${oid}, last_value, is_called, 'bigint'::text, increment_by, min_value, max_value, start_value, cache_value, is_cycled from ${name}`;
    // USAGE alone shows the last value only of a sequence that has given one out.
    const state = select === "t" ? `last_value, is_called` : `pg_sequence_last_value(${oid}), true`;
    return `select ${oid}, ${state}, ${settings} from ${select === "t" ? `${name}, ` : ""}pg_sequence where seqrelid = ${oid}`;
  });
  const sequences = new Map<string, Sequence>();
  for (let at = 0; at < queries.length; at += BATCH) {
    const rows = await driver.briefly(() => driver.texts(queries.slice(at, at + BATCH).join(" union all ")));
    for (const [oid, last, called, type, ...rest] of rows.filter((row) => row[1] !== null)) {
      const number = (index: number): bigint => BigInt(rest[index]!);
      sequences.set(oid!, {
        type: type!,
        increment: number(0),
        min: number(1),
        max: number(2),
        start: number(3),
        cache: number(4),
        cycle: rest[5] === "t",
        next: BigInt(last!) + (called === "t" ? number(0) : 0n),
      });
    }
  }
  return sequences;
}

/** The clauses that make a sequence of this type like the source's. It starts no later than the source's next value. */
function optionsOf({ increment, min, max, start, cache, cycle, next, ...own }: Sequence, type: string): string {
  const limit = 2n ** [BITS[type] ?? 63n, BITS[own.type]!].reduce((a, b) => (a < b ? a : b)) - 1n;
  const first = (next - start) * increment < 0n ? next : start;
  const rising = increment > 0n;
  return [
    increment !== 1n && `increment ${increment}`,
    (rising ? min !== 1n : min > -limit) && `minvalue ${min < -limit ? -limit - 1n : min}`,
    (rising ? max < limit : max !== -1n) && `maxvalue ${max > limit ? limit : max}`,
    first !== (rising ? min : max) && `start ${first}`,
    cache !== 1n && `cache ${cache}`,
    cycle && "cycle",
  ]
    .filter(Boolean)
    .join(" ");
}

export function identityOf(sequence: Sequence | undefined, { type }: SequenceUse): Identity {
  if (!sequence) return { unreadable: true };
  const { next, increment } = sequence;
  return {
    next: String(next),
    increment: increment === 1n ? undefined : String(increment),
    options: optionsOf(sequence, type) || undefined,
  };
}

/** The sequences that no identity column of these tables stands for, and that belong to no other table. */
export async function sharedSequences(catalog: PostgresCatalog, tables: readonly TableName[]): Promise<Extra[]> {
  const uses = await sequenceUses(catalog, tables);
  const used = new Set(uses.filter(({ alone }) => !alone).map(({ oid }) => oid));
  const rows = await catalog.texts(`
    select c.oid, c.oid::regclass, case when n.nspname <> current_schema() then quote_ident(n.nspname) end
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relkind = 'S' and ${USER_SCHEMA} and ${notOfExtension("pg_class", "c.oid")} and not exists (select from pg_depend
      where classid = 'pg_class'::regclass and objid = c.oid and refclassid = 'pg_class'::regclass
        and (deptype = 'i' or (deptype = 'a' and c.oid <> all('{${[...used]}}')))) order by 1`);
  const sequences = await readSequences(
    catalog.driver,
    rows.map(([oid]) => oid!),
  );
  return rows.map(([oid, name, schema]) => {
    const sequence = sequences.get(oid!);
    if (!sequence) return { what: `sequence ${name} (this user may not read it)` };
    const { type, increment, min, max, next } = sequence;
    const id = literal(name!);
    const state = `select ${increment}, ${min}, ${max}, last_value::numeric + is_called::int * ${increment} from ${name}`;
    const move = moveSql(id, state, String(next));
    const allowed =
      used.has(oid!) || `has_sequence_privilege(${id}, 'select') and has_sequence_privilege(${id}, 'update')`;
    const update = `begin if to_regclass(${id}) is not null then if ${allowed} then perform from (${move}) m; end if; end if; end`;
    const create = `create sequence if not exists ${name} as ${type} ${optionsOf(sequence, type)}`;
    return {
      what: `sequence ${name}`,
      sql: [[...(schema ? [`create schema if not exists ${schema}`] : []), create, move].join("; ")],
      update: `do ${literal(update)}`,
    };
  });
}
