import { statSync } from "node:fs";
import { quotePath, quoteText } from "../../common/quote.ts";
import { counted } from "../../common/wording.ts";
import type { FileReadOptions } from "../../graph/file-options.ts";
import type { Table } from "../../staging/table.ts";
import { chunksOf, MEBIBYTE, readPart, writeChunks } from "../bytes.ts";
import { type FormatContext, quietly } from "../contract.ts";
import { mayBeNote, TableEnd } from "../layout/end.ts";
import { isEmpty, type Line } from "../layout/lines.ts";
import { type Fault, type RowPlace, refuseFaults } from "../refuse.ts";
import { isBlank, type Layout } from "./layout.ts";
import { type CsvRecord, lineOf, parseRecords, QUOTE_HINT, readRecords } from "./records.ts";

const TAIL_BYTES = 4096;

/** The records of a file's table, in batches. It ends with the notes under them. */
export async function* tableRecords(layout: Layout, io: FormatContext): AsyncGenerator<CsvRecord[], CsvRecord[]> {
  const end = new TableEnd<Line & { record: CsvRecord }>(layout.top!, layout.header);
  async function* lines(): AsyncGenerator<(Line & { record: CsvRecord })[]> {
    for await (const records of readRecords(layout, io))
      yield records.map((record) => Object.assign(lineOf(record), { record }));
  }
  for await (const rows of end.rows(lines(), layout.file.label, ({ record }) => record.raw, io))
    yield rows.map(({ record }) => record);
  return end.notes.map(({ record }) => record);
}

/** Matches an empty row that has another row after it, or with `headed` a row of short cells. It matches in quotes too. */
function gapPattern({ delimiter, names }: Layout, headed = false): RegExp {
  const mark = `\\u{${delimiter.codePointAt(0)!.toString(16)}}`;
  const cell = `[^\\n${mark}]{0,60}`;
  const cells = headed ? `(?=(?:${cell}${mark}){${names.length - 1}}${cell}\\n)` : "";
  return new RegExp(`\\n[ "\\r${mark}]*\\n${cells}[ "${mark}]*[^\\s"${mark}]`, "u");
}

/** Whether some file may have an empty row between two others. It reads all of each file, but parses none. */
export async function mayHaveGap(layouts: readonly Layout[], io: FormatContext, headed = false): Promise<boolean> {
  const gap = gapPattern(layouts[0]!, headed);
  for (const { file, body } of layouts) {
    let rest = "";
    for await (const chunk of chunksOf(file.path, io, body.offset)) {
      const text = rest + chunk.toString("latin1");
      if (gap.test(text)) return true;
      rest = text.slice(-4 * TAIL_BYTES);
    }
  }
  return false;
}

/** The last record with a value. Undefined if the quotes near the end do not pair up. */
function lastLine(layout: Layout, length = TAIL_BYTES): Line | undefined {
  const { bytes, size } = readPart(layout.file.path, -length, length);
  const isAll = size - length <= layout.body.offset;
  const text = bytes.subarray(isAll ? layout.body.offset - (size - bytes.length) : 0).toString();
  // The end of the file is outside quotes, and so is a line break with an even number of them after it.
  let [end, quotes] = [text.length, 0];
  for (let at = text.length - 1; at >= (isAll ? -1 : 0); at--) {
    if (text[at] === layout.quote) quotes++;
    if (quotes % 2 > 0 || (at >= 0 && text[at] !== "\n" && text[at] !== "\r")) continue;
    const line = [...parseRecords(text.slice(at + 1, end), layout, true)].map(lineOf).findLast((one) => !isEmpty(one));
    if (line) return line;
    end = at + 1;
  }
  if (isAll) return quotes % 2 > 0 ? undefined : { number: 0, cells: [] };
  return length < TAIL_BYTES * 256 ? lastLine(layout, length * 16) : undefined;
}

/** Whether the file's first rows or its last suggest notes or a second table. If not, the rest need not be parsed. */
export function mayEndEarly(layout: Layout): boolean {
  const last = lastLine(layout);
  if (!last || mayBeNote(last) || (last.fields ?? layout.names.length) !== layout.names.length) return true;
  if (!gapPattern(layout).test(layout.head)) return false;
  const lines = Iterator.from(layout.sample()).map(lineOf).toArray();
  return lines.some((line, at) => at > 0 && isEmpty(lines[at - 1]!) && !isEmpty(line));
}

