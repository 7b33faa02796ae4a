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
export class Archive {
  readonly label: string;
  readonly #zip: ZipFile;
  readonly #entries = new Map<string, Entry>();
  readonly #signal: AbortSignal;

  constructor(zip: ZipFile, entries: readonly Entry[], label: string, signal: AbortSignal) {
    this.#zip = zip;
    this.label = label;
    this.#signal = signal;
    for (const entry of entries)
      if (!entry.fileName.endsWith("/")) this.#entries.set(entry.fileName.toLowerCase(), entry);
  }

  get names(): string[] {
    return [...this.#entries.values()].map(({ fileName }) => fileName);
  }

  has(name: string): boolean {
    return this.#entries.has(name.toLowerCase());
  }

  /** A part's bytes. The zip reader checks their number against the entry, but not their checksum. */
  async *bytes(name: string, limit = LARGEST_UNPACKED): AsyncGenerator<Buffer> {
    const entry = this.#entries.get(name.toLowerCase());
    if (!entry) throw unreadable(this.label, `it is not a workbook, or its ${name} is missing`);
    if (entry.uncompressedSize > limit)
      throw unreadable(this.label, `its ${name} unpacks to more than ${limit / MEBIBYTE} MiB`);
    try {
      let checksum = 0;
      for await (const chunk of await this.#zip.openReadStreamPromise(entry)) {
        this.#signal.throwIfAborted();
        checksum = crc32(chunk, checksum);
        yield chunk;
      }
      if (checksum !== entry.crc32) throw new Error("the checksum differs");
    } catch (cause) {
      if (this.#signal.aborted) throw cause;
      throw unreadable(this.label, `it is damaged: its ${name} cannot be unpacked`, REPAIR);
    }
  }

  async text(name: string): Promise<string> {
    return Buffer.concat(await Array.fromAsync(this.bytes(name, LARGEST_VALUE))).toString();
  }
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
    return await use(new Archive(zip, entries, label, io.signal));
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
