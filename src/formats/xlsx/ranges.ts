import { KirkeError } from "../../common/error.ts";
import type { FormatContext } from "../contract.ts";
import type { WorkbookEdit } from "./edit.ts";
import { columnIndex, columnLetters, escapeCell } from "./values.ts";
import { linksOf, type Sheet, type Workbook } from "./workbook.ts";
import { encodeXml } from "./xml.ts";

/** A block of cells. Rows count from 1, and columns from 0. */
export interface Range {
  top: number;
  bottom: number;
  left: number;
  right: number;
}

const RANGE = /\b([A-Z]+)(\d+)(?::([A-Z]+)(\d+))?\b/g;

function rangeOf(text: string): Range {
  const [, left, top, right = left, bottom = top] = new RegExp(RANGE).exec(text.replaceAll("$", "")) ?? ["", "A", "0"];
  return { top: Number(top), bottom: Number(bottom), left: columnIndex(left!), right: columnIndex(right!) };
}

const textOf = ({ top, bottom, left, right }: Range): string =>
  `${columnLetters(left)}${top}:${columnLetters(right)}${bottom}`;

/** How the block of a header and its rows grows. */
export interface Growth {
  old: Range;
  bottom: number;
  /** The names of new columns, which follow the old. */
  added: readonly string[];
}

/** The XML after a sheet's rows, with the filter, conditional formats and validations of whole columns taking in the new rows. */
export function withGrownRanges(xml: string, { old, bottom }: Growth): string {
  const grown = (text: string): string => {
    const range = rangeOf(text);
    const isWhole = range.top <= old.top + 1 && range.bottom === old.bottom && range.bottom > old.top;
    return isWhole && range.left <= old.right && range.right >= old.left ? textOf({ ...range, bottom }) : text;
  };
  const ranged = /(<(?:autoFilter|conditionalFormatting|dataValidation)\b[^>]*?\s(?:sq)?ref="|<xm:sqref>)([^"<]*)/g;
  return bottom === old.bottom ? xml : xml.replace(ranged, (_, start, ranges) => start + ranges.replace(RANGE, grown));
}

function withColumns(xml: string, names: readonly string[]): string {
  const ids = [...xml.matchAll(/<tableColumn\s[^>]*?\bid="(\d+)/g)].map((match) => Number(match[1]));
  const columns = names.map((name, at) => {
    const spelled = encodeXml(escapeCell(name)).replaceAll("\n", "_x000a_");
    return `<tableColumn id="${Math.max(...ids) + at + 1}" name="${spelled}"/>`;
  });
  return xml
    .replace(/(?<=<tableColumns count=")\d+/, String(ids.length + names.length))
    .replace("</tableColumns>", (end) => columns.join("") + end);
}

/**
 * Extends the Excel tables that hold the rows, as Excel does when someone types under one. Gives, by column, the
 * formulas that they have in every row.
 */
export async function growTables(
  { archive }: Workbook,
  sheet: Sheet,
  { old, bottom, added }: Growth,
  edit: WorkbookEdit,
  io: FormatContext,
): Promise<Map<number, string>> {
  const formulas = new Map<number, string>();
  const relations = await linksOf(archive, sheet.part);
  for (const { part } of relations.filter(({ type }) => type === "table")) {
    const xml = await archive.text(part);
    const start = /<(?:\w+:)?table\s[^>]*/.exec(xml)?.[0] ?? "";
    const attribute = (name: string): string => new RegExp(`\\s${name}=["']([^"']*)`).exec(start)?.[1] ?? "";
    const [name, range] = [attribute("displayName"), rangeOf(attribute("ref"))];
    if (range.left > old.right || range.right < old.left || range.top > old.bottom || range.bottom < old.top) continue;
    const totals = Number(attribute("totalsRowCount"));
    const columns = range.right === old.right && range.top === old.top && !totals ? added : [];
    if (bottom === old.bottom && columns.length === 0) continue;
    if (totals) {
      const message = `cannot add rows to sheet "${sheet.name}" of ${archive.label}: its table ${name} ends in a row of totals`;
      const hint = "Turn the table's Total Row off, or put the totals above the table or on another sheet.";
      throw new KirkeError("data", message, { hint });
    }
    if (range.bottom < old.bottom) {
      io.notice(`${archive.label}: the table ${name} has other cells under it, so it does not take in the new rows.`);
      continue;
    }
    const ref = textOf({ ...range, bottom: Math.max(range.bottom, bottom), right: range.right + columns.length });
    const references = /(?<=<(?:\w+:)?(?:table|autoFilter)\b[^>]*?\sref=["'])[^"']*/g;
    await edit.change(part, (xml) => withColumns(xml, columns).replace(references, ref));
    const [, ...elements] = xml.split(/<tableColumn\s/);
    for (const [at, column] of elements.entries()) {
      const formula = /<calculatedColumnFormula>([^<]+)/.exec(column)?.[1];
      // A reference such as A2 would have to move with the row.
      if (formula && !/\b[A-Z]{1,3}\d+\b(?![([])/.test(formula.replace(/\[[^\]]*\]|"[^"]*"/g, "[]")))
        formulas.set(range.left + at, formula);
    }
  }
  return formulas;
}