/** The rows of CSV files as the VARCHAR columns c0, c1 and so on. */
export interface TextRows {
  /** What follows FROM. */
  from: string;
  /** The one file that DuckDB reads, if that is how it is done. */
  single?: Table["csvFile"];
  /** The line on which each file's last row starts, where that is known. */
  lastLines?: number[];
}

export const quotedField = (text: string): string => `"${text.replaceAll('"', '""')}"`;

/** Why a record that is not regular cannot be a row, if it cannot. */
function faultOf(record: CsvRecord, layout: Layout, pad?: boolean): Fault | undefined {
  const [{ fields, problem }, { names, header }] = [record, layout];
  const fault = (reason: string, hint: string): Fault => ({ ...placeOf(record, layout), reason, hint });
  if (problem) return fault(problem, QUOTE_HINT);
  const extra = fields.slice(names.length).some((field) => field !== null);
  const lacking = !pad && names.slice(fields.length).some((name) => name !== "" || !header);
  if (!(extra || lacking) || fields.every((field) => field === null)) return undefined;
  const reason = `the row has ${counted(fields.length, "field")}, but ${header ? "the header" : "the first"} has ${names.length}`;
  if (lacking) return fault(reason, "`padRows` fills short rows with NULL.");
  return fault(reason, "Quote any value that holds the delimiter, or check `delimiter` and `skipLines`.");
}

/** A file's good records in batches. The bad ones are refused. */
async function* goodRecords(layout: Layout, options: FileReadOptions, io: FormatContext): AsyncGenerator<CsvRecord[]> {
  const width = layout.names.length;
  // In a file of one column, a blank line is a NULL if a value follows it.
  let blanks: CsvRecord[] = [];
  for await (const records of (options.padRows ? readRecords : tableRecords)(layout, io)) {
    const good: CsvRecord[] = [];
    const faults: Fault[] = [];
    for (const record of records) {
      if (width > 1 ? isBlank(record) : record.raw === "") {
        if (width === 1) blanks.push(record);
        continue;
      }
      const regular = record.fields.length === width && !record.problem;
      const fault = regular ? undefined : faultOf(record, layout, options.padRows);
      if (fault) faults.push(fault);
      else {
        for (const blank of blanks) good.push(blank);
        blanks = [];
        good.push(record);
      }
    }
    await refuseFaults(faults, io);
    yield good;
  }
  if (options.keepEmptyRows) yield blanks;
}

const placeOf = ({ line, raw }: CsvRecord, { file }: Layout): RowPlace => ({ file: file.label, line, raw });

export async function* placesOf(
  layouts: readonly Layout[],
  options: FileReadOptions,
  keepsEmpty: boolean,
  io: FormatContext,
): AsyncGenerator<RowPlace[]> {
  for (const layout of layouts) {
    for await (const records of goodRecords(layout, options, quietly(io))) {
      const kept = keepsEmpty ? records : records.filter(({ fields }) => fields.some((field) => field !== null));
      yield kept.map((record) => placeOf(record, layout));
    }
  }
}

function scanOf(paths: readonly string[], width: number, settings: string): string {
  const columns = Array.from({ length: width }, (_, index) => `c${index}: 'VARCHAR'`);
  return `read_csv([${paths.map(quotePath)}], auto_detect = false, columns = {${columns}}, quote = '"', escape = '"',
    allow_quoted_nulls = false, strict_mode = true, compression = 'none', hive_partitioning = false, ${settings})`;
}

async function hasLoneReturn({ file }: Layout, io: FormatContext): Promise<boolean> {
  let last = "";
  for await (const chunk of chunksOf(file.path, io)) {
    const text = chunk.toString("latin1");
    if ((last === "\r" && text[0] !== "\n") || /\r[^\n]/.test(text)) return true;
    last = text.slice(-1);
  }
  return false;
}

