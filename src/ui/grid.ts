import { Decimal } from "../common/decimal.ts";
import { stringifyJson } from "../common/json.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import { mask } from "../runtime/secrets/secrets.ts";
import { clipped, visible } from "./visible.ts";

/** Rows as text that is safe to show. A NULL is `null`. */
export interface TextGrid {
  columns: { name: string; numeric?: boolean }[];
  rows: (string | null)[][];
}

const isNumber = (value: unknown): boolean =>
  typeof value === "number" || typeof value === "bigint" || value instanceof Decimal;

/** Text that would pass for NULL or for nothing is shown in quotes. */
export function gridCell(text: string, longest: number): string {
  return visible(clipped(text === "" || text === "NULL" ? `"${text}"` : mask(text), longest));
}

/** A grid of objects, or of other items under the heading `value`. A cell keeps `longest` characters. */
export function gridOf(items: readonly unknown[], longest: number): TextGrid {
  const records = items.map((item): Record<string, unknown> => (isPlainObject(item) ? item : { value: item }));
  const names = [...new Set(records.flatMap((record) => Object.keys(record)))];
  const cell = (value: unknown): string | null => {
    if (value === null || value === undefined) return null;
    return gridCell(typeof value === "object" && !isNumber(value) ? stringifyJson(value) : String(value), longest);
  };
  return {
    columns: names.map((name) => ({
      name: visible(name),
      numeric: records.some((row) => isNumber(row[name])) && records.every((row) => isNumber(row[name] ?? 0)),
    })),
    rows: records.map((record) => names.map((name) => cell(Object.hasOwn(record, name) ? record[name] : null))),
  };
}
