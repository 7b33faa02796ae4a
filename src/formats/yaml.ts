import { isSeq, LineCounter, parseAllDocuments, type ScalarTag, stringify, type Tags } from "yaml";
import type { Io, WriteRequest } from "../connectors/connector.ts";
import { Decimal, exactNumber } from "../graph/decimal.ts";
import { KirkeError, messageOf } from "../graph/error.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { stringifyJson } from "../graph/json.ts";
import { readRows } from "../staging/read-rows.ts";
import type { Table } from "../staging/table.ts";
import { MEBIBYTE, writeChunks } from "./bytes.ts";
import { withSchema } from "./declared.ts";
import { encoded, readText } from "./encoding.ts";
import { type Format, isOneValue, type LocalFile } from "./format.ts";
import { notAList } from "./json/json.ts";
import { faultError, type Place } from "./refuse.ts";
import { rowsAt, stageRows } from "./stage-rows.ts";

/** The parser needs about a hundred times a document's size in memory. */
const LARGEST_YAML = 32 * MEBIBYTE;

const NUMBER_TAG = /:(int|float)$/;

/** The core schema's numbers, with every digit kept. One such as `007` or `1E5` is a code, and stays as it is written. */
function exactTags(tags: Tags): Tags {
  return tags.map((tag) => {
    if (typeof tag === "string" || !NUMBER_TAG.test(tag.tag) || tag.collection) return tag;
    const resolve: ScalarTag["resolve"] = (text, onError, options) => {
      if (/^[-+]?0\d|^\+\d+$|^\d+[eE]\d+$/.test(text)) return text;
      if (/^0[xo]/.test(text)) return exactNumber(String(BigInt(text)));
      if (!/^[-+]?[\d.]*\d[\d.]*([eE][-+]?\d+)?$/.test(text)) return tag.resolve(text, onError, options);
      return exactNumber(
        text
          .replace(/^\+/, "")
          .replace(/^(-?)\./, "$10.")
          .replace(/\.(?!\d)/, ""),
      );
    };
    return { ...tag, resolve };
  });
}

const decimalTag: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  identify: (value) => value instanceof Decimal,
  resolve: (text) => text,
  stringify: ({ value }) => String(value),
};

interface Parsed {
  rows: { value: unknown; line: number }[];
  /** The file is one document that is not a list. */
  document: boolean;
}

async function parse(file: LocalFile, options: ReadOptions, io: Io): Promise<Parsed> {
  const lineCounter = new LineCounter();
  const text = await readText(file, options.encoding, io, LARGEST_YAML);
  const settings = {
    lineCounter,
    customTags: exactTags,
    merge: true,
    prettyErrors: false,
    logLevel: "silent",
  } as const;
  const documents = parseAllDocuments(text.replace(/\r(?!\n)/g, "\n"), settings).filter(
    ({ contents, errors }) => errors.length > 0 || contents?.range[0] !== contents?.range[1],
  );
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  const rows = documents.flatMap((document) => {
    const { contents, errors, warnings } = document;
    if (errors[0]) throw faultError({ file: file.label, line: lineAt(errors[0].pos[0]), reason: errors[0].message });
    const unknown = warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
    if (unknown)
      io.notice(
        `${file.label}, line ${lineAt(unknown.pos[0])}: kept the value and dropped its tag (${unknown.message}).`,
      );
    let value: unknown;
    try {
      value = document.toJS({ maxAliasCount: 10_000 });
    } catch (cause) {
      throw new KirkeError("data", `cannot read ${file.label}: ${messageOf(cause)}`, { cause });
    }
    const list = options.rows ? document.getIn(options.rows.split("."), true) : contents;
    const nodes = isSeq(list) ? (list.items as { range?: number[] }[]) : [];
    return rowsAt(value, options, file.label).map((row, index) => ({
      value: row,
      line: lineAt(nodes[index]?.range?.[0] ?? contents?.range[0]),
    }));
  });
  return { rows, document: documents.length === 1 && !options.rows && !isSeq(documents[0]!.contents) };
}

async function read(files: readonly LocalFile[], options: ReadOptions, io: Io): Promise<Table> {
  let [label, document] = ["", false];
  async function* values(): AsyncGenerator<unknown[]> {
    for (const file of files) {
      const parsed = await parse(file, options, io);
      [label, document] = [file.label, parsed.document && isOneValue(files)];
      yield parsed.rows.map(({ value }) => value);
    }
  }
  async function* places(): AsyncGenerator<Place[]> {
    for (const file of files) {
      const { rows } = await parse(file, options, io);
      yield rows.map(({ value, line }) => ({ file: file.label, line, raw: stringifyJson(value) }));
    }
  }
  const table = await stageRows(
    values(),
    () => label,
    io,
    () => document,
  );
  return withSchema({ ...table, document }, options, places, io);
}

// Text such as `NO` and `2024-01-05` is quoted, since the many readers of YAML 1.1 would take it for something else.
const toYaml = (value: unknown): string =>
  stringify(value, {
    compat: "yaml-1.1",
    customTags: (tags) => [decimalTag, ...tags, "binary"],
    aliasDuplicateObjects: false,
    lineWidth: 0,
    blockQuote: false,
    doubleQuotedAsJSON: true,
  });

async function write(table: Table, file: LocalFile, options: WriteRequest, io: Io, before = ""): Promise<number> {
  let count = 0;
  async function* texts(): AsyncGenerator<string> {
    yield before;
    for await (const { rows } of readRows(io.staging, table)) {
      count += rows.length;
      yield toYaml(table.document && count === 1 ? rows[0] : rows);
    }
    if (count === 0 && before === "") yield "[]\n";
  }
  await writeChunks(file.path, [encoded(texts(), options.encoding, file.label)]);
  return count;
}

export const yaml: Format = {
  read,
  write: (table, file, options, io) => write(table, file, options, io),
  async open(file, options, io) {
    const { encoding } = options;
    const [text, { rows, document }] = [await readText(file, encoding, io), await parse(file, { encoding }, io)];
    if (document) throw notAList(file.label);
    if (rows.length === 0) return undefined;
    // Items can follow a list in block style at the left margin, which keeps the file's comments.
    const isOpenList =
      text
        .split("\n")
        .every((line, index) => /^(-\s|-$|\s|#|$)/.test(line) || (index === 0 && line.trim() === "---")) &&
      /^-(\s|$)/m.test(text);
    const before = text.endsWith("\n") ? text : `${text}\n`;
    return {
      table: () => read([file], { encoding }, io),
      append: isOpenList ? (table, path) => write(table, { ...file, path }, options, io, before) : undefined,
      rewrite: (table, path) => write(table, { ...file, path }, options, io),
    };
  },
};