/**
 * Whether DuckDB's reader either takes the files as Kirke's does, or fails. It does neither with a file of one column,
 * where it makes up NULLs, with a CR that has no LF after it, where it drops a character, or with notes.
 */
export async function isRegular(layouts: readonly Layout[], io: FormatContext): Promise<boolean> {
  const [first] = layouts as [Layout];
  const form = ({ names, delimiter, lineEnding, quote, escape: mark, padded }: Layout): string =>
    JSON.stringify([names, delimiter, lineEnding, quote, mark, padded]);
  const width = first.names.length;
  const regular = ({ raw, fields, problem }: CsvRecord): boolean =>
    raw === "" || (fields.length === width && !problem && !fields.some((field) => field?.startsWith(' "')));
  const usual = first.quote === '"' && first.escape === '"' && !first.padded && first.lineEnding !== "\r" && width > 1;
  if (!usual || !layouts.every((layout) => form(layout) === form(first))) return false;
  for (const layout of layouts) if (first.lineEnding !== "\n" && (await hasLoneReturn(layout, io))) return false;
  return Iterator.from(first.sample()).take(200).every(regular) && !layouts.some(mayEndEarly);
}

/** Has DuckDB read the files as they are. The scan fails if a row is irregular after all. */
export async function directRows(layouts: readonly Layout[], io: FormatContext): Promise<TextRows> {
  const { names, delimiter, lineEnding } = layouts[0]!;
  // DuckDB takes the first line break for the file's kind, even one in quotes, and then silently finds no rows.
  const header = layouts[0]!.header || layouts.some(({ startsPlainly }) => !startsPlainly);
  const headerLine = names.map(() => "c").join(delimiter) + lineEnding;
  const paths: string[] = [];
  for (const layout of layouts) {
    const asItIs = layout.startsPlainly && layout.header === header;
    const path = asItIs ? layout.file.path : io.staging.tempPath();
    if (!asItIs) await writeChunks(path, [[headerLine], chunksOf(layout.file.path, io, layout.body.offset)]);
    paths.push(path);
  }
  const single = paths.length === 1 ? { path: paths[0]!, delimiter, header } : undefined;
  // Buffers of 4 MiB are used again, where DuckDB's usual 32 MB each take fresh memory.
  const settings = `delim = ${quoteText(delimiter)}, header = ${header}, buffer_size = ${4 * MEBIBYTE}`;
  return { from: scanOf(paths, names.length, settings), single };
}

/** Parses every row here, refuses the bad ones, and has DuckDB read one regular file of the rest. */
export async function tidiedRows(
  layouts: readonly Layout[],
  positions: readonly number[][],
  width: number,
  options: FileReadOptions,
  io: FormatContext,
): Promise<TextRows> {
  const totalBytes = layouts.reduce((sum, { file }) => sum + statSync(file.path).size, 0);
  let [longest, bytes] = [0, 0];
  const lastLines = layouts.map(() => 0);
  async function* lines(): AsyncGenerator<string> {
    // With a header of its own, the file cannot start with a blank line or a byte-order mark that is data.
    yield `${new Array(width).fill("c")}\n`;
    for (const [index, layout] of layouts.entries()) {
      const own = positions[index]!;
      for await (const records of goodRecords(layout, options, io)) {
        let text = "";
        for (const { fields, raw } of records) {
          const row = new Array<string>(width).fill("");
          for (let at = 0; at < own.length; at++) {
            const field = fields[at];
            if (typeof field === "string") row[own[at]!] = quotedField(field);
          }
          const line = row.join(",");
          longest = Math.max(longest, line.length);
          bytes += raw.length + 1;
          text += `${line}\n`;
        }
        lastLines[index] = records.at(-1)?.line ?? lastLines[index]!;
        io.progress({ bytes, totalBytes });
        yield text;
      }
    }
  }
  const path = io.staging.tempPath();
  await writeChunks(path, [lines()]);
  const room = longest * 3 > MEBIBYTE ? `, max_line_size = ${longest * 3}, buffer_size = ${longest * 6}` : "";
  return { from: scanOf([path], width, `delim = ',', header = true${room}`), lastLines };
}
