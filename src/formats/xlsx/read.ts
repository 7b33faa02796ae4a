import type { Io } from "../../connectors/connector.ts";
import { KirkeError } from "../../graph/error.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { stringifyJson } from "../../graph/json.ts";
import { suggest } from "../../graph/suggest.ts";
import { quoteName } from "../../staging/quote.ts";
import { type Column, type Table, uniqueNames } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { withSchema } from "../declared.ts";
import { findHeader, noticeEmptyRows, noticeTitles } from "../find-header.ts";
import type { LocalFile } from "../format.ts";
import type { Place } from "../refuse.ts";
import { stageRows } from "../stage-rows.ts";
import { withArchive } from "./archive.ts";
import { type Findings, readCells, type SheetRow } from "./cells.ts";
import { Moment } from "./values.ts";
import { openWorkbook, type Sheet, sheetNamed, type Workbook } from "./workbook.ts";

const HEAD_ROWS = 60;
const LAST_ROW = 1_048_576;

/** A sheet as a table, and where that lies in the sheet. */
export interface SheetTable extends Findings {
  table: Table;
  /** The sheet's column for each of the table's. */
  positions: number[];
  /** The row of the header, or the one above the data if there is none; and the last row with a value. */
  headerRow: number;
  lastRow: number;
}

function headerAmong(head: readonly SheetRow[], { header, skipLines }: ReadOptions): SheetRow | undefined {
  if (header === false) return undefined;
  if (skipLines !== undefined) return head[0];
  // A gap between two rows counts as an empty one.
  const spaced = head.flatMap((row, index) =>
    index > 0 && row.number > head[index - 1]!.number + 1 ? [undefined, row] : [row],
  );
  const left = Math.min(...head.map(({ cells }) => cells.findIndex((cell) => cell !== undefined)));
  const texts = spaced.map((row) =>
    Array.from(row?.cells.slice(left) ?? [], (cell) => (cell === undefined ? null : String(cell))),
  );
  return spaced[findHeader(texts)];
}

/** The header of a sheet and its rows of data. */
async function divide(
  batches: AsyncGenerator<SheetRow[]>,
  options: ReadOptions,
): Promise<{ header?: SheetRow; titles: number; top: number; rows: AsyncGenerator<SheetRow[]> }> {
  const { skipLines = 0, keepEmptyRows } = options;
  const head: SheetRow[] = [];
  while (head.length < HEAD_ROWS) {
    const { done, value } = await batches.next();
    if (done) break;
    for (const row of value) if (row.number > skipLines) head.push(row);
  }
  const header = headerAmong(head.slice(0, HEAD_ROWS), options);
  const top = header?.number ?? (head[0]?.number ?? 1) - 1;
  let last = top;
  const withGaps = (row: SheetRow): SheetRow[] => {
    const from = last + 1;
    last = row.number;
    return [
      ...Array.from({ length: Math.min(row.number, LAST_ROW) - from }, (_, at) => ({ number: from + at, cells: [] })),
      row,
    ];
  };
  const data = (batch: SheetRow[]): SheetRow[] => (keepEmptyRows ? batch.flatMap(withGaps) : batch);
  async function* rows(): AsyncGenerator<SheetRow[]> {
    yield data(head.filter(({ number }) => number > top));
    for await (const batch of batches) yield data(batch);
  }
  return { header, titles: header && header !== head[0] ? top - 1 : 0, top, rows: rows() };
}

/** Spaces around a name are a slip of the typist's, which nobody sees in a sheet. */
const headerName = (cell: unknown): string => String(cell ?? "").trim();

/** The type of a column of times, given the kinds of its cells. Undefined if it has anything else. */
function momentType(kinds: ReadonlySet<string>): string | undefined {
  const found = [...kinds].sort().join();
  return found === "DATE,TIMESTAMP" ? "TIMESTAMP" : kinds.size === 1 && found !== "other" ? found : undefined;
}

export async function readSheet(workbook: Workbook, sheet: Sheet, options: ReadOptions, io: Io): Promise<SheetTable> {
  const label = `${workbook.archive.label}, sheet "${sheet.name}"`;
  const findings: Findings = { lastFormulaRow: 0 };
  const { header, titles, top, rows } = await divide(readCells(workbook, sheet, findings), options);
  const nulls = new Set<unknown>([options.nulls ?? []].flat());
  // Keys by position, since JavaScript would move a header such as "2024" to the front of an object.
  const keys: string[] = [];
  const kinds: Set<string>[] = [];
  let lastRow = top;
  const record = ({ number, cells }: SheetRow): Record<string, unknown> => {
    const row: Record<string, unknown> = {};
    lastRow = number;
    cells.forEach((cell, index) => {
      if (nulls.has(cell)) return;
      keys[index] ??= `c${index}`;
      kinds[index] ??= new Set();
      kinds[index].add(cell instanceof Moment ? cell.type : "other");
      row[keys[index]] = cell instanceof Moment ? cell.text : cell;
    });
    return row;
  };
  async function* records(): AsyncGenerator<unknown[]> {
    for await (const batch of rows) yield batch.map(record);
  }
  const staged = await stageRows(records(), () => label, io);

  const positions = [...new Set([...Object.keys(header?.cells ?? []), ...Object.keys(keys)].map(Number))].sort(
    (a, b) => a - b,
  );
  const names = uniqueNames(positions.map((position) => headerName(header?.cells[position])));
  const byKey = new Map(staged.columns.map((column) => [column.name, column]));
  const columns = positions.map((position, index): Column => {
    const found = byKey.get(`c${position}`);
    return { ...found, name: names[index]!, type: found ? (momentType(kinds[position]!) ?? found.type) : "VARCHAR" };
  });
  const list = columns.map(
    ({ name, type }, index) => `cast(${keys[positions[index]!] ?? "null"} as ${type}) as ${quoteName(name)}`,
  );
  const table =
    staged.count && list.length > 0
      ? { columns, sql: `select ${list} from (${staged.sql})`, count: staged.count }
      : emptyTable(columns);

  if (titles > 0) noticeTitles(label, titles, io);
  noticeEmptyRows(label, lastRow - top - staged.count!, io);
  const mixed = columns.filter(({ type }) => type === "JSON").map(({ name }) => `"${name}"`);
  if (mixed.length > 0) {
    io.notice(
      `${label}: cells of several kinds, as a row of totals or units gives, make ${mixed.slice(0, 5).join(", ")} JSON. \`nulls\` names words that mean NULL.`,
    );
  }
  if (findings.uncalculated)
    io.notice(
      `${label}: formulas that were never calculated, such as ${findings.uncalculated}, are NULL. Save the file in a spreadsheet program to calculate them.`,
    );
  return { ...findings, table, positions, headerRow: top, lastRow };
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
export function readWorkbook(file: LocalFile, options: ReadOptions, io: Io): Promise<Table> {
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

async function* placesIn(file: LocalFile, sheet: Sheet, options: ReadOptions, io: Io): AsyncGenerator<Place[]> {
  const plain = (cell: unknown): unknown => (cell instanceof Moment ? cell.text : cell);
  yield* await withArchive(file, io, async (archive) => {
    const { rows } = await divide(readCells(await openWorkbook(archive), sheet, { lastFormulaRow: 0 }), options);
    return Array.fromAsync(rows, (batch) =>
      batch.map(({ number, cells }) => ({ file: file.label, line: number, raw: stringifyJson(cells.map(plain)) })),
    );
  });
}
