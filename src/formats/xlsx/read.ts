import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { suggest } from "../../common/suggest.ts";
import { shortList } from "../../common/wording.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { aliased, type Column, type Table } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { guessType } from "../../types/infer.ts";
import { uniqueNames } from "../../types/names.ts";
import { kindOf, NUMBERS } from "../../types/profile.ts";
import { type FormatContext, type LocalFile, quietly } from "../contract.ts";
import { type Places, withSchema } from "../fields.ts";
import { noticeEmptyRows, TableEnd } from "../layout/end.ts";
import { findHeader, hasHeader } from "../layout/header.ts";
import { cellText, type Line } from "../layout/lines.ts";
import { type ParsedRow, stageRows, withKeys } from "../stage-rows.ts";
import { type Findings, noticesOf, readCells, type SheetRow } from "./cells.ts";
import { MOST_ROWS } from "./sheet-xml.ts";
import { Moment } from "./values.ts";
import { type Sheet, sheetNamed, type Workbook, withWorkbook } from "./workbook.ts";

const HEAD_ROWS = 60;

/** A sheet as a table, and where that lies in the sheet. */
export interface SheetTable extends Findings {
  table: Table;
  /** The sheet's column for each of the table's. */
  positions: number[];
  /** The row of the header, or the one above the data if there is none; and the table's last row. */
  headerRow: number;
  lastRow: number;
  header: boolean;
}

const plain = (cell: unknown): unknown => (cell instanceof Moment ? cell.text : cell);
const rawOf = ({ cells }: SheetRow): string => stringifyJson(cells.map(plain));

/** The rows that follow the row `above`, with at most `most` empty ones in each gap. */
function withGaps(rows: readonly SheetRow[], above: number, most: number): SheetRow[] {
  return rows.flatMap((row, index) => {
    const from = (rows[index - 1]?.number ?? above) + 1;
    const length = Math.min(row.number - from, most);
    return length > 0 ? [...Array.from({ length }, (_, at) => ({ number: from + at, cells: [] })), row] : row;
  });
}

const lineOf = (row: SheetRow): Line => ({ ...row, textual: row.cells.every((cell) => typeof cell === "string") });

/** The header of a sheet and its rows of data. `top` is the row above those. */
async function divide(
  workbook: Workbook,
  sheet: Sheet,
  options: ReadOptions,
  label: string,
  io: FormatContext,
): Promise<{ header?: SheetRow; top: number; rows: AsyncGenerator<SheetRow[]>; findings: Findings }> {
  const { skipLines, keepEmptyRows, padRows } = options;
  const findings: Findings = { merged: [], padded: new Set() };
  const batches = readCells(workbook, sheet, findings);
  const head: SheetRow[] = [];
  while (head.length < HEAD_ROWS) {
    const { done, value } = await batches.next();
    if (done) break;
    for (const row of value) if (row.number > (skipLines ?? 0)) head.push(row);
  }
  const lines = withGaps(head.slice(0, HEAD_ROWS), head[0]?.number ?? 0, 1).map(lineOf);
  const start = options.header === false || skipLines !== undefined ? { index: 0 } : findHeader(lines);
  const first = head.find(({ number }) => number === lines[start.index]?.number);
  const header = first && hasHeader(lines, start, options, label, io) ? first : undefined;
  const top = header?.number ?? (first?.number ?? 1) - 1;

  /** The rows under the header that have a value, with at most `most` empty ones in each gap. */
  async function* spaced(given: AsyncIterable<SheetRow[]>, most: number): AsyncGenerator<SheetRow[]> {
    let above = top;
    for await (const batch of given) {
      const filled = batch.filter(({ number, cells }) => number > top && cells.length > 0);
      yield withGaps(filled, above, most);
      above = filled.at(-1)?.number ?? above;
    }
  }
  async function* all(): AsyncGenerator<SheetRow[]> {
    yield head;
    yield* batches;
  }
  const own =
    first && !padRows ? new TableEnd<SheetRow>(first, !!header).rows(spaced(all(), 1), label, rawOf, io) : all();
  return { header, top, rows: spaced(own, keepEmptyRows ? MOST_ROWS : 0), findings };
}

