import {
  type Extra,
  type ForeignKey,
  type NativeType,
  parseDefault,
  type TableChoice,
  type TableDef,
  type TableName,
  type TargetTrigger,
  type TriggerEvent,
} from "../../schema/model.ts";
import type { Catalog } from "../contract/catalog.ts";
import { LOADS } from "../contract/commit-tokens.ts";
import type { Dialect } from "../contract/dialect.ts";
import type { Texts } from "../contract/driver.ts";
import { describeTables } from "./describe.ts";
import { literal, postgresDialect, quote, quoteAll, tableNameOf } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";
import { decodedTexts } from "./encoding.ts";
import { type Held, holdTables } from "./hold.ts";
import { arrayOf, builtInType, withMoneyScale } from "./native-types.ts";
import {
  ABSENT_ON_STANDBY,
  columnNames,
  listRelations,
  notOfExtension,
  type Relation,
  standsAlone,
  USER_SCHEMA,
} from "./relations.ts";
import { sharedSequences } from "./sequences.ts";

const FIRST_USER_OID = 10_000;

/** The bits of `pg_trigger.tgtype`. A TRUNCATE counts as a delete. */
const EVENT_BITS: [TriggerEvent, number][] = [
  ["insert", 4],
  ["delete", 8 | 32],
  ["update", 16],
];

const actions: Record<string, string> = {
  a: "no action",
  r: "restrict",
  c: "cascade",
  n: "set null",
  d: "set default",
};

/** What Postgres's system catalogs say, with what the other parts need to know of relations and types. */
export class PostgresCatalog implements Catalog {
  readonly driver: PostgresDriver;
  readonly dialect: Dialect;
  held: Held | undefined;
  #relations = new Map<string, Relation>();
  #userTypes: Promise<Map<string, Texts>> | undefined;
  #callable: Promise<Set<string>> | undefined;

  constructor(driver: PostgresDriver) {
    this.driver = driver;
    this.dialect = postgresDialect(driver);
  }

  /** Runs a query under a search path that has the server print the schema of any name that a target needs one for. */
  async texts(sql: string): Promise<Texts[]> {
    const { driver } = this;
    const { schemas, implied } = driver.server;
    if (implied.length === schemas.length) return decodedTexts(driver, sql);
    await driver.run(`set local search_path = ${quoteAll(implied)}`);
    const rows = await decodedTexts(driver, sql);
    await driver.run(`set local search_path = ${quoteAll(schemas)}`);
    return rows;
  }

