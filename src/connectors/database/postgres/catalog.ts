import {
  type ColumnDef,
  type Extra,
  type ForeignKey,
  type Index,
  type NativeType,
  parseDefault,
  type TableDef,
  type TableName,
} from "../model.ts";
import { BUILDING } from "../names.ts";
import type { Session } from "../session.ts";
import { arrayOf, parseType } from "./types.ts";

const FIRST_USER_OID = 10_000;
const USER_SCHEMA = "n.nspname !~ '^pg_' and n.nspname <> 'information_schema'";

const notOfExtension = (catalog: string, oid: string): string =>
  `not exists (select from pg_depend e where e.classid = '${catalog}'::regclass and e.objid = ${oid} and e.deptype = 'e')`;

/** True of an object that needs nothing but its table, and the sequences, enums and domains that a copy carries. */
const standsAlone = (catalog: string, oid: string): string => `not exists (
  select from pg_depend x left join pg_type xt on x.refclassid = 'pg_type'::regclass and xt.oid = x.refobjid
  where x.classid = '${catalog}'::regclass and x.objid = ${oid} and x.refobjid >= 16384 and coalesce(xt.typtype not in ('e', 'd'), true)
    and x.refclassid not in ('pg_class'::regclass, 'pg_constraint'::regclass, 'pg_namespace'::regclass))`;

const columnNames = (table: string, numbers: string): string => `(
  select json_agg(a.attname order by u.at) from unnest(${numbers}) with ordinality u(number, at)
  join pg_attribute a on a.attrelid = ${table} and a.attnum = u.number)`;

const actions: Record<string, string> = {
  a: "no action",
  r: "restrict",
  c: "cascade",
  n: "set null",
  d: "set default",
};

type Texts = (string | null)[];

/** The statements that make a table's partitions, with what each has of its own. The rest of that joins its extras. */
async function partitionsOf(session: Session, def: TableDef): Promise<string[]> {
  const rows = await session.texts(`
    with t as (select * from pg_partition_tree(${session.literal(def.sql)}) where level > 0)
    select 0, level, null, relid, format('create table %s partition of %s %s%s', relid, parentrelid, pg_get_expr(c.relpartbound, c.oid), ' partition by ' || pg_get_partkeydef(c.oid))
      from t join pg_class c on c.oid = relid
    union all select 1, level, case when k.contype = 'f' then 'foreign key ' else 'constraint ' end || k.conname, relid,
        case when k.contype <> 'f' and k.convalidated and ${standsAlone("pg_constraint", "k.oid")} and ${standsAlone("pg_class", "k.conindid")}
          then format('alter table %s add constraint %I %s', relid, k.conname, pg_get_constraintdef(k.oid)) end
      from t join pg_constraint k on k.conrelid = relid and k.contype in ('p', 'u', 'x', 'c', 'f') and k.conparentid = 0 and k.coninhcount = 0
    union all select 1, level, 'index ' || c.relname, relid,
        case when isleaf and ${standsAlone("pg_class", "c.oid")} then pg_get_indexdef(c.oid, 0, true) end
      from t join pg_index i on i.indrelid = relid and i.indisvalid join pg_class c on c.oid = i.indexrelid and not c.relispartition
      where not exists (select from pg_constraint k where k.conindid = c.oid and k.conrelid = relid)
    union all select 1, level, 'trigger ' || g.tgname, relid, null from t join pg_trigger g on g.tgrelid = relid and not g.tgisinternal
      where not exists (select from pg_trigger p where p.tgrelid = parentrelid and p.tgname = g.tgname)
    order by 1, 2, 3`);
  for (const [, , what, partition, sql] of rows)
    if (!sql) def.extras.push({ what: `${what} on the partition ${partition}` });
  return rows.flatMap((row) => row[4] ?? []);
}

/** What Postgres's system catalogs say, in the terms of `model.ts`. */
export class Catalog {
  readonly #session: Session;
  readonly #schema: string;
  #userTypes: Map<string, Texts> | undefined;

  constructor(session: Session, schema: string) {
    this.#session = session;
    this.#schema = schema;
  }

  nameOf(schema: string, table: string, kind: TableName["kind"] = "table"): TableName {
    const sql = `${this.#session.quote(schema)}.${this.#session.quote(table)}`;
    return schema === this.#schema ? { name: table, sql, kind } : { name: `${schema}.${table}`, schema, sql, kind };
  }

