import { isAscii } from "node:buffer";
import type { DataChunk } from "@duckdb/node-bindings";
import { duckdb } from "./bindings.ts";
import { asBuffer, asWords, INLINE_BYTES, isNull, type RawVector, rawVector, STRING_WIDTH } from "./vectors.ts";

const LONGEST_SPAN = 2 ** 20;

/**
 * Copies out the long string at `row` with all later ones that lie directly behind it. DuckDB lays a chunk's strings
 * end to end, so this takes a few native calls a column instead of one a value.
 */
function spanFrom({ data, validity }: RawVector, words: Int32Array, row: number): Buffer {
  const high = words[row * 4 + 3];
  const start = words[row * 4 + 2]! >>> 0;
  let length = words[row * 4]!;
  for (let next = row + 1; next * 4 < words.length && length < LONGEST_SPAN; next++) {
    const size = words[next * 4]!;
    if (size <= INLINE_BYTES || isNull(validity, next)) continue;
    if (words[next * 4 + 2]! >>> 0 !== start + length || words[next * 4 + 3] !== high) break;
    length += size;
  }
  const pointerAt = data.byteOffset + row * STRING_WIDTH + 8;
  return asBuffer(duckdb.get_data_from_pointer(data.buffer as ArrayBuffer, pointerAt, length));
}

export function stringsOf(raw: RawVector): (string | null)[] {
  const { data, validity } = raw;
  const words = asWords(data);
  const count = words.length >> 2;
  const values = new Array<string | null>(count);
  const inline = data.toString("latin1");
  let span: Buffer = data;
  let asciiSpan: string | undefined;
  let at = span.length;
  for (let row = 0; row < count; row++) {
    const size = words[row * 4]!;
    if (isNull(validity, row)) {
      values[row] = null;
    } else if (size <= INLINE_BYTES) {
      const start = row * STRING_WIDTH + 4;
      const ascii = ((words[row * 4 + 1]! | words[row * 4 + 2]! | words[row * 4 + 3]!) & 0x80808080) === 0;
      values[row] = ascii ? inline.slice(start, start + size) : data.toString("utf8", start, start + size);
    } else {
      if (at === span.length) {
        span = spanFrom(raw, words, row);
        asciiSpan = isAscii(span) ? span.toString("latin1") : undefined;
        at = 0;
      }
      values[row] = asciiSpan === undefined ? span.toString("utf8", at, at + size) : asciiSpan.slice(at, at + size);
      at += size;
    }
  }
  return values;
}

export const decodeStrings = (chunk: DataChunk, index: number): (string | null)[] =>
  stringsOf(rawVector(chunk, index, STRING_WIDTH));

/** Calls `visit` with where each value's bytes lie, leaving out NULLs. */
export function visitBytes(
  raw: RawVector,
  visit: (bytes: Buffer, start: number, end: number, row: number) => void,
): void {
  const words = asWords(raw.data);
  let span: Buffer = raw.data;
  let at = span.length;
  for (let row = 0; row * 4 < words.length; row++) {
    const size = words[row * 4]!;
    if (isNull(raw.validity, row)) continue;
    if (size <= INLINE_BYTES) {
      visit(raw.data, row * STRING_WIDTH + 4, row * STRING_WIDTH + 4 + size, row);
      continue;
    }
    if (at === span.length) [span, at] = [spanFrom(raw, words, row), 0];
    visit(span, at, at + size, row);
    at += size;
  }
}

/** All the values' bytes, end to end. */
export function joinedBytes(raw: RawVector): Buffer {
  const parts: Buffer[] = [];
  let [source, from, to]: [Buffer, number, number] = [raw.data, 0, 0];
  visitBytes(raw, (bytes, start, end) => {
    if (bytes !== source || start !== to) {
      parts.push(source.subarray(from, to));
      [source, from] = [bytes, start];
    }
    to = end;
  });
  parts.push(source.subarray(from, to));
  return Buffer.concat(parts);
}
