import { readFileSync, statSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { KirkeError } from "../common/error.ts";
import { quoteText } from "../common/quote.ts";
import { chunksOf, MEBIBYTE, readPart, writeChunks } from "./bytes.ts";
import type { FormatContext, LocalFile } from "./contract.ts";
import { faultError, unreadable } from "./refuse.ts";

/** The most that is held in memory as one value: a JSON or YAML document, a line, or a whole file as text or bytes. */
export const LARGEST_VALUE = 256 * MEBIBYTE;

export interface Utf8File extends LocalFile {
  /** The encoding that the original has, if it is another. */
  encoding?: string;
}

async function codecs(encoding: string): Promise<typeof import("iconv-lite").default> {
  const iconv = (await import("iconv-lite")).default;
  if (iconv.encodingExists(encoding)) return iconv;
  throw new KirkeError("usage", `"${encoding}" is not an encoding`, {
    hint: 'Use a name such as "utf-8", "utf-16le", "windows-1252" or "shift_jis".',
  });
}

export const namesUtf8 = (encoding = "utf8"): boolean => /^utf-?8$/i.test(encoding);

const SAMPLE = 32_000;
const WORD = /\p{L}{0,20}[^\p{ASCII}\s]\p{L}{0,20}/gu;
/** From this many different bytes past ASCII on, chardet can tell code pages apart. */
const ENOUGH_LETTERS = 8;

/** The file's first part that is not UTF-8 text. ASCII in UTF-16 is valid UTF-8, but has a NUL beside each letter. */
async function firstOtherPart(path: string, io: FormatContext, headOnly: boolean): Promise<Buffer | undefined> {
  const head = readPart(path, 0, SAMPLE).bytes;
  if (head.subarray(0, 2).includes(0)) return head;
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let last = head;
  try {
    for await (last of chunksOf(path, io)) {
      decoder.decode(last, { stream: true });
      if (headOnly && last.length === MEBIBYTE) return undefined;
    }
    return void decoder.decode();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    return last.subarray(Math.max(0, last.findIndex((byte) => byte >= 0x80) - 1000)).subarray(0, SAMPLE);
  }
}

/** chardet's answer. Alone it would read `Åse` as `Ĺse`, a lone `£` as Japanese, and damaged UTF-8 as `JosÃ©`. */
async function detect(sample: Buffer): Promise<string> {
  const matches = (await import("chardet")).analyse(sample);
  const score = (names: RegExp): number => matches.find(({ name }) => names.test(name))?.confidence ?? 0;
  if (score(/UTF-8/) >= 25) return "UTF-8";
  const { name, confidence } = matches[0]!;
  const letters = new Set(sample.filter((byte) => byte >= 0x80)).size;
  return letters >= ENOUGH_LETTERS || confidence > score(/8859-1$|1252/) + 30 ? name : "windows-1252";
}

/** The file as UTF-8. With `headOnly`, a file that starts as UTF-8 is taken to be so, for its reader to prove. */
export async function asUtf8(
  file: LocalFile,
  given: string | undefined,
  io: FormatContext,
  headOnly = false,
): Promise<Utf8File> {
  const other = namesUtf8(given) ? await firstOtherPart(file.path, io, headOnly) : undefined;
  if (namesUtf8(given) && !other) return file;
  const encoding = given ?? (await detect(other!));
  const decoder = (await codecs(encoding)).getDecoder(encoding);
  let line = 1;
  const words = new Set<string>();
  const checked = (text = ""): string => {
    if (words.size === 0 && !given) for (const [word] of text.matchAll(WORD).take(50)) words.add(`"${word}"`);
    const bad = text.indexOf("\uFFFD");
    line += (bad < 0 ? text : text.slice(0, bad)).split("\n").length - 1;
    if (bad < 0) return text;
    const hint = "Set `encoding` to the one that the file was saved in, or mend the line.";
    throw faultError({ file: file.label, line, reason: `the text is not valid ${encoding}`, hint });
  };
  async function* decoded(): AsyncGenerator<string> {
    for await (const chunk of chunksOf(file.path, io)) yield checked(decoder.write(chunk));
    yield checked(decoder.end());
  }
  const path = io.staging.tempPath();
  await writeChunks(path, [decoded()]);
  const example = words.size > 0 ? `, which gives ${[...words].slice(0, 4).join(", ")}` : "";
  if (!given) io.notice(`${file.label} was read as ${encoding}${example}. \`encoding\` overrides that.`);
  return { ...file, path, encoding };
}

export async function* textChunksOf(path: string, io: FormatContext, start = 0): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  for await (const chunk of chunksOf(path, io, start)) yield decoder.write(chunk);
  yield decoder.end();
}

