import { constants } from "node:fs";
import { copyFile, truncate } from "node:fs/promises";
import { KirkeError } from "../../common/error.ts";
import { parseJson, stringifyJson } from "../../common/json.ts";
import { readColumns } from "../../staging/read-rows.ts";
import { recordJson } from "../../staging/row-json.ts";
import type { Table } from "../../staging/table.ts";
import { chunksOf, missingLineEnd, readPart, writeChunks } from "../bytes.ts";
import type { ExistingFile, Format, FormatContext, LocalFile, WriteRequest } from "../contract.ts";
import { asUtf8, encoded, readText } from "../encoding.ts";
import { appending, type Placement, type Updates } from "../merge.ts";
import { writeLines } from "../write-lines.ts";
import { framingOf, parseItem, readJsonItems } from "./items.ts";
import { readJson } from "./read.ts";
import { memberSpans, spansOf } from "./source.ts";

const plain = (json: string): string => stringifyJson(parseItem(json).value);

/** An object's text with the members of another. What has the same value already stays as it is written. */
function updated(old: string, given: string, key: readonly string[]): string {
  if (!old.startsWith("{") || !given.startsWith("{")) return old;
  const own = memberSpans(old);
  const end = old.slice(0, old.lastIndexOf("}")).trimEnd().length;
  const space = /^\{(\s*)/.exec(old)![1]!;
  const edits: { start: number; end: number; text: string }[] = [];
  let added = "";
  for (const [name, { text }] of memberSpans(given)) {
    const member = own.get(name);
    if (!member) added += `,${space}${JSON.stringify(name)}:${space && " "}${text}`;
    else if (!key.includes(name) && plain(member.text) !== plain(text)) edits.push({ ...member, text });
  }
  return [{ start: end, end, text: added }, ...edits.sort((a, b) => b.start - a.start)].reduce(
    (json, edit) => json.slice(0, edit.start) + edit.text + json.slice(edit.end),
    old,
  );
}

async function* editsOf(
  rows: Table,
  placement: Placement,
  io: FormatContext,
): AsyncGenerator<[row: number | null, text: string]> {
  const texts = {
    columns: [{ name: "text", type: "VARCHAR" }],
    sql: `select ${recordJson(rows)} as text from (${rows.sql})`,
  };
  for await (const { columns, count } of readColumns(io.staging, placement.place(texts)))
    for (let at = 0; at < count; at++) yield [columns[1]![at] as number | null, columns[0]![at] as string];
}

/** A file's items with the new rows in their places, as JSON texts in batches. */
export async function* patchedItems(
  items: AsyncIterable<string[]> | Iterable<string[]>,
  rows: Table,
  placement: Placement,
  updates: Updates,
  io: FormatContext,
): AsyncGenerator<string[]> {
  const edits = editsOf(rows, placement, io);
  try {
    let { value: edit } = await edits.next();
    let row = 0;
    for await (const batch of items) {
      for (const [at, old] of batch.entries()) {
        if (++row !== edit?.[0]) continue;
        batch[at] = updated(old, edit[1], placement.key);
        if (batch[at] !== old) updates.add(() => parseItem(batch[at]!).value);
        edit = (await edits.next()).value;
      }
      yield batch;
    }
    const added: string[] = edit ? [edit[1]] : [];
    for await (const [, text] of edits) if (added.push(text) === 2048) yield added.splice(0);
    yield added;
  } finally {
    await edits.return(undefined);
  }
}

const linesOf = (table: Table): string => `select ${recordJson(table)} from (${table.sql})`;

async function writeJsonLines(
  table: Table,
  file: LocalFile,
  options: WriteRequest,
  io: FormatContext,
  before = "",
): Promise<number> {
  return writeLines(linesOf(table), file, { before, between: options.lineEnding, encoding: options.encoding }, io);
}

async function writeList(
  table: Table,
  file: LocalFile,
  { encoding }: WriteRequest,
  io: FormatContext,
  before = "[",
  after = "]",
): Promise<number> {
  const rows = await writeLines(
    linesOf(table),
    file,
    { before: `${before}\n`, between: ",\n", after: `\n${after}\n`, encoding },
    io,
  );
  if (rows === 0) await writeChunks(file.path, [encoded([`${before}${after}\n`], encoding, file.label)]);
  return rows;
}

async function writeJson(table: Table, file: LocalFile, options: WriteRequest, io: FormatContext): Promise<number> {
  const lines = table.document ? await io.staging.texts(`${linesOf(table)} limit 2`) : [];
  if (lines.length !== 1) return writeList(table, file, options, io);
  await writeChunks(file.path, [
    encoded([`${stringifyJson(parseJson(lines[0]![0]!), 2)}\n`], options.encoding, file.label),
  ]);
  return 1;
}

export function notAList(label: string): KirkeError {
  return new KirkeError("data", `cannot add rows to ${label}: it holds a document, not a list`, {
    hint: "Read it, change it in a task and write the whole of it back.",
  });
}

/** What lies around a file's items and between them. */
interface Layout {
  before: string;
  between: string;
  after: string;
  encoding?: string;
}

/** Adds and merges by writing the items again as they are written, but for the values that change. */
function patching(
  items: () => AsyncIterable<string[]> | Iterable<string[]>,
  { before, between, after, encoding }: Layout,
  label: string,
  io: FormatContext,
): Required<Pick<ExistingFile, "ownKeys" | "patch" | "append">> {
  const patch: ExistingFile["patch"] = (rows, placement, updates, path) => {
    async function* texts(): AsyncGenerator<string> {
      let separator = "";
      yield before;
      for await (const batch of patchedItems(items(), rows, placement, updates, io)) {
        if (batch.length === 0) continue;
        yield separator + batch.join(between);
        separator = between;
      }
      yield after;
    }
    return writeChunks(path, [encoded(texts(), encoding, label)]);
  };
  return { ownKeys: true, patch, append: appending(patch, io) };
}

async function open(
  given: LocalFile,
  lines: boolean,
  request: WriteRequest,
  io: FormatContext,
): Promise<ExistingFile | undefined> {
  const file = await asUtf8(given, request.encoding, io);
  const options = { ...request, encoding: file.encoding };
  const framing = framingOf(file, lines);
  const { bytes, size } = readPart(file.path, -4096, 4096);
  const end = bytes.toString("latin1").trimEnd();
  if (size === bytes.length && /^(\xef\xbb\xbf)?\s*(\[\s*\])?$/.test(end)) return undefined;
  if (framing === "documents") throw notAList(file.label);
  const table = (): Promise<Table> => readJson([file], lines, {}, io);
  async function* items(): AsyncGenerator<string[]> {
    for await (const batch of readJsonItems(file, framing, io)) yield batch.map(({ raw }) => raw);
  }
  const { encoding } = file;
  if (framing === "lines") {
    const lineEnding = options.lineEnding ?? (bytes.includes("\r\n") ? "\r\n" : "\n");
    return {
      ...patching(items, { before: "", between: lineEnding, after: lineEnding, encoding }, file.label, io),
      table,
      tail: (rows, path) =>
        writeJsonLines(rows, { ...file, path }, { ...options, lineEnding }, io, missingLineEnd(file.path, lineEnding)),
    };
  }
  const space = /\[(\s*)/.exec(readPart(file.path, 0, 4096).bytes.toString("latin1"))![1]!;
  const layout = { before: `[${space}`, between: `,${space}`, after: `${space.replace(/[ \t]+$/, "")}]\n`, encoding };
  const patched = patching(items, layout, file.label, io);
  const append = async (rows: Table, path: string): Promise<number> => {
    const tail = { ...file, path: io.staging.tempPath() };
    const count = await writeList(rows, tail, {}, io, ",");
    await copyFile(file.path, path, constants.COPYFILE_FICLONE);
    if (count === 0) return 0;
    await truncate(path, size - bytes.length + end.slice(0, -1).trimEnd().length);
    await writeChunks(path, [chunksOf(tail.path, io)], "a");
    return count;
  };
  return { ...patched, table, append: end.endsWith("]") && !encoding ? append : patched.append };
}

export const json: Format = {
  read: (files, options, io) => readJson(files, false, options, io),
  write: writeJson,
  open: (file, options, io) => open(file, false, options, io),
};

export const jsonLines: Format = {
  read: (files, options, io) => readJson(files, true, options, io),
  write: (table, file, options, io) => writeJsonLines(table, file, options, io),
  open: (file, options, io) => open(file, true, options, io),
};

async function isCollection(file: LocalFile, encoding: string | undefined, io: FormatContext): Promise<boolean> {
  return /"type"\s*:\s*"FeatureCollection"/.test(await readText(file, encoding, io));
}

/** JSON whose rows are the features of a FeatureCollection. */
export const geoJson: Format = {
  async read(files, options, io) {
    if (options.rows !== undefined || !(await isCollection(files[0]!, options.encoding, io)))
      return json.read(files, options, io);
    io.notice(`${files[0]!.label}: took its features as the rows. \`rows: ""\` reads the whole document.`);
    return json.read(files, { ...options, rows: "features" }, io);
  },
  write(table, file, options, io) {
    const isFeature = ["type", "geometry"].every((key) => table.columns.some(({ name }) => name === key));
    if (table.document || (!isFeature && table.columns.length > 0)) return writeJson(table, file, options, io);
    return writeList(table, file, options, io, '{"type":"FeatureCollection","features":[', "]}");
  },
  async open(file, options, io) {
    if (!(await isCollection(file, options.encoding, io))) return json.open(file, options, io);
    const text = await readText(file, options.encoding, io);
    const table = await json.read([file], { rows: "features", encoding: options.encoding }, io);
    const list = memberSpans(text).get("features")!;
    const [before, after] = [`${text.slice(0, list.start)}[\n`, `\n]${text.slice(list.end)}`];
    const features = (): string[][] => [list.text === "null" ? [] : spansOf(list.text).map((part) => part.text)];
    return {
      ...patching(features, { before, between: ",\n", after, encoding: options.encoding }, file.label, io),
      table: async () => table,
    };
  },
};
