import type { Io, WriteRequest } from "../../connectors/connector.ts";
import { KirkeError } from "../../graph/error.ts";
import type { Table } from "../../staging/table.ts";
import { unionByName } from "../../staging/union.ts";
import type { ExistingFile, Format, LocalFile, TargetFile } from "../format.ts";
import { withArchive } from "./archive.ts";
import { WorkbookEdit } from "./edit.ts";
import { readSheet, readWorkbook, type SheetTable } from "./read.ts";
import { headerXml, rowsXml, sheetStart } from "./sheet-xml.ts";
import { openWorkbook, type Sheet, sheetNamed, type Workbook } from "./workbook.ts";

/** The sheet that a write goes to. Undefined if it is a new one. */
function targetSheet(workbook: Workbook, { sheet }: WriteRequest): Sheet | undefined {
  if (sheet !== undefined) return sheetNamed(workbook, sheet);
  const visible = workbook.sheets.filter(({ hidden }) => !hidden);
  if (visible.length <= 1) return visible[0];
  throw new KirkeError("usage", `cannot write ${workbook.archive.label}: it has several sheets, and none was named`, {
    hint: `Set \`sheet\` (--sheet) to a new name or to one of ${visible.map(({ name }) => name).join(", ")}.`,
  });
}

const withWorkbook = <T>(file: LocalFile, io: Io, use: (workbook: Workbook) => Promise<T>): Promise<T> =>
  withArchive(file, io, async (archive) => use(await openWorkbook(archive)));

async function writeSheet(
  table: Table,
  file: TargetFile,
  options: WriteRequest,
  io: Io,
  workbook?: Workbook,
): Promise<number> {
  const edit = new WorkbookEdit(file.label, workbook);
  const sheet = (workbook && targetSheet(workbook, options)) ?? (await edit.addSheet(options.sheet ?? "Sheet1"));
  const names = table.columns.map(({ name }) => name);
  const positions = [...names.keys()];
  const header = options.header !== false;
  const grid = {
    label: file.label,
    positions,
    firstRow: header ? 2 : 1,
    styles: await edit.timeStyles(),
    from1904: !!workbook?.from1904,
  };
  const tally = { rows: 0 };
  async function* content(): AsyncGenerator<string> {
    yield sheetStart(table.columns) + (header ? headerXml(names, positions, 1) : "");
    yield* rowsXml(table, grid, tally, io);
    yield "</sheetData></worksheet>";
  }
  await edit.save(file.path, sheet, content(), false);
  return tally.rows;
}

/** A sheet's XML up to the row `first`, and from the end of its rows. Undefined if it is not in the usual form. */
function around(xml: string, first: number): [string, string] | undefined {
  const end = xml.lastIndexOf("</sheetData>");
  if (end < 0 || /<row(?![^>]*\br=["'])[\s>]/.test(xml)) return undefined;
  const cut = xml.matchAll(/<row\s[^>]*?\br=["'](\d+)/g).find((match) => Number(match[1]) >= first)?.index ?? end;
  return [xml.slice(0, cut).replace(/<dimension [^>]*\/>/, ""), xml.slice(end)];
}

async function open(file: LocalFile, options: WriteRequest, io: Io): Promise<ExistingFile | undefined> {
  const found = await withWorkbook(file, io, async (workbook): Promise<[Sheet, SheetTable] | undefined> => {
    const sheet = targetSheet(workbook, options);
    return sheet && [sheet, await readSheet(workbook, sheet, { header: options.header, keepEmptyRows: true }, io)];
  });
  if (!found || found[1].table.columns.length === 0) return undefined;
  const [sheet, old] = found;
  const names = old.table.columns.map(({ name }) => name);
  const cannot = (why: string): KirkeError =>
    new KirkeError("data", `cannot change sheet "${sheet.name}" of ${file.label}: ${why}`, {
      hint: "Write to another sheet, or replace this one.",
    });

  /** Puts rows in place of all from `firstRow` down, and leaves the rest of the sheet as it is. */
  const splice = (table: Table, path: string, firstRow: number): Promise<number> =>
    withWorkbook(file, io, async (workbook) => {
      if (old.lastFormulaRow >= firstRow)
        throw cannot(`its formulas, such as those in row ${old.lastFormulaRow}, would be lost`);
      const given = table.columns.map(({ name }) => name);
      const added = given.filter((name) => !names.includes(name));
      const positions = given.map(
        (name) => old.positions[names.indexOf(name)] ?? old.positions.at(-1)! + 1 + added.indexOf(name),
      );
      const ends = around(await workbook.archive.text(sheet.part), added.length > 0 ? old.headerRow : firstRow);
      if (!ends) throw cannot("its XML is not laid out as spreadsheet programs do it");
      const edit = new WorkbookEdit(file.label, workbook);
      const grid = {
        label: file.label,
        positions,
        firstRow,
        styles: await edit.timeStyles(),
        from1904: workbook.from1904,
      };
      const tally = { rows: 0 };
      async function* content(): AsyncGenerator<string> {
        yield ends![0] + (added.length > 0 ? headerXml(given, positions, old.headerRow) : "");
        yield* rowsXml(table, grid, tally, io);
        yield ends![1];
      }
      await edit.save(path, sheet, content(), true);
      return tally.rows;
    });
  return {
    names,
    byOrder: options.header === false,
    table: async () => old.table,
    append: (table, path) => splice(table, path, Math.max(old.lastRow, old.lastFormulaRow) + 1),
    rewrite: (table, path) => splice(table, path, old.headerRow + 1),
  };
}

export const xlsx: Format = {
  async read(files, options, io) {
    const tables: Table[] = [];
    for (const file of files) tables.push(await readWorkbook(file, options, io));
    return tables.length === 1 ? tables[0]! : unionByName(io.staging, tables);
  },
  write(table, file, options, io) {
    if (!file.existing) return writeSheet(table, file, options, io);
    return withWorkbook({ path: file.existing, label: file.label }, io, (workbook) =>
      writeSheet(table, file, options, io, workbook),
    );
  },
  open,
};
