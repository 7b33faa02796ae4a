import { INERT } from "../../read/params.ts";
import {
  type ColumnDef,
  type Extra,
  type ForeignKey,
  type Index,
  type NativeType,
  parseDefault,
  type TableDef,
  type TableName,
} from "../../schema/model.ts";
import { decodedTexts } from "./encoding.ts";
import { ABSENT_ON_STANDBY, listRelations, notOfExtension, type Relation, USER_SCHEMA } from "./relations.ts";
import { rowSecurityExtra } from "./row-security.ts";
import { identityOf, readSequences, sequenceUses, sharedSequences } from "./sequences.ts";
import type { PostgresSession } from "./session.ts";
import { PARTITION_SETTINGS, settingsSql } from "./table-settings.ts";
import { arrayOf, parseType, withMoneyScale } from "./types.ts";

const FIRST_USER_OID = 10_000;

/** True of an object that needs nothing but its table, and the sequences, enums and domains that a copy carries. */
const standsAlone = (catalog: string, oid: string): string => `not exists (
  select from pg_depend x left join pg_type xt on x.refclassid = 'pg_type'::regclass and xt.oid = x.refobjid
  where x.classid = '${catalog}'::regclass and x.objid = ${oid} and x.refobjid >= 16384 and coalesce(xt.typtype not in ('e', 'd'), true)
    and x.refclassid not in ('pg_class'::regclass, 'pg_constraint'::regclass, 'pg_namespace'::regclass))`;

const columnNames = (table: string, numbers: string): string => `(
  select json_agg(a.attname order by u.at) from unnest(${numbers}) with ordinality u(number, at)
  join pg_attribute a on a.attrelid = ${table} and a.attnum = u.number)`;

/** From version 18, a NOT NULL can be a constraint that the table's older rows need not meet. */
const INVALID_NOT_NULL = "(k.contype = 'n' and not k.convalidated)";

const actions: Record<string, string> = {
  a: "no action",
  r: "restrict",
  c: "cascade",
  n: "set null",
  d: "set default",
};

/** What an index's definition, from USING on, and its constraint's say besides the columns and their directions. */
function indexClauses(tail: string, constraint: string | null | undefined): string[] {
  const words = tail.replace(INERT, "name");
  const named = `${words} ${constraint?.replace(INERT, "name")}`.match(/\b(NULLS NOT DISTINCT|DEFERRABLE|INCLUDE)\b/g);
  const plain = /^ USING btree \((\w+( DESC)?(, )?)+\)( INCLUDE \([^)]*\))?( NULLS NOT DISTINCT)?$/.test(words);
  return [...new Set(named), ...(plain ? [] : ["the options"])];
}

type Texts = (string | null)[];

/** The statements that make a table's partitions, with what each has of its own. The rest of that joins its extras. */
async function partitionsOf(session: PostgresSession, def: TableDef): Promise<string[]> {
  const rows = await session.system.texts(`
    with recursive t(relid, parentrelid, level) as (
      select inhrelid::regclass, inhparent::regclass, 1 from pg_inherits where inhparent = ${session.literal(def.sql)}::regclass
      union all select inhrelid::regclass, relid, level + 1 from t join pg_inherits on inhparent = relid)
    select 0, level, null, relid, format('create table %s partition of %s %s%s', relid, parentrelid, pg_get_expr(c.relpartbound, c.oid), ' partition by ' || pg_get_partkeydef(c.oid))
      from t join pg_class c on c.oid = relid
    union all select 1, level, case when k.contype = 'f' then 'foreign key ' else 'constraint ' end || k.conname, relid,
        case when k.contype <> 'f' and k.convalidated and ${standsAlone("pg_constraint", "k.oid")} and ${standsAlone("pg_class", "k.conindid")}
          then format('alter table %s add constraint %I %s', relid, k.conname, pg_get_constraintdef(k.oid)) end
      from t join pg_constraint k on k.conrelid = relid and k.contype in ('p', 'u', 'x', 'c', 'f') and ${session.since(11, "k.conparentid = 0", "true")} and k.coninhcount = 0
    union all select 1, level, 'index ' || c.relname, relid,
        case when c.relkind = 'i' and ${standsAlone("pg_class", "c.oid")} then pg_get_indexdef(c.oid, 0, true) end
      from t join pg_index i on i.indrelid = relid and i.indisvalid join pg_class c on c.oid = i.indexrelid and not c.relispartition
      where not exists (select from pg_constraint k where k.conindid = c.oid and k.conrelid = relid)
    union all select 1, level, 'trigger ' || g.tgname, relid, null from t join pg_trigger g on g.tgrelid = relid and not g.tgisinternal
      where not exists (select from pg_trigger p where p.tgrelid = parentrelid and p.tgname = g.tgname)
    union all select 1, level, 'policy ' || polname, relid, null from t join pg_policy on polrelid = relid
    union all select 1, level, 'row-level security', relid,
        format('alter table %s enable row level security%s', relid, case when c.relforcerowsecurity then ', force row level security' end)
      from t join pg_class c on c.oid = relid and c.relrowsecurity
    union all select 2, at, what, null, null
      from (${settingsSql(session, "(select relid::oid as oid, 0 as at from t) w", PARTITION_SETTINGS)}) s
    order by 1, 2, 3`);
  for (const [, , what, partition, sql] of rows)
    if (!sql) def.extras.push({ what: `${what} on ${partition ? `the partition ${partition}` : "a partition"}` });
  return rows.flatMap((row) => row[4] ?? []);
}

