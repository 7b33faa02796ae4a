import { INERT } from "../../read/params.ts";
import { type ColumnDef, type Index, parseDefault, type TableDef, type TableName } from "../../schema/model.ts";
import type { Texts } from "../contract/driver.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { literal, quote } from "./dialect.ts";
import { columnNames, standsAlone } from "./relations.ts";
import { identityOf, readSequences, sequenceUses } from "./sequences.ts";
import { PARTITION_SETTINGS, settingsSql } from "./table-settings.ts";

/** From version 18, a NOT NULL can be a constraint that the table's older rows need not meet. */
const INVALID_NOT_NULL = "(k.contype = 'n' and not k.convalidated)";

/** True where what the dependency `x` needs is part of an extension. */
const OF_EXTENSION =
  "exists (select from pg_depend e where e.classid = x.refclassid and e.objid = x.refobjid and e.deptype = 'e')";

/** The extensions that the index `c` needs, as JSON. */
const EXTENSIONS = `(
  select json_agg(json_strip_nulls(json_build_object('name', t.extname, 'schema', case when n.nspname <> all(current_schemas(true)) then n.nspname end)))
  from pg_extension t join pg_namespace n on n.oid = t.extnamespace where t.oid in (
    select e.refobjid from pg_depend x join pg_depend e on e.classid = x.refclassid and e.objid = x.refobjid and e.deptype = 'e'
    where x.classid = 'pg_class'::regclass and x.objid = c.oid and x.refobjid >= 16384 and x.refclassid <> 'pg_class'::regclass))`;

/** What an index's definition, from USING on, and its constraint's say besides the columns and their directions. */
function indexClauses(tail: string, constraint: string | null | undefined): string[] {
  const words = tail.replace(INERT, "name");
  const named = `${words} ${constraint?.replace(INERT, "name")}`.match(/\b(NULLS NOT DISTINCT|DEFERRABLE|INCLUDE)\b/g);
  const plain = /^ USING btree \((\w+( DESC)?(, )?)+\)( INCLUDE \([^)]*\))?( NULLS NOT DISTINCT)?$/.test(words);
  return [...new Set(named), ...(plain ? [] : ["the options"])];
}

/** The statements that make a table's partitions, with what each has of its own. The rest of that joins its extras. */
async function partitionsOf(catalog: PostgresCatalog, def: TableDef): Promise<string[]> {
  const { driver } = catalog;
  const rows = await catalog.texts(`
    with recursive t(relid, parentrelid, level) as (
      select inhrelid::regclass, inhparent::regclass, 1 from pg_inherits where inhparent = ${literal(def.sql)}::regclass
      union all select inhrelid::regclass, relid, level + 1 from t join pg_inherits on inhparent = relid)
    select 0, level, null, relid, format('create table %s partition of %s %s%s', relid, parentrelid, pg_get_expr(c.relpartbound, c.oid), ' partition by ' || pg_get_partkeydef(c.oid))
      from t join pg_class c on c.oid = relid
    union all select 1, level, case when k.contype = 'f' then 'foreign key ' else 'constraint ' end || k.conname, relid,
        case when k.contype <> 'f' and k.convalidated and ${standsAlone("pg_constraint", "k.oid")} and ${standsAlone("pg_class", "k.conindid")}
          then format('alter table %s add constraint %I %s', relid, k.conname, pg_get_constraintdef(k.oid)) end
      from t join pg_constraint k on k.conrelid = relid and k.contype in ('p', 'u', 'x', 'c', 'f') and ${driver.since(11, "k.conparentid = 0", "true")} and k.coninhcount = 0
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
      from (${settingsSql(driver, "(select relid::oid as oid, 0 as at from t) w", PARTITION_SETTINGS)}) s
    order by 1, 2, 3`);
  for (const [, , what, partition, sql] of rows)
    if (!sql) def.extras.push({ what: `${what} on ${partition ? `the partition ${partition}` : "a partition"}` });
  return rows.flatMap((row) => row[4] ?? []);
}

function addIndex(def: TableDef, row: Texts): void {
  const [name, kind, columns, options, definition, constraint, portable, needed] = row;
  const extensions = needed ? JSON.parse(needed) : undefined;
  const tail = / USING \w+ \(.*/s.exec(definition!.replace(/^(?:"[^"]*"|[^"])*?(?= USING )/, ""))![0];
  const clauses = indexClauses(tail, constraint).join(" and ");
  const own = quote(name!);
  const statement = constraint
    ? ["alter table ", ` add constraint ${own} ${constraint}`]
    : [`create ${kind === "plain" ? "" : "unique "}index ${own} on `, tail];
  const sql = portable === "t" ? statement : undefined;
  if (columns && (!clauses || (kind !== "plain" && tail.startsWith(" USING btree")))) {
    const names: string[] = JSON.parse(columns);
    const descending = names.filter((_, at) => Number(options!.split(" ")[at]) & 1);
    const index = { name: name!, kind: kind as Index["kind"], columns: names, descending };
    def.indexes.push({ ...index, sql: clauses ? sql : undefined, clauses, extensions });
  } else {
    const usual = kind === "plain" ? "index" : "unique index";
    const what = `${constraint?.startsWith("EXCLUDE") ? "exclusion constraint" : usual} ${name}`;
    def.extras.push({ what, sql, extensions });
  }
}

