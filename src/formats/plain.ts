import { KirkeError } from "../common/error.ts";
import { quoteName } from "../common/quote.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { readBytes } from "../staging/read-rows.ts";
import { spelledText } from "../staging/source-text.ts";
import type { Column, Table } from "../staging/table.ts";
import { stageItems, stageValue } from "../staging/table-writer.ts";
import { MEBIBYTE, missingLineEnd, writeChunks } from "./bytes.ts";
import {
  type ExistingFile,
  type Format,
  type FormatContext,
  isOneValue,
  type LocalFile,
  type WriteRequest,
} from "./contract.ts";
import { asUtf8, LARGEST_VALUE, type LineStyle, readText, readWhole, textChunksOf, writeLines } from "./encoding.ts";
import { faultError } from "./refuse.ts";

function onlyColumn({ columns }: Table, label: string): Column | undefined {
  if (columns.length <= 1) return columns[0];
  throw new KirkeError("usage", `cannot write rows of ${columns.length} columns to ${label} as plain text or bytes`, {
    hint: "Set `format` to csv or jsonl, or select one column.",
  });
}

function writeText(table: Table, file: LocalFile, style: LineStyle, io: FormatContext): Promise<number> {
  const column = onlyColumn(table, file.label);
  const sql = `select ${column ? spelledText(quoteName(column.name), column) : "null"} from (${table.sql})`;
  return writeLines(sql, file, { ...style, after: table.document ? "" : undefined }, io);
}

async function writeBytes(table: Table, { path, label }: LocalFile, io: FormatContext): Promise<number> {
  const column = onlyColumn(table, label);
  if (column && column.type !== "BLOB" && column.type !== "VARCHAR")
    throw new KirkeError("usage", `cannot write ${label}: column "${column.name}" holds ${column.type}, not bytes`);
  const batches = column ? readBytes(io.staging, `select ${quoteName(column.name)} from (${table.sql})`) : [];
  let rows = 0;
  async function* chunks(): AsyncGenerator<Buffer> {
    for await (const { bytes, count } of batches) {
      rows += count;
      yield bytes;
    }
  }
  await writeChunks(path, [chunks()]);
  return rows;
}

/** Such a file has no rows to merge by key, so all that can be done to it is to add to its end. */
function appendOnly(label: string, tail: ExistingFile["tail"]): ExistingFile {
  const refusal = (): never => {
    throw new KirkeError("usage", `cannot merge into ${label}: it is not a table`);
  };
  return { table: refusal, tail };
}

async function openText(given: LocalFile, options: WriteRequest, io: FormatContext): Promise<ExistingFile> {
  const { encoding, ...file } = await asUtf8(given, options.encoding, io);
  const style = { before: missingLineEnd(file.path, options.lineEnding), between: options.lineEnding, encoding };
  return appendOnly(file.label, (table, path) => writeText(table, { ...file, path }, style, io));
}

/** Such text, unlike a string in JSON, may be the source of a JSON document. */
const plainText = (name: string): Column[] => [{ name, type: "VARCHAR" }];

/** A format whose file is one value. Several files make a row each, with a column for the file's name. */
function whole(name: string, value: NonNullable<Format["value"]>): Pick<Format, "read" | "value"> {
  const read: Format["read"] = async (files, options, io) => {
    if (isOneValue(files)) return stageValue(io.staging, await value(files[0]!, options, io), plainText("value"));
    async function* rows(): AsyncGenerator<unknown[]> {
      for (const file of files) yield [{ file: file.label, [name]: await value(file, options, io) }];
    }
    return stageItems(io.staging, rows(), plainText("text"));
  };
  return { value, read };
}

async function* linesOf(
  files: readonly LocalFile[],
  options: ReadOptions,
  io: FormatContext,
): AsyncGenerator<string[]> {
  for (const given of files) {
    const file = await asUtf8(given, options.encoding, io);
    let [rest, line] = ["", 1];
    const split = (text: string): string[] => (line === 1 ? text.replace(/^\uFEFF/, "") : text).split(/\r?\n/);
    for await (const chunk of textChunksOf(file.path, io)) {
      rest += chunk;
      if (rest.length > LARGEST_VALUE)
        throw faultError({ file: file.label, line, reason: `it is longer than ${LARGEST_VALUE / MEBIBYTE} MiB` });
      if (!chunk.includes("\n")) continue;
      const found = split(rest);
      rest = found.pop()!;
      line += found.length;
      yield found;
    }
    if (rest !== "") yield split(rest);
  }
}

export const lines: Format = {
  read: (files, options, io) => stageItems(io.staging, linesOf(files, options, io), plainText("value")),
  write: (table, file, { lineEnding: between, encoding }, io) => writeText(table, file, { between, encoding }, io),
  open: openText,
};

export const text: Format = {
  ...lines,
  ...whole("text", async (file, { encoding }, io) => readText(await asUtf8(file, encoding, io))),
};

export const bytes: Format = {
  ...whole("bytes", async (file) => readWhole(file)),
  write: (table, file, _options, io) => writeBytes(table, file, io),
  open: async (file, _options, io) => appendOnly(file.label, (table, path) => writeBytes(table, { ...file, path }, io)),
};