  #oids(tables: readonly TableName[]): string {
    return `array[${tables.map(({ sql }) => literal(sql))}]::regclass[]`;
  }

  /** What follows FROM for these tables, as `w` with the columns `oid` and `at`, which counts from 1. */
  each(tables: readonly TableName[]): string {
    return `unnest(${this.#oids(tables)}) with ordinality w(oid, at)`;
  }

  async tables(): Promise<TableName[]> {
    return (await this.allTables()).filter(({ name }) => name !== LOADS);
  }

  /** Kirke's own table is among these. */
  async allTables(): Promise<TableName[]> {
    this.#relations = await listRelations(this.driver);
    return [...this.#relations.values()].map(({ table }) => table);
  }

  /** One of the tables that `tables` last gave, by its name in SQL. Any other is taken for a plain one. */
  relation(sql: string): Relation {
    return this.#relations.get(sql) ?? { table: { name: sql, sql, kind: "table" }, oid: "0", children: [] };
  }

  /** The names that can stand before a parenthesis: those of functions, types and keywords. They are read once. */
  callableNames(): Promise<Set<string>> {
    this.#callable ??= this.driver
      .values(`select proname::text from pg_proc where pronamespace = 'pg_catalog'::regnamespace or pg_function_is_visible(oid)
        union select typname::text from pg_type where typmodin <> 0 union select word from pg_get_keywords()`)
      .then((names) => new Set(names));
    return this.#callable;
  }

  /** A type by its oid and its name from `format_type`. A domain holds what its base type does. */
  async type(oid: string, name: string): Promise<NativeType> {
    if (Number(oid) < FIRST_USER_OID) return withMoneyScale(builtInType(name), this.driver.server.money.scale);
    this.#userTypes ??= this.texts(`
      select t.oid, t.typtype, coalesce(nullif(t.typbasetype, 0), t.typelem), case when t.typtype = 'd' then format_type(t.typbasetype, t.typtypmod) end,
        (select json_agg(enumlabel order by enumsortorder) from pg_enum where enumtypid = t.oid),
        concat_ws(' ', case when ${standsAlone("pg_type", "t.oid")} then 'default ' || pg_get_expr(t.typdefaultbin, 0) end, case when t.typnotnull then 'not null' end, (select string_agg(pg_get_constraintdef(k.oid), ' ')
          from pg_constraint k where k.contypid = t.oid and k.contype = 'c' and k.convalidated and ${standsAlone("pg_constraint", "k.oid")})),
        t.typnotnull, pg_get_expr(t.typdefaultbin, 0), exists (select from pg_constraint k where k.contypid = t.oid and k.contype = 'c')
      from pg_type t
      where t.oid >= ${FIRST_USER_OID} and (t.typtype in ('d', 'e') or t.typcategory = 'A')`).then(
      (rows) => new Map(rows.map(([id, ...rest]) => [id!, rest])),
    );
    const [kind, inner, base, labels, checks, required, fallback, checked] = (await this.#userTypes).get(oid) ?? [];
    const own = { engine: "postgres", type: name, holds: "VARCHAR" } as const;
    if (kind === "e") {
      const members: string[] = JSON.parse(labels ?? "[]");
      const sql = `create type ${name} as enum (${members.map(literal).join(", ")})`;
      return { ...own, members, needs: [{ name, sql }] };
    }
    if (kind === "d") {
      const type = await this.type(inner!, base!);
      const domain = {
        required: required === "t" || Boolean(type.domain?.required),
        default: fallback ? parseDefault(fallback) : undefined,
        checked: checked === "t" || Boolean(type.domain?.checked),
      };
      const sql = `create domain ${name} as ${base} ${checks}`.trim();
      return { ...type, type: name, domain, needs: [...(type.needs ?? []), { name, sql }] };
    }
    return kind && name.endsWith("[]")
      ? arrayOf(name, await this.type(inner!, name.slice(0, -2)))
      : { ...own, needs: [{ name }] };
  }

  /** Those of these types that the database lacks. */
  async missingTypes(names: readonly string[]): Promise<string[]> {
    if (names.length === 0) return [];
    const cast = this.driver.since(9.6, "", "::cstring");
    return this.driver.values(
      `select name from unnest(array[${names.map(literal)}]) name where to_regtype(name${cast}) is null`,
    );
  }

  holdTables<T extends TableChoice>(choose: (all: TableName[]) => T): Promise<T> {
    return holdTables(this, choose);
  }

  describe(tables: readonly TableName[]): Promise<TableDef[]> {
    return describeTables(this, tables);
  }

  /** The rules of these tables, and their triggers and those of their partitions. Those that enforce a constraint stay on. */
  async triggers(tables: readonly TableName[]): Promise<TargetTrigger[]> {
    const rows = await this.driver.texts(`with recursive t(at, oid, own) as (
      select at, name::regclass::oid, true from unnest(array[${tables.map(({ sql }) => literal(sql))}]) with ordinality w(name, at)
      union select at, inhrelid, false from t join pg_catalog.pg_inherits on inhparent = t.oid
    ), g(oid, kind, name, events, enabled, instead) as (
      select tgrelid, 'trigger', tgname, tgtype::int, tgenabled, false from pg_catalog.pg_trigger where not tgisinternal or tgconstraint = 0
      union all select ev_class, 'rule', rulename, case ev_type when '2' then 16 when '3' then 4 when '4' then 8 else 0 end, ev_enabled, is_instead
        from pg_catalog.pg_rewrite
    )
    select at, t.oid::regclass, kind, name, events, enabled, pg_has_role(relowner, 'usage'), instead
    from t join g using (oid) join pg_catalog.pg_class c on c.oid = t.oid
    where (own or kind = 'trigger') and enabled in ('A', case current_setting('session_replication_role') when 'replica' then 'R' else 'O' end::"char")
    order by 1, 2, 4`);
    return rows.map(([at, relation, kind, name, events, enabled, owned, instead]) => {
      const alter = (action: string): string => `alter table only ${relation} ${action} ${kind} ${quote(name!)}`;
      const [off, on] = [alter("disable"), alter({ A: "enable always", R: "enable replica" }[enabled!] ?? "enable")];
      const fired = EVENT_BITS.filter(([, bits]) => Number(events) & bits).map(([event]) => event);
      return {
        what: `${kind} ${name}`,
        table: tables[Number(at) - 1]!,
        events: fired,
        // COPY ignores rules, and a merge's INSERT would have none of its rows left for a rule that runs after it.
        unsupported: kind === "rule" && (instead === "t" || fired.includes("insert")),
        switch: owned === "t" ? { off, on } : { refusal: "only the table's owner may do that" },
      };
    });
  }

  takenNames(): Promise<string[]> {
    const schema = `select oid from pg_namespace where nspname = ${literal(this.driver.server.schema)}`;
    return this.driver.values(`select relname from pg_class where relnamespace = (${schema})`);
  }

  async foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]> {
    if (tables.length === 0) return [];
    const { driver } = this;
    const oids = this.#oids(tables);
    const rows = await this.texts(`
      select k.conname, n.nspname, c.relname, ${columnNames("k.conrelid", "k.conkey")}, pn.nspname, p.relname,
        ${columnNames("k.confrelid", "k.confkey")}, k.confdeltype, k.confupdtype, k.confmatchtype, pg_get_constraintdef(k.oid)
      from pg_constraint k join pg_class c on c.oid = k.conrelid join pg_namespace n on n.oid = c.relnamespace
      join pg_class p on p.oid = k.confrelid join pg_namespace pn on pn.oid = p.relnamespace
      where k.contype = 'f' and ${driver.since(11, "k.conparentid = 0", "true")} and (k.conrelid = any(${oids}) or (${inbound} and k.confrelid = any(${oids}))) order by 2, 3, 1`);
    return rows.map(
      ([name, schema, table, columns, parentSchema, parent, parentColumns, onDelete, onUpdate, match, sql]) => ({
        name: name!,
        table: tableNameOf(driver, schema!, table!),
        columns: JSON.parse(columns!),
        parent: tableNameOf(driver, parentSchema!, parent!),
        parentColumns: JSON.parse(parentColumns!),
        onDelete: actions[onDelete!]! + (/ ON DELETE SET \w+( \(.*\))/s.exec(sql!)?.[1] ?? ""),
        onUpdate: actions[onUpdate!]!,
        match: match === "f" ? "match full" : undefined,
        timing: /( DEFERRABLE)?( INITIALLY DEFERRED)?( NOT ENFORCED)?( NOT VALID)?$/.exec(sql!)![0].trim(),
        sql: sql!,
      }),
    );
  }

  async otherObjects(): Promise<Extra[]> {
    const tables = this.held?.tables ?? [];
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
      ${this.driver.since(10, "union all select 'publication ' || pubname from pg_publication", "")}
      union all select 'routine ' || p.oid::regproc from pg_proc p join pg_namespace n on n.oid = p.pronamespace
        where p.oid >= 16384 and ${USER_SCHEMA} and ${notOfExtension("pg_proc", "p.oid")}
      union all select 'extension ' || extname from pg_extension where extname <> 'plpgsql'
      union all select 'large objects' where exists (select from pg_largeobject_metadata) order by 1`);
    const objects = rows.map(([what]): Extra => {
      const extension = /^extension (.*)/s.exec(what!)?.[1];
      if (!extension) return { what: what! };
      const present = `select from pg_extension where extname = ${literal(extension)}`;
      return { what: what!, present, sql: [`create extension ${quote(extension)}`] };
    });
    return [...objects, ...(await sharedSequences(this, tables))];
  }
}
