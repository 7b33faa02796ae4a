import { KirkeError } from "../../common/error.ts";
import { quoteText } from "../../common/quote.ts";
import { thresholds } from "../../common/thresholds.ts";
import { shortList } from "../../common/wording.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { readColumns } from "../../staging/read-rows.ts";
import { companionNames } from "../../staging/source-text.ts";
import type { ColumnSpelling, Table } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { uniqueNames } from "../../types/names.ts";
import type { FormatContext, LocalFile } from "../contract.ts";
import { asUtf8 } from "../encoding.ts";
import { type CheckedField, fitting, type Places, proving, refuseMisfits, withTests } from "../fields.ts";
import { noticeEmptyRows } from "../layout/end.ts";
import { withKeys } from "../stage-rows.ts";
import { guessLayout, type Layout } from "./layout.ts";
import { directRows, isRegular, mayHaveGap, placesOf, tidiedRows } from "./rows.ts";
import { describeChoices, describeNumerals, describeOutliers, Typing } from "./typing.ts";

/**
 * The inferred columns of numbers whose fractions end in no one way. Two of their cells may collide: differ only by
 * zeros at the end of a fraction, as versions 1.1 and 1.10 do.
 */
const mayCollide = (typing: Typing): { index: number; mark: string }[] =>
  typing.choices().flatMap(({ reading }, index) => {
    const mark = reading?.spelling.mark;
    return mark && !reading.ending && !typing.declared[index] ? { index, mark } : [];
  });

/** Makes text of the columns whose cells collide among the rows of `from`. False if there are none. */
async function findCollisions(from: string, typing: Typing, io: FormatContext): Promise<boolean> {
  const fields = typing.fields();
  const cells = mayCollide(typing).map(({ index, mark }) => {
    const [{ raw }, zeros] = [fields[index]!, quoteText(`(?:([${mark}]\\d*[1-9])|[${mark}])0+([)-]?)$`)];
    return `{field: ${index}, raw: ${raw}, bare: regexp_replace(${raw}, ${zeros}, '\\1\\2')}`;
  });
  if (cells.length === 0) return false;
  const found = await io.staging.texts(`select field::VARCHAR, min(one), arg_min(other, one)
    from (select field, min(raw) as one, max(raw) as other
      from (select unnest([${cells}], recursive := true) from ${from}) group by field, bare)
    where one <> other group by field`);
  for (const [index, ...collision] of found) Object.assign(typing.columns[Number(index)]!, { readings: [], collision });
  return found.length > 0;
}

/** Shows `typing` every cell that does not fit its field. Gives the fields that had any, and counts the empty rows. */
async function findMisfits(
  source: string,
  filled: string,
  fields: readonly CheckedField[],
  typing: Typing,
  { staging }: FormatContext,
): Promise<{ misfits: Set<number>; emptyRows: number }> {
  const { from, tests } = withTests(source, fields);
  const tested = [...tests.keys()].filter((index) => tests[index]);
  const list = tested.map((index) => `case when not (${tests[index]}) then [${fields[index]!.raw}] end as m${index}`);
  const sql = `select filled ${tested.map((index) => `, m${index} is not null as b${index}, m${index}[1] as m${index}`).join("")}
    from (select ${[`${filled} as filled`, ...list]} from ${from})
    where ${["not filled", ...tested.map((index) => `m${index} is not null`)].join(" or ")}`;
  const misfits = new Set<number>();
  let emptyRows = 0;
  for await (const { columns, count } of readColumns(staging, await staging.select(sql))) {
    const isFilled = columns[0]!;
    emptyRows += isFilled.filter((one) => !one).length;
    for (const [at, index] of tested.entries()) {
      const [isBad, values] = [columns[at * 2 + 1]!, columns[at * 2 + 2] as (string | null)[]];
      for (let row = 0; row < count; row++) {
        if (!isBad[row] || !isFilled[row]) continue;
        misfits.add(index);
        typing.add(index, values[row]!);
      }
    }
  }
  return { misfits, emptyRows };
}

