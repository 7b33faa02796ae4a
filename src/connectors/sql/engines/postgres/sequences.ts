import { KirkeError } from "../../../../common/error.ts";
import { isNumeric } from "../../../../types/logical.ts";
import type { ColumnDef, Extra, Identity, TableDef, TableName } from "../../schema/model.ts";
import { ownName } from "../../schema/names.ts";
import { countRows } from "../contract/driver.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { fitName, literal, quote, tableNameOf, takesIdentity } from "./dialect.ts";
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
  return (rows as string[][]).map(([at, column = "", type = "", oid = "", sequence = "", sql, owns]) => {
    const plain = !sql || PLAIN.test(sql);
    const alone = !sql || (plain && owns === "t" && Object.hasOwn(BITS, type) && users.get(oid)!.length === 1);
    return { table: tables[Number(at) - 1]!, column, type, oid, sequence, plain, alone };
  });
}

/** Those of the sequences whose next value this user can learn, by oid. */
export async function readSequences(driver: PostgresDriver, oids: readonly string[]): Promise<Map<string, Sequence>> {
  if (oids.length === 0) return new Map();
  const rights = await driver.texts(`
    select c.oid, c.oid::regclass, has_sequence_privilege(c.oid, 'select') and has_schema_privilege(c.relnamespace, 'usage'),
      ${driver.since(10, "has_sequence_privilege(c.oid, 'select, usage')", "false")}
    from pg_class c where c.oid = any('{${oids}}') and not ${ABSENT_ON_STANDBY}`);
  const settings = "seqtypid::regtype::text, seqcycle, seqincrement, seqmin, seqmax, seqstart, seqcache";
  const queries = rights.flatMap(([oid, name, select, usage]) => {
    if (select !== "t" && usage !== "t") return [];
    if (driver.version < 10)
      return `select ${oid}, last_value, is_called, 'bigint'::text, is_cycled, increment_by, min_value, max_value, start_value, cache_value from ${name}`;
    // USAGE alone shows the last value only of a sequence that has given one out.
    const state = select === "t" ? `last_value, is_called` : `pg_sequence_last_value(${oid}), true`;
    return `select ${oid}, ${state}, ${settings} from ${select === "t" ? `${name}, ` : ""}pg_sequence where seqrelid = ${oid}`;
  });
  const sequences = new Map<string, Sequence>();
  for (let at = 0; at < queries.length; at += BATCH) {
    const rows = await driver.briefly(() => driver.texts(queries.slice(at, at + BATCH).join(" union all ")));
    for (const [oid, last, called, type, cycles, ...numbers] of rows.filter((row) => row[1] !== null)) {
      const [increment = 1n, min = 0n, max = 0n, start = 0n, cache = 1n] = (numbers as string[]).map(BigInt);
      const next = BigInt(last!) + (called === "t" ? increment : 0n);
      sequences.set(oid!, { type: type!, increment, min, max, start, cache, cycle: cycles === "t", next });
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

/** The table and the column whose ids a sequence must pass. */
type Ids = { table: string; column: string };

/**
 * A query with one row if a sequence has to move. `state` gives its step, least, greatest and next value. `goal` is the
 * later of that and the source's next value, and whole steps further on if an id is in the way.
 */
function goalSql(state: string, sourceNext: string | undefined, ids?: Ids): string {
  const edge = (end: string): string =>
    `(select ${end}(t.${ids!.column}) from ${ids!.table} t where t.${ids!.column} between q.low and q.high)`;
  const given = sourceNext === undefined ? "null" : BigInt(sourceNext);
  return `(${state}) q(step, low, high, next),
    lateral (select case when (${given} - next) * step > 0 or next is null then ${given} else next end::numeric,
      ${ids ? `case when step > 0 then ${edge("max")} else ${edge("min")} end` : "null::numeric"} offset 0) b(base, edge),
    lateral (select base + case when (edge - base) * step >= 0 then (div(edge - base, step) + 1) * step else 0 end) g(goal)
    where goal <> next or (next is null and coalesce(base, edge) is not null)`;
}

/** Moves a sequence forward, never back. Where it can, it leaves the sequence as called, so that USAGE shows its place. */
function moveSql(id: string, state: string, sourceNext: string | undefined, ids?: Ids): string {
  const called = "(goal - step between low and high or goal not between low and high)";
  const value = `least(greatest(goal - ${called}::int * step, low), high)::bigint`;
  return `select setval(${id}, ${value}, ${called}) from ${goalSql(state, sourceNext, ids)}`;
}

async function makeSequence(driver: PostgresDriver, table: TableDef, { name, identity }: ColumnDef): Promise<string> {
  const column = quote(name);
  const { sql } = tableNameOf(driver, table.schema, fitName(`${ownName(table)}_${name}_seq`));
  await driver.run(`create sequence ${sql} ${identity!.options ?? ""} owned by ${table.sql}.${column};
    alter table ${table.sql} alter ${column} set default nextval(${literal(sql)})`);
  return sql;
}

/** The `state` of `moveSql`. `next` is in terms of `step`, and by default reads the sequence. */
function stateSql(driver: PostgresDriver, sequence: string, id: string, next?: string): string {
  const own = `(select last_value::numeric + is_called::int * step from ${sequence})`;
  const settings = driver.since(
    10,
    `select seqincrement, seqmin, seqmax, seqstart from pg_sequence where seqrelid = ${id}::regclass`,
    `select increment_by, min_value, max_value, start_value from ${sequence}`,
  );
  return `select step, low, high, ${next ?? own} from (${settings}) s(step, low, high, start)`;
}

/** An application's user can often draw from a sequence but not set it, which matters only if it has to move. */
async function mayMove(driver: PostgresDriver, { name, identity }: ColumnDef, ids: Ids): Promise<boolean> {
  const sequence = identity!.sequence!;
  const id = literal(sequence);
  const [[select, update, usage] = []] = await driver.texts(
    `select ${["select", "update", "usage"].map((right) => `has_sequence_privilege(${id}, '${right}')`)}`,
  );
  if (select === "t" && update === "t") return true;
  if (select === "t" || driver.version >= 10) {
    const shown = usage === "t" ? `pg_sequence_last_value(${id})::numeric + step` : "null::numeric";
    const state = stateSql(driver, sequence, id, select === "t" ? undefined : shown);
    if ((await countRows(driver, goalSql(state, identity!.next, ids))) === 0) return false;
  }
  throw new KirkeError("task", `this user may not move the sequence ${sequence} past the ids in "${name}"`, {
    hint: `Grant SELECT and UPDATE on the sequence, or leave "${name}" out of the rows.`,
  });
}

/** Moves sequences past the table's ids and up to the source's. A new column that is no identity gets its sequence here. */
export async function advanceSequences(
  driver: PostgresDriver,
  table: TableDef,
  columns: readonly ColumnDef[],
): Promise<void> {
  for (const column of columns.filter(({ type }) => isNumeric(type.holds) || type.numeral)) {
    const { sequence: given, next, options } = column.identity!;
    const ids = { table: table.sql, column: quote(column.name) };
    if (given && !(await mayMove(driver, column, ids))) continue;
    const sequence = given ?? (takesIdentity(driver, column) ? "" : await makeSequence(driver, table, column));
    const id = sequence ? literal(sequence) : `pg_get_serial_sequence(${literal(table.sql)}, ${literal(column.name)})`;
    if (!sequence && !options) {
      // The usual new identity counts up from 1, and this statement is much quicker to plan.
      await driver.run(`select setval(${id}, least(top, (select seqmax from pg_sequence where seqrelid = ${id}::regclass))::bigint)
        from (select greatest(max(${ids.column}), ${BigInt(next ?? 1) - 1n}) from ${table.sql}) m(top) where top >= 1`);
      continue;
    }
    const state = stateSql(driver, sequence, id, given ? undefined : "start::numeric");
    // A sequence that cycles gives its numbers out again by design.
    const move = (): Promise<number> =>
      driver.run(moveSql(id, state, next, options?.endsWith("cycle") ? undefined : ids));
    // A rollback does not undo a move, and it frees the lock on a sequence that was only read.
    await (given ? driver.briefly(move) : move());
  }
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
  const oids = rows.map(([oid]) => oid!);
  const sequences = await readSequences(catalog.driver, oids);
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