export async function readSheet(
  workbook: Workbook,
  sheet: Sheet,
  options: ReadOptions,
  io: FormatContext,
): Promise<SheetTable> {
  const label = `${workbook.archive.label}, sheet "${sheet.name}"`;
  const { header, top, rows, findings } = await divide(workbook, sheet, options, label, io);
  const nulls = new Set<unknown>([options.nulls ?? []].flat());
  // Keys by position, since JavaScript would move a header such as "2024" to the front of an object.
  const keys: string[] = [];
  const kinds: number[] = [];
  let lastRow = top;
  const record = ({ number, cells }: SheetRow): ParsedRow => {
    const row: Record<string, unknown> = {};
    lastRow = number;
    cells.forEach((cell, index) => {
      if (nulls.has(cell)) return;
      keys[index] ??= `c${index}`;
      kinds[index] = (kinds[index] ?? 0) | (cell instanceof Moment ? cell.kind : kindOf(cell));
      row[keys[index]] = plain(cell);
    });
    return { file: label, value: row };
  };
  async function* records(): AsyncGenerator<ParsedRow[]> {
    for await (const batch of rows) yield batch.map(record);
  }
  const staged = await stageRows(records(), io);

  const used = new Set([...Object.keys(header?.cells ?? []), ...Object.keys(keys)].map(Number));
  const positions = [...used].sort((a, b) => a - b);
  // Spaces around a name are a slip of the typist's, which nobody sees in a sheet.
  const written = positions.map((position) => cellText(header?.cells[position]) || undefined);
  const names = uniqueNames(written.map((name) => name ?? ""));
  const byKey = new Map(staged.columns.map((column) => [column.name, column]));
  const columns = positions.map((position, index): Column => {
    const [name, own] = [names[index]!, kinds[position] ?? 0];
    // Times were staged as text. A cell's text is no JSON string, since a nested value is written as text too.
    return own & NUMBERS ? { ...byKey.get(`c${position}`)!, name } : { name, ...guessType({ kinds: own }) };
  });
  const values = columns.map(({ type }, index) => `cast(${keys[positions[index]!] ?? "null"} as ${type})`);
  const sql = `select ${aliased(values, columns)} from (${staged.sql})`;
  const found = staged.count && columns.length > 0 ? { columns, sql, count: staged.count } : emptyTable(columns);
  const table = withKeys(found, written, label, io);

  noticeEmptyRows(label, lastRow - top - staged.count, io);
  const mixed = columns.filter(({ type }) => type === "JSON").map(({ name }) => `"${name}"`);
  if (mixed.length > 0) {
    io.notice(
      `${label}: read ${shortList(mixed)} as JSON, since the cells are of several kinds, as under a row of units or above one of totals. \`nulls\` names words that mean NULL.`,
    );
  }
  for (const notice of noticesOf(findings, top)) io.notice(`${label}: ${notice}`);
  return { ...findings, table, positions, headerRow: top, lastRow, header: !!header };
}

function sheetsToTry(workbook: Workbook, { sheet: name }: ReadOptions): Sheet[] {
  const { sheets, archive } = workbook;
  if (name === undefined) return sheets.toSorted((a, b) => Number(a.hidden) - Number(b.hidden));
  const sheet = sheetNamed(workbook, name);
  if (sheet) return [sheet];
  const names = sheets.map((one) => one.name);
  throw new KirkeError("usage", `cannot read ${archive.label}: it has no sheet "${name}"`, {
    hint: suggest(name, names),
  });
}

/** The sheet that `sheet` names, or else the first that has anything in it. */
export function readWorkbook(file: LocalFile, options: ReadOptions, io: FormatContext): Promise<Table> {
  return withWorkbook(file, io, async (workbook) => {
    const sheets = sheetsToTry(workbook, options);
    for (const sheet of sheets) {
      const { table } = await readSheet(workbook, sheet, options, io);
      if (table.columns.length === 0) continue;
      const others = sheets.filter((other) => other !== sheet && !other.hidden).map(({ name }) => `"${name}"`);
      if (others.length > 0)
        io.notice(`${file.label}: read sheet "${sheet.name}". \`sheet\` picks another: ${others.join(", ")}.`);
      return withSchema(table, options, () => placesIn(file, sheet, options, io), io, true);
    }
    return emptyTable();
  });
}

async function* placesIn(file: LocalFile, sheet: Sheet, options: ReadOptions, io: FormatContext): ReturnType<Places> {
  yield* await withWorkbook(file, io, async (workbook) => {
    const { rows } = await divide(workbook, sheet, options, file.label, quietly(io));
    return Array.fromAsync(rows, (batch) =>
      batch.map((row) => ({ file: file.label, line: row.number, raw: rawOf(row) })),
    );
  });
}
