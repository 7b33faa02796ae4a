import { hash } from "node:crypto";
import { quoteName } from "../../common/quote.ts";
import type { Result } from "../../runtime/result.ts";
import { encodeValue } from "../../runtime/resume/stored-value.ts";
import { itemText } from "../../runtime/tasks/context.ts";
import type { Staging } from "../../staging/staging.ts";
import { numbered, ROW_NUMBER, rowsFrom } from "../../staging/table.ts";

/** The input of an `each`, in runs of items. */
export interface Slices {
  total: number;
  cut(from: number, count: number): Result;
  /** Changes when those items do. */
  fingerprint(from: number, count: number): Promise<string>;
}

/** Undefined for an input that is not rows or an array of plain data. */
export async function slicesOf(input: Result, staging: Staging): Promise<Slices | undefined> {
  if (input.kind === "value") {
    const items = input.value;
    if (!Array.isArray(items) || input.secret || !encodeValue(items)) return undefined;
    return {
      total: items.length,
      cut: (from, count) => ({ ...input, value: items.slice(from, from + count) }),
      fingerprint: async (from, count) => hash("sha256", itemText(items.slice(from, from + count))),
    };
  }
  if (input.kind !== "table") return undefined;
  const { table } = input;
  // With its rows numbered, a slice costs no more at the end of a table than at its start.
  const name = staging.tableName();
  await staging.run(`create table ${name} as from ${numbered(table)}`);
  const rows = (from: number, count: number): string =>
    `${name} where ${ROW_NUMBER} between ${from + 1} and ${from + count}`;
  const values = [ROW_NUMBER, ...table.columns.map((column) => quoteName(column.name))];
  return {
    total: table.count,
    cut: (from, count) => ({ ...input, table: { ...rowsFrom(table, rows(from, count)), count } }),
    fingerprint: async (from, count) =>
      String(await staging.texts(`select sum(hash(${values.join(", ")}))::VARCHAR from ${rows(from, count)}`)),
  };
}
