import { isAscii, isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import type { Io } from "../connectors/connector.ts";
import { KirkeError } from "../graph/error.ts";
import { chunksOf, MEBIBYTE, writeChunks } from "./bytes.ts";
import type { LocalFile } from "./format.ts";

/** The most that is held in memory as one value: a JSON or YAML document, a line, or a whole file as text or bytes. */
export const LARGEST_VALUE = 256 * MEBIBYTE;

export interface Utf8File extends LocalFile {
  /** The encoding that the original has, if it is another. */
  encoding?: string;
}

type Iconv = typeof import("iconv-lite").default;

async function codecs(encoding: string): Promise<Iconv> {
  const iconv = (await import("iconv-lite")).default;
  if (iconv.encodingExists(encoding)) return iconv;
  throw new KirkeError("usage", `"${encoding}" is not an encoding`, {
    hint: 'Use a name such as "utf-8", "utf-16le", "windows-1252" or "shift_jis".',
  });
}

export const namesUtf8 = (encoding = "utf8"): boolean => /^utf-?8$/i.test(encoding);

/** The first stretch of the file that is not UTF-8 text, after the last before it that is more than ASCII. */
async function foreignBytes(path: string, io: Io, headOnly: boolean): Promise<Buffer | undefined> {
  let rest: Buffer | undefined;
  let earlier: Buffer = Buffer.alloc(0);
  for await (const chunk of chunksOf(path, io)) {
    // ASCII in UTF-16 is valid UTF-8, with a NUL beside each letter.
    if (!rest && /^(?:[^\0]\0){2}|^(?:\0[^\0]){2}/.test(chunk.toString("latin1", 0, 4))) return chunk;
    const bytes: Buffer = rest?.length ? Buffer.concat([rest, chunk]) : chunk;
    let end = bytes.length;
    while (end > bytes.length - 4 && bytes[end - 1]! >= 0x80 && bytes[--end]! < 0xc0);
    if (!isUtf8(bytes.subarray(0, end))) return Buffer.concat([earlier, bytes]);
    if (!isAscii(bytes)) earlier = bytes.subarray(0, end);
    rest = bytes.subarray(end);
    if (headOnly && chunk.length === MEBIBYTE) return undefined;
  }
  return rest && !isUtf8(rest) ? Buffer.concat([earlier, rest]) : undefined;
}

/** chardet's best match, if that is clearly ahead of Windows-1252. */
async function detect(bytes: Buffer): Promise<string> {
  const { analyse } = await import("chardet");
  const start = bytes.subarray(0, 1000).includes(0) ? 0 : bytes.findIndex((byte) => byte >= 0x80) - 1000;
  const sample = bytes.subarray(Math.max(0, start)).subarray(0, 32_000);
  const matches = analyse(sample);
  // Other encodings seldom pass for UTF-8 by chance, so a file that partly does is damaged UTF-8.
  if (matches.some(({ name, confidence }) => name === "UTF-8" && confidence >= 25)) return "UTF-8";
  const western = matches.find(({ name }) => name === "ISO-8859-1" || name === "windows-1252")?.confidence ?? 0;
  // A few accents among ASCII fit any Latin code page, so another must be far likelier than the commonest one.
  if (matches[0]!.confidence > western + 30) return matches[0]!.name;
  // In a short file, the ASCII around Greek, Cyrillic, Arabic or Hebrew words hides them.
  const words = sample.toString("latin1").match(/[\x80-\xff]{4,}/g) ?? [];
  const [{ name = "" } = {}] = analyse(Buffer.from(words.join(" "), "latin1"));
  return /8859-[5-8]|125[1356]/.test(name) ? name : "windows-1252";
}

/** The file as UTF-8. With `headOnly`, a file that starts as UTF-8 is taken to be so, for its reader to prove. */
export async function asUtf8(file: LocalFile, given: string | undefined, io: Io, headOnly = false): Promise<Utf8File> {
  const foreign = namesUtf8(given) ? await foreignBytes(file.path, io, headOnly) : undefined;
  if (namesUtf8(given) && !foreign) return file;
  const encoding = given ?? (await detect(foreign!));
  const decoder = (await codecs(encoding)).getDecoder(encoding);
  let line = 1;
  let word: string | undefined;
  const checked = (text = ""): string => {
    word ??= /\p{L}{0,20}[^\p{ASCII}\s]\p{L}{0,20}/u.exec(text)?.[0];
    const bad = text.indexOf("\uFFFD");
    line += (bad < 0 ? text : text.slice(0, bad)).split("\n").length - 1;
    if (bad < 0) return text;
    throw new KirkeError("data", `${file.label}, line ${line}: the text is not valid ${encoding}`, {
      hint: "Set `encoding` to the one that the file was saved in, or mend the line.",
    });
  };
  async function* decoded(): AsyncGenerator<string> {
    for await (const chunk of chunksOf(file.path, io)) yield checked(decoder.write(chunk));
    yield checked(decoder.end());
  }
  const path = io.staging.tempPath();
  await writeChunks(path, [decoded()]);
  const example = word ? `, which gives "${word}"` : "";
  if (!given) io.notice(`${file.label} was read as ${encoding}${example}. \`encoding\` overrides that.`);
  return { ...file, path, encoding };
}

export async function* textChunksOf(path: string, io: Io, start = 0): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  for await (const chunk of chunksOf(path, io, start)) yield decoder.write(chunk);
  yield decoder.end();
}

export function readWhole({ path, label }: LocalFile, limit = LARGEST_VALUE): Buffer {
  if (statSync(path).size <= limit) return readFileSync(path);
  throw new KirkeError("data", `cannot read ${label} as one value: it is larger than ${limit / MEBIBYTE} MiB`, {
    hint: "JSON Lines, CSV and Parquet files can be of any size.",
  });
}

/** A whole file's text, less any byte-order mark. */
export async function readText(file: LocalFile, encoding: string | undefined, io: Io, limit?: number): Promise<string> {
  return new TextDecoder().decode(readWhole(await asUtf8(file, encoding, io), limit));
}

/** Text in an encoding. A character that the encoding lacks is an error. */
export async function* encoded(
  texts: Iterable<string> | AsyncIterable<string>,
  encoding: string | undefined,
  label: string,
): AsyncGenerator<string | Buffer> {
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
      throw new KirkeError(
        "data",
        `cannot write ${label}: ${encoding} has no "${character}" (new line ${line + bad})`,
        {
          hint: "Write the file as UTF-8.",
        },
      );
    }
    line += lines.length - 1;
    yield iconv.encode(text, name);
  }
}
