import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { MOST_COLUMNS } from "../staging/batch-builder.ts";
import { type Column, type Table, uniqueNames } from "../staging/table.ts";
import { TableWriter } from "../staging/table-writer.ts";
import { isNumeric } from "../types/logical.ts";
import type { FormatContext } from "./contract.ts";
import { NumberSpan } from "./number-span.ts";

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** The rows at a dotted path. Lists on the way are gone through, so `pages.items` gives the items of every page. */
export function rowsAt(value: unknown, { rows: path }: Pick<ReadOptions, "rows">, label: string): unknown[] {
  let found: unknown[] = [value];
  for (let rest = path ?? ""; rest !== ""; ) {
    const [first = ""] = rest.split(".", 1);
    const holders = /^\d+$/.test(first) ? found : found.flat(1);
    const has = (key: string) => (holder: unknown) =>
      typeof holder === "object" && !!holder && Object.hasOwn(holder, key);
    const key = holders.some(has(rest)) ? rest : first;
    if (!holders.some(has(key)) && holders.some((holder) => holder !== null)) {
      const keys = [...new Set(holders.filter(isRecord).flatMap(Object.keys))];
      throw new KirkeError("data", `${label} has no rows at "${path}": there is no "${key}"`, {
        hint: suggest(key, keys),
      });
    }
    found = holders.filter(has(key)).map((holder) => (holder as Record<string, unknown>)[key]);
    rest = rest.slice(key.length + 1);
  }
  return (path ? found.filter((one) => one !== null) : found).flat(1);
}

/** An object whose keys cannot all be columns. As a document it stays whole, in the one column `value`. */
function isDictionary(value: unknown): boolean {
  const keys = isRecord(value) ? Object.keys(value) : [];
  return keys.length > MOST_COLUMNS || uniqueNames(keys).some((name, index) => name !== keys[index]);
}

/** Stages parsed values as rows. `label` names the file that the latest batch came from. */
export async function stageRows(
  batches: AsyncIterable<Iterable<unknown>> | Iterable<Iterable<unknown>>,
  label: () => string,
  io: FormatContext,
  isDocument: () => boolean = () => false,
): Promise<Table> {
  const writer = new TableWriter(io.staging);
  const spans = new Map<string, NumberSpan>();
  const flush = async (): Promise<void> => {
    for (const { key, values } of writer.builder.columns) {
      const span = spans.get(key) ?? spans.set(key, new NumberSpan()).get(key)!;
      for (let row = 0; row < writer.builder.count && span.scale !== Number.POSITIVE_INFINITY; row++) {
        const value = values[row];
        if (typeof value === "number") span.add(value);
      }
    }
    await writer.flush();
    io.progress({ rows: writer.builder.total });
  };
  const named = (error: unknown): never => {
    if (!(error instanceof KirkeError) || error.code !== "data") throw error;
    throw new KirkeError("data", `${label()}: ${error.message}`, { row: error.row, column: error.column });
  };
  try {
    for await (const items of batches) {
      try {
        for (const item of items) {
          if (writer.builder.scalar === undefined && isDocument() && isDictionary(item)) writer.builder.scalar = true;
          if (writer.add(item)) await flush();
        }
      } catch (error) {
        named(error);
      }
    }
    await flush().catch(named);
    const fractions = [...spans].filter(([, span]) => span.scale > 0).map(([key, span]) => span.column(key));
    const table = await writer.finish(fractions);
    for (const [index, { key }] of writer.builder.columns.entries()) {
      const column = table.columns[index]!;
      if (column.name === key) continue;
      column.key = key;
      io.notice(`${label()}: the key "${key}" became the column "${column.name}", since names ignore case.`);
    }
    const unpadded = (column: Column): Column =>
      isNumeric(column.type) && !column.type.endsWith("INT") ? { ...column, notation: "unpadded" } : column;
    return { ...table, columns: table.columns.map(unpadded) };
  } finally {
    writer.abandon();
  }
}