async function describeColumn(catalog: PostgresCatalog, row: Texts): Promise<ColumnDef> {
  const [name, oid, typeName, required, sql, portable, generated, identity, collation] = row;
  const type = await catalog.type(oid!, typeName!);
  const column: ColumnDef = { name: name!, type, required: required === "t" };
  if (collation === "C" || collation === "POSIX") column.type = { ...type, collation: quote(collation) };
  else if (collation) column.collated = true;
  const kept = generated === "v" ? "virtual" : "stored";
  if (generated) column.generated = { sql: portable === "t" ? `generated always as (${sql}) ${kept}` : undefined };
  else if (identity) column.identity = { always: identity === "a" };
  else if (sql) column.default = portable === "t" ? parseDefault(sql) : {};
  return column;
}

/** Marks the columns whose values a sequence gives. One that shares its sequence keeps its default as well. */
async function markIdentities(catalog: PostgresCatalog, defs: readonly TableDef[]): Promise<void> {
  const { driver } = catalog;
  const uses = (await sequenceUses(catalog, defs)).filter(({ plain }) => plain);
  const reading = driver.intent.use === "read";
  const sequences = await readSequences(driver, reading ? uses.map(({ oid }) => oid) : []);
  for (const use of uses) {
    const column = use.table.columns.find(({ name }) => name === use.column)!;
    const source = reading && identityOf(sequences.get(use.oid), use);
    column.identity = { always: false, ...column.identity, sequence: use.sequence, ...source };
    if (use.alone) column.default = undefined;
  }
}

export async function describeTables(catalog: PostgresCatalog, tables: readonly TableName[]): Promise<TableDef[]> {
  if (tables.length === 0) return [];
  const { driver } = catalog;
  const each = catalog.each(tables);
  const since = driver.since.bind(driver);
  const defs = tables.map((table): TableDef => ({ ...table, columns: [], indexes: [], extras: [] }));
  for (const def of defs) def.descendants = catalog.held?.descendants.get(def.sql);
  const rowsOf = async (sql: string): Promise<[TableDef, Texts][]> =>
    (await catalog.texts(sql)).map(([at, ...rest]) => [defs[Number(at) - 1]!, rest]);
  for (const [def, row] of await rowsOf(`
    select w.at, a.attname, a.atttypid, format_type(a.atttypid, a.atttypmod),
      a.attnotnull and not exists (select from pg_constraint k where k.conrelid = w.oid and ${INVALID_NOT_NULL} and k.conkey[1] = a.attnum),
      pg_get_expr(d.adbin, d.adrelid),
      ${standsAlone("pg_attrdef", "d.oid")}, ${since(12, "a.attgenerated", "''")}, ${since(10, "a.attidentity", "''")},
      (select collname from pg_collation where oid = a.attcollation and collname <> 'default' and a.atttypid <> 19)
    from ${each} join pg_attribute a on a.attrelid = w.oid and a.attnum > 0 and not a.attisdropped
    left join pg_attrdef d on d.adrelid = w.oid and d.adnum = a.attnum
    order by w.at, a.attnum`)) {
    def.columns.push(await describeColumn(catalog, row));
  }
  await markIdentities(catalog, defs);
  for (const [def, row] of await rowsOf(`
    select w.at, c.relname, case when i.indisprimary then 'primary' when k.contype = 'u' then 'constraint' when i.indisunique then 'unique' else 'plain' end,
      case when i.indexprs is null and i.indpred is null and k.contype is distinct from 'x'
        then ${columnNames("w.oid", `(i.indkey::int2[])[0:i.${since(11, "indnkeyatts", "indnatts")} - 1]`)} end,
      i.indoption, pg_get_indexdef(i.indexrelid), pg_get_constraintdef(k.oid),
      ${standsAlone("pg_class", "c.oid", OF_EXTENSION)} and ${standsAlone("pg_constraint", "k.oid", OF_EXTENSION)}, ${EXTENSIONS}
    from ${each} join pg_index i on i.indrelid = w.oid and i.indisvalid join pg_class c on c.oid = i.indexrelid
    left join pg_constraint k on k.conindid = c.oid and k.conrelid = w.oid and k.contype in ('p', 'u', 'x') order by 1, 2`)) {
    addIndex(def, row);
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
    ${driver.intent.use === "read" ? `union all select at, 'setting', what, null, null from (${settingsSql(driver, each)}) s` : ""}
    order by 1, 2, 3`)) {
    if (kind === "estimate") def.estimate = Number(text);
    else if (kind === "setting") def.extras.push({ what: name! });
    else if (kind === "secured") {
      // A new table keeps it on. It gets no policies, so it shows its rows to nobody whom they would bind.
      const force = text === "true" ? ", force row level security" : "";
      const sql = ["alter table ", ` enable row level security${force}`];
      def.extras.push({ what: "row-level security", anyTable: true, sql });
    } else if (kind === "partitioned")
      def.native = { suffix: `partition by ${text}`, partitions: await partitionsOf(catalog, def) };
    else if (kind === "comment") {
      const [what, column] = name ? ["column", `.${quote(name)}`] : ["table", ""];
      def.extras.push({ what: "comments", sql: [`comment on ${what} `, `${column} is ${literal(text!)}`] });
    } else {
      const sql = ["alter table ", ` add constraint ${quote(name!)} ${text}`];
      def.extras.push({ what: `${kind} ${name}`, sql: portable === "t" ? sql : undefined });
      def.triggers ||= kind === "trigger" || kind === "rule" || kind === "policy";
    }
  }
  return defs;
}
