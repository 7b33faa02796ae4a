import { KirkeError } from "../../common/error.ts";
import { readColumns } from "../../staging/read-rows.ts";
import type { Table } from "../../staging/table.ts";
import { unionByName } from "../../staging/union.ts";
import { isNumeric } from "../../types/logical.ts";
import {
  type ExistingFile,
  type Format,
  type FormatContext,
  type LocalFile,
  quietly,
  type TargetFile,
  type WriteRequest,
} from "../contract.ts";
import { withoutOptions } from "../layout/header.ts";
import { WorkbookEdit } from "./edit.ts";
import { patchSheet } from "./patch.ts";
import { readSheet, readWorkbook } from "./read.ts";
import { CellWriter, checkRowCount, sheetStart, stringCell } from "./sheet-xml.ts";
import { columnLetters } from "./values.ts";
import { linksOf, type Sheet, sheetNamed, type Workbook, withWorkbook } from "./workbook.ts";

/** The sheet that a write goes to. Undefined if it is a new one. */
function targetSheet(workbook: Workbook, { sheet }: WriteRequest): Sheet | undefined {
  if (sheet !== undefined) return sheetNamed(workbook, sheet);
  const visible = workbook.sheets.filter(({ hidden }) => !hidden);
  if (visible.length <= 1) return visible[0];
  throw new KirkeError("usage", `cannot write ${workbook.archive.label}: it has several sheets, and none was named`, {
    hint: `Set \`sheet\` (--sheet) to a new name or to one of ${visible.map(({ name }) => name).join(", ")}.`,
  });
}

const attachments: Record<string, string> = {
  table: "Excel tables",
  pivotTable: "pivot tables",
  drawing: "charts and pictures",
  comments: "notes",
};

async function noticeRemoved({ archive }: Workbook, { name, part }: Sheet, io: FormatContext): Promise<void> {
  const removed = new Set((await linksOf(archive, part)).flatMap(({ type }) => attachments[type] ?? []));
  if (removed.size > 0)
    io.notice(
      `${archive.label}: replacing sheet "${name}" removed its ${[...removed].join(", ")}. An append or a merge keeps them.`,
    );
}

async function writeSheet(
  table: Table,
  file: TargetFile,
  options: WriteRequest,
  io: FormatContext,
  workbook?: Workbook,
): Promise<number> {
  const edit = new WorkbookEdit(file.label, workbook);
  const sheet = (workbook && targetSheet(workbook, options)) ?? (await edit.addSheet(options.sheet ?? "Sheet1"));
  const { label } = file;
  const header = options.header !== false;
  const firstRow = header ? 2 : 1;
  const writer = new CellWriter(table, await edit.grid([...table.columns.keys()], firstRow));
  let rows = 0;
  async function* content(): AsyncGenerator<string> {
    const names = table.columns.map(({ name }, at) => stringCell(`${columnLetters(at)}1`, name));
    let xml = sheetStart(table.columns) + (header ? `<row r="1">${names.join("")}</row>` : "");
    for await (const { columns, count } of readColumns(io.staging, writer.view)) {
      checkRowCount(firstRow + rows + count - 1, label);
      for (let index = 0; index < count; index++) {
        const row = firstRow + rows++;
        xml += `<row r="${row}">`;
        for (let at = 0; at < columns.length; at++) {
          const value = columns[at]![index];
          if (value !== null) xml += writer.cell(value, at, row);
        }
        xml += "</row>";
        if (xml.length < 2 ** 18) continue;
        yield xml;
        xml = "";
      }
      io.progress({ rows });
    }
    yield `${xml}</sheetData></worksheet>`;
  }
  await edit.save(file.path, sheet, content(), false);
  writer.report(io);
  if (workbook) await noticeRemoved(workbook, sheet, io);
  return rows;
}

async function open(file: LocalFile, options: WriteRequest, io: FormatContext): Promise<ExistingFile | undefined> {
  const [sheet, old] = await withWorkbook(file, io, async (workbook) => {
    const sheet = targetSheet(workbook, options);
    const reading = { header: options.header, keepEmptyRows: true };
    // What a reader is told of the old rows does not concern a write, which leaves them as they are.
    return [sheet, sheet && (await readSheet(workbook, sheet, reading, quietly(io)).catch(withoutOptions))] as const;
  });
  if (!sheet || !old?.table.columns.length) return undefined;
  const names = old.table.columns.map(({ name }) => name);
  return {
    names,
    byOrder: !old.header,
    table: async () => old.table,
    hasNumbers: ({ name }) => old.table.columns.some((column) => column.name === name && isNumeric(column.type)),
    // A cell that shows 00501 holds the number 501.
    plainKey: (text, { name, type }) =>
      isNumeric(type) && old.padded.has(old.positions[names.indexOf(name)]!)
        ? String.raw`regexp_replace(cast(${text} as VARCHAR), '^("?)0+(\d)', '\1\2')`
        : text,
    patch: (rows, placement, path) =>
      withWorkbook(file, io, (workbook) => patchSheet(workbook, { sheet, old, rows, placement }, path, io)),
  };
}

export const xlsx: Format = {
  async read(files, options, io) {
    const tables: Table[] = [];
    for (const file of files) tables.push(await readWorkbook(file, options, io));
    return tables.length === 1 ? tables[0]! : unionByName(io.staging, tables);
  },
  write(table, file, options, io) {
    const write = (workbook?: Workbook): Promise<number> => writeSheet(table, file, options, io, workbook);
    return file.existing ? withWorkbook({ ...file, path: file.existing }, io, write) : write();
  },
  open,
};
