import { quoteName } from "../../../../common/quote.ts";
import { INERT } from "../../read/params.ts";
import {
  ALL_EVENTS,
  type ColumnDef,
  type Extra,
  type ForeignKey,
  type Index,
  parseDefault,
  primaryKeyOf,
  type TableDef,
  type TableName,
  type TargetTrigger,
} from "../../schema/model.ts";
import { named, namesOf } from "../../schema/names.ts";
import { type Catalog, standardCatalog } from "../contract/catalog.ts";
import { LOADS } from "../contract/commit-tokens.ts";
import type { SqliteDriver } from "./driver.ts";
import { declaredType } from "./types.ts";
import { addVirtual } from "./virtual.ts";

function listTables(driver: SqliteDriver): TableName[] {
  const rows = driver.rows(`select name, type from pragma_table_list where schema = 'main' and type <> 'shadow'
    and name not like 'sqlite\\_%' escape '\\' and name <> '${LOADS}' order by name`) as [string, string][];
  const stored = namesOf(driver.virtual.filter(({ content }) => !content));
  return rows.map(([name, type]) => ({
    name,
    sql: quoteName(name),
    kind: type === "table" || stored.includes(name) ? "table" : "view",
  }));
}

/** A statement without its strings, quoted names and comments. */
const keywordsOf = (sql: string): string => sql.replace(new RegExp(`\\[[^\\]]*\\]|${INERT.source}`, INERT.flags), " ");

/** The DEFERRABLE clause of each of a table's foreign keys, by the key's id, which counts from the last one. */
function timingsOf(create: string): (string | undefined)[] {
  const [, ...keys] = keywordsOf(create).split(/\breferences\b/i);
  return keys.reverse().map((words) => {
    const [clause, not, deferred] = /\b(not\s+)?deferrable\b(\s+initially\s+deferred)?/i.exec(words) ?? [];
    return clause && !not ? `DEFERRABLE${deferred ? " INITIALLY DEFERRED" : ""}` : undefined;
  });
}

function addIndexes(driver: SqliteDriver, def: TableDef, statements: ReadonlyMap<string, string>): void {
  for (const [name, unique, origin, partial] of driver.rows(
    'select name, "unique", origin, partial from pragma_index_list(?) order by name',
    def.name,
  )) {
    if (origin === "pk") continue;
    const parts = driver.rows("select name, desc, coll from pragma_index_xinfo(?) where key order by seqno", name!);
    const sql = statements.get(name!);
    const plain = partial === "0" && parts.every(([column]) => column !== null);
    const kind: Index["kind"] = origin === "u" ? "constraint" : unique === "1" ? "unique" : "plain";
    const columns = parts.map(([column]) => column!);
    const descending = columns.filter((_, at) => parts[at]![1] === "1");
    const collations = new Set(
      parts.map(([, , collation]) => collation!.toUpperCase()).filter((name) => name !== "BINARY"),
    );
    const collated = sql && collations.size > 0 && { sql: [sql], clauses: `COLLATE ${[...collations].join(", ")}` };
    if (plain) def.indexes.push({ name: sql && name!, kind, columns, descending, ...collated });
    else def.extras.push({ what: `${kind === "plain" ? "" : "unique "}index ${name}`, sql: sql ? [sql] : undefined });
  }
}

