import { constants } from "node:fs";
import { copyFile, truncate } from "node:fs/promises";
import { KirkeError } from "../../common/error.ts";
import { parseJson, stringifyJson } from "../../common/json.ts";
import { recordJson } from "../../staging/row-json.ts";
import type { Table } from "../../staging/table.ts";
import { chunksOf, missingLineEnd, readPart, writeChunks } from "../bytes.ts";
import type { ExistingFile, Format, FormatContext, LocalFile, Placement, WriteRequest } from "../contract.ts";
import { asUtf8, type LineStyle, markOf, readText, writeLines, writeTexts } from "../encoding.ts";
import { notAList, placedValues, type Span, withEdits } from "../own-keys.ts";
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
  const edits: Span[] = [];
  let added = "";
  for (const [name, { text }] of memberSpans(given)) {
    const member = own.get(name);
    if (!member) added += `,${space}${JSON.stringify(name)}:${space && " "}${text}`;
    else if (!key.includes(name) && plain(member.text) !== plain(text)) edits.push({ ...member, text });
  }
  return withEdits(old, [...edits, { start: end, end, text: added }]);
}

const numbersIn =
  (json: string): ExistingFile["hasNumbers"] =>
  ({ name, key = name }) =>
    new RegExp(`${RegExp.escape(JSON.stringify(key))}\\s*:\\s*-?\\d`).test(json);

/** The texts of a file's items, in batches. */
type Items = () => AsyncIterable<string[]> | Iterable<string[]>;

/** A file's items with the new rows in their places, as JSON texts in batches. */
async function* patchedItems(
  items: Items,
  rows: Table,
  placement: Placement,
  io: FormatContext,
): AsyncGenerator<string[]> {
  const edits = placedValues<string>({ type: "VARCHAR", sql: linesOf(rows) }, placement, io);
  try {
    let { value: edit } = await edits.next();
    let row = 0;
    for await (const batch of items()) {
      for (const [at, old] of batch.entries()) {
        if (++row !== edit?.[1]) continue;
        batch[at] = updated(old, edit[0], placement.key);
        if (batch[at] !== old) placement.onUpdate?.(() => parseItem(batch[at]!).value);
        edit = (await edits.next()).value;
      }
      yield batch;
    }
    const added: string[] = edit ? [edit[0]] : [];
    for await (const [text] of edits) if (added.push(text) === 2048) yield added.splice(0);
    yield added;
  } finally {
    await edits.return(undefined);
  }
}

const linesOf = (table: Table): string => `select ${recordJson(table)} as value from (${table.sql})`;

async function writeList(
  table: Table,
  file: LocalFile,
  { encoding }: WriteRequest,
  io: FormatContext,
  before = "[",
  after = "]",
): Promise<number> {
  const style = { before: `${before}\n`, between: ",\n", after: `\n${after}\n`, encoding };
  const rows = await writeLines(linesOf(table), file, style, io);
  if (rows === 0) await writeTexts(file, [`${before}${after}\n`], encoding);
  return rows;
}

async function writeJson(table: Table, file: LocalFile, options: WriteRequest, io: FormatContext): Promise<number> {
  const lines = table.document ? await io.staging.texts(`${linesOf(table)} limit 2`) : [];
  if (lines.length !== 1) return writeList(table, file, options, io);
  await writeTexts(file, [`${stringifyJson(parseJson(lines[0]![0]!), 2)}\n`], options.encoding);
  return 1;
}

/** Adds and merges by writing the items again as they are written, but for the values that change. */
function patching(items: Items, style: LineStyle, file: LocalFile, io: FormatContext): ExistingFile["patch"] {
  const { before = "", between = "", after = "", encoding } = style;
  return (rows, placement, path) => {
    async function* texts(): AsyncGenerator<string> {
      let separator = "";
      yield markOf(file) + before;
      for await (const batch of patchedItems(items, rows, placement, io)) {
        if (batch.length === 0) continue;
        yield separator + batch.join(between);
        separator = between;
      }
      yield after;
    }
    return writeTexts({ ...file, path }, texts(), encoding);
  };
}

