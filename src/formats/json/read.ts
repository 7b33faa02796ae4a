import { statSync } from "node:fs";
import { stringifyJson } from "../../common/json.ts";
import { quotePath, quoteText } from "../../common/quote.ts";
import { thresholds } from "../../common/thresholds.ts";
import { excerpt } from "../../common/wording.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { withRecord } from "../../staging/source-text.ts";
import { type Column, selectList, type Table } from "../../staging/table.ts";
import { convert } from "../../types/convert.ts";
import { areColumnNames } from "../../types/names.ts";
import { SAFE_DIGITS } from "../../types/profile.ts";
import { MEBIBYTE, readPart } from "../bytes.ts";
import { type FormatContext, isOneValue, type LocalFile, quietly } from "../contract.ts";
import { asUtf8 } from "../encoding.ts";
import { withSchema } from "../fields.ts";
import { KeyCheck, withRecordTexts } from "../own-keys.ts";
import { guessColumn, type ParsedRow, rowsAt, stageRows } from "../stage-rows.ts";
import { type Framing, framingOf, type JsonItem, readJsonItems } from "./items.ts";
import { RowProfiler } from "./profile.ts";
import { numeralsOf, repeatedKey } from "./source.ts";

interface Framed extends LocalFile {
  framing: Framing;
}

async function* itemsOf(files: Framed[], { rows }: ReadOptions, io: FormatContext): AsyncGenerator<JsonItem[]> {
  for (const file of files)
    yield* readJsonItems(file, rows && file.framing === "list" ? "documents" : file.framing, io);
}

/** The rows of the files with their places and their texts. They are the items, unless `rows` points inside those. */
async function* placesOf(files: Framed[], options: ReadOptions, io: FormatContext): AsyncGenerator<JsonItem[]> {
  const inside = (item: JsonItem): JsonItem[] =>
    rowsAt(item.value, options, item.file).map((value) => ({ ...item, value, raw: stringifyJson(value) }));
  for await (const items of itemsOf(files, options, quietly(io))) yield options.rows ? items.flatMap(inside) : items;
}

/** The rows through JavaScript's parser. */
async function readParsed(files: Framed[], options: ReadOptions, io: FormatContext): Promise<Table> {
  const keys = new KeyCheck();
  const repeated = new Set<string>();
  let nonFinite: JsonItem | undefined;
  async function* rows(): AsyncGenerator<ParsedRow[]> {
    for await (const items of itemsOf(files, options, io)) {
      nonFinite ??= items.find((item) => item.nonFinite);
      const batch = items.flatMap((item) => {
        const [{ file, line }, key, spelled] = [item, repeatedKey(item), numeralsOf(item)];
        if (key !== undefined && !repeated.has(key)) {
          repeated.add(key);
          io.notice(
            `${file}, line ${line}: the key ${excerpt(key)} comes twice in one object. Only its last value is kept.`,
          );
        }
        if (!options.rows) return { file, value: item.value, numerals: spelled };
        const numerals = spelled === undefined ? [] : rowsAt(spelled, options, file);
        return rowsAt(item.value, options, file).map((value, at) => ({ file, value, numerals: numerals[at] }));
      });
      for (const { value } of batch) keys.add(value);
      yield batch;
    }
  }
  const single = isOneValue(files) && files[0]!.framing === "documents" && !options.rows;
  const table = await stageRows(rows(), io, single);
  if (nonFinite)
    io.notice(
      `${nonFinite.file}, line ${nonFinite.line}: read a bare NaN or Infinity as a number. JSON has neither, so JSON that Kirke writes has them in quotes.`,
    );
  if (!keys.differ) return { ...table, document: single && table.count === 1 };
  async function* texts(): AsyncGenerator<string[]> {
    for await (const places of placesOf(files, options, io))
      yield places.map(({ raw, value, nonFinite }) => (nonFinite ? stringifyJson(value) : raw));
  }
  return withRecordTexts(table, texts(), !nonFinite, files.at(-1)!.label, io);
}

/** The rows through DuckDB's reader, if that is exact for them. */
async function readDirectly(files: Framed[], { rows }: ReadOptions, io: FormatContext): Promise<Table | undefined> {
  const { framing } = files[0]!;
  if (rows || framing === "documents") return;
  const size = (): number => files.reduce((sum, { path }) => sum + statSync(path).size, 0);
  const totalBytes = size();
  const plain = (file: Framed): boolean => file.framing === framing && readPart(file.path, 0, 1).bytes[0] !== 0xef;
  if (totalBytes < thresholds.duckdbJsonBytes * files.length || !files.every(plain)) return;
  const profiler = new RowProfiler(framing);
  // Bad lines are set aside by the other reader.
  const reject = async (): Promise<void> => {
    profiler.readable = false;
  };
  for (const file of files) {
    for await (const items of readJsonItems(file, framing, { ...io, reject: io.reject && reject }, profiler.skip)) {
      profiler.add(items);
      if (!profiler.readable) return;
    }
  }
  const keys = [...profiler.columns.keys()];
  // In a file that is still being written, DuckDB would come upon rows that the profiler has not seen.
  if (!profiler.readable || keys.length === 0 || !areColumnNames(keys) || size() !== totalBytes) return;
  const columns = [...profiler.columns].map(([name, profile]) => guessColumn(name, profile));
  // DuckDB's own way from JSON to a DECIMAL would round a long one.
  const typeRead = ({ name, type }: Column): string => {
    const { whole = 0, scale = 0 } = profiler.columns.get(name)!.digits ?? {};
    return type.startsWith("DECIMAL") && whole + scale > SAFE_DIGITS ? "DOUBLE" : type;
  };
  const types = columns.map((column) => `${quoteText(column.name)}: ${quoteText(typeRead(column))}`);
  const list = selectList(columns, (reference, column) => convert(reference, typeRead(column), column.type).value);
  const source = `[${files.map(({ path }) => quotePath(path))}], format = '${framing === "lines" ? "newline_delimited" : "array"}',
    compression = 'uncompressed', hive_partitioning = false,
    maximum_object_size = ${Math.max(8 * MEBIBYTE, profiler.longest * 3)}`;
  const sql = `select ${list} from read_json(${source}, columns = {${types}}, records = true, auto_detect = false)`;
  // Only DuckDB knows which of a struct's names it spells with quotes.
  const described = await io.staging.select(sql);
  const table = { sql, columns: columns.map((column, at) => ({ ...column, type: described.columns[at]!.type })) };
  if (!profiler.keys.differ || io.sourceText?.record === false) return table;
  // The two scans would disagree about a line that is added to the file between them.
  const profiled = { ...table, sql: `select * from (${table.sql}) limit ${profiler.count}` };
  const texts = `select cast(json as VARCHAR) from read_json_objects(${source}) limit ${profiler.count}`;
  return withRecord(profiled, texts);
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
    return readParsed(files, options, io);
  };
  const quick = await readDirectly(files, options, io);
  // DuckDB refuses bytes that are not UTF-8, which the profiler lets by.
  const table = quick ? { ...quick, prove: carefully } : await carefully();
  return withSchema(table, options, () => placesOf(files, options, io), io);
}
