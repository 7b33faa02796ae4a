import { INERT } from "../../read/params.ts";
import type { ColumnDef, Extension, Extra, Index, TableDef } from "../../schema/model.ts";
import type { PostgresCatalog } from "./catalog.ts";
import { literal } from "./dialect.ts";

/** Clauses that a newer source can have, and the first version that takes each. */
const CLAUSES: [clause: RegExp, since: number][] = [
  [/\) INCLUDE \(/, 11],
  // Version 10 has partitions, but no keys or indexes on their parent.
  [/^partition by /, 11],
  [/\) stored$/, 12],
  [/ NULLS NOT DISTINCT/, 15],
  [/ IS (NOT )?JSON\b|\bJSON_(OBJECT|ARRAY)\(|\bSYSTEM_USER\b/, 16],
  [/\bJSON(_(VALUE|QUERY|EXISTS|SCALAR|SERIALIZE))?\(| AT LOCAL\b|\brandom\([^)]/, 17],
  [/\) virtual$| NOT ENFORCED| WITHOUT OVERLAPS|constraint +NOT NULL /, 18],
];

/** The server prints a function's name in lower case, and no space after it. So it does a type's, as in `varying(5)`. */
const CALL = /(?<![\w.])[a-z_][a-z\d_]*(?=\()/g;

/** Why the target cannot run some SQL that another Postgres printed, if it cannot. */
export async function lackOf(
  catalog: PostgresCatalog,
  sql = "",
  extensions: readonly Extension[] = [],
): Promise<string | undefined> {
  const { version } = catalog.driver;
  const words = sql.replace(INERT, "");
  const since = CLAUSES.find(([clause, since]) => version < since && clause.test(words))?.[1];
  if (since) return `it needs Postgres ${since}, and the target runs ${version}`;
  for (const { name, schema } of sql ? extensions : []) {
    const place = schema ? `= ${literal(schema)}` : "= any(current_schemas(true))";
    const found = await catalog.driver.values(`select nspname ${place} from pg_extension
      join pg_namespace n on n.oid = extnamespace where extname = ${literal(name)}`);
    if (found[0] !== "t")
      return `the target has ${found[0] ? `the extension ${name} in another schema` : `no extension ${name}`}`;
  }
  for (const name of words.match(CALL) ?? [])
    if (!(await catalog.callableNames()).has(name)) return `the target has no function ${name}`;
  return undefined;
}

/** A source's table, less the clauses and the calls that the target lacks. Each is then listed as not carried. */
export async function adaptTable(catalog: PostgresCatalog, like: TableDef): Promise<TableDef> {
  if (like.columns[0]?.type.engine !== "postgres") return like;
  const [columns, indexes, extras]: [ColumnDef[], Index[], Extra[]] = [[], [], []];
  const loses = async (what: string, sql: string | undefined, needs?: Extension[]): Promise<boolean> => {
    const why = await lackOf(catalog, sql, needs);
    if (why) extras.push({ what: `${what} (${why})` });
    return why !== undefined;
  };
  for (const extra of like.extras)
    if (!(await loses(extra.what, extra.sql?.join(""), extra.extensions))) extras.push(extra);
  for (const { ...column } of like.columns) {
    if (await loses(`the default of "${column.name}"`, column.default?.sql)) column.default = undefined;
    if (await lackOf(catalog, column.generated?.sql)) column.generated = {};
    columns.push(column);
  }
  for (const index of like.indexes) {
    const lost = await loses(`${index.clauses} of index ${index.name}`, index.sql?.join(""), index.extensions);
    indexes.push(lost ? { ...index, sql: undefined, clauses: undefined } : index);
  }
  const adapted = { ...like, columns, indexes, extras };
  if (!like.native?.partitions) return adapted;
  const { suffix, partitions: statements } = like.native;
  const { tables = [], rules = [] } = Object.groupBy(statements, (sql) =>
    sql.startsWith("create table") ? "tables" : "rules",
  );
  if (await loses("partitioning", [suffix, ...tables].join(" "))) return { ...adapted, native: undefined };
  const partitions = tables;
  for (const sql of rules) if (!(await loses("an index or a constraint on a partition", sql))) partitions.push(sql);
  return { ...adapted, native: { suffix, partitions } };
}