function describe(driver: SqliteDriver, tables: readonly TableName[]): TableDef[] {
  if (tables.length === 0) return [];
  const schema = driver.rows("select type, name, tbl_name, sql from sqlite_schema where sql is not null");
  const statements = new Map(schema.filter(([type]) => type !== "trigger").map(([, name, , sql]) => [name!, sql!]));
  const triggers = Map.groupBy(
    schema.filter(([type]) => type === "trigger"),
    ([, , table]) => table!.toLowerCase(),
  );
  const counters = new Map(
    statements.has("sqlite_sequence")
      ? (driver.rows("select name, seq + 1 from sqlite_sequence") as [string, string][])
      : [],
  );
  return tables.map((table) => {
    const create = statements.get(table.name) ?? "";
    const words = keywordsOf(create);
    const rows = driver.rows(
      'select name, type, "notnull", dflt_value, pk, hidden from pragma_table_xinfo(?) where hidden <> 1',
      table.name,
    );
    const primary = rows.filter((row) => row[4] !== "0").sort((a, b) => Number(a[4]) - Number(b[4]));
    const rowid = primary.length === 1 && /^integer$/i.test(primary[0]![1]!) && !/without\s+rowid/i.test(words);
    const columns = rows.map(
      ([name, type, required, fallback, key, hidden]): ColumnDef => ({
        name: name!,
        type: declaredType(type!),
        required: required === "1",
        default: fallback ? parseDefault(`(${fallback.replace(/^"([^"']*)"$/, "'$1'")})`) : undefined,
        identity: rowid && key !== "0" ? { next: counters.get(table.name) } : undefined,
        generated: hidden === "0" ? undefined : {},
      }),
    );
    const def: TableDef = {
      ...table,
      columns,
      indexes: [],
      extras: [],
      native: table.kind === "table" ? { create } : undefined,
    };
    if (primary.length > 0) def.indexes.push({ kind: "primary", columns: primary.map(([name]) => name!) });
    addIndexes(driver, def, statements);
    addVirtual(driver, def);
    if (/\bcheck\s*\(/i.test(words)) def.extras.push({ what: "checks", declared: true });
    if (/\bcollate\b/i.test(words)) {
      def.extras.push({ what: "collations", declared: true });
      for (const column of def.columns) column.collated = true;
    }
    if (/\bon\s+conflict\b/i.test(words)) def.extras.push({ what: "ON CONFLICT clauses", declared: true });
    for (const [, name] of triggers.get(table.name.toLowerCase()) ?? []) def.extras.push({ what: `trigger ${name}` });
    return def;
  });
}

/** The numbers in a file's header by which an application knows its files and their schema. */
const MARKERS = ["user_version", "application_id"];

function otherObjects(driver: SqliteDriver): Extra[] {
  const carried = namesOf(driver.virtual);
  const rows = driver.rows(
    "select type, name from pragma_table_list where schema = 'main' and type in ('view', 'virtual') order by 1, 2",
  );
  return [
    ...rows.flatMap(([type, name]) =>
      carried.includes(name!) ? [] : { what: `${type === "view" ? type : "virtual table"} ${name}` },
    ),
    ...MARKERS.flatMap((marker) => {
      const value = driver.value(`pragma ${marker}`);
      return value === "0" ? [] : { what: `${marker} ${value}`, sql: [`pragma ${marker} = ${value}`] };
    }),
  ];
}

function foreignKeys(driver: SqliteDriver, tables: readonly TableName[], inbound: boolean): ForeignKey[] {
  const all = listTables(driver);
  const wanted = new Set(namesOf(tables));
  const rows =
    driver.rows(`select t.name, k.id, k."table", k."from", k."to", lower(k.on_delete), lower(k.on_update), t.sql
    from sqlite_schema t, pragma_foreign_key_list(t.name) k where t.type = 'table' order by t.name, k.id desc, k.seq`);
  const keys = [...Map.groupBy(rows, ([table, id]) => `${id} ${table}`).values()].flatMap((parts) => {
    const [table, id, parentName, , , onDelete, onUpdate, create] = parts[0]!;
    const parent = named(all, parentName!);
    if (!parent || !(wanted.has(table!) || (inbound && wanted.has(parent.name)))) return [];
    const timing = timingsOf(create!)[Number(id)];
    return [{ parts, table: named(all, table!)!, parent, onDelete: onDelete!, onUpdate: onUpdate!, timing }];
  });
  const parents = new Map(
    describe(driver, [...new Set(keys.map(({ parent }) => parent))]).map((def) => [def.name, def]),
  );
  return keys.flatMap(({ parts, ...key }) => {
    const parent = parents.get(key.parent.name)!;
    const parentColumns = parts.flatMap(
      ([, , , , to], at) => (to ? named(parent.columns, to)?.name : primaryKeyOf(parent)?.[at]) ?? [],
    );
    return parentColumns.length === parts.length
      ? [{ ...key, columns: parts.map(([, , , from]) => from!), parentColumns }]
      : [];
  });
}

/** SQLite has no switch for a trigger, so it is dropped and made again in the load's transaction. */
function triggers(driver: SqliteDriver, tables: readonly TableName[]): TargetTrigger[] {
  const byName = new Map(tables.map((table) => [table.name.toLowerCase(), table]));
  const rows = driver.rows("select name, tbl_name, sql from sqlite_schema where type = 'trigger' order by rowid");
  return rows.flatMap(([name, owner, sql]) => {
    const table = byName.get(owner!.toLowerCase());
    const off = `drop trigger ${quoteName(name!)}`;
    return table ? { what: `trigger ${name}`, table, events: ALL_EVENTS, switch: { off, on: sql! } } : [];
  });
}

export function sqliteCatalog(driver: SqliteDriver): Catalog {
  const counted = (def: TableDef): TableDef =>
    driver.context.intent.whole ? { ...def, estimate: Number(driver.value(`select count(*) from ${def.sql}`)) } : def;
  return {
    ...standardCatalog,
    tables: async () => listTables(driver),
    describe: async (tables) => describe(driver, tables).map(counted),
    foreignKeys: async (tables, inbound) => foreignKeys(driver, tables, inbound),
    triggers: async (tables) => triggers(driver, tables),
    otherObjects: async () => otherObjects(driver),
    takenNames: async () => driver.rows("select name from sqlite_schema").flat() as string[],
  };
}
