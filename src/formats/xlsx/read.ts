import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { suggest } from "../../common/suggest.ts";
import { shortList } from "../../common/wording.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { quoteName } from "../../staging/quote.ts";
import type { Column, Table } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { guessType } from "../../types/infer.ts";
import { uniqueNames } from "../../types/names.ts";
import { kindOf, NUMBERS } from "../../types/profile.ts";
import type { FormatContext } from "../contract.ts";
import { withSchema } from "../declared.ts";
import type { LocalFile } from "../format.ts";
import { TableEnd } from "../layout/end.ts";
import { findHeader, judgeFirstRow } from "../layout/header.ts";
import type { Line } from "../layout/lines.ts";
import { noticeEmptyRows, noticeEnd, noticeFirstRow, noticeTitles, twoTables } from "../layout/messages.ts";
import { type Fault, faultError, type RowPlace, refuseFaults } from "../refuse.ts";
import { type ParsedRow, stageRows } from "../stage-rows.ts";
import { withArchive } from "./archive.ts";
import { type Findings, noticesOf, readCells, type SheetRow } from "./cells.ts";
import { Moment } from "./values.ts";
import { openWorkbook, type Sheet, sheetNamed, type Workbook } from "./workbook.ts";

const HEAD_ROWS = 60;
const LAST_ROW = 1_048_576;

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
const placeOf = ({ number, cells }: SheetRow, file: string): RowPlace => ({
  file,
  line: number,
  raw: stringifyJson(cells.map(plain)),
});

/** The rows that follow the row `above`, with empty ones in each gap: all of them, or at most `most`. */
function withGaps(rows: readonly SheetRow[], above: number, most = LAST_ROW): SheetRow[] {
  return rows.flatMap((row, index) => {
    const from = (rows[index - 1]?.number ?? above) + 1;
    const length = Math.min(row.number - from, most);
    return length > 0 ? [...Array.from({ length }, (_, at) => ({ number: from + at, cells: [] })), row] : row;
  });
}

const lineOf = (row: SheetRow): Line => ({ ...row, textual: row.cells.every((cell) => typeof cell === "string") });

interface Division {
  header?: SheetRow;
  /** The row above the data. */
  top: number;
  rows: AsyncGenerator<SheetRow[]>;
}

/** The header of a sheet and its rows of data. The rows of a second table go to `onFaults`. */
async function divide(
  batches: AsyncGenerator<SheetRow[]>,
  options: ReadOptions,
  label: string,
  io: FormatContext,
  onFaults?: (faults: Fault[]) => Promise<void>,
): Promise<Division> {
  const { skipLines, keepEmptyRows, padRows } = options;
  const head: SheetRow[] = [];
  while (head.length < HEAD_ROWS) {
    const { done, value } = await batches.next();
    if (done) break;
    for (const row of value) if (row.number > (skipLines ?? 0)) head.push(row);
  }
  const lines = withGaps(head.slice(0, HEAD_ROWS), head[0]?.number ?? 0, 1).map(lineOf);
  const { index, rival } = options.header === false || skipLines !== undefined ? { index: 0 } : findHeader(lines);
  const first = head.find(({ number }) => number === lines[index]?.number);
  if (rival !== undefined) {
    const line = lines[rival]!.number;
    throw faultError({ file: label, line, ...twoTables(line, first!.number, "upper") });
  }
  const verdict = options.header === undefined ? judgeFirstRow(lines.slice(index)) : "names";
  const header = (options.header ?? verdict !== "data") ? first : undefined;
  const top = header?.number ?? (first?.number ?? 1) - 1;
  if (first && onFaults) {
    if (index > 0) noticeTitles(label, first.number - 1, io);
    noticeFirstRow(label, first.number, verdict, io);
  }

  const end = first && !padRows ? new TableEnd<SheetRow>(first, !!header) : undefined;
  let [seen, given] = [top, top];
  const data = (batch: SheetRow[]): SheetRow[] => {
    const filled = batch.filter(({ cells }) => cells.length > 0);
    const above = given;
    given = filled.at(-1)?.number ?? given;
    return keepEmptyRows ? withGaps(filled, above) : filled;
  };
  const take = async (batch: SheetRow[]): Promise<SheetRow[]> => {
    if (!end) return data(batch);
    const { rows, others } = end.take(withGaps(batch, seen, 1));
    seen = batch.at(-1)?.number ?? seen;
    const why = end.second && twoTables(first!.number, end.second.number, "lower");
    await onFaults?.(others.flatMap((row) => (row.cells.length > 0 ? { ...placeOf(row, label), ...why! } : [])));
    return data(rows);
  };
  async function* rows(): AsyncGenerator<SheetRow[]> {
    yield take(head.filter(({ number }) => number > top));
    for await (const batch of batches) yield take(batch);
    const last = end?.finish();
    if (last && onFaults) noticeEnd(label, last.notes, end!.doubtful, io);
    yield data(last?.rows ?? []);
  }
  return { header, top, rows: rows() };
}

/** Spaces around a name are a slip of the typist's, which nobody sees in a sheet. */
const headerName = (cell: unknown): string => String(cell ?? "").trim();

export async function readSheet(
  workbook: Workbook,
  sheet: Sheet,
  options: ReadOptions,
  io: FormatContext,
): Promise<SheetTable> {
  const label = `${workbook.archive.label}, sheet "${sheet.name}"`;
  const findings: Findings = {};
  const cells = readCells(workbook, sheet, findings);
  const { header, top, rows } = await divide(cells, options, label, io, (faults) => refuseFaults(faults, io));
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

  const positions = [...new Set([...Object.keys(header?.cells ?? []), ...Object.keys(keys)].map(Number))].sort(
    (a, b) => a - b,
  );
  const names = uniqueNames(positions.map((position) => headerName(header?.cells[position])));
  const byKey = new Map(staged.columns.map((column) => [column.name, column]));
  const columns = positions.map((position, index): Column => {
    const [name, own] = [names[index]!, kinds[position] ?? 0];
    // Times were staged as text. A cell's text is no JSON string, since a nested value is written as text too.
    return own & NUMBERS ? { ...byKey.get(`c${position}`)!, name } : { name, ...guessType({ kinds: own }) };
  });
  const list = columns.map(
    ({ name, type }, index) => `cast(${keys[positions[index]!] ?? "null"} as ${type}) as ${quoteName(name)}`,
  );
  const table =
    staged.count && list.length > 0
      ? { columns, sql: `select ${list} from (${staged.sql})`, count: staged.count }
      : emptyTable(columns);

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
  const hint = suggest(
    name,
    sheets.map((one) => one.name),
  );
  throw new KirkeError("usage", `cannot read ${archive.label}: it has no sheet "${name}"`, { hint });
}

/** The sheet that `sheet` names, or else the first that has anything in it. */
export function readWorkbook(file: LocalFile, options: ReadOptions, io: FormatContext): Promise<Table> {
  return withArchive(file, io, async (archive) => {
    const workbook = await openWorkbook(archive);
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

async function* placesIn(
  file: LocalFile,
  sheet: Sheet,
  options: ReadOptions,
  io: FormatContext,
): AsyncGenerator<RowPlace[]> {
  yield* await withArchive(file, io, async (archive) => {
    const cells = readCells(await openWorkbook(archive), sheet, {});
    const { rows } = await divide(cells, options, file.label, io);
    return Array.fromAsync(rows, (batch) => batch.map((row) => placeOf(row, file.label)));
  });
}
