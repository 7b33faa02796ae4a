import {
  type ColumnDef,
  type Default,
  type Extra,
  type ForeignKey,
  parseDefault,
  type TableDef,
  type TableName,
} from "../model.ts";
import { BUILDING } from "../names.ts";
import { LOADS } from "../receipts.ts";
import type { MysqlSession } from "./session.ts";
import { parseType, unescaped } from "./types.ts";

type Texts = (string | null)[];

const HERE = "table_schema = database()";

/** One table is looked up by name. A list would be no quicker, and MariaDB takes `t` and `T` in one for the same. */
function among(session: MysqlSession, column: string, tables: readonly TableName[]): string {
  return tables.length === 1 ? `${column} = ${session.literal(tables[0]!.name)}` : "true";
}

export async function mysqlTables(session: MysqlSession): Promise<TableName[]> {
  const rows = await session.texts("show full tables");
  return rows
    .filter(([name]) => name !== LOADS && !BUILDING.test(name!))
    .map(([name, type]) => ({
      name: name!,
      sql: session.quote(name!),
      kind: /VIEW|SEQUENCE/.test(type!) ? "view" : "table",
    }));
}

/** MariaDB gives a default as SQL. MySQL gives a literal's bare value, and marks an expression. */
function defaultOf(
  session: MysqlSession,
  text: string | null | undefined,
  extra: string,
  type: string,
): Default | undefined {
  if (text === null || text === undefined) return undefined;
  const bits = /^bit/.test(type) && /^b'([01]+)'$/.exec(text)?.[1];
  if (bits) return { sql: text, value: String(BigInt(`0b${bits}`)) };
  if (session.mariadb) {
    const parsed = parseDefault(text);
    return (
      parsed && {
        ...parsed,
        sql: parsed.clock || !/text|blob|json|^\(/.test(type) ? text : `(${text})`,
        value: parsed.value && unescaped(parsed.value),
      }
    );
  }
  if (!extra.includes("DEFAULT_GENERATED") && !/^current_timestamp/i.test(text)) {
    return { sql: /binary/.test(type) && text.startsWith("0x") ? text : session.literal(text), value: text };
  }
  const sql = unescaped(text);
  const parsed = parseDefault(sql.replace(/^_\w+'/, "'"));
  return (
    parsed && {
      ...parsed,
      sql: parsed.clock === "now" ? sql : `(${sql})`,
      value: parsed.value && unescaped(parsed.value),
    }
  );
}

function columnOf(
  session: MysqlSession,
  [name, type, nullable, fallback, given, formula, collation]: Texts,
  json: boolean,
  next: string | undefined,
): ColumnDef {
  const extra = given ?? "";
  const column: ColumnDef = {
    name: name!,
    type: json ? parseType("json") : parseType(type!, collation ?? undefined),
    required: nullable === "NO",
  };
  const onUpdate = /on update \S+/i.exec(extra)?.[0];
  if (onUpdate) column.clause = { sql: onUpdate.replace(/,$/, ""), what: "ON UPDATE CURRENT_TIMESTAMP" };
  if (formula) {
    const sql = `generated always as (${session.mariadb ? formula : unescaped(formula)}) ${/VIRTUAL/.test(extra) ? "virtual" : "stored"}`;
    column.generated = { sql: /^ROW (START|END)$/.test(formula) ? undefined : sql };
  } else if (extra.includes("auto_increment")) column.identity = { next };
  else column.default = defaultOf(session, fallback, extra, type!);
  return column;
}

/** Postgres refuses an index entry of over 2,704 bytes, and a character takes up to four. */
const WIDEST_INDEX = 600;

function addIndex(session: MysqlSession, def: TableDef, parts: Texts[]): void {
  const [, name, repeats, , , , method] = parts[0]!;
  const columns = parts.map((part) => part[3]!);
  const unique = repeats === "0";
  const kind = name === "PRIMARY" ? "primary" : unique ? "unique" : "plain";
  const special = /FULLTEXT|SPATIAL/.test(method!) ? `${method!.toLowerCase()} ` : "";
  const list = parts.map(
    ([, , , column, length, order]) =>
      `${session.quote(column ?? "")}${length && !special ? `(${length})` : ""}${order === "D" ? " desc" : ""}`,
  );
  const sql = (table: string): string =>
    `alter table ${table} add ${special || (unique ? "unique " : "")}index ${session.quote(name!)} (${list.join(", ")})`;
  const prefixed = parts.some((part) => part[4]);
  const width = parts
    .filter((part) => part[4])
    .reduce((sum, part) => sum + (def.columns.find(({ name }) => name === part[3])?.type.length ?? Infinity), 0);
  if (parts.some((part) => part[3] === null)) def.extras.push({ what: `${unique ? "unique " : ""}index ${name}` });
  // An index on the start of a long text may be too wide as a whole one, but a unique one is a rule that must be kept.
  else if (special || (prefixed && !unique && width > WIDEST_INDEX))
    def.extras.push({ what: `${special}index ${name}`, sql });
  else {
    const descending = columns.filter((_, at) => parts[at]![5] === "D");
    def.indexes.push({
      name: kind === "primary" ? undefined : name!,
      kind,
      columns,
      descending,
      sql: prefixed && kind !== "primary" ? sql : undefined,
    });
  }
}

export async function describeMysql(session: MysqlSession, tables: readonly TableName[]): Promise<TableDef[]> {
  if (tables.length === 0) return [];
  const where = `${HERE} and ${among(session, "table_name", tables)}`;
  const byTable = async (sql: string): Promise<Map<string | null | undefined, Texts[]>> =>
    Map.groupBy(await session.texts(sql), ([table]) => table);
  const facts = await byTable(`select table_name, auto_increment, engine, create_options, table_rows,
    (select transactions from information_schema.engines e where e.engine = t.engine) from information_schema.tables t where ${where}`);
  const columns =
    await byTable(`select table_name, column_name, column_type, is_nullable, column_default, extra, generation_expression, collation_name
    from information_schema.columns where ${where} order by ordinal_position`);
  const indexes = await byTable(`select table_name, index_name, non_unique, column_name, sub_part, collation, index_type
    from information_schema.statistics where ${where} order by index_name, seq_in_index`);
  const triggers = await byTable(`select event_object_table, trigger_name from information_schema.triggers
    where event_object_schema = database() and ${among(session, "event_object_table", tables)}`);
  const checks = await byTable(
    session.mariadb
      ? `select table_name, constraint_name, check_clause from information_schema.check_constraints where ${where.replace("table_schema", "constraint_schema")}`
      : `select table_name, constraint_name, check_clause from information_schema.table_constraints
         join information_schema.check_constraints using (constraint_schema, constraint_name) where ${where} and constraint_type = 'CHECK'`,
    // MySQL before 8.0.16 has no checks, and no table of them.
  ).catch((error) => (error.cause?.errno === 1109 ? new Map<string, Texts[]>() : Promise.reject(error)));
  return tables.map((table) => {
    const [, next, engine, options, estimate, transactions] = facts.get(table.name)?.[0] ?? [];
    const rules = checks.get(table.name) ?? [];
    // MariaDB's JSON is text with a check.
    const jsonRule = (column: string): Texts | undefined =>
      rules.find(([, , clause]) => clause === `json_valid(${session.quote(column)})`);
    const def: TableDef = {
      ...table,
      columns: (columns.get(table.name) ?? []).map(([, ...row]) =>
        columnOf(session, row, row[1] === "longtext" && Boolean(jsonRule(row[0]!)), next ?? undefined),
      ),
      indexes: [],
      estimate: Number(estimate),
      extras: (triggers.get(table.name) ?? []).map(([, name]) => ({ what: `trigger ${name}` })),
      triggers: triggers.has(table.name),
      unsafe:
        transactions === "NO"
          ? `its engine, ${engine}, cannot undo a failed write. Change it with ALTER TABLE … ENGINE = InnoDB`
          : undefined,
    };
    for (const parts of Map.groupBy(indexes.get(table.name) ?? [], ([, name]) => name).values())
      addIndex(session, def, parts);
    const json = def.columns.filter(({ type }) => type.type === "json").map(({ name }) => jsonRule(name));
    for (const [, name, clause] of rules.filter((rule) => !json.includes(rule))) {
      def.extras.push({
        what: `check ${name}`,
        sql: (on) => `alter table ${on} add check (${session.mariadb ? clause : unescaped(clause!)})`,
      });
    }
    if (options?.includes("partitioned")) def.extras.push({ what: "partitioning (the rows are in one table)" });
    return def;
  });
}

export async function mysqlForeignKeys(
  session: MysqlSession,
  tables: readonly TableName[],
  inbound: boolean,
): Promise<ForeignKey[]> {
  const own = `${HERE} and ${among(session, "table_name", tables)}`;
  const referring = `referenced_${HERE} and ${among(session, "referenced_table_name", tables)}`;
  const rows =
    await session.texts(`select table_schema, table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
    from information_schema.key_column_usage where referenced_table_name is not null and (${own}${inbound ? ` or ${referring}` : ""})
    order by 1, 2, 3, ordinal_position`);
  if (rows.length === 0) return [];
  const id = ([schema, table, name]: Texts): string => JSON.stringify([schema, table, name]);
  const schemas = [...new Set(rows.map(([schema]) => session.literal(schema!)))];
  const rules =
    await session.texts(`select constraint_schema, table_name, constraint_name, lower(delete_rule), lower(update_rule)
    from information_schema.referential_constraints where ${schemas.length === 1 ? `constraint_schema = ${schemas}` : `constraint_schema in (${schemas})`}`);
  const rulesById = new Map(rules.map((row) => [id(row), row]));
  const nameOf = (schema: string, table: string): TableName =>
    schema === session.database
      ? session.newTable(table)
      : { name: `${schema}.${table}`, sql: `${session.quote(schema)}.${session.quote(table)}`, kind: "table" };
  // InnoDB treats RESTRICT and NO ACTION alike, and MariaDB reports the first where neither was asked for.
  const action = (rule: string | null | undefined): string => (!rule || rule === "restrict" ? "no action" : rule);
  const keys = [...Map.groupBy(rows, id)].map(([key, parts]) => {
    const [schema, table, name, , parentSchema, parent] = parts[0] as string[];
    return {
      name,
      table: nameOf(schema!, table!),
      columns: parts.map((part) => part[3]!),
      parent: nameOf(parentSchema!, parent!),
      parentColumns: parts.map((part) => part[6]!),
      onDelete: action(rulesById.get(key)?.[3]),
      onUpdate: action(rulesById.get(key)?.[4]),
    };
  });
  const names = new Set(tables.map(({ name }) => name));
  return keys.filter(({ table, parent }) => names.has(table.name) || (inbound && names.has(parent.name)));
}

export async function mysqlObjects(session: MysqlSession): Promise<Extra[]> {
  const queries = [
    `select lower(table_type), table_name from information_schema.tables where ${HERE} and table_type in ('VIEW', 'SEQUENCE')`,
    "select 'routine', routine_name from information_schema.routines where routine_schema = database()",
    "select 'event', event_name from information_schema.events where event_schema = database()",
  ];
  const rows = await Promise.all(queries.map((sql) => session.texts(`${sql} order by 1, 2`)));
  return rows.flat().map((row) => ({ what: row.join(" ") }));
}