async function open(
  given: LocalFile,
  lines: boolean,
  options: WriteRequest,
  io: FormatContext,
): Promise<ExistingFile | undefined> {
  const file = await asUtf8(given, options.encoding, io);
  const framing = framingOf(file, lines);
  const { bytes, size } = readPart(file.path, -4096, 4096);
  const end = bytes.toString("latin1").trimEnd();
  if (size === bytes.length && /^(\xef\xbb\xbf)?\s*(\[\s*\])?$/.test(end)) return undefined;
  if (framing === "documents") throw notAList(file.label);
  const table = (): Promise<Table> => readJson([file], lines, {}, io);
  async function* items(): AsyncGenerator<string[]> {
    for await (const batch of readJsonItems(file, framing, io)) yield batch.map(({ raw }) => raw);
  }
  const { encoding, label } = file;
  const shared = { ownKeys: true, table, hasNumbers: numbersIn(bytes.toString()) };
  if (framing === "lines") {
    const between = options.lineEnding ?? (bytes.includes("\r\n") ? "\r\n" : "\n");
    const style = { before: missingLineEnd(file.path, between), between, encoding };
    const tail: ExistingFile["tail"] = (rows, path) => writeLines(linesOf(rows), { path, label }, style, io);
    return { ...shared, tail, patch: patching(items, { between, after: between, encoding }, given, io) };
  }
  const space = /\[(\s*)/.exec(readPart(file.path, 0, 4096).bytes.toString("latin1"))![1]!;
  const layout = { before: `[${space}`, between: `,${space}`, after: `${space.replace(/[ \t]+$/, "")}]\n`, encoding };
  const patch = patching(items, layout, given, io);
  const append = async (rows: Table, path: string): Promise<number> => {
    const tail = { ...file, path: io.staging.tempPath() };
    const count = await writeList(rows, tail, {}, io, ",");
    await copyFile(file.path, path, constants.COPYFILE_FICLONE);
    if (count === 0) return 0;
    await truncate(path, size - bytes.length + end.slice(0, -1).trimEnd().length);
    await writeChunks(path, [chunksOf(tail.path, io)], "a");
    return count;
  };
  return { ...shared, patch, append: end.endsWith("]") && !encoding ? append : undefined };
}

export const json: Format = {
  read: (files, options, io) => readJson(files, false, options, io),
  write: writeJson,
  open: (file, options, io) => open(file, false, options, io),
};

export const jsonLines: Format = {
  read: (files, options, io) => readJson(files, true, options, io),
  write: (table, file, { lineEnding: between, encoding }, io) =>
    writeLines(linesOf(table), file, { between, encoding }, io),
  open: (file, options, io) => open(file, true, options, io),
};

const isCollection = (text: string): boolean => /"type"\s*:\s*"FeatureCollection"/.test(text);

/** JSON whose rows are the features of a FeatureCollection. */
export const geoJson: Format = {
  async read(files, options, io) {
    if (options.rows !== undefined || !isCollection(readText(await asUtf8(files[0]!, options.encoding, io))))
      return json.read(files, options, io);
    io.notice(`${files[0]!.label}: took its features as the rows. \`rows: ""\` reads the whole document.`);
    return json.read(files, { ...options, rows: "features" }, io);
  },
  write(table, file, options, io) {
    const isFeature = ["type", "geometry"].every((key) => table.columns.some(({ name }) => name === key));
    if (table.document || (!isFeature && table.columns.length > 0)) return writeJson(table, file, options, io);
    return writeList(table, file, options, io, '{"type":"FeatureCollection","features":[', "]}");
  },
  async open(given, options, io) {
    const { encoding, ...file } = await asUtf8(given, options.encoding, io);
    const text = readText(file);
    if (!isCollection(text)) return json.open(given, options, io);
    const table = await json.read([file], { rows: "features" }, io);
    const list = /^\s*\{/.test(text) && memberSpans(text).get("features");
    if (!list) throw new KirkeError("data", `cannot add rows to ${file.label}: it is not one FeatureCollection`);
    const [before, after] = [`${text.slice(0, list.start)}[\n`, `\n]${text.slice(list.end)}`];
    const features = (): string[][] => [list.text === "null" ? [] : spansOf(list.text).map((part) => part.text)];
    const patch = patching(features, { before, between: ",\n", after, encoding }, given, io);
    return { ownKeys: true, table: async () => table, patch };
  },
};