  #oids(tables: readonly TableName[]): string {
    return `array[${tables.map(({ sql }) => this.#session.literal(sql))}]::regclass[]`;
  }

  async tables(): Promise<TableName[]> {
    const rows = await this.#session.texts(`
      select n.nspname, c.relname, case when c.relispartition then 'partition' when c.relkind in ('r', 'p')
        and ${notOfExtension("pg_class", "c.oid")} then 'table' else 'view' end
      from pg_class c join pg_namespace n on n.oid = c.relnamespace
      where c.relkind in ('r', 'p', 'v', 'm', 'f') and ${USER_SCHEMA} and c.relname !~ '${BUILDING.source}' order by 1, 2`);
    return rows.map(([schema, table, kind]) => this.nameOf(schema!, table!, kind as TableName["kind"]));
  }

  /** A type by its oid and its name from `format_type`. A domain holds what its base type does. */
  async type(oid: string, name: string): Promise<NativeType> {
    if (Number(oid) < FIRST_USER_OID) return parseType(name);
    this.#userTypes ??= new Map(
      (
        await this.#session.texts(`
      select t.oid, t.typtype, coalesce(nullif(t.typbasetype, 0), t.typelem), case when t.typtype = 'd' then format_type(t.typbasetype, t.typtypmod) end,
        (select json_agg(enumlabel order by enumsortorder) from pg_enum where enumtypid = t.oid),
        concat_ws(' ', case when t.typnotnull then 'not null' end, (select string_agg(pg_get_constraintdef(k.oid), ' ')
          from pg_constraint k where k.contypid = t.oid and k.contype = 'c' and k.convalidated and ${standsAlone("pg_constraint", "k.oid")})),
        n.nspname
      from pg_type t join pg_namespace n on n.oid = t.typnamespace
      where t.oid >= ${FIRST_USER_OID} and (t.typtype in ('d', 'e') or t.typcategory = 'A')`)
      ).map(([id, ...rest]) => [id!, rest]),
    );
    const [kind, inner, base, labels, checks] = this.#userTypes.get(oid) ?? [];
    const own = { engine: "postgres", type: name, holds: "VARCHAR" } as const;
    if (kind === "e") {
      const members: string[] = JSON.parse(labels ?? "[]");
      const sql = `create type ${name} as enum (${members.map((label) => this.#session.literal(label)).join(", ")})`;
      return { ...own, members, needs: [{ name, sql }] };
    }
    if (kind === "d") {
      const type = await this.type(inner!, base!);
      return {
        ...type,
        type: name,
        needs: [...(type.needs ?? []), { name, sql: `create domain ${name} as ${base} ${checks}`.trim() }],
      };
    }
    return kind && name.endsWith("[]")
      ? arrayOf(name, await this.type(inner!, name.slice(0, -2)))
      : { ...own, needs: [{ name }] };
  }

  async #column([
    name,
    oid,
    typeName,
    required,
    sql,
    portable,
    generated,
    identity,
    sequence,
    owned,
    next,
    collation,
  ]: Texts): Promise<ColumnDef> {
    const type = await this.type(oid!, typeName!);
    const column: ColumnDef = {
      name: name!,
      type: collation ? { ...type, collation } : type,
      required: required === "t",
    };
    if (generated) column.generated = { sql: portable === "t" ? `generated always as (${sql}) stored` : undefined };
    else if (sequence && (identity || /^nextval\('[^']*'::regclass\)$/.test(sql ?? ""))) {
      column.identity = { sequence, next: next ?? undefined, always: identity === "a" };
      if (owned !== "t") column.default = { sql: sql! };
    } else if (sql) column.default = portable === "t" ? parseDefault(sql) : {};
    return column;
  }

  async describe(tables: readonly TableName[]): Promise<TableDef[]> {
    if (tables.length === 0) return [];
    const session = this.#session;
    const each = `unnest(${this.#oids(tables)}) with ordinality w(oid, at)`;
    const defs = tables.map((table): TableDef => ({ ...table, columns: [], indexes: [], extras: [] }));
    const rowsOf = async (sql: string): Promise<[TableDef, Texts][]> =>
      (await session.texts(sql)).map(([at, ...rest]) => [defs[Number(at) - 1]!, rest]);
    for (const [def, row] of await rowsOf(`
      select w.at, a.attname, a.atttypid, format_type(a.atttypid, a.atttypmod), a.attnotnull, pg_get_expr(d.adbin, d.adrelid),
        ${standsAlone("pg_attrdef", "d.oid")}, a.attgenerated, a.attidentity, s.oid::regclass, s.owned,
        case when has_sequence_privilege(s.oid, 'select, usage') then pg_sequence_last_value(s.oid)::numeric + 1 end,
        (select quote_ident(collname) from pg_collation where oid = a.attcollation and collname in ('C', 'POSIX') and a.atttypid <> 19)
      from ${each} join pg_attribute a on a.attrelid = w.oid and a.attnum > 0 and not a.attisdropped
      left join pg_attrdef d on d.adrelid = w.oid and d.adnum = a.attnum
      left join lateral (
        select q.seqrelid as oid, u.owned from (
          select objid, true as owned from pg_depend where refclassid = 'pg_class'::regclass and refobjid = w.oid and refobjsubid = a.attnum and classid = 'pg_class'::regclass
          union all select refobjid, false from pg_depend where classid = 'pg_attrdef'::regclass and objid = d.oid) u
        join pg_sequence q on q.seqrelid = u.objid and q.seqincrement > 0 order by 2 desc limit 1) s on true
      order by w.at, a.attnum`)) {
      def.columns.push(await this.#column(row));
    }
    for (const [def, [name, kind, columns, options, definition, constraint, portable]] of await rowsOf(`
      select w.at, c.relname, case when i.indisprimary then 'primary' when k.contype = 'u' then 'constraint' when i.indisunique then 'unique' else 'plain' end,
        case when i.indexprs is null and i.indpred is null and k.contype is distinct from 'x'
          then ${columnNames("w.oid", "(i.indkey::int2[])[0:i.indnkeyatts - 1]")} end,
        i.indoption, pg_get_indexdef(i.indexrelid), pg_get_constraintdef(k.oid), ${standsAlone("pg_class", "c.oid")} and ${standsAlone("pg_constraint", "k.oid")}
      from ${each} join pg_index i on i.indrelid = w.oid and i.indisvalid join pg_class c on c.oid = i.indexrelid
      left join pg_constraint k on k.conindid = c.oid and k.conrelid = w.oid and k.contype in ('p', 'u', 'x') order by 1, 2`)) {
      const tail = / USING \w+ \(.*/s.exec(definition!.replace(/^(?:"[^"]*"|[^"])*?(?= USING )/, ""))![0];
      const simple =
        /^ USING btree \((("([^"]|"")*"|\w+)( DESC)?(, )?)+\)$/.test(tail) && !/DEFERRABLE/.test(constraint ?? "");
      const own = session.quote(name!);
      const sql = (table: string): string =>
        constraint
          ? `alter table ${table} add constraint ${own} ${constraint}`
          : `create ${kind === "plain" ? "" : "unique "}index ${own} on ${table}${tail}`;
      if (columns && (simple || (kind !== "plain" && tail.startsWith(" USING btree")))) {
        const names: string[] = JSON.parse(columns);
        const descending = names.filter((_, at) => Number(options!.split(" ")[at]) & 1);
        def.indexes.push({
          name: name!,
          kind: kind as Index["kind"],
          columns: names,
          descending,
          sql: simple || portable !== "t" ? undefined : sql,
        });
      } else
        def.extras.push({
          what: `${kind === "plain" ? "" : "unique "}index ${name}`,
          sql: portable === "t" ? sql : undefined,
        });
    }
    for (const [def, [kind, name, text, portable]] of await rowsOf(`
      select w.at, 'check', k.conname::text, pg_get_constraintdef(k.oid), ${standsAlone("pg_constraint", "k.oid")}
        from ${each} join pg_constraint k on k.conrelid = w.oid and k.contype = 'c'
      union all select w.at, 'trigger', g.tgname, null, null from ${each} join pg_trigger g on g.tgrelid = w.oid and not g.tgisinternal
      union all select w.at, 'policy', p.polname, null, null from ${each} join pg_policy p on p.polrelid = w.oid
      union all select w.at, 'rule', r.rulename, null, null from ${each} join pg_rewrite r on r.ev_class = w.oid and r.rulename <> '_RETURN'
      union all select w.at, 'inheritance from', h.inhparent::regclass::text, null, null from ${each} join pg_inherits h on h.inhrelid = w.oid
      union all select w.at, 'comment', (select attname from pg_attribute where attrelid = w.oid and attnum = o.objsubid), o.description, null
        from ${each} join pg_description o on o.objoid = w.oid and o.classoid = 'pg_class'::regclass
      union all select w.at, 'estimate', null, (case when c.reltuples > 0 then c.reltuples::bigint else pg_relation_size(c.oid) / 100 end)::text, null
        from ${each} join pg_class c on c.oid = w.oid
      union all select w.at, 'partitioned', null, pg_get_partkeydef(w.oid), null from ${each} join pg_partitioned_table p on p.partrelid = w.oid
      order by 1, 2, 3`)) {
      if (kind === "estimate") def.estimate = Number(text);
      else if (kind === "partitioned")
        def.native = { suffix: `partition by ${text}`, partitions: await partitionsOf(session, def) };
      else if (kind === "comment") {
        const on = (table: string): string => (name ? `column ${table}.${session.quote(name)}` : `table ${table}`);
        def.extras.push({ what: "comments", sql: (table) => `comment on ${on(table)} is ${session.literal(text!)}` });
      } else {
        const sql = (table: string): string => `alter table ${table} add constraint ${session.quote(name!)} ${text}`;
        def.extras.push({ what: `${kind} ${name}`, sql: portable === "t" ? sql : undefined });
        def.triggers ||= kind === "trigger" || kind === "rule" || kind === "policy";
      }
    }
    return defs;
  }

  async foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    const oids = this.#oids(tables);
    const rows = await this.#session.texts(`
      select k.conname, n.nspname, c.relname, ${columnNames("k.conrelid", "k.conkey")}, pn.nspname, p.relname,
        ${columnNames("k.confrelid", "k.confkey")}, k.confdeltype, k.confupdtype, k.confmatchtype, pg_get_constraintdef(k.oid)
      from pg_constraint k join pg_class c on c.oid = k.conrelid join pg_namespace n on n.oid = c.relnamespace
      join pg_class p on p.oid = k.confrelid join pg_namespace pn on pn.oid = p.relnamespace
      where k.contype = 'f' and k.conparentid = 0 and (k.conrelid = any(${oids}) or (${inbound} and k.confrelid = any(${oids}))) order by 2, 3, 1`);
    return rows.map(
      ([name, schema, table, columns, parentSchema, parent, parentColumns, onDelete, onUpdate, match, sql]) => ({
        name: name!,
        table: this.nameOf(schema!, table!),
        columns: JSON.parse(columns!),
        parent: this.nameOf(parentSchema!, parent!),
        parentColumns: JSON.parse(parentColumns!),
        onDelete: actions[onDelete!]!,
        onUpdate: actions[onUpdate!]!,
        match: match === "f" ? "match full" : undefined,
        timing: /( DEFERRABLE)?( INITIALLY DEFERRED)?( NOT VALID)?$/.exec(sql!)![0].trim(),
        sql: sql!,
      }),
    );
  }

  async otherObjects(): Promise<Extra[]> {
    const rows = await this.#session.texts(`
      select case c.relkind when 'v' then 'view' when 'm' then 'materialized view' when 'f' then 'foreign table' else 'sequence' end || ' ' || c.oid::regclass,
        case when c.relkind = 'S' then format('%screate sequence if not exists %s as %s increment %s minvalue %s maxvalue %s start %s %s%s',
          case when n.nspname <> current_schema() then format('create schema if not exists %I; ', n.nspname) end,
          c.oid::regclass, q.seqtypid::regtype, q.seqincrement, q.seqmin, q.seqmax, q.seqstart, case when q.seqcycle then 'cycle' end,
          (select format('; select setval(%L, %s) where coalesce(pg_sequence_last_value(%1$L) * %3$s < %2$s * %3$s, true)', c.oid::regclass, v, sign(q.seqincrement))
            from (select case when has_sequence_privilege(c.oid, 'select, usage') then pg_sequence_last_value(c.oid) end) l(v) where v is not null)) end
      from pg_class c join pg_namespace n on n.oid = c.relnamespace left join pg_sequence q on q.seqrelid = c.oid
      where c.relkind in ('v', 'm', 'f', 'S') and ${USER_SCHEMA} and not exists (select from pg_depend e
        where e.classid = 'pg_class'::regclass and e.objid = c.oid and (e.deptype = 'e' or (c.relkind = 'S' and e.deptype in ('a', 'i'))))
      union all select 'routine ' || p.oid::regproc, null from pg_proc p join pg_namespace n on n.oid = p.pronamespace
        where p.oid >= 16384 and ${USER_SCHEMA} and ${notOfExtension("pg_proc", "p.oid")}
      union all select 'extension ' || extname, null from pg_extension where extname <> 'plpgsql'
      union all select 'large objects', null where exists (select from pg_largeobject_metadata) order by 1`);
    return rows.map(([what, sql]) => ({ what: what!, sql: sql ? () => sql : undefined }));
  }
}
