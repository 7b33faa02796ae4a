import { KirkeError } from "../common/error.ts";
import { quoteName } from "../common/quote.ts";
import type { Staging } from "./staging.ts";
import type { Column, Table } from "./table.ts";

// A CSV column stays text if its values can be read in two ways, as 04/03/2024 and 1.500 can.

export type Ambiguity = NonNullable<Column["ambiguity"]>;

const PATTERNS = { date: String.raw`^\d\d?[-/]\d\d?[-/]\d{4}`, number: String.raw`\d,\d|^\D?[1-9]\d{0,2}\.\d{3}\D?$` };

/** SQL for whether a value still has such a spelling. A function or a query may have rewritten it. */
export const isAmbiguous = (text: string, kind: Ambiguity): string => `regexp_matches(${text}, '${PATTERNS[kind]}')`;

export const hasAmbiguousSpelling = (text: string, kind: Ambiguity): boolean => new RegExp(PATTERNS[kind]).test(text);

export const ambiguityReason = (text: string, kind: Ambiguity): string =>
  `${JSON.stringify(text)} ${kind === "date" ? "could be day-first or month-first" : "has a mark that could be for decimals or for thousands"}`;

export const ambiguityHint = (kind: Ambiguity): string =>
  `Set ${kind === "date" ? '`dateFormat` (--date-format) on the read, such as "DD/MM/YYYY"' : '`decimal` (--decimal) on the read to "," or "."'}. If it is text, declare it as "text" in a \`schema\`, or use --no-infer-types.`;

async function firstAmbiguous(
  staging: Staging,
  table: Table,
  name: string,
  kind: Ambiguity,
): Promise<string | undefined> {
  const text = quoteName(name);
  const [row] = await staging.texts(`select ${text} from (${table.sql}) where ${isAmbiguous(text, kind)} limit 1`);
  return row?.[0] ?? undefined;
}

/**
 * The table that a query or a function made of columns `like` these. It may have renamed an ambiguous one, so each text
 * column that is new and has such a value counts as ambiguous too.
 */
export async function withAmbiguity<T extends Table>(staging: Staging, table: T, like: readonly Column[]): Promise<T> {
  const kinds = new Set(like.flatMap(({ ambiguity }) => ambiguity ?? []));
  if (kinds.size === 0) return table;
  const columns: Column[] = [];
  for (const column of table.columns) {
    let { ambiguity } = column;
    for (const kind of column.type === "VARCHAR" && !like.some(({ name }) => name === column.name) ? kinds : [])
      ambiguity ??= (await firstAmbiguous(staging, table, column.name, kind)) === undefined ? undefined : kind;
    columns.push({ ...column, ambiguity });
  }
  return { ...table, columns };
}

/** Throws if the column has an ambiguous value. `action` is what cannot be done with one. */
export async function refuseAmbiguous(staging: Staging, table: Table, column: Column, action: string): Promise<void> {
  const kind = column.ambiguity;
  if (!kind) return;
  const text = await firstAmbiguous(staging, table, column.name, kind);
  if (text)
    throw new KirkeError("data", `cannot ${action}: in column "${column.name}", ${ambiguityReason(text, kind)}`, {
      column: column.name,
      hint: ambiguityHint(kind),
    });
}
