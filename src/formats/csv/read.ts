import { KirkeError } from "../../common/error.ts";
import { thresholds } from "../../common/thresholds.ts";
import { shortList } from "../../common/wording.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { companionNames } from "../../staging/source-text.ts";
import type { ColumnSpelling, Table } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { uniqueNames } from "../../types/names.ts";
import type { FormatContext } from "../contract.ts";
import { type Places, refuseMisfits } from "../declared.ts";
import { asUtf8 } from "../encoding.ts";
import type { LocalFile } from "../format.ts";
import { noticeEmptyRows } from "../layout/end.ts";
import { type CheckedField, fitting, proving } from "../proof.ts";
import { describeChoices, describeCollisions, describeOutliers } from "./choose.ts";
import { guessLayout, type Layout } from "./layout.ts";
import { directRows, isRegular, placesOf, tidiedRows } from "./rows.ts";
import { mayHaveGap } from "./table-end.ts";
import { Typing } from "./typing.ts";
import { mayCollide, widen } from "./widen.ts";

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
  const notes = (): string[] => [
    ...describeChoices(typing.choices(), typing.names),
    ...describeCollisions(typing.columns, typing.names),
  ];
  const tell = (notes: readonly string[]): void => {
    for (const note of [...notes, ...describeOutliers(typing.columns, typing.names)]) io.notice(`${label}: ${note}`);
  };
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
      ...tableOf(fields, typing, (all) => fitting(from, all), io),
      csvFile: isWhole && typing.literal ? rows.single : undefined,
    };
  };
  // A guess that the user must be told of is proven first, so that what is told is true.
  if ((hasEmptyRows && indexes.size > 1) || notes().length > 0 || mayCollide(typing).length > 0) return prove();
  tell([]);
  let proven: Promise<Table> | undefined;
  const table = tableOf(guessed, typing, (all) => proving(rows.from, all, filled), io);
  return { ...table, csvFile: typing.literal ? rows.single : undefined, prove: () => (proven ??= prove()) };
}
