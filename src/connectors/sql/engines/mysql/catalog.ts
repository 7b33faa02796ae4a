import { KirkeError } from "../../../../common/error.ts";
import type { Extra, TableDef, TableName } from "../../schema/model.ts";
import { BUILDING, namesOf, quoted } from "../../schema/names.ts";
import { LOADS } from "../contract/commit-tokens.ts";
import { restoreAstral } from "./astral.ts";
import { columnOf } from "./columns.ts";
import { after, type Definition, nameOf } from "./definition.ts";
import { adding } from "./indexes.ts";
import { hasPrivilege } from "./privileges.ts";
import { linkSequence, sequenceObjects } from "./sequences.ts";
import type { MysqlSession } from "./session.ts";

export type Texts = (string | null)[];

export const HERE = "table_schema = database()";

/** One table is looked up by name. A list would be no quicker, and MariaDB takes `t` and `T` in one for the same. */
export function among(session: MysqlSession, column: string, tables: readonly TableName[]): string {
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

/** Postgres refuses an index entry of over 2,704 bytes, and a character takes up to four. */
const WIDEST_INDEX = 600;

function addIndex(session: MysqlSession, def: TableDef, parts: Texts[], definition?: Definition): void {
  const [, name, repeats, , , , method] = parts[0]!;
  const columns = parts.map((part) => part[3]!);
  const unique = repeats === "0";
  const kind = name === "PRIMARY" ? "primary" : unique ? "unique" : "plain";
  const special = /FULLTEXT|SPATIAL/.test(method!) ? `${method!.toLowerCase()} ` : "";
  const list = parts.map(
    ([, , , column, length, order]) =>
      `${session.quote(column ?? "")}${length && !special ? `(${length})` : ""}${order === "D" ? " desc" : ""}`,
  );
  const words = definition?.others.find((words) => after(words, "KEY") === session.quote(name!));
  const own =
    words?.join(" ") ?? `${special || (unique ? "unique " : "")}index ${session.quote(name!)} (${list.join(", ")})`;
  const sql = adding(own);
  const hasOptions = words && !words.at(-1)!.startsWith("(");
  const prefixed = parts.some((part) => part[4]);
  const width = parts
    .filter((part) => part[4])
    .reduce((sum, part) => sum + (def.columns.find(({ name }) => name === part[3])?.type.length ?? Infinity), 0);
  if (kind === "primary" && (prefixed || parts.some((part) => part[5] === "D")))
    def.extras.push({ what: "the prefix lengths or the order of the primary key" });
  if (parts.some((part) => part[3] === null))
    def.extras.push({ what: `${unique ? "unique " : ""}index ${name}`, sql: words ? sql : undefined });
  // An index on the start of a long text may be too wide as a whole one, but a unique one is a rule that must be kept.
  else if (special || (prefixed && !unique && width > WIDEST_INDEX))
    def.extras.push({ what: `${special}index ${name}`, sql });
  else {
    const descending = columns.filter((_, at) => parts[at]![5] === "D");
    // A prefix is a rule only in a unique index.
    const clauses = [prefixed && unique && "the prefix length", hasOptions && "the options"].filter(Boolean);
    def.indexes.push({
      name: kind === "primary" ? undefined : name!,
      kind,
      columns,
      descending,
      sql: (prefixed || hasOptions) && kind !== "primary" ? sql : undefined,
      clauses: kind === "primary" ? undefined : clauses.join(" and "),
    });
  }
}

/** The checks, comments and options, which only the table's definition has. `json` are the checks that stand for a type. */
function addDefined(
  session: MysqlSession,
  def: TableDef,
  { columns, others, options }: Definition,
  json: string[],
  collation: string,
): void {
  const addCheck = (name: string, [rule, ...rest]: (string | undefined)[]): void => {
    if (!rule || json.includes(rule)) return;
    // A check's name is its table's own in MariaDB, and must be the only one in its database in MySQL.
    const label = `CONSTRAINT ${session.quote(name)} `;
    const named = !session.mariadb ? label : /[*/]/.test(name) ? "" : `/*M! ${label}*/ `;
    def.extras.push({ what: `check ${name}`, sql: adding([`${named}CHECK`, rule, ...rest].join(" ")) });
  };
  for (const [name, words] of columns) addCheck(name, [after(words, "CHECK")]);
  for (const words of others) {
    const [first, name = "", kind, ...rest] = words;
    if (first === "PERIOD" && name === "FOR" && kind !== "SYSTEM_TIME")
      def.extras.push({ what: `period ${nameOf(kind!)}` });
    if (first === "CONSTRAINT" && kind === "CHECK") addCheck(nameOf(name), rest);
  }
  const end = options.indexOf("PARTITION");
  const settings = options.slice(0, end < 0 ? undefined : end).filter((word) => /^(?!CHARSET|COLLATE).*=/s.test(word));
  const comment = settings.find((word) => word.startsWith("COMMENT="));
  if (comment || [...columns.values()].some((words) => words.includes("COMMENT")))
    def.extras.push({
      what: "comments",
      sql: ["alter table ", ` ${comment ?? "comment ''"}`],
      anyTable: true,
    });
  if (options.includes("VERSIONING")) def.extras.push({ what: "system versioning and past rows" });
  def.native = { suffix: [`COLLATE=${collation}`, ...settings.filter((word) => word !== comment)].join("\n") };
}

/** Refuses a table that has columns which this user cannot see, and notes what else the catalog hides from them. */
async function addHidden(session: MysqlSession, def: TableDef, definition: Definition | undefined): Promise<void> {
  if (!(await hasPrivilege(session, "TRIGGER", def.name)))
    def.extras.push({ what: "any triggers (only a user with the TRIGGER privilege can see them)" });
  if (definition) return;
  await session.texts(`select * from ${def.sql} limit 0`).catch((cause) => {
    if (cause.code !== "task") throw cause;
    const some = `this user may read only some of its columns (${quoted(namesOf(def.columns))})`;
    throw new KirkeError("usage", `cannot read "${def.name}" from ${session.location.label}: ${some}`, {
      hint: "Grant SELECT on the whole table, or name the columns in a query.",
      cause,
    });
  });
  const hidden = `checks, comments, index options, invisible columns${session.mariadb ? " and foreign keys" : ""}`;
  def.extras.push({ what: `any ${hidden} (only a user with SELECT on the whole table can see them)` });
}

export async function describeMysql(session: MysqlSession, tables: readonly TableName[]): Promise<TableDef[]> {
  if (tables.length === 0) return [];
  const where = `${HERE} and ${among(session, "table_name", tables)}`;
  const byTable = async (sql: string): Promise<Map<string | null | undefined, Texts[]>> =>
    Map.groupBy(await session.texts(sql), ([table]) => table);
  const facts = await byTable(`select table_name, auto_increment, engine, create_options, table_rows, table_collation,
    (select transactions from information_schema.engines e where e.engine = t.engine) from information_schema.tables t where ${where}`);
  const columns =
    await byTable(`select table_name, column_name, column_type, is_nullable, column_default, extra, generation_expression, collation_name
    from information_schema.columns where ${where} order by ordinal_position`);
  const indexes = await byTable(`select table_name, index_name, non_unique, column_name, sub_part, collation, index_type
    from information_schema.statistics where ${where} order by index_name, seq_in_index`);
  const triggers = await byTable(`select event_object_table, trigger_name from information_schema.triggers
    where event_object_schema = database() and ${among(session, "event_object_table", tables)}`);
  const checks = session.mariadb
    ? await byTable(`select table_name, check_clause from information_schema.check_constraints
        where ${where.replace("table_schema", "constraint_schema")}`)
    : undefined;
  const defs: TableDef[] = [];
  for (const table of tables) {
    const [, next, engine, options, estimate, tableCollation, transactions] = facts.get(table.name)?.[0] ?? [];
    const source = session.intent.use === "read" && table.kind === "table";
    const definition = source ? await session.definitionOf(table) : undefined;
    const rules = [
      ...(checks?.get(table.name) ?? []).map(([, clause]) => `(${clause})`),
      ...[...(definition?.columns.values() ?? [])].map((words) => after(words, "CHECK")),
    ];
    const json: string[] = [];
    const def: TableDef = {
      ...table,
      columns: (columns.get(table.name) ?? []).map((row) => {
        const [, name, given, nullable, fallback, extra, formula, collation] = row;
        // MariaDB's JSON is text with a check.
        const rule = `(json_valid(${session.quote(name!)}))`;
        const isJson = given === "longtext" && rules.includes(rule);
        if (isJson) json.push(rule);
        const column = {
          name: name!,
          type: isJson ? "json" : given!,
          nullable: nullable !== "NO",
          fallback: fallback ?? null,
          extra: extra ?? "",
          formula: formula ?? null,
          collation: isJson ? undefined : (collation ?? undefined),
        };
        return columnOf(session, column, definition?.columns.get(name!), next ?? undefined);
      }),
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
      addIndex(session, def, parts, definition);
    if (definition) addDefined(session, def, definition, json, tableCollation!);
    if (source) await addHidden(session, def, definition);
    if (options?.includes("partitioned")) def.extras.push({ what: "partitioning (the rows are in one table)" });
    for (const column of def.columns) await linkSequence(session, column);
    await restoreAstral(session, def);
    defs.push(def);
  }
  return defs;
}

/** The privileges of which a user needs one to see each kind of object. */
const NEEDED = { tables: ["SELECT"], routines: ["EXECUTE", "ALTER ROUTINE", "CREATE ROUTINE"], events: ["EVENT"] };

export async function mysqlObjects(session: MysqlSession): Promise<Extra[]> {
  const queries = [
    `select lower(table_type), table_name from information_schema.tables where ${HERE} and table_type in ('VIEW', 'SEQUENCE')`,
    "select 'routine', routine_name from information_schema.routines where routine_schema = database()",
    "select 'event', event_name from information_schema.events where event_schema = database()",
  ];
  const objects: Extra[] = [];
  for (const sql of queries) {
    for (const [kind, name] of await session.texts(`${sql} order by 1, 2`))
      objects.push(...(kind === "sequence" ? await sequenceObjects(session, name!) : [{ what: `${kind} ${name}` }]));
  }
  const hidden: string[] = [];
  for (const [kind, privileges] of Object.entries(NEEDED)) {
    const held = await Promise.all(privileges.map((privilege) => hasPrivilege(session, privilege)));
    if (!held.includes(true)) hidden.push(kind);
  }
  if (hidden.length > 0) objects.push({ what: `any ${hidden.join(" or ")} that this user has no privilege to see` });
  return objects;
}