export function readWhole({ path, label }: LocalFile, limit = LARGEST_VALUE): Buffer {
  if (statSync(path).size <= limit) return readFileSync(path);
  const hint = "JSON Lines, CSV and Parquet files can be of any size.";
  throw unreadable(`${label} as one value`, `it is larger than ${limit / MEBIBYTE} MiB`, hint);
}

/** A whole file's text, less any byte-order mark. */
export const readText = (file: Utf8File, limit?: number): string => new TextDecoder().decode(readWhole(file, limit));

/** The byte-order mark that a file starts with, as text, or else nothing. */
export const markOf = ({ path }: LocalFile): string =>
  /^(efbbbf|fffe|feff|0000feff)/.test(readPart(path, 0, 4).bytes.toString("hex")) ? "\uFEFF" : "";

type Texts = Iterable<string> | AsyncIterable<string>;

/** Text in an encoding. A character that the encoding lacks is an error. */
async function* encoded(texts: Texts, encoding: string | undefined, label: string): AsyncGenerator<string | Buffer> {
  if (!encoding || namesUtf8(encoding)) return yield* texts;
  const iconv = await codecs(encoding);
  const name = encoding.replace(/^utf-?(16|32)$/i, "utf-$1le");
  const survives = (text: string): boolean =>
    iconv.decode(iconv.encode(text, name), name, { stripBOM: false }) === text;
  let line = 1;
  for await (const text of texts) {
    const lines = text.split("\n");
    if (!survives(text)) {
      const bad = lines.findIndex((one) => !survives(one));
      const character = [...lines[bad]!].find((one) => !survives(one));
      const message = `cannot write ${label}: ${encoding} has no "${character}" (new line ${line + bad})`;
      throw new KirkeError("data", message, { hint: "Write the file as UTF-8." });
    }
    line += lines.length - 1;
    yield iconv.encode(text, name);
  }
}

/** Writes text in an encoding, after what the file holds if `flags` is "a". */
export const writeTexts = (file: LocalFile, texts: Texts, encoding: string | undefined, flags?: "a"): Promise<void> =>
  writeChunks(file.path, [encoded(texts, encoding, file.label)], flags);

export interface LineStyle {
  /** What comes before the first row, between two, and after the last. With `after`, `between` only separates. */
  before?: string;
  between?: string;
  after?: string;
  encoding?: string;
  /** DuckDB's settings for the fields of a row. Without them a row is one text, which is written as it is. */
  fields?: string;
}

/** Writes a query's rows of text, by default one to a line. Gives their number. */
export async function writeLines(sql: string, file: LocalFile, style: LineStyle, io: FormatContext): Promise<number> {
  const { before = "", between = "\n", after, encoding, fields = "header false, quote '', escape ''" } = style;
  const direct = namesUtf8(encoding) && (before === "" || after !== undefined);
  const path = direct ? file.path : io.staging.tempPath();
  const around = after === undefined ? "" : `, prefix ${quoteText(direct ? before : "")}, suffix ${quoteText(after)}`;
  const rows = await io.staging.run(`copy (${sql}) to ${quoteText(path)} (format csv, ${fields},
    new_line ${quoteText(between)}, compression 'none', use_tmp_file false${around})`);
  if (direct) return rows;
  const body = namesUtf8(encoding) ? chunksOf(path, io) : encoded(textChunksOf(path, io), encoding, file.label);
  await writeChunks(file.path, [encoded([before], encoding, file.label), body]);
  return rows;
}
