import { KirkeError } from "../../common/error.ts";
import { readColumns } from "../../staging/read-rows.ts";
import type { Table } from "../../staging/table.ts";
import type { FormatContext, Placement } from "../contract.ts";
import { WorkbookEdit } from "./edit.ts";
import { growTables, withGrownRanges } from "./ranges.ts";
import type { SheetTable } from "./read.ts";
import {
  cellStyle,
  hasConstant,
  hasFormula,
  isUsualXml,
  rowXml,
  SheetRows,
  withNotesMoved,
  type XmlRow,
} from "./sheet-rows.ts";
import { CellWriter, checkRowCount, stringCell } from "./sheet-xml.ts";
import { columnLetters } from "./values.ts";
import { formatsOf, type Sheet, type Workbook } from "./workbook.ts";

/** The style that each column has in both of the last two rows, or in the only one. New cells take it. */
function usualStyles(sheet: SheetRows, { headerRow, lastRow }: SheetTable): (number | undefined)[] {
  if (lastRow === headerRow) return [];
  const above = sheet.get(Math.max(headerRow + 1, lastRow - 1)).cells;
  return sheet
    .get(lastRow)
    .cells.map((cell, at) => (cellStyle(cell) === cellStyle(above[at]) ? cellStyle(cell) : undefined));
}

/** Writes the workbook with new rows under a sheet's own, and with new values in the cells that a merge changes. */
export async function patchSheet(
  workbook: Workbook,
  { sheet, old, rows, placement }: { sheet: Sheet; old: SheetTable; rows: Table; placement: Placement },
  path: string,
  io: FormatContext,
): Promise<void> {
  const { label } = workbook.archive;
  const cannot = (why: string, hint = "Write to another sheet, or replace this one."): KirkeError =>
    new KirkeError("data", `cannot change sheet "${sheet.name}" of ${label}: ${why}`, { hint });
  const written = await workbook.archive.text(sheet.part);
  if (!isUsualXml(written)) throw cannot("its XML is not laid out as spreadsheet programs do it");
  const xml = new SheetRows(withNotesMoved(written, old.lastRow, placement.inserted));

  const { headerRow, lastRow } = old;
  const [left, right] = [old.positions[0]!, old.positions.at(-1)!];
  const known = new Map(old.table.columns.map(({ name }, index) => [name, old.positions[index]!]));
  const added = rows.columns.map(({ name }) => name).filter((name) => !known.has(name));
  const positions = rows.columns.map(({ name }) => known.get(name) ?? right + 1 + added.indexOf(name));
  const growth = { old: { top: headerRow, bottom: lastRow, left, right }, bottom: lastRow + placement.inserted, added };
  checkRowCount(growth.bottom, label);

  const edit = new WorkbookEdit(label, workbook);
  const formulas = await growTables(workbook, sheet, growth, edit, io);
  const writer = new CellWriter(rows, await edit.grid(positions, headerRow + 1), await formatsOf(workbook));
  const usual = usualStyles(xml, old);

  /** One empty row must stay between the new rows and what could not be moved. */
  const checkFree = ({ cells }: XmlRow, number: number): void => {
    const hint = "Move what is under the rows above them or to another sheet.";
    if (cells.slice(left, right + 1).some(hasConstant))
      throw cannot(`row ${number}, under its rows, is not empty`, hint);
  };
  const put = (row: XmlRow, number: number, at: number, value: unknown, style?: number): void => {
    const column = positions[at]!;
    if (hasFormula(row.cells[column])) {
      const hint = `Leave the column "${rows.columns[at]!.name}" out of the rows.`;
      throw cannot(`the formula in ${columnLetters(column)}${number} would be lost`, hint);
    }
    row.cells[column] = writer.styled(value, at, number, cellStyle(row.cells[column]) ?? style);
  };
  const newRow = (number: number, values: unknown[]): XmlRow => {
    const row = xml.get(number);
    checkFree(row, number);
    for (const [at, value] of values.entries()) if (value !== null) put(row, number, at, value, usual[positions[at]!]);
    for (const [column, formula] of formulas) {
      if (hasConstant(row.cells[column]) || hasFormula(row.cells[column])) continue;
      row.cells[column] = `<c r="${columnLetters(column)}${number}" s="${usual[column] ?? 0}"><f>${formula}</f></c>`;
    }
    return row;
  };
  const changedRow = (number: number, values: unknown[], names: readonly string[]): XmlRow => {
    const row = xml.get(number);
    for (const [at, { name }] of rows.columns.entries()) if (names.includes(name)) put(row, number, at, values[at]);
    return row;
  };
  const header = (): XmlRow => {
    const row = xml.get(headerRow);
    const style = cellStyle(row.cells[right]);
    for (const [at, name] of added.entries())
      row.cells[right + 1 + at] = stringCell(columnLetters(right + 1 + at) + headerRow, name, style);
    return row;
  };

  async function* content(): AsyncGenerator<string> {
    if (added.length > 0) yield xml.upTo(headerRow) + rowXml(header());
    let last = lastRow;
    for await (const { columns, count } of readColumns(io.staging, placement.place(writer.view))) {
      const [numbers, changes] = columns.splice(-2) as [(number | null)[], string[][]];
      let text = "";
      for (let at = 0; at < count; at++) {
        const values = columns.map((column) => column[at]);
        if (numbers[at] !== null && changes[at]!.length === 0) continue;
        const number = numbers[at] === null ? ++last : headerRow + numbers[at]!;
        const row = number > lastRow ? newRow(number, values) : changedRow(number, values, changes[at]!);
        text += xml.upTo(number) + rowXml(row);
      }
      yield text;
    }
    if (last > lastRow) checkFree(xml.get(last + 1), last + 1);
    yield xml.upTo(Number.POSITIVE_INFINITY) + withGrownRanges(xml.end, growth);
    writer.report(io);
  }
  await edit.save(path, sheet, content(), true);
}
