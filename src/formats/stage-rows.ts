import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import { MOST_COLUMNS } from "../staging/batch-builder.ts";
import { type Column, type StagedTable, stringsIf, type Table } from "../staging/table.ts";
import { type Batches, TableWriter } from "../staging/table-writer.ts";
import { guessType } from "../types/infer.ts";
import { isNumeric } from "../types/logical.ts";
import { areColumnNames, uniqueNames } from "../types/names.ts";
import { addNumeral, Kind, kindOf, NUMBERS, type TypeProfile } from "../types/profile.ts";
import type { FormatContext } from "./contract.ts";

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
      const keys = [...new Set(holders.filter(isPlainObject).flatMap(Object.keys))];
      const hint = suggest(key, keys);
      throw new KirkeError("data", `${label} has no rows at "${path}": there is no "${key}"`, { hint });
    }
    found = holders.filter(has(key)).map((holder) => (holder as Record<string, unknown>)[key]);
    rest = rest.slice(key.length + 1);
  }
  return (path ? found.filter((one) => one !== null) : found).flat(1);
}

/** A row as a parser gave it. */
export interface ParsedRow {
  /** What messages call its file. */
  file: string;
  value: unknown;
  /** The value with its numbers as the file spells them. Absent if that is as JavaScript does. */
  numerals?: unknown;
}

/** The column for a profile of values that have types of their own, as those of JSON do. */
export function guessColumn(name: string, profile: TypeProfile): Column {
  const { type, certainty } = guessType(profile);
  const { leastScale = 0, scale = 0 } = profile.digits ?? {};
  const unpadded = type === "DOUBLE" || (isNumeric(type) && leastScale < scale);
  return { name, type, certainty, ...stringsIf(type), ...(unpadded && { notation: "unpadded" }) };
}

/** The table with the key that its file has for each column that could not be named so. A blank name in a header is no key. */
export function withKeys<T extends Table>(
  table: T,
  keys: readonly (string | undefined)[],
  label: string,
  io: FormatContext,
): T {
  const columns = table.columns.map((column, at): Column => {
    const key = keys[at] ?? column.name;
    if (key === column.name) return column;
    const repeats = keys.indexOf(key) < at;
    const why = repeats ? "it comes twice" : "names ignore case";
    io.notice(`${label}: the key "${key}" became the column "${column.name}", since ${why}.`);
    return repeats ? column : { ...column, key };
  });
  return { ...table, columns };
}

/** An object whose keys cannot all be columns. As a document it stays whole, in the one column `value`. */
function isDictionary(value: unknown): boolean {
  const keys = isPlainObject(value) ? Object.keys(value) : [];
  return keys.length > MOST_COLUMNS || !areColumnNames(keys);
}

/** Stages parsed values as rows. The writer types all but numbers, for which it is given the types that their numerals make. */
export async function stageRows(
  batches: Batches<ParsedRow>,
  io: FormatContext,
  isDocument = false,
): Promise<StagedTable> {
  const writer = new TableWriter(io.staging);
  const { builder } = writer;
  const profiles: TypeProfile[] = [];
  const numerals: unknown[] = [];
  let label = "";
  const flush = async (): Promise<void> => {
    for (const [index, { key, values }] of builder.columns.entries()) {
      profiles[index] ??= { kinds: 0 };
      for (let row = 0; row < builder.count; row++) {
        const [value, own] = [values[row], numerals[row] as Record<string, unknown> | undefined];
        if (!(kindOf(value) & NUMBERS) || (typeof value === "number" && profiles[index].kinds & Kind.float)) continue;
        addNumeral(profiles[index], String((builder.scalar ? own : own?.[key]) ?? value), value);
      }
    }
    await writer.flush();
    io.progress({ rows: builder.total });
  };
  const add = async (rows: readonly ParsedRow[]): Promise<void> => {
    for (const row of rows) {
      label = row.file;
      if (isDocument && builder.scalar === undefined && isDictionary(row.value)) builder.scalar = true;
      numerals[builder.count] = row.numerals;
      if (writer.add(row.value)) await flush();
    }
  };
  const named = (error: unknown): never => {
    if (!(error instanceof KirkeError) || error.code !== "data") throw error;
    throw new KirkeError("data", `${label}: ${error.message}`, { row: error.row, column: error.column });
  };
  try {
    for await (const rows of batches) await add(rows).catch(named);
    await flush().catch(named);
    const keys = builder.columns.map(({ key }) => key);
    const numbers = uniqueNames(keys).flatMap((name, at) =>
      profiles[at]!.kinds ? guessColumn(name, profiles[at]!) : [],
    );
    const table = await writer.finish(numbers);
    return withKeys(table, keys, label, io);
  } finally {
    writer.abandon();
  }
}