interface Widened {
  /** Only the declared fields that some row does not fit still have a test. */
  fields: CheckedField[];
  emptyRows: number;
  /** Some cell was a word among values, as those of a second header are. */
  worded: boolean;
}

/** Widens the types until every row of `from` fits. `filled` is SQL that is true of the rows that count. */
async function widen(from: string, filled: string, typing: Typing, io: FormatContext): Promise<Widened> {
  const proofOf = (field: CheckedField): string => `${field.value} ${field.fits?.("v")}`;
  const testedIf = (test: (index: number) => boolean | undefined): CheckedField[] =>
    typing.fields().map((field, index) => (test(index) ? field : { ...field, fits: undefined }));
  const proven = new Map<number, { proof: string; refuses: boolean }>();
  let [emptyRows, worded] = [0, false];
  for (let first = true; ; first = false) {
    const [fields, choices] = [typing.fields(), typing.choices()];
    const open = fields.map((field, index) => !!field.fits && proven.get(index)?.proof !== proofOf(field));
    if (!first && !open.includes(true)) {
      if (await findCollisions(from, typing, io)) continue;
      return { fields: testedIf((index) => proven.get(index)?.refuses), emptyRows, worded };
    }
    const tested = testedIf((index) => open[index]);
    const found = await findMisfits(from, filled, tested, typing, io);
    emptyRows = found.emptyRows;
    for (const [index, field] of typing.fields().entries()) {
      const [proof, refuses] = [proofOf(field), found.misfits.has(index)];
      worded ||= refuses && !!(typing.declared[index] || typing.columns[index]!.outlier);
      if (!open[index] || proof !== proofOf(fields[index]!)) continue;
      if (refuses && !typing.declared[index]) typing.columns[index]!.drop(choices[index]!.reading);
      else proven.set(index, { proof, refuses });
    }
  }
}

/** Whether the failure is DuckDB's verdict on the file, rather than an interrupt or a full disk. */
const isParseFailure = (error: unknown): boolean => error instanceof KirkeError && error.code === "task";

/** Takes the first rows into account, down to each file's line in `lastLines`. True if one of them is empty. */
export function sampleInto(
  typing: Typing,
  layouts: readonly Layout[],
  positions: readonly number[][],
  lastLines?: readonly number[],
): boolean {
  let [cells, empty] = [0, false];
  for (const [index, layout] of layouts.entries()) {
    for (const { fields, problem, line } of layout.sample()) {
      if (line > (lastLines?.[index] ?? line)) break;
      if (problem || fields.length !== layout.names.length) continue;
      for (const [at, position] of positions[index]!.entries()) typing.add(position, fields[at]!);
      empty ||= fields.every((field) => field === null);
      cells += fields.length;
      if (cells > thresholds.csvSampleCells) return empty;
    }
  }
  return empty;
}

/** A table of these fields, with the spellings of the inferred ones. A plain integer or date has only one spelling. */
function tableOf(
  fields: readonly CheckedField[],
  typing: Typing,
  query: (fields: readonly CheckedField[]) => string,
  io: FormatContext,
): Table {
  const columns = fields.map(({ column }) => column);
  if (io.sourceText?.spellings === false) return { columns, sql: query(fields) };
  const subjects = fields.map((_, index) => `text ${index}`);
  const names = companionNames(columns, subjects);
  const companions: CheckedField[] = [];
  const spellings = typing.choices().flatMap(({ reading }, index): ColumnSpelling[] => {
    if (!reading || typing.declared[index]) return [];
    const [{ column, raw }, companion] = [fields[index]!, names[index]!];
    const local = reading.spelling.plain && reading.spelling.pattern;
    if (!local && ["BIGINT", "DATE"].includes(column.type)) return [{ name: column.name }];
    companions.push({ column: { name: companion, type: "VARCHAR" }, raw, value: raw });
    return [{ name: column.name, companion, local }];
  });
  return { columns, spellings, sql: query([...fields, ...companions]) };
}

