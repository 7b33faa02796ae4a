import { KirkeError } from "../../common/error.ts";
import { quoteName } from "../../common/quote.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { withAmbiguity } from "../../staging/ambiguous.ts";
import type { Staging } from "../../staging/staging.ts";
import { selectList, type Table, withAgreedOrigins } from "../../staging/table.ts";
import { asTable, type Result } from "../result.ts";

/** Something that a query interpolates, with the name of its task. */
export interface QueryInput {
  result: Result;
  name?: string;
}

const unfinished = /'[^']*'|"[^"]*"|--[^\n]*\n|\/\*.*?\*\/|(['"]|--|\/\*)/gs;

/** The quote or comment that is still open at the end of the text. */
const openAtEnd = (text: string): string | undefined => [...text.matchAll(unfinished)].find(([, open]) => open)?.[1];

function isTable({ result }: QueryInput, textBefore: string): boolean {
  if (result.kind !== "value") return result.kind !== "skipped";
  const { value } = result;
  const afterFrom = /(?<!\bdistinct\s+)\b(from|join)\s*$/i.test(textBefore);
  return Array.isArray(value)
    ? afterFrom || (value.length > 0 && value.every(isPlainObject))
    : afterFrom && isPlainObject(value);
}

/** A query sees values and not their source text, so what it gives is written in each type's own spelling. */
const visible = ({ columns, sql, spellings, record }: Table): string =>
  spellings || record ? `select ${selectList(columns)} from (${sql})` : sql;

/** Rows of no known shape never came, so any column that the query asks of them is as good as there. */
async function describe(staging: Staging, sqlFor: (tables: Table[]) => string, tables: Table[]): Promise<Table> {
  const shapeless = tables.filter(({ columns, count }) => columns.length === 0 && count === 0);
  const assumed: string[] = [];
  for (;;) {
    const padded = {
      columns: [],
      sql: `select ${[...assumed.map((name) => `null as ${quoteName(name)}`), selectList([])].join(", ")} where false`,
    };
    try {
      const table = await staging.select(
        sqlFor(tables.map((table) => (shapeless.includes(table) ? padded : table))),
        withAgreedOrigins(tables.flatMap(({ columns }) => columns)),
      );
      const columns = shapeless.length > 0 ? table.columns.filter(({ name }) => name !== "_") : table.columns;
      return { ...table, columns };
    } catch (error) {
      const missing =
        /(?:Referenced column|column named|Column) "(.+?)"(?: not found| does not exist| in \w+ list|$)/m.exec(
          (error as Error).message,
        )?.[1];
      if (shapeless.length === 0 || missing === undefined || assumed.includes(missing)) throw error;
      assumed.push(missing);
    }
  }
}

/** A user's query as a table that is not yet computed. Rows become named subqueries, and other values are bound. */
export async function buildQuery(
  staging: Staging,
  strings: readonly string[],
  inputs: readonly QueryInput[],
): Promise<Table> {
  const names = new Map<Result, string>();
  let text = strings[0]!;
  for (const [index, input] of inputs.entries()) {
    const open = openAtEnd(text);
    if (open === "'" || open === '"') {
      throw new KirkeError("usage", "a value in the query stands between quotes, where it cannot be bound", {
        // biome-ignore lint/suspicious/noTemplateCurlyInString: the hint shows code
        hint: "Write ${value} bare, or as '%' || ${value} || '%'.",
      });
    }
    const { result, name = "rows" } = input;
    if (!open && isTable(input, text) && !names.has(result)) names.set(result, quoteName(`${name} #${names.size + 1}`));
    text +=
      (open ? "" : (names.get(result) ?? staging.bind(result.kind === "value" ? result.value : null))) +
      strings[index + 1];
  }
  const body = text.replace(/;\s*(--.*\s*)*$/, "");
  const [, statement] = /^\s*(create|insert|update|delete|drop|alter|copy|attach|set|install|load)\b/i.exec(body) ?? [];
  if (statement) {
    throw new KirkeError("usage", `a query gives rows, so it cannot be ${statement.toUpperCase()}`, {
      hint: "Store rows with `write`, or change a database with `execute`.",
    });
  }
  const sqlFor = (tables: Table[]): string => {
    const subqueries = [...names.values()].map(
      (name, at) => `${name} as ${tables[at]!.count === undefined ? "" : "not materialized "}(${visible(tables[at]!)})`,
    );
    return `${subqueries.length > 0 ? `with ${subqueries.join(", ")} ` : ""}select * from (\n${body}\n)`;
  };
  const build = async (tables: Table[]): Promise<Table> => {
    const prove = async (): Promise<Table> => build(await Promise.all(tables.map((table) => table.prove?.() ?? table)));
    const like = tables.flatMap(({ columns }) => columns);
    const isProven = !tables.some((table) => table.prove);
    if (like.some(({ ambiguity }) => ambiguity))
      return isProven
        ? withAmbiguity(staging, await staging.stage(await describe(staging, sqlFor, tables)), like)
        : prove();
    if (isProven) return describe(staging, sqlFor, tables);
    // A query can also fail to bind because a type was guessed wrong.
    return describe(staging, sqlFor, tables).then((table) => ({ ...table, prove }), prove);
  };
  return build(await Promise.all([...names.keys()].map((result) => asTable(result, staging))));
}
