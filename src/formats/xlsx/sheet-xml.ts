import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { type Column, selectList, type Table } from "../../staging/table.ts";
import { typeInfo, valueKind } from "../../types/logical.ts";
import { SAFE_DIGITS } from "../../types/profile.ts";
import { textOf } from "../../types/text.ts";
import type { FormatContext } from "../contract.ts";
import { columnLetters, escapeCell, type NumberFormat, numberShownAs, serialOf } from "./values.ts";
import { encodeXml } from "./xml.ts";

export const MOST_ROWS = 1_048_576;
const LONGEST_TEXT = 32_767;

export const MAIN_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
export const XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';

export type TimeKind = "date" | "timestamp" | "time";

/** Where rows go in a sheet. */
export interface SheetGrid {
  label: string;
  /** The sheet's column for each of the table's. */
  positions: readonly number[];
  firstRow: number;
  /** The cell style for each kind of time. */
  styles: Record<TimeKind, number>;
  from1904: boolean;
}

const styleAttribute = (style?: number): string => (style ? ` s="${style}"` : "");

/** An inline string is never taken for a formula, whatever it starts with. */
export const stringCell = (reference: string, text: string, style?: number): string =>
  `<c r="${reference}"${styleAttribute(style)} t="inlineStr"><is><t xml:space="preserve">${encodeXml(escapeCell(text))}</t></is></c>`;

function timeKind(type: string): TimeKind | undefined {
  const info = typeInfo(type);
  if (info.kind === "timestamp") return info.zoned ? undefined : info.kind;
  return info.kind === "date" || info.kind === "time" ? info.kind : undefined;
}

/** The start of a new sheet, with columns wide enough for their names and dates. */
export function sheetStart(columns: readonly Column[]): string {
  const widths = columns.map(({ name, type }, index) => {
    const width = Math.min(50, Math.max(name.length + 2, typeInfo(type).kind === "timestamp" ? 21 : 12));
    return `<col min="${index + 1}" max="${index + 1}" width="${width}" customWidth="1"/>`;
  });
  return `${XML_DECLARATION}<worksheet xmlns="${MAIN_NAMESPACE}">${widths.length > 0 ? `<cols>${widths.join("")}</cols>` : ""}<sheetData>`;
}

export function checkRowCount(last: number, label: string): void {
  if (last > MOST_ROWS)
    throw new KirkeError("data", `cannot write ${label}: a sheet holds at most ${MOST_ROWS} rows`, {
      hint: "Write CSV or Parquet, or several sheets.",
    });
}

/** Makes the cells for a table's values. */
export class CellWriter {
  /** The table with the values that cells are made of. */
  readonly view: Table;
  readonly #grid: SheetGrid;
  readonly #formats: readonly NumberFormat[];
  readonly #letters: string[];
  readonly #times: (TimeKind | undefined)[];
  readonly #inexact = new Set<string>();

  /** `formats` has the number format of each of the workbook's cell styles. */
  constructor({ columns, sql }: Table, grid: SheetGrid, formats: readonly NumberFormat[] = []) {
    this.#grid = grid;
    this.#formats = formats;
    this.#letters = grid.positions.map(columnLetters);
    this.#times = columns.map(({ type }) => timeKind(type));
    const asText = (type: string): boolean => ["bytes", "nested"].includes(valueKind(type));
    this.view = {
      columns: columns.map(({ name, type }) => ({ name, type: asText(type) ? "VARCHAR" : type })),
      sql: `select ${selectList(columns, (reference, { type }) => (asText(type) ? textOf(reference, type) : reference))} from (${sql})`,
    };
  }

  /** The cell for a value that is not NULL, of the table's column `at`. */
  cell(value: unknown, at: number, row: number, style?: number): string {
    const { label, firstRow, styles, from1904 } = this.#grid;
    const reference = this.#letters[at]! + row;
    const time = this.#times[at];
    if (typeof value === "boolean")
      return `<c r="${reference}"${styleAttribute(style)} t="b"><v>${Number(value)}</v></c>`;
    // A spreadsheet shows 15 digits, and would show an id with more as another one.
    const isLong = Number.isSafeInteger(value) && Math.abs(value as number) >= 10 ** SAFE_DIGITS;
    if (Number.isFinite(value) && !isLong) return `<c r="${reference}"${styleAttribute(style)}><v>${value}</v></c>`;
    const serial = time && serialOf(value as string, from1904);
    if (serial !== undefined) return `<c r="${reference}" s="${styles[time!]}"><v>${serial}</v></c>`;
    const { name } = this.view.columns[at]!;
    const nested = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
    if (time || (typeof value !== "string" && !nested)) this.#inexact.add(name);
    const text = nested ? stringifyJson(value) : String(value);
    if (text.length <= LONGEST_TEXT) return stringCell(reference, text, style);
    const place = { row: row - firstRow + 1, column: name };
    const message = `cannot write ${label}: row ${place.row}, column "${name}" is longer than the ${LONGEST_TEXT} characters that a cell holds`;
    throw new KirkeError("data", message, place);
  }

  /** The cell for any value in a style that the sheet has there. The style goes if it would make a number a time. */
  styled(value: unknown, at: number, row: number, style: number | undefined): string {
    const start = `<c r="${this.#letters[at]!}${row}"${styleAttribute(style)}`;
    if (value === null) return `${start}/>`;
    const format = this.#formats[style ?? 0];
    const number = typeof value === "string" ? numberShownAs(value, format, this.#grid.from1904) : undefined;
    if (number !== undefined) return `${start}><v>${number}</v></c>`;
    return this.cell(value, at, row, typeof value === "number" && typeof format === "string" ? undefined : style);
  }

  report(io: FormatContext): void {
    for (const name of this.#inexact)
      io.notice(`${this.#grid.label}: wrote values of "${name}" as text where a cell could not hold them exactly.`);
  }
}
