import { DatabaseSync } from "node:sqlite";
import { quoteName, quoteText } from "../../../../common/quote.ts";
import type { Extra, TableDef } from "../../schema/model.ts";
import type { SqliteDriver } from "./driver.ts";
import { declaredType } from "./types.ts";

/** A virtual table that a copy can carry: one that stores its rows, or a full-text index of the table `content`. */
export interface VirtualTable {
  name: string;
  create: string;
  module: string;
  content?: string;
}

const NAME = `'(?:[^']|'')*'|"(?:[^"]|"")*"|\`[^\`]*\`|\\[[^\\]]*\\]|[^\\s,()]+`;
const MODULE = new RegExp(
  `^CREATE VIRTUAL TABLE (?:${NAME})\\s*using\\s+["'\`[]?(fts[345]|rtree(?:_i32)?|geopoly)\\b`,
  "i",
);
const CONTENT = new RegExp(`[(,]\\s*content\\s*=\\s*(${NAME}|)`, "i");

const unquoted = (name: string): string =>
  /^['"`[]/.test(name) ? name.slice(1, -1).replaceAll(name.at(-1)!.repeat(2), name.at(-1)!) : name;

/** False for a table that needs an extension, such as a tokenizer. */
function canCreate(create: string): boolean {
  using scratch = new DatabaseSync(":memory:");
  try {
    scratch.exec(create);
    return true;
  } catch {
    return false;
  }
}

export function findVirtualTables(driver: SqliteDriver): VirtualTable[] {
  const rows = driver.rows("select name, sql from sqlite_schema where type = 'table' and rootpage = 0");
  return (rows as [string, string][]).flatMap(([name, create]) => {
    const [module, option] = [MODULE.exec(create)?.[1]?.toLowerCase(), CONTENT.exec(create)?.[1]];
    if (!module || /\blanguageid\s*=/i.test(create)) return [];
    if (option === undefined) return canCreate(create) ? { name, create, module } : [];
    const query =
      "select name from pragma_table_list where schema = 'main' and type = 'table' and name = ? collate nocase";
    const content = driver.value(query, unquoted(option));
    // FTS4 reads the columns of its content table, which the scratch database lacks, only if it names none itself.
    return content && (module !== "fts5" || canCreate(create)) ? { name, create, module, content } : [];
  });
}

/** The statement that gives a full-text table one of its commands or settings. */
function command({ name }: VirtualTable, word: string, value?: string): string {
  const table = quoteName(name);
  return value === undefined
    ? `insert into ${table} (${table}) values (${quoteText(word)})`
    : `insert into ${table} (${table}, rank) values (${quoteText(word)}, ${value})`;
}

export const rebuildSql = (table: VirtualTable): string => command(table, "rebuild");

function settingsOf(driver: SqliteDriver, table: VirtualTable): string[] {
  if (table.module !== "fts5") return [];
  const rows = driver.rows(`select k, quote(v) from ${quoteName(`${table.name}_config`)} where k <> 'version'`);
  return rows.map(([key, value]) => command(table, key!, value!));
}

/** Adds what a table has through virtual tables: its own rowids and index, or the full-text indexes of its text. */
export function addVirtual(driver: SqliteDriver, def: TableDef): void {
  const extras = (what: string, statements: string[]): Extra[] => statements.map((sql) => ({ what, sql: [sql] }));
  for (const table of driver.virtual) {
    if (table.content === def.name) {
      const create = table.create.replace("CREATE VIRTUAL TABLE", "$& IF NOT EXISTS");
      const statements = [create, ...settingsOf(driver, table), rebuildSql(table)];
      def.extras.push(...extras(`full-text index ${table.name}`, statements));
    }
    if (table.name !== def.name || table.content) continue;
    const what = table.module.startsWith("fts") ? "the full-text index" : "the spatial index";
    def.extras.push({ what, declared: true }, ...extras(what, settingsOf(driver, table)));
    // Other tables refer to its rows by their rowids. An R-tree has them in its first column.
    const own = table.module.startsWith("rtree") || def.columns.some(({ name }) => /^rowid$/i.test(name));
    if (!own) def.columns.unshift({ name: "rowid", type: declaredType("INTEGER"), identity: {} });
    if (!own || table.module.startsWith("rtree"))
      def.indexes.push({ kind: "primary", columns: [def.columns[0]!.name] });
  }
}
