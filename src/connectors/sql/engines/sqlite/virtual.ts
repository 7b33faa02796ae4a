import { DatabaseSync } from "node:sqlite";
import type { Extra, TableDef } from "../../schema/model.ts";
import type { SqliteSession } from "./session.ts";
import { parseType } from "./types.ts";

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
  const scratch = new DatabaseSync(":memory:");
  try {
    scratch.exec(create);
    return true;
  } catch {
    return false;
  } finally {
    scratch.close();
  }
}

export function findVirtualTables(session: SqliteSession): VirtualTable[] {
  const rows = session.rows("select name, sql from sqlite_schema where type = 'table' and rootpage = 0");
  return (rows as [string, string][]).flatMap(([name, create]) => {
    const [module, option] = [MODULE.exec(create)?.[1]?.toLowerCase(), CONTENT.exec(create)?.[1]];
    if (!module || /\blanguageid\s*=/i.test(create)) return [];
    if (option === undefined) return canCreate(create) ? { name, create, module } : [];
    const query =
      "select name from pragma_table_list where schema = 'main' and type = 'table' and name = ? collate nocase";
    const content = session.rows(query, unquoted(option))[0]?.[0];
    // FTS4 reads the columns of its content table, which the scratch database lacks, only if it names none itself.
    return content && (module !== "fts5" || canCreate(create)) ? { name, create, module, content } : [];
  });
}

/** The statement that gives a full-text table one of its commands or settings. */
function command(session: SqliteSession, { name }: VirtualTable, word: string, value?: string): string {
  const table = session.quote(name);
  return value === undefined
    ? `insert into ${table} (${table}) values (${session.literal(word)})`
    : `insert into ${table} (${table}, rank) values (${session.literal(word)}, ${value})`;
}

export const rebuildSql = (session: SqliteSession, table: VirtualTable): string => command(session, table, "rebuild");

function settingsOf(session: SqliteSession, table: VirtualTable): string[] {
  if (table.module !== "fts5") return [];
  const rows = session.rows(`select k, quote(v) from ${session.quote(`${table.name}_config`)} where k <> 'version'`);
  return rows.map(([key, value]) => command(session, table, key!, value!));
}

/** Adds what a table has through virtual tables: its own rowids and index, or the full-text indexes of its text. */
export function addVirtual(session: SqliteSession, def: TableDef, all: readonly VirtualTable[]): void {
  const extras = (what: string, statements: string[]): Extra[] => statements.map((sql) => ({ what, sql: [sql] }));
  for (const table of all) {
    if (table.content === def.name) {
      const create = table.create.replace("CREATE VIRTUAL TABLE", "$& IF NOT EXISTS");
      const statements = [create, ...settingsOf(session, table), rebuildSql(session, table)];
      def.extras.push(...extras(`full-text index ${table.name}`, statements));
    }
    if (table.name !== def.name || table.content) continue;
    const what = table.module.startsWith("fts") ? "the full-text index" : "the spatial index";
    def.extras.push({ what, declared: true }, ...extras(what, settingsOf(session, table)));
    // Other tables refer to its rows by their rowids. An R-tree has them in its first column.
    const own = table.module.startsWith("rtree") || def.columns.some(({ name }) => /^rowid$/i.test(name));
    if (!own) def.columns.unshift({ name: "rowid", type: parseType("INTEGER"), identity: {} });
    if (!own || table.module.startsWith("rtree"))
      def.indexes.push({ kind: "primary", columns: [def.columns[0]!.name] });
  }
}
