import { stringifyJson } from "../../common/json.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import type { Table } from "../../staging/table.ts";
import { MEBIBYTE, writeChunks } from "../bytes.ts";
import type { FormatContext, WriteRequest } from "../contract.ts";
import { withSchema } from "../declared.ts";
import { encoded, readText } from "../encoding.ts";
import { type Format, isOneValue, type LocalFile } from "../format.ts";
import { notAList } from "../json/json.ts";
import { KeyCheck, ownRows, withRecordTexts } from "../own-keys.ts";
import type { Place } from "../refuse.ts";
import { stageRows } from "../stage-rows.ts";
import { type Parsed, parseYaml } from "./parse.ts";
import { patchedYaml } from "./patch.ts";
import { toYaml } from "./print.ts";

/** The parser needs about a hundred times a document's size in memory. */
const LARGEST_YAML = 32 * MEBIBYTE;

async function parse(file: LocalFile, options: ReadOptions, io: FormatContext): Promise<Parsed> {
  const text = await readText(file, options.encoding, io, LARGEST_YAML);
  return parseYaml(text, file.label, options, (message) => io.notice(message));
}

async function read(
  files: readonly LocalFile[],
  options: ReadOptions,
  io: FormatContext,
  isTarget = false,
): Promise<Table> {
  let [label, document, exact] = ["", false, true];
  const keys = new KeyCheck();
  const batches: unknown[][] = [];
  async function* values(): AsyncGenerator<unknown[]> {
    for (const file of files) {
      const parsed = await parse(file, options, io);
      [label, document] = [file.label, parsed.document && isOneValue(files)];
      if (parsed.documents > 1 && !isTarget)
        io.notice(
          `${file.label}: its ${parsed.documents} documents were read as one list of rows, and a new YAML file holds them as one list.`,
        );
      exact &&= !/\.(nan|inf)\b|!!/i.test(parsed.text);
      for (const { value } of parsed.rows) keys.add(value);
      batches.push(parsed.rows.map(({ value }) => value));
      yield batches.at(-1)!;
    }
  }
  async function* texts(): AsyncGenerator<string[]> {
    for (const batch of batches) yield batch.map((row) => stringifyJson(row));
  }
  async function* places(): AsyncGenerator<Place[]> {
    for (const file of files) {
      const { rows } = await parse(file, options, io);
      yield rows.map(({ value, line }) => ({ file: file.label, line, raw: stringifyJson(value) }));
    }
  }
  const staged = await stageRows(
    values(),
    () => label,
    io,
    () => document,
  );
  const table = keys.differ ? await withRecordTexts(staged, texts(), exact, label, io) : staged;
  batches.length = 0;
  return withSchema({ ...table, document }, options, places, io);
}

async function write(table: Table, file: LocalFile, options: WriteRequest, io: FormatContext): Promise<number> {
  let count = 0;
  async function* texts(): AsyncGenerator<string> {
    for await (const rows of ownRows(table, io)) {
      count += rows.length;
      yield toYaml(table.document && count === 1 ? rows[0] : rows);
    }
    if (count === 0) yield "[]\n";
  }
  await writeChunks(file.path, [encoded(texts(), options.encoding, file.label)]);
  return count;
}

export const yaml: Format = {
  read,
  write,
  async open(file, options, io) {
    const { encoding } = options;
    const given = await readText(file, encoding, io, LARGEST_YAML);
    const parsed = parseYaml(
      /[\r\n]$/.test(given) ? given : given + (given.includes("\r\n") ? "\r\n" : "\n"),
      file.label,
      {},
    );
    if (parsed.document) throw notAList(file.label);
    if (parsed.rows.length === 0 && !given.includes("#")) return undefined;
    const save = async (path: string, { text, added }: { text: string; added: number }): Promise<number> => {
      await writeChunks(path, [encoded([text], encoding, file.label)]);
      return added;
    };
    return {
      ownKeys: true,
      table: () => read([file], { encoding }, io, true),
      append: async (table, path) => save(path, await patchedYaml(parsed, table, file.label, io)),
      async patch(table, placement, updates, path) {
        await save(path, await patchedYaml(parsed, table, file.label, io, { placement, updates }));
      },
    };
  },
};
