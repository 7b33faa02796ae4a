import { MOST_COLUMNS } from "../../staging/batch-builder.ts";
import { unreadable } from "./archive.ts";
import { columnIndex, Moment, numericCell, unescapeCell } from "./values.ts";
import { formatsOf, RichText, type Sheet, sharedStringsOf, type Workbook } from "./workbook.ts";
import { scanXml, type XmlHandlers } from "./xml.ts";

export interface SheetRow {
  /** As the spreadsheet shows it. */
  number: number;
  /** By column, with a hole for each empty cell. */
  cells: unknown[];
}

/** What a pass over a sheet found besides its values. */
export interface Findings {
  /** The last row with a formula, and the first cell whose formula was never calculated. */
  lastFormulaRow: number;
  uncalculated?: string;
}

function isoCell(text: string): unknown {
  const iso = text.replace(/^T|Z$/g, "");
  const isTime = /^\d\d:\d\d:\d\d(\.\d{1,6})?$/.test(iso);
  const isDate =
    /^\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d{1,6})?)?$/.test(iso) &&
    new Date(`${iso.slice(0, 10)}T00:00Z`).toJSON()?.startsWith(iso.slice(0, 10));
  return isTime || isDate ? new Moment(iso) : text;
}

/** A sheet's rows that have a value, in batches. A formula gives the value that it had when the file was saved. */
export async function* readCells(workbook: Workbook, sheet: Sheet, findings: Findings): AsyncGenerator<SheetRow[]> {
  const { archive, from1904 } = workbook;
  const [strings, formats] = [await sharedStringsOf(workbook), await formatsOf(workbook)];
  const rich = new RichText();
  const rows: SheetRow[] = [];
  let row: SheetRow = { number: 0, cells: [] };
  let cell: Record<string, string> = {};
  let column = -1;
  let stored: string | undefined;
  let [inValue, isFormula, inData] = [false, false, false];

  const cellValue = (): unknown => {
    if (cell.t === "inlineStr") return rich.take() || (stored ?? "");
    if (!stored) return undefined;
    if (cell.t === "s") {
      if (strings[Number(stored)] === undefined)
        throw unreadable(archive.label, `the text of cell ${cell.r} is missing`);
      return strings[Number(stored)];
    }
    if (cell.t === "str" || cell.t === "e") return unescapeCell(stored);
    if (cell.t === "b") return stored === "1" || stored === "true";
    return cell.t === "d" ? isoCell(stored) : numericCell(stored, formats[Number(cell.s ?? 0)], from1904);
  };
  const closeCell = (): void => {
    const value = cellValue();
    if (isFormula) findings.lastFormulaRow = row.number;
    if (isFormula && !stored && cell.t !== "str") findings.uncalculated ??= cell.r ?? `in row ${row.number}`;
    if (value === undefined) return;
    if (column >= MOST_COLUMNS)
      throw unreadable(archive.label, `sheet "${sheet.name}" has more than ${MOST_COLUMNS} columns`);
    row.cells[column] = value;
  };
  const handlers: XmlHandlers = {
    open(name, attributes) {
      if (!inData) inData = name === "sheetData";
      else if (name === "c") {
        cell = attributes();
        column = cell.r ? columnIndex(cell.r) : column + 1;
        stored = undefined;
        isFormula = false;
      } else if (name === "v") inValue = true;
      else if (name === "f") isFormula = true;
      else if (name === "row") {
        row = { number: Number(attributes().r) || row.number + 1, cells: [] };
        column = -1;
      } else rich.open(name);
    },
    text(text) {
      if (inValue) stored = (stored ?? "") + text;
      else rich.add(text);
    },
    close(name) {
      if (!inData) return;
      if (name === "v") inValue = false;
      else if (name === "c") closeCell();
      else if (name === "sheetData") inData = false;
      else if (name !== "row") rich.close(name);
      else if (row.cells.length > 0) rows.push(row);
    },
  };
  for await (const _ of scanXml(archive, sheet.part, handlers)) yield rows.splice(0);
  yield rows;
}
