import { KirkeError } from "../common/error.ts";
import { quoteText } from "../common/quote.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { withValues } from "../staging/source-text.ts";
import type { Column, Table } from "../staging/table.ts";
import { guessType } from "../types/infer.ts";
import { Kind } from "../types/profile.ts";
import { type Format, type FormatContext, type LocalFile, quietly, runsOf } from "./contract.ts";

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The values that a file's folders give. */
function valuesOf({ below = "" }: LocalFile): Map<string, string | null> {
  const values = new Map<string, string | null>();
  for (const [, name, value] of below.matchAll(/(?<=^|\/)([^/=]+)=([^/]*)(?=\/)/g))
    values.set(unescaped(name!), value === "__HIVE_DEFAULT_PARTITION__" ? null : unescaped(value!));
  return values;
}

const isInteger = (text: string): boolean => /^(0|-?[1-9]\d{0,17})$/.test(text);
const isDate = (text: string): boolean =>
  /^[1-9]\d{3}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);

/** A type that prints every value as its folder has it, so `month=01` is text. */
function guessFolderType(texts: readonly (string | null)[]): Pick<Column, "type" | "certainty"> {
  const kindOf = (text: string): number => (isInteger(text) ? Kind.number : isDate(text) ? Kind.date : Kind.text);
  const guess = guessType({ kinds: texts.reduce((kinds, text) => kinds | (text === null ? 0 : kindOf(text)), 0) });
  return guess.type === "JSON" ? { ...guess, type: "VARCHAR" } : guess;
}

const total = (counts: readonly number[]): number => counts.reduce((sum, count) => sum + count, 0);

/** The number of rows in each partition, from the files' own records or else from a second read. */
async function rowCounts(
  partitions: LocalFile[][],
  format: Format,
  options: ReadOptions,
  io: FormatContext,
): Promise<number[]> {
  const known = await format.counts?.(partitions.flat(), io);
  if (known) return partitions.map((files) => total(known.splice(0, files.length)));
  const quiet = { ...quietly(io), sourceText: { spellings: false, record: false } };
  const counts: number[] = [];
  for (const files of partitions) {
    const staging = io.staging.child();
    const table = await format.read(files, options, { ...quiet, staging });
    counts.push((await staging.stage(table)).count);
    await staging.dispose();
  }
  return counts;
}

/**
 * The rows of files, with a column for each `name=value` folder that they lie in. The files are read together, so that
 * a column's type comes from all of them. Then each partition's rows are counted, which tells where they lie in the whole.
 */
export async function readPartitioned(
  files: readonly LocalFile[],
  format: Format,
  options: ReadOptions,
  io: FormatContext,
): Promise<Table> {
  const whole = await format.read(files, options, io);
  const partitions = runsOf(files, (file) => JSON.stringify([...valuesOf(file)]));
  const folders = partitions.map(([file]) => valuesOf(file!));
  const own = new Set(whole.columns.map(({ name }) => name.toLowerCase()));
  const names = [...new Set(folders.flatMap((folder) => [...folder.keys()]))].filter(
    (name) => !own.has(name.toLowerCase()),
  );
  if (names.length === 0 || whole.columns.length === 0) return whole;
  const table = format.counts ? whole : await io.staging.stage(whole);
  const counts =
    partitions.length === 1 && table.count !== undefined
      ? [table.count]
      : await rowCounts(partitions, format, options, io);
  if (table.count !== undefined && table.count !== total(counts)) {
    const message = `cannot tell which rows belong to which "${names[0]}" folder, such as that of ${files[0]!.label}`;
    const hint = "The files changed during the read, or differ in their layout. Read one folder at a time.";
    throw new KirkeError("data", message, { hint });
  }
  const values = new Map<string, string>();
  const added = names.map((name): Column => {
    const texts = folders.map((folder) => folder.get(name) ?? null);
    // The engine converts a declared column from its text.
    const guess = Object.hasOwn(options.schema ?? {}, name) ? { type: "VARCHAR" } : guessFolderType(texts);
    const constants = texts.map((text) => (text === null ? "null" : quoteText(text)));
    values.set(name, `cast([${constants}] as ${guess.type}[])[kirke_partition]`);
    return { name, ...guess };
  });
  const numbers = `select unnest(repeat([n], [${counts}][n])) as kirke_partition from range(1, ${counts.length + 1}) as t(n)`;
  const numbered = { ...table, scalar: undefined, sql: `select * from (${table.sql}) positional join (${numbers})` };
  return withValues(numbered, [...table.columns, ...added], values);
}
