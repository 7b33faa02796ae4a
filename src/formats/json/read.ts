import { statSync } from "node:fs";
import { stringifyJson } from "../../common/json.ts";
import { thresholds } from "../../common/thresholds.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { quotePath, quoteText } from "../../staging/quote.ts";
import { withRecord } from "../../staging/source-text.ts";
import { selectList, type Table } from "../../staging/table.ts";
import { MEBIBYTE, readPart } from "../bytes.ts";
import type { FormatContext } from "../contract.ts";
import { withSchema } from "../declared.ts";
import { asUtf8 } from "../encoding.ts";
import { isOneValue, type LocalFile } from "../format.ts";
import { KeyCheck, withRecordTexts } from "../own-keys.ts";
import { type Fault, type Place, refuse } from "../refuse.ts";
import { rowsAt, stageRows } from "../stage-rows.ts";
import { type Framing, framingOf, type Item, readItems } from "./items.ts";
import { Survey } from "./profile.ts";

interface Framed extends LocalFile {
  framing: Framing;
}

/** The rows of the files, which are their items unless `rows` points inside those. */
async function* rowsOf(
  files: readonly Framed[],
  options: ReadOptions,
  io: FormatContext,
  faults?: (faults: Fault[]) => Promise<void>,
): AsyncGenerator<Item[]> {
  for (const file of files) {
    const framing = options.rows && file.framing === "list" ? "documents" : file.framing;
    for await (const items of readItems(file, framing, { faults }, io)) {
      if (!options.rows) yield items;
      else for (const item of items) yield rowsAt(item.value, options, file.label).map((value) => ({ ...item, value }));
    }
  }
}

async function parsed(files: readonly Framed[], options: ReadOptions, io: FormatContext): Promise<Table> {
  let label = files[0]!.label;
  const keys = new KeyCheck();
  let nonFinite: Item | undefined;
  async function* values(): AsyncGenerator<unknown[]> {
    for await (const items of rowsOf(files, options, io, (faults) => refuse(faults, io))) {
      label = items[0]?.file ?? label;
      nonFinite ??= items.find((item) => item.nonFinite);
      for (const { value } of items) keys.add(value);
      yield items.map(({ value }) => value);
    }
  }
  const single = isOneValue(files) && files[0]!.framing === "documents" && !options.rows;
  const table = await stageRows(
    values(),
    () => label,
    io,
    () => single,
  );
  if (nonFinite)
    io.notice(
      `${nonFinite.file}, line ${nonFinite.line}: read a bare NaN or Infinity as a number. JSON has neither, so JSON that Kirke writes has them in quotes.`,
    );
  async function* texts(): AsyncGenerator<string[]> {
    for await (const items of rowsOf(files, options, io))
      yield items.map((item) => (options.rows || item.nonFinite ? stringifyJson(item.value) : item.raw));
  }
  return keys.differ
    ? withRecordTexts(table, texts(), !nonFinite, label, io)
    : { ...table, document: single && table.count === 1 };
}

/** The rows through DuckDB's reader, if that is exact for them. */
async function surveyed(files: readonly Framed[], options: ReadOptions, io: FormatContext): Promise<Table | undefined> {
  const { framing } = files[0]!;
  const size = (): number => files.reduce((sum, { path }) => sum + statSync(path).size, 0);
  const totalBytes = size();
  const plain = (file: Framed): boolean => file.framing === framing && readPart(file.path, 0, 1).bytes[0] !== 0xef;
  if (
    options.rows ||
    framing === "documents" ||
    totalBytes < thresholds.duckdbJsonBytes * files.length ||
    !files.every(plain)
  )
    return;
  const survey = new Survey(framing);
  const faults = async (found: Fault[]): Promise<void> => {
    if (!io.reject) await refuse(found, io);
    survey.readable &&= found.length === 0;
  };
  for (const file of files) {
    for await (const items of readItems(file, framing, { skip: survey.skip, faults }, io)) {
      survey.add(items);
      if (!survey.readable) return;
    }
  }
  const columns = survey.columns();
  // In a file that is still being written, DuckDB would come upon rows that the survey has not seen.
  if (!columns || size() !== totalBytes) return;
  const types = columns.map(({ name, type }) => `${quoteText(name)}: ${quoteText(type)}`);
  const source = `[${files.map(({ path }) => quotePath(path))}], format = '${framing === "lines" ? "newline_delimited" : "array"}',
    compression = 'uncompressed', hive_partitioning = false,
    maximum_object_size = ${Math.max(8 * MEBIBYTE, survey.longest * 3)}`;
  const table = await io.staging.select(
    `select ${selectList(columns)} from read_json(${source}, columns = {${types}}, records = true, auto_detect = false)`,
    columns,
  );
  if (!survey.keys.differ || io.sourceText?.record === false) return table;
  // The two scans would disagree about a line that is added to the file between them.
  const surveyedRows = { ...table, sql: `select * from (${table.sql}) limit ${survey.count}` };
  const texts = `select cast(json as VARCHAR) from read_json_objects(${source}) limit ${survey.count}`;
  return withRecord(surveyedRows, texts);
}

/** Reads JSON files. `lines`: their name says that they are JSON Lines. */
export async function readJson(
  given: readonly LocalFile[],
  lines: boolean,
  options: ReadOptions,
  io: FormatContext,
): Promise<Table> {
  const framed = async (headOnly: boolean): Promise<Framed[]> => {
    const found: Framed[] = [];
    for (const one of given) {
      const file = await asUtf8(one, options.encoding, io, headOnly);
      found.push({ ...file, framing: framingOf(file, lines) });
    }
    return found;
  };
  let files = await framed(true);
  const carefully = async (): Promise<Table> => {
    if (given.some(({ path }) => statSync(path).size >= MEBIBYTE)) files = await framed(false);
    return parsed(files, options, io);
  };
  async function* places(): AsyncGenerator<Place[]> {
    for await (const items of rowsOf(files, options, io))
      yield options.rows ? items.map((item) => ({ ...item, raw: stringifyJson(item.value) })) : items;
  }
  const quick = await surveyed(files, options, io);
  // DuckDB refuses a few things that the survey lets by: bytes that are not UTF-8, or a key twice in one object.
  return withSchema(quick ? { ...quick, prove: carefully } : await carefully(), options, places, io);
}
