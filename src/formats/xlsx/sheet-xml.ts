import type { Io } from "../../connectors/connector.ts";
import { KirkeError } from "../../graph/error.ts";
import { stringifyJson } from "../../graph/json.ts";
import { quoteName } from "../../staging/quote.ts";
import { readColumns } from "../../staging/read-rows.ts";
import type { Column, Table } from "../../staging/table.ts";
import { textOf } from "../../staging/text.ts";
import { typeInfo, valueKind } from "../../staging/types.ts";
import { SAFE_DIGITS } from "../number-span.ts";
import { columnLetters, escapeCell, serialOf } from "./values.ts";
import { encodeXml } from "./xml.ts";

const MOST_ROWS = 1_048_576;
const LONGEST_TEXT = 32_767;

export const MAIN_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
export const XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';

export type TimeKind = "date" | "timestamp" | "time";

/** Where rows go in a sheet. */
export interface Grid {
  label: string;
  /** The sheet's column for each of the table's. */
  positions: readonly number[];
  firstRow: number;
  /** The cell style for each kind of time. */
  styles: Record<TimeKind, number>;
  from1904: boolean;
}

/** An inline string is never taken for a formula, whatever it starts with. */
const textCell = (reference: string, text: string): string =>
  `<c r="${reference}" t="inlineStr"><is><t xml:space="preserve">${encodeXml(escapeCell(text))}</t></is></c>`;

export function headerXml(names: readonly string[], positions: readonly number[], row: number): string {
  return `<row r="${row}">${names.map((name, index) => textCell(columnLetters(positions[index]!) + row, name)).join("")}</row>`;
}

function timeKind(type: string): TimeKind | undefined {
  const info = typeInfo(type);
  return info.kind === "date" || info.kind === "time" || (info.kind === "timestamp" && !info.zoned)
    ? info.kind
    : undefined;
}

/** The start of a new sheet, with columns wide enough for their names and dates. */
export function sheetStart(columns: readonly Column[]): string {
  const widths = columns.map(({ name, type }, index) => {
    const width = Math.min(50, Math.max(name.length + 2, typeInfo(type).kind === "timestamp" ? 21 : 12));
    return `<col min="${index + 1}" max="${index + 1}" width="${width}" customWidth="1"/>`;
  });
  return `${XML_DECLARATION}<worksheet xmlns="${MAIN_NAMESPACE}">${widths.length > 0 ? `<cols>${widths.join("")}</cols>` : ""}<sheetData>`;
}

/** The table's rows as the XML of a sheet. `tally.rows` counts them. */
export async function* rowsXml(table: Table, grid: Grid, tally: { rows: number }, io: Io): AsyncGenerator<string> {
  const { label, firstRow, styles, from1904 } = grid;
  const order = [...table.columns.keys()].sort((a, b) => grid.positions[a]! - grid.positions[b]!);
  const letters = order.map((index) => columnLetters(grid.positions[index]!));
  const columns = order.map((index) => table.columns[index]!);
  const times = columns.map(({ type }) => timeKind(type));
  const asText = columns.map(({ type }) => ["bytes", "nested"].includes(valueKind(type)));
  const list = columns.map(
    ({ name, type }, at) => `${asText[at] ? textOf(quoteName(name), type) : quoteName(name)} as ${quoteName(name)}`,
  );
  const view = {
    columns: columns.map(({ name, type }, at) => ({ name, type: asText[at] ? "VARCHAR" : type })),
    sql: `select ${list.join(", ") || "1"} from (${table.sql})`,
  };
  const inexact = new Set<string>();

  const cell = (value: unknown, at: number, row: number): string => {
    const reference = letters[at]! + row;
    const time = times[at];
    if (typeof value === "boolean") return `<c r="${reference}" t="b"><v>${Number(value)}</v></c>`;
    // A spreadsheet shows 15 digits, and would show an id with more as another one.
    if (
      typeof value === "number" &&
      Number.isFinite(value) &&
      !(Number.isSafeInteger(value) && Math.abs(value) >= 10 ** SAFE_DIGITS)
    )
      return `<c r="${reference}"><v>${value}</v></c>`;
    const serial = time && serialOf(value as string, from1904);
    if (serial !== undefined) return `<c r="${reference}" s="${styles[time!]}"><v>${serial}</v></c>`;
    const { name } = columns[at]!;
    const nested = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
    if (time || (typeof value !== "string" && !nested)) inexact.add(name);
    const text = nested ? stringifyJson(value) : String(value);
    if (text.length <= LONGEST_TEXT) return textCell(reference, text);
    const place = { row: row - firstRow + 1, column: name };
    throw new KirkeError(
      "data",
      `cannot write ${label}: row ${place.row}, column "${name}" is longer than the ${LONGEST_TEXT} characters that a cell holds`,
      place,
    );
  };

  for await (const batch of readColumns(io.staging, view)) {
    if (firstRow + tally.rows + batch.count - 1 > MOST_ROWS)
      throw new KirkeError("data", `cannot write ${label}: a sheet holds at most ${MOST_ROWS} rows`, {
        hint: "Write CSV or Parquet, or several sheets.",
      });
    let xml = "";
    for (let index = 0; index < batch.count; index++) {
      const row = firstRow + tally.rows++;
      xml += `<row r="${row}">`;
      for (let at = 0; at < columns.length; at++) {
        const value = batch.columns[at]![index];
        if (value !== null) xml += cell(value, at, row);
      }
      xml += "</row>";
      if (xml.length < 2 ** 18) continue;
      yield xml;
      xml = "";
    }
    yield xml;
    io.progress({ rows: tally.rows });
  }
  for (const name of inexact)
    io.notice(`${label}: wrote values of "${name}" as text where a cell could not hold them exactly.`);
}