/**
 * Reads CSV files whose delimiter is most likely `usual`. It guesses the types from their first rows, and widens them if
 * a later row does not fit. With `careful`, Kirke parses every row, and nothing is left for DuckDB's parser to find.
 */
export async function readCsv(
  files: readonly LocalFile[],
  usual: string,
  options: ReadOptions,
  io: FormatContext,
  careful = false,
): Promise<Table> {
  const layouts: Layout[] = [];
  for (const file of files) {
    const layout = guessLayout(await asUtf8(file, options.encoding, io, !careful), usual, options, io);
    if (layout.names.length > 0) layouts.push(layout);
  }
  if (layouts.length === 0) return emptyTable();
  const carefully = (): Promise<Table> => readCsv(files, usual, options, io, true);
  if (!careful && !(await isRegular(layouts, io))) return carefully();

  const own = layouts.map(({ names }) => uniqueNames(names));
  const indexes = new Map([...new Set(own.flat())].map((name, index) => [name, index]));
  const positions = own.map((names) => names.map((name) => indexes.get(name)!));
  const typing = new Typing(uniqueNames([...indexes.keys()]), layouts, options);
  const rows = await (careful ? tidiedRows(layouts, positions, indexes.size, options, io) : directRows(layouts, io));
  const hasEmptyRows = sampleInto(typing, layouts, positions, rows.lastLines);
  const guessed = typing.fields();
  // Among columns of nothing but text, the header of a second table would disprove no type.
  const isText = guessed.every(({ column }) => column.type === "VARCHAR");
  if (!careful && isText && !options.padRows && (await mayHaveGap(layouts, io, true))) return carefully();

  const labels = layouts.map(({ file }) => file.label);
  const label = shortList(labels, 1);
  const keepsEmpty = options.keepEmptyRows ?? indexes.size === 1;
  const filled = keepsEmpty ? undefined : `(${guessed.map((_, index) => `c${index} is not null`).join(" or ")})`;
  const notes = (): string[] => [...describeChoices(typing), ...describeNumerals(typing)];
  const tell = (notes: readonly string[]): void => {
    for (const note of [...notes, ...describeOutliers(typing)]) io.notice(`${label}: ${note}`);
  };
  const written = new Map(own.flatMap((names, file) => names.map((name, at) => [name, layouts[file]!.names[at]])));
  const keys = [...written.values()].map((key) => key || undefined);
  const literalFile = (): Table["csvFile"] => (typing.literal ? rows.single : undefined);
  const prove = async (): Promise<Table> => {
    const widened = await widen(rows.from, filled ?? "true", typing, io).catch((error) => {
      if (careful || !isParseFailure(error)) throw error;
    });
    // Far down a file, the only sign of a second table is that its header does not fit the first one's columns.
    if (!widened || (!careful && widened.worded && (await mayHaveGap(layouts, io)))) return carefully();
    const { fields, emptyRows } = widened;
    tell(notes());
    noticeEmptyRows(label, emptyRows, io);
    const from = emptyRows > 0 ? `(select * from ${rows.from} where ${filled})` : rows.from;
    // DuckDB's parser takes every line for a row.
    const places: Places = () => placesOf(layouts, careful ? options : { ...options, padRows: true }, keepsEmpty, io);
    await refuseMisfits(from, fields, options.schema!, places, io);
    const isWhole = emptyRows === 0 && !fields.some(({ fits }) => fits);
    return {
      ...withKeys(
        tableOf(fields, typing, (all) => fitting(from, all), io),
        keys,
        label,
        io,
      ),
      csvFile: isWhole ? literalFile() : undefined,
    };
  };
  // A guess that the user must be told of is proven first, so that what is told is true.
  if ((hasEmptyRows && indexes.size > 1) || notes().length > 0 || mayCollide(typing).length > 0) return prove();
  tell([]);
  let proven: Promise<Table> | undefined;
  const table = tableOf(guessed, typing, (all) => proving(rows.from, all, filled), io);
  return { ...withKeys(table, keys, label, io), csvFile: literalFile(), prove: () => (proven ??= prove()) };
}
