import { KirkeError } from "../../../../../common/error.ts";
import type { TableDef, TableName } from "../../../schema/model.ts";
import { namesOf, quoted } from "../../../schema/names.ts";
import type { Texts } from "../../contract/driver.ts";
import { adding, literal, quote } from "../dialect.ts";
import type { MysqlDriver } from "../driver.ts";
import { linkSequence } from "../sequences.ts";
import { restoreAstral } from "./astral.ts";
import { columnOf } from "./columns.ts";
import { after, type Definition, nameOf } from "./definition.ts";

export const HERE = "table_schema = database()";

/** One table is looked up by name. A list would be no quicker, and MariaDB takes `t` and `T` in one for the same. */
export function among(column: string, tables: readonly TableName[]): string {
  return tables.length === 1 ? `${column} = ${literal(tables[0]!.name)}` : "true";
}

/** Another engine may refuse an index entry of over 2,704 bytes, and a character takes up to four. */
const WIDEST_INDEX = 600;

function addIndex(def: TableDef, parts: Texts[], definition?: Definition): void {
  const [, name, repeats, , , , method] = parts[0]!;
  const columns = parts.map((part) => part[3]!);
  const unique = repeats === "0";
  const kind = name === "PRIMARY" ? "primary" : unique ? "unique" : "plain";
  const special = /FULLTEXT|SPATIAL/.test(method!) ? `${method!.toLowerCase()} ` : "";
  const list = parts.map(
    ([, , , column, length, order]) =>
      `${quote(column ?? "")}${length && !special ? `(${length})` : ""}${order === "D" ? " desc" : ""}`,
  );
  const words = definition?.others.find((words) => after(words, "KEY") === quote(name!));
  const own = words?.join(" ") ?? `${special || (unique ? "unique " : "")}index ${quote(name!)} (${list.join(", ")})`;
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
  driver: MysqlDriver,
  def: TableDef,
  { columns, others, options }: Definition,
  json: string[],
  collation: string,
): void {
  const addCheck = (name: string, [rule, ...rest]: (string | undefined)[]): void => {
    if (!rule || json.includes(rule)) return;
    // A check's name is its table's own in MariaDB, and must be the only one in its database in MySQL.
    const label = `CONSTRAINT ${quote(name)} `;
    const named = !driver.server.mariadb ? label : /[*/]/.test(name) ? "" : `/*M! ${label}*/ `;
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
    def.extras.push({ what: "comments", sql: ["alter table ", ` ${comment ?? "comment ''"}`], anyTable: true });
  if (options.includes("VERSIONING")) def.extras.push({ what: "system versioning and past rows" });
  def.native = { suffix: [`COLLATE=${collation}`, ...settings.filter((word) => word !== comment)].join("\n") };
}

/** Refuses a table that has columns which this user cannot see, and notes what else the catalog hides from them. */
async function addHidden(driver: MysqlDriver, def: TableDef, definition: Definition | undefined): Promise<void> {
  if (!(await driver.hasPrivilege("TRIGGER", def.name)))
    def.extras.push({ what: "any triggers (only a user with the TRIGGER privilege can see them)" });
  if (definition) return;
  await driver.texts(`select * from ${def.sql} limit 0`).catch((cause) => {
    if (cause.code !== "task") throw cause;
    const some = `this user may read only some of its columns (${quoted(namesOf(def.columns))})`;
    throw new KirkeError("usage", `cannot read "${def.name}" from ${driver.context.location.label}: ${some}`, {
      hint: "Grant SELECT on the whole table, or name the columns in a query.",
      cause,
    });
  });
  const hidden = `checks, comments, index options, invisible columns${driver.server.mariadb ? " and foreign keys" : ""}`;
  def.extras.push({ what: `any ${hidden} (only a user with SELECT on the whole table can see them)` });
}

export async function describeMysql(driver: MysqlDriver, tables: readonly TableName[]): Promise<TableDef[]> {
  if (tables.length === 0) return [];
  const where = `${HERE} and ${among("table_name", tables)}`;
  const byTable = async (sql: string): Promise<Map<string | null | undefined, Texts[]>> =>
    Map.groupBy(await driver.texts(sql), ([table]) => table);
  const facts = await byTable(`select table_name, auto_increment, engine, create_options, table_rows, table_collation,
    (select transactions from information_schema.engines e where e.engine = t.engine) from information_schema.tables t where ${where}`);
  const columns =
    await byTable(`select table_name, column_name, column_type, is_nullable, column_default, extra, generation_expression, collation_name
    from information_schema.columns where ${where} order by ordinal_position`);
  const indexes = await byTable(`select table_name, index_name, non_unique, column_name, sub_part, collation, index_type
    from information_schema.statistics where ${where} order by index_name, seq_in_index`);
  const triggers = await byTable(`select event_object_table, trigger_name from information_schema.triggers
    where event_object_schema = database() and ${among("event_object_table", tables)}`);
  const checks = driver.server.mariadb
    ? await byTable(`select table_name, check_clause from information_schema.check_constraints
        where ${where.replace("table_schema", "constraint_schema")}`)
    : undefined;
  const defs: TableDef[] = [];
  for (const table of tables) {
    const [, next, engine, options, estimate, tableCollation, transactions] = facts.get(table.name)?.[0] ?? [];
    const source = driver.context.intent.use === "read" && table.kind === "table";
    const definition = source ? await driver.definitionOf(table) : undefined;
    const rules = [
      ...(checks?.get(table.name) ?? []).map(([, clause]) => `(${clause})`),
      ...[...(definition?.columns.values() ?? [])].map((words) => after(words, "CHECK")),
    ];
    const json: string[] = [];
    const def: TableDef = {
      ...table,
      columns: ((columns.get(table.name) ?? []) as string[][]).map((row) => {
        const [, name = "", type = "", nullable, fallback = null, extra = "", formula, collation] = row;
        // MariaDB's JSON is text with a check.
        const rule = `(json_valid(${quote(name)}))`;
        const isJson = type === "longtext" && rules.includes(rule);
        if (isJson) json.push(rule);
        const typed = isJson ? { type: "json" } : { type, collation: collation ?? undefined };
        const column = { name, ...typed, nullable: nullable !== "NO", fallback, extra: extra ?? "", formula };
        return columnOf(driver.server, column, definition?.columns.get(name), next ?? undefined);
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
      addIndex(def, parts, definition);
    if (definition) addDefined(driver, def, definition, json, tableCollation!);
    if (source) await addHidden(driver, def, definition);
    if (options?.includes("partitioned")) def.extras.push({ what: "partitioning (the rows are in one table)" });
    for (const column of def.columns) await linkSequence(driver, column);
    await restoreAstral(driver, def);
    defs.push(def);
  }
  return defs;
}
