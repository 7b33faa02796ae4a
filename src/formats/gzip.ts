import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { createGunzip, gzip } from "node:zlib";
import { KirkeError, messageOf } from "../common/error.ts";
import { chunksOf, MEBIBYTE, readPart } from "./bytes.ts";
import type { FormatContext, LocalFile } from "./contract.ts";

export const isGzip = (path: string): boolean => readPart(path, 0, 3).bytes.toString("hex") === "1f8b08";

/** The file itself, or a temporary one with its content if it is gzipped, whatever its name says. */
export async function unpacked(file: LocalFile, io: FormatContext): Promise<LocalFile> {
  if (!isGzip(file.path)) return file;
  const path = io.staging.tempPath();
  try {
    await pipeline(chunksOf(file.path, io), createGunzip({ chunkSize: MEBIBYTE / 4 }), createWriteStream(path));
  } catch (cause) {
    if (!String((cause as { code?: string }).code).startsWith("Z_")) throw cause;
    throw new KirkeError("data", `cannot unpack ${file.label}: ${messageOf(cause)}`, { cause });
  }
  return { ...file, path };
}

/** A file as a series of gzip members, which every gzip reader takes as one stream and several cores can pack. */
export async function* packed(path: string, io: FormatContext): AsyncGenerator<Buffer> {
  const pending: Promise<Buffer>[] = [];
  for await (const chunk of chunksOf(path, io)) {
    if (pending.push(promisify(gzip)(chunk, { chunkSize: MEBIBYTE / 4 })) > 3) yield pending.shift()!;
  }
  yield* pending;
}
