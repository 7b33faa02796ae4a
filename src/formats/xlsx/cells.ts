import { shortList } from "../../common/wording.ts";
import { MOST_COLUMNS } from "../../staging/batch-builder.ts";
import { unreadable } from "../refuse.ts";
import { columnIndex, Moment, numericCell, unescapeCell } from "./values.ts";
import { formatsOf, richText, type Sheet, sharedStringsOf, type Workbook } from "./workbook.ts";
import { scanXml, type XmlHandlers } from "./xml.ts";

export interface SheetRow {
  /** As the spreadsheet shows it. */
  number: number;
  /** By column, with a hole for each empty cell. */
  cells: unknown[];
}

/** What a pass over a sheet found besides its values. */
export interface Findings {
  /** The first cell whose formula was never calculated. */
  uncalculated?: string;
  /** The first formula whose saved value may be older than the cells that it is calculated from. */
  stale?: string;
  /** The ranges of merged cells, such as `A2:A3`. */
  merged: string[];
  /** The columns that have numbers in a format such as `00000`. */
  padded: Set<number>;
}

/** What a reader of the rows under `headerRow` should be told. */
export function noticesOf({ uncalculated, stale, merged }: Findings, headerRow: number): string[] {
  const calculate = "Save the file in a spreadsheet program to calculate them.";
  const ranges = merged.filter((one) => Number(/\d+$/.exec(one)) > headerRow);
  return [
    uncalculated && `formulas that were never calculated, such as ${uncalculated}, are NULL. ${calculate}`,
    stale &&
      `the workbook changed after formulas such as ${stale} were calculated, so they may be out of date. ${calculate}`,
    ranges.length > 0 &&
      `the merged cells ${shortList(ranges, 1)} have their value in the first cell, and NULL in the others.`,
  ].filter((notice) => typeof notice === "string");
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
  const { archive, from1904, formulaValues } = workbook;
  const [strings, formats] = [await sharedStringsOf(workbook), await formatsOf(workbook)];
  const rich = richText();
  const rows: SheetRow[] = [];
  const { merged, padded } = findings;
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
    const format = formats[Number(cell.s ?? 0)];
    if (typeof format === "number") padded.add(column);
    return cell.t === "d" ? isoCell(stored) : numericCell(stored, format, from1904);
  };
  const closeCell = (): void => {
    if (isFormula) {
      const place = cell.r ?? `in row ${row.number}`;
      if (formulaValues === "placeholders" && /^0(\.0)?$/.test(stored ?? "") && (cell.t ?? "n") === "n")
        stored = undefined;
      if (!stored && cell.t !== "str") findings.uncalculated ??= place;
      else if (formulaValues === "stale") findings.stale ??= place;
    }
    const value = cellValue();
    if (value === undefined) return;
    if (column >= MOST_COLUMNS)
      throw unreadable(archive.label, `sheet "${sheet.name}" has more than ${MOST_COLUMNS} columns`);
    row.cells[column] = value;
  };
  const handlers: XmlHandlers = {
    open(name, attributes) {
      if (!inData && name === "mergeCell") merged.push(attributes().ref ?? "");
      else if (!inData) inData = name === "sheetData";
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
      } else rich.open(name, attributes);
    },
    text(text) {
      if (inValue) stored = (stored ?? "") + text;
      else rich.text(text);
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