/** What Postgres's system catalogs say, in the terms of `model.ts`. */
export class Catalog {
  readonly #session: PostgresSession;
  #relations = new Map<string, Relation>();
  #userTypes: Map<string, Texts> | undefined;
  #callable: Promise<Set<string>> | undefined;

  constructor(session: PostgresSession) {
    this.#session = session;
  }

  /** Runs a query under a search path that has the server print the schema of any name that a target needs one for. */
  async texts(sql: string): Promise<Texts[]> {
    const session = this.#session;
    const { schemas, implied } = session.server;
    if (implied.length === schemas.length) return decodedTexts(session, sql);
    await session.run(`set local search_path = ${session.list(implied)}`);
    const rows = await decodedTexts(session, sql);
    await session.run(`set local search_path = ${session.list(schemas)}`);
    return rows;
  }

  #oids(tables: readonly TableName[]): string {
    return `array[${tables.map(({ sql }) => this.#session.literal(sql))}]::regclass[]`;
  }

  /** What follows FROM for these tables, as `w` with the columns `oid` and `at`, which counts from 1. */
  each(tables: readonly TableName[]): string {
    return `unnest(${this.#oids(tables)}) with ordinality w(oid, at)`;
  }

  async tables(): Promise<TableName[]> {
    this.#relations = await listRelations(this.#session);
    return [...this.#relations.values()].map(({ table }) => table);
  }

  /** One of the tables that `tables` last gave. Any other is taken for a plain one. */
  relation(table: TableName): Relation {
    return this.#relations.get(table.sql) ?? { table, oid: "0", children: [], lockable: false, guarded: false };
  }

  /** The names that can stand before a parenthesis: those of functions, types and keywords. They are read once. */
  callableNames(): Promise<Set<string>> {
    this.#callable ??= this.#session
      .texts(`select proname::text from pg_proc where pronamespace = 'pg_catalog'::regnamespace or pg_function_is_visible(oid)
        union select typname::text from pg_type where typmodin <> 0 union select word from pg_get_keywords()`)
      .then((rows) => new Set(rows.flat() as string[]));
    return this.#callable;
  }

  /** A type by its oid and its name from `format_type`. A domain holds what its base type does. */
  async type(oid: string, name: string): Promise<NativeType> {
    if (Number(oid) < FIRST_USER_OID) return withMoneyScale(parseType(name), this.#session.server.money.scale);
    this.#userTypes ??= new Map(
      (
        await this.texts(`
      select t.oid, t.typtype, coalesce(nullif(t.typbasetype, 0), t.typelem), case when t.typtype = 'd' then format_type(t.typbasetype, t.typtypmod) end,
        (select json_agg(enumlabel order by enumsortorder) from pg_enum where enumtypid = t.oid),
        concat_ws(' ', case when ${standsAlone("pg_type", "t.oid")} then 'default ' || pg_get_expr(t.typdefaultbin, 0) end, case when t.typnotnull then 'not null' end, (select string_agg(pg_get_constraintdef(k.oid), ' ')
          from pg_constraint k where k.contypid = t.oid and k.contype = 'c' and k.convalidated and ${standsAlone("pg_constraint", "k.oid")})),
        t.typnotnull, pg_get_expr(t.typdefaultbin, 0), exists (select from pg_constraint k where k.contypid = t.oid and k.contype = 'c')
      from pg_type t
      where t.oid >= ${FIRST_USER_OID} and (t.typtype in ('d', 'e') or t.typcategory = 'A')`)
      ).map(([id, ...rest]) => [id!, rest]),
    );
    const [kind, inner, base, labels, checks, required, fallback, checked] = this.#userTypes.get(oid) ?? [];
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
        domain: {
          required: required === "t" || Boolean(type.domain?.required),
          default: fallback ? parseDefault(fallback) : undefined,
          checked: checked === "t" || Boolean(type.domain?.checked),
        },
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
    collation,
  ]: Texts): Promise<ColumnDef> {
    const type = await this.type(oid!, typeName!);
    const column: ColumnDef = {
      name: name!,
      type: collation ? { ...type, collation } : type,
      required: required === "t",
    };
    const kept = generated === "v" ? "virtual" : "stored";
    if (generated) column.generated = { sql: portable === "t" ? `generated always as (${sql}) ${kept}` : undefined };
    else if (identity) column.identity = { always: identity === "a" };
    else if (sql) column.default = portable === "t" ? parseDefault(sql) : {};
    return column;
  }

  /** Marks the columns whose values a sequence gives. One that shares its sequence keeps its default as well. */
  async #number(defs: readonly TableDef[]): Promise<void> {
    const session = this.#session;
    const uses = (await sequenceUses(session, defs)).filter(({ plain }) => plain);
    const reading = session.intent.use === "read";
    const sequences = await readSequences(session, reading ? uses.map(({ oid }) => oid) : []);
    for (const use of uses) {
      const column = use.table.columns.find(({ name }) => name === use.column)!;
      const source = reading && identityOf(sequences.get(use.oid), use);
      column.identity = { always: false, ...column.identity, sequence: use.sequence, ...source };
      if (use.alone) column.default = undefined;
    }
  }

  async describe(tables: readonly TableName[]): Promise<TableDef[]> {
    if (tables.length === 0) return [];
    const session = this.#session;
    const each = this.each(tables);
    const since = session.since.bind(session);
    const defs = tables.map((table): TableDef => ({ ...table, columns: [], indexes: [], extras: [] }));
    const rowsOf = async (sql: string): Promise<[TableDef, Texts][]> =>
      (await this.texts(sql)).map(([at, ...rest]) => [defs[Number(at) - 1]!, rest]);
    for (const [def, row] of await rowsOf(`
      select w.at, a.attname, a.atttypid, format_type(a.atttypid, a.atttypmod),
        a.attnotnull and not exists (select from pg_constraint k where k.conrelid = w.oid and ${INVALID_NOT_NULL} and k.conkey[1] = a.attnum),
        pg_get_expr(d.adbin, d.adrelid),
        ${standsAlone("pg_attrdef", "d.oid")}, ${since(12, "a.attgenerated", "''")}, ${since(10, "a.attidentity", "''")},
        (select quote_ident(collname) from pg_collation where oid = a.attcollation and collname in ('C', 'POSIX') and a.atttypid <> 19)
      from ${each} join pg_attribute a on a.attrelid = w.oid and a.attnum > 0 and not a.attisdropped
      left join pg_attrdef d on d.adrelid = w.oid and d.adnum = a.attnum
      order by w.at, a.attnum`)) {
      def.columns.push(await this.#column(row));
    }
    await this.#number(defs);
    for (const [def, [name, kind, columns, options, definition, constraint, portable]] of await rowsOf(`
      select w.at, c.relname, case when i.indisprimary then 'primary' when k.contype = 'u' then 'constraint' when i.indisunique then 'unique' else 'plain' end,
        case when i.indexprs is null and i.indpred is null and k.contype is distinct from 'x'
          then ${columnNames("w.oid", `(i.indkey::int2[])[0:i.${since(11, "indnkeyatts", "indnatts")} - 1]`)} end,
        i.indoption, pg_get_indexdef(i.indexrelid), pg_get_constraintdef(k.oid), ${standsAlone("pg_class", "c.oid")} and ${standsAlone("pg_constraint", "k.oid")}
      from ${each} join pg_index i on i.indrelid = w.oid and i.indisvalid join pg_class c on c.oid = i.indexrelid
      left join pg_constraint k on k.conindid = c.oid and k.conrelid = w.oid and k.contype in ('p', 'u', 'x') order by 1, 2`)) {
      const tail = / USING \w+ \(.*/s.exec(definition!.replace(/^(?:"[^"]*"|[^"])*?(?= USING )/, ""))![0];
      const clauses = indexClauses(tail, constraint).join(" and ");
      const simple = !clauses;
      const own = session.quote(name!);
      const sql = constraint
        ? ["alter table ", ` add constraint ${own} ${constraint}`]
        : [`create ${kind === "plain" ? "" : "unique "}index ${own} on `, tail];
      if (columns && (simple || (kind !== "plain" && tail.startsWith(" USING btree")))) {
        const names: string[] = JSON.parse(columns);
        const descending = names.filter((_, at) => Number(options!.split(" ")[at]) & 1);
        def.indexes.push({
          name: name!,
          kind: kind as Index["kind"],
          columns: names,
          descending,
          sql: simple || portable !== "t" ? undefined : sql,
          clauses,
        });
      } else
        def.extras.push({
          what: `${constraint?.startsWith("EXCLUDE") ? "exclusion constraint" : kind === "plain" ? "index" : "unique index"} ${name}`,
          sql: portable === "t" ? sql : undefined,
        });
    }
    for (const [def, [kind, name, text, portable]] of await rowsOf(`
      select w.at, 'check', k.conname::text, pg_get_constraintdef(k.oid), ${standsAlone("pg_constraint", "k.oid")}
        from ${each} join pg_constraint k on k.conrelid = w.oid and (k.contype = 'c' or ${INVALID_NOT_NULL})
      union all select w.at, 'trigger', g.tgname, null, null from ${each} join pg_trigger g on g.tgrelid = w.oid and not g.tgisinternal
      union all select w.at, 'policy', p.polname, null, null from ${each} join pg_policy p on p.polrelid = w.oid
      union all select w.at, 'secured', null, c.relforcerowsecurity::text, null from ${each} join pg_class c on c.oid = w.oid and c.relrowsecurity
      union all select w.at, 'being', 'unlogged', null, null from ${each} join pg_class c on c.oid = w.oid and c.relpersistence = 'u'
      union all select w.at, 'the collation', format('%s of "%s"', o.collname, a.attname), null, null
        from ${each} join pg_attribute a on a.attrelid = w.oid and a.attnum > 0 and not a.attisdropped
        join pg_collation o on o.oid = a.attcollation and o.collname not in ('default', 'C', 'POSIX')
      union all select w.at, 'rule', r.rulename, null, null from ${each} join pg_rewrite r on r.ev_class = w.oid and r.rulename <> '_RETURN'
      union all select w.at, 'inheritance from', h.inhparent::regclass::text, null, null from ${each} join pg_inherits h on h.inhrelid = w.oid
      union all select w.at, 'comment', (select attname from pg_attribute where attrelid = w.oid and attnum = o.objsubid), o.description, null
        from ${each} join pg_description o on o.objoid = w.oid and o.classoid = 'pg_class'::regclass
      union all select w.at, 'estimate', null, (case when c.reltuples > 0 then c.reltuples::bigint else pg_relation_size(c.oid) / 100 end)::text, null
        from ${each} join pg_class c on c.oid = w.oid
      union all select w.at, 'partitioned', null, ${since(10, "pg_get_partkeydef(w.oid)", "null")}, null
        from ${each} join pg_class c on c.oid = w.oid and c.relkind = 'p'
      ${session.intent.use === "read" ? `union all select at, 'setting', what, null, null from (${settingsSql(session, each)}) s` : ""}
      order by 1, 2, 3`)) {
      if (kind === "estimate") def.estimate = Number(text);
      else if (kind === "setting") def.extras.push({ what: name! });
      else if (kind === "secured") def.extras.push(rowSecurityExtra(text === "true"));
      else if (kind === "partitioned")
        def.native = { suffix: `partition by ${text}`, partitions: await partitionsOf(session, def) };
      else if (kind === "comment") {
        const [what, column] = name ? ["column", `.${session.quote(name)}`] : ["table", ""];
        def.extras.push({ what: "comments", sql: [`comment on ${what} `, `${column} is ${session.literal(text!)}`] });
      } else {
        const sql = ["alter table ", ` add constraint ${session.quote(name!)} ${text}`];
        def.extras.push({ what: `${kind} ${name}`, sql: portable === "t" ? sql : undefined });
        def.triggers ||= kind === "trigger" || kind === "rule" || kind === "policy";
      }
    }
    return defs;
  }

  async foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    if (tables.length === 0) return [];
    const session = this.#session;
    const oids = this.#oids(tables);
    const rows = await this.texts(`
      select k.conname, n.nspname, c.relname, ${columnNames("k.conrelid", "k.conkey")}, pn.nspname, p.relname,
        ${columnNames("k.confrelid", "k.confkey")}, k.confdeltype, k.confupdtype, k.confmatchtype, pg_get_constraintdef(k.oid)
      from pg_constraint k join pg_class c on c.oid = k.conrelid join pg_namespace n on n.oid = c.relnamespace
      join pg_class p on p.oid = k.confrelid join pg_namespace pn on pn.oid = p.relnamespace
      where k.contype = 'f' and ${session.since(11, "k.conparentid = 0", "true")} and (k.conrelid = any(${oids}) or (${inbound} and k.confrelid = any(${oids}))) order by 2, 3, 1`);
    return rows.map(
      ([name, schema, table, columns, parentSchema, parent, parentColumns, onDelete, onUpdate, match, sql]) => ({
        name: name!,
        table: session.nameOf(schema!, table!),
        columns: JSON.parse(columns!),
        parent: session.nameOf(parentSchema!, parent!),
        parentColumns: JSON.parse(parentColumns!),
        onDelete: actions[onDelete!]! + (/ ON DELETE SET \w+( \(.*\))/s.exec(sql!)?.[1] ?? ""),
        onUpdate: actions[onUpdate!]!,
        match: match === "f" ? "match full" : undefined,
        timing: /( DEFERRABLE)?( INITIALLY DEFERRED)?( NOT ENFORCED)?( NOT VALID)?$/.exec(sql!)![0].trim(),
        sql: sql!,
      }),
    );
  }

  /** `tables` are those that are copied. */
  async otherObjects(tables: readonly TableName[]): Promise<Extra[]> {
    const rows = await this.texts(`
      with recursive used(oid) as (
        select a.atttypid from ${this.each(tables)} join pg_attribute a on a.attrelid = w.oid and a.atttypid >= 16384
        union select coalesce(nullif(t.typbasetype, 0), t.typelem) from used join pg_type t on t.oid = used.oid)
      select case c.relkind when 'v' then 'view' when 'm' then 'materialized view' when 'f' then 'foreign table' else 'unlogged table' end
        || ' ' || c.oid::regclass || case when c.relkind = 'r' then ' (a standby has none of its rows)' else '' end
      from pg_class c join pg_namespace n on n.oid = c.relnamespace
      where (c.relkind in ('v', 'm', 'f') or (c.relkind = 'r' and ${ABSENT_ON_STANDBY})) and ${USER_SCHEMA} and ${notOfExtension("pg_class", "c.oid")}
      union all select format('check %s of the domain %s', k.conname, k.contypid::regtype) from pg_constraint k
        where k.contypid >= 16384 and k.contype = 'c' and not (k.convalidated and ${standsAlone("pg_constraint", "k.oid")})
      union all select format('default of the domain %s', t.oid::regtype) from pg_type t
        where t.oid >= 16384 and t.typdefaultbin is not null and not ${standsAlone("pg_type", "t.oid")}
      union all select 'type ' || t.oid::regtype from pg_type t join pg_namespace n on n.oid = t.typnamespace
        left join pg_class c on c.oid = t.typrelid where t.oid >= 16384 and (t.typtype in ('e', 'd', 'r') or c.relkind = 'c')
        and t.oid not in (select oid from used) and ${USER_SCHEMA} and ${notOfExtension("pg_type", "t.oid")}
      ${this.#session.since(10, "union all select 'publication ' || pubname from pg_publication", "")}
      union all select 'routine ' || p.oid::regproc from pg_proc p join pg_namespace n on n.oid = p.pronamespace
        where p.oid >= 16384 and ${USER_SCHEMA} and ${notOfExtension("pg_proc", "p.oid")}
      union all select 'extension ' || extname from pg_extension where extname <> 'plpgsql'
      union all select 'large objects' where exists (select from pg_largeobject_metadata) order by 1`);
    const objects = rows.map(([what]): Extra => {
      const extension = /^extension (.*)/s.exec(what!)?.[1];
      if (!extension) return { what: what! };
      const present = `select from pg_extension where extname = ${this.#session.literal(extension)}`;
      return { what: what!, present, sql: [`create extension ${this.#session.quote(extension)}`] };
    });
    return [...objects, ...(await sharedSequences(this.#session, tables))];
  }
}
