import { closeSync, createReadStream, createWriteStream, fstatSync, openSync, readSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import type { FormatContext } from "./contract.ts";

export const MEBIBYTE = 2 ** 20;

/** Up to `length` bytes from `start`, which counts from the end if it is negative, and the size of the file. */
export function readPart(path: string, start: number, length: number, into?: Buffer): { bytes: Buffer; size: number } {
  const descriptor = openSync(path, "r");
  try {
    const { size } = fstatSync(descriptor);
    const from = start < 0 ? Math.max(0, size + start) : start;
    const wanted = Math.max(0, Math.min(length, size - from));
    const bytes = into ?? Buffer.allocUnsafe(wanted);
    return { bytes: bytes.subarray(0, readSync(descriptor, bytes, 0, wanted, from)), size };
  } finally {
    closeSync(descriptor);
  }
}

/** A file's bytes from `start` on. A small file takes one call, which counts when there are thousands. */
export async function* chunksOf(path: string, { signal }: FormatContext, start = 0): AsyncGenerator<Buffer> {
  signal.throwIfAborted();
  const { bytes, size } = readPart(path, start, MEBIBYTE);
  yield bytes;
  if (start + bytes.length >= size) return;
  for await (const chunk of createReadStream(path, { start: start + bytes.length, highWaterMark: MEBIBYTE })) {
    signal.throwIfAborted();
    yield chunk;
  }
}

export type Chunks = Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

/** Writes the parts end to end, after what the file holds if `flags` is "a". */
export function writeChunks(path: string, parts: readonly Chunks[], flags: "w" | "a" = "w"): Promise<void> {
  async function* joined(): AsyncGenerator<string | Uint8Array> {
    for (const part of parts) yield* part;
  }
  return pipeline(joined, createWriteStream(path, { flags, highWaterMark: MEBIBYTE }));
}

/** What must come before more lines are added to a file. */
export function missingLineEnd(path: string, lineEnding = "\n"): string {
  return /[^\r\n]/.test(readPart(path, -1, 1).bytes.toString("latin1")) ? lineEnding : "";
}
