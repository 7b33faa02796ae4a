import { stringifyJson } from "../../common/json.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import type { Table } from "../../staging/table.ts";
import { MEBIBYTE } from "../bytes.ts";
import {
  type ExistingFile,
  type Format,
  type FormatContext,
  isOneValue,
  type LocalFile,
  quietly,
  type WriteRequest,
} from "../contract.ts";
import { asUtf8, markOf, readText, writeTexts } from "../encoding.ts";
import { withSchema } from "../fields.ts";
import { KeyCheck, notAList, ownRows, withRecordTexts } from "../own-keys.ts";
import type { RowPlace } from "../refuse.ts";
import { type ParsedRow, stageRows } from "../stage-rows.ts";
import { parseYaml } from "./parse.ts";
import { patchedYaml } from "./patch.ts";
import { toYaml, toYamlDocuments } from "./print.ts";

/** The parser needs about a hundred times a document's size in memory. */
const LARGEST_YAML = 32 * MEBIBYTE;

async function read(files: readonly LocalFile[], options: ReadOptions, io: FormatContext): Promise<Table> {
  let [document, documentPerRow, exact] = [false, false, true];
  const keys = new KeyCheck();
  const batches: (ParsedRow & { line: number })[][] = [];
  for (const file of files) {
    const text = readText(await asUtf8(file, options.encoding, io), LARGEST_YAML);
    const parsed = parseYaml(text, file.label, options, io.notice);
    document = parsed.document && isOneValue(files);
    documentPerRow ||= parsed.documents > 1 && !parsed.hasList && !options.rows;
    if (parsed.documents > 1)
      io.notice(
        `${file.label}: its ${parsed.documents} documents were read as ${parsed.hasList ? "one list of rows" : "a row each"}.`,
      );
    exact &&= !/\.(nan|inf)\b|!!/i.test(text);
    for (const { value } of parsed.rows) keys.add(value);
    batches.push(parsed.rows.map(({ node, ...row }) => ({ ...row, file: file.label })));
  }
  const staged = await stageRows(batches, io, document);
  const texts = batches.values().map((rows) => rows.map(({ value }) => stringifyJson(value)));
  async function* places(): AsyncGenerator<RowPlace[]> {
    for (const rows of batches) yield rows.map(({ file, line, value }) => ({ file, line, raw: stringifyJson(value) }));
  }
  const table = keys.differ ? await withRecordTexts(staged, texts, exact, files.at(-1)!.label, io) : staged;
  return withSchema({ ...table, document, documentPerRow }, options, places, io);
}

async function write(table: Table, file: LocalFile, options: WriteRequest, io: FormatContext): Promise<number> {
  let count = 0;
  async function* texts(): AsyncGenerator<string> {
    for await (const rows of ownRows(table, io)) {
      count += rows.length;
      yield table.documentPerRow ? toYamlDocuments(rows) : toYaml(table.document && count === 1 ? rows[0] : rows);
    }
    if (count === 0) yield "[]\n";
  }
  await writeTexts(file, texts(), options.encoding);
  return count;
}

export const yaml: Format = {
  read,
  write,
  async open(original, options, io) {
    const { encoding, ...file } = await asUtf8(original, options.encoding, io);
    const given = readText(file, LARGEST_YAML);
    const ended = /[\r\n]$/.test(given) ? given : given + (given.includes("\r\n") ? "\r\n" : "\n");
    const parsed = parseYaml(ended, file.label, {});
    if (parsed.document) throw notAList(file.label);
    if (parsed.rows.length === 0 && !given.includes("#")) return undefined;
    const patch: ExistingFile["patch"] = async (table, placement, path) =>
      writeTexts(
        { ...file, path },
        [markOf(original), await patchedYaml(parsed, table, placement, file.label, io)],
        encoding,
      );
    const hasNumbers: ExistingFile["hasNumbers"] = ({ name, key = name }) =>
      parsed.rows.some(({ value }) => typeof Object(value)[key] === "number");
    return { ownKeys: true, table: () => read([file], {}, quietly(io)), hasNumbers, patch };
  },
};
