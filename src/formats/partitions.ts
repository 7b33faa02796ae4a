import { KirkeError } from "../common/error.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { quoteText } from "../staging/quote.ts";
import { withValues } from "../staging/source-text.ts";
import type { Column, Table } from "../staging/table.ts";
import { guessType } from "../types/infer.ts";
import { Kind } from "../types/profile.ts";
import { type FormatContext, quietly } from "./contract.ts";
import type { Format, LocalFile } from "./format.ts";

type Values = Map<string, string | null>;

/** Consecutive files in folders that give the same values. */
interface Partition {
  values: Values;
  files: LocalFile[];
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function valuesOf({ below = "" }: LocalFile): Values {
  const values: Values = new Map();
  for (const [, name, value] of below.matchAll(/(?<=^|\/)([^/=]+)=([^/]*)(?=\/)/g))
    values.set(unescaped(name!), value === "__HIVE_DEFAULT_PARTITION__" ? null : unescaped(value!));
  return values;
}

function partitionsOf(files: readonly LocalFile[]): Partition[] {
  const partitions: Partition[] = [];
  let last: string | undefined;
  for (const file of files) {
    const values = valuesOf(file);
    const identity = JSON.stringify([...values]);
    if (identity !== last) partitions.push({ values, files: [] });
    partitions.at(-1)!.files.push(file);
    last = identity;
  }
  return partitions;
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
  partitions: readonly Partition[],
  format: Format,
  options: ReadOptions,
  io: FormatContext,
): Promise<number[]> {
  const known = await format.counts?.(
    partitions.flatMap(({ files }) => files),
    io,
  );
  if (known) return partitions.map(({ files }) => total(known.splice(0, files.length)));
  const counts: number[] = [];
  for (const { files } of partitions) {
    const staging = io.staging.child();
    const table = await format.read(files, options, {
      ...quietly(io),
      staging,
      sourceText: { spellings: false, record: false },
    });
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
  const partitions = partitionsOf(files);
  const own = new Set(whole.columns.map(({ name }) => name.toLowerCase()));
  const names = [...new Set(partitions.flatMap(({ values }) => [...values.keys()]))].filter(
    (name) => !own.has(name.toLowerCase()),
  );
  if (names.length === 0 || whole.columns.length === 0) return whole;
  const table = format.counts ? whole : await io.staging.stage(whole);
  const counts =
    partitions.length === 1 && table.count !== undefined
      ? [table.count]
      : await rowCounts(partitions, format, options, io);
  if (table.count !== undefined && table.count !== total(counts)) {
    throw new KirkeError(
      "data",
      `cannot tell which rows belong to which "${names[0]}" folder, such as that of ${files[0]!.label}`,
      {
        hint: "The files changed during the read, or differ in their layout. Read one folder at a time.",
      },
    );
  }
  const texts = names.map((name) => partitions.map(({ values }) => values.get(name) ?? null));
  // The engine converts a declared column from its text.
  const added = names.map(
    (name, at): Column => ({
      name,
      ...(Object.hasOwn(options.schema ?? {}, name) ? { type: "VARCHAR" } : guessFolderType(texts[at]!)),
    }),
  );
  const values = added.map(({ name, type }, at): [string, string] => {
    const constants = texts[at]!.map((text) => (text === null ? "null" : quoteText(text)));
    return [name, `cast([${constants}] as ${type}[])[kirke_partition]`];
  });
  const numbers = `select unnest(repeat([n], [${counts}][n])) as kirke_partition from range(1, ${counts.length + 1}) as t(n)`;
  const numbered = { ...table, scalar: undefined, sql: `select * from (${table.sql}) positional join (${numbers})` };
  return withValues(numbered, [...table.columns, ...added], new Map(values));
}
