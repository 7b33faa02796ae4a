import { createWriteStream } from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { crc32 } from "node:zlib";
import yauzl, { type Entry, type ZipFile } from "yauzl";
import { type Chunks, MEBIBYTE, readPart } from "../bytes.ts";
import type { FormatContext, LocalFile } from "../contract.ts";
import { LARGEST_VALUE } from "../encoding.ts";
import { unreadable } from "../refuse.ts";

const REPAIR = "Get a new copy, or let a spreadsheet program repair it.";
const LARGEST_UNPACKED = 2048 * MEBIBYTE;

/** The parts of a workbook, which is a zip file. Their names ignore case. */
export interface Archive {
  label: string;
  names: string[];
  has(name: string): boolean;
  bytes(name: string, limit?: number): AsyncGenerator<Buffer>;
  text(name: string): Promise<string>;
}

function archiveOf(zip: ZipFile, listed: readonly Entry[], label: string, signal: AbortSignal): Archive {
  const files = listed.filter(({ fileName }) => !fileName.endsWith("/"));
  const entries = new Map(files.map((entry) => [entry.fileName.toLowerCase(), entry]));

  /** The zip reader checks the number of a part's bytes against its entry, but not their checksum. */
  async function* bytes(name: string, limit = LARGEST_UNPACKED): AsyncGenerator<Buffer> {
    const entry = entries.get(name.toLowerCase());
    if (!entry) throw unreadable(label, `it is not a workbook, or its ${name} is missing`);
    if (entry.uncompressedSize > limit)
      throw unreadable(label, `its ${name} unpacks to more than ${limit / MEBIBYTE} MiB`);
    try {
      let checksum = 0;
      for await (const chunk of await zip.openReadStreamPromise(entry)) {
        signal.throwIfAborted();
        checksum = crc32(chunk, checksum);
        yield chunk;
      }
      if (checksum !== entry.crc32) throw new Error("the checksum differs");
    } catch (cause) {
      if (signal.aborted) throw cause;
      throw unreadable(label, `it is damaged: its ${name} cannot be unpacked`, REPAIR);
    }
  }

  return {
    label,
    names: [...entries.values()].map(({ fileName }) => fileName),
    has: (name) => entries.has(name.toLowerCase()),
    bytes,
    text: async (name) => Buffer.concat(await Array.fromAsync(bytes(name, LARGEST_VALUE))).toString(),
  };
}

export async function withArchive<T>(
  { path, label }: LocalFile,
  io: FormatContext,
  use: (archive: Archive) => Promise<T>,
): Promise<T> {
  if (readPart(path, 0, 4).bytes.toString("hex") === "d0cf11e0")
    throw unreadable(label, "it has a password, or is in the old .xls format", "Save it as .xlsx with no password.");
  const damaged = (cause: unknown): never => {
    if ((cause as NodeJS.ErrnoException).syscall) throw cause;
    const { bytes, size } = readPart(path, 0, 2);
    if (size === 0) throw unreadable(label, "it is empty");
    if (bytes.toString() === "PK") throw unreadable(label, "it is damaged or cut short", REPAIR);
    const hint = "If it is text under another name, set `format` (--format), such as to csv.";
    throw unreadable(label, "it is not a workbook", hint);
  };
  const zip = await yauzl.openPromise(path, { autoClose: false }).catch(damaged);
  try {
    const entries = await Array.fromAsync(zip.eachEntry()).catch(damaged);
    if (entries.reduce((sum, { uncompressedSize }) => sum + uncompressedSize, 0) > LARGEST_UNPACKED)
      throw unreadable(label, `it unpacks to more than ${LARGEST_UNPACKED / MEBIBYTE} MiB`, "Save the sheet as CSV.");
    return await use(archiveOf(zip, entries, label, io.signal));
  } finally {
    zip.close();
  }
}

/** Writes a zip file whose bytes depend on its parts alone. */
export async function writeArchive(path: string, parts: ReadonlyMap<string, Chunks>): Promise<void> {
  const zip = new (await import("yazl")).default.ZipFile();
  const output = zip.outputStream as Readable;
  const settings = { mtime: new Date(2000, 0, 1), forceDosTimestamp: true, compressionLevel: 3 };
  const fail = (error: Error): unknown => output.destroy(error);
  zip.on("error", fail);
  for (const [name, chunks] of parts) {
    const open = (): Readable => Readable.from(chunks, { objectMode: false }).on("error", fail);
    zip.addReadStreamLazy(name, settings, (give) => give(null, open()));
  }
  zip.end();
  await pipeline(output, createWriteStream(path));
}
