import { isAscii } from "node:buffer";
import { Decimal, exactNumber } from "../common/decimal.ts";
import { parseJson } from "../common/json.ts";
import { orderedKeys, orderedObject } from "../common/key-order.ts";
import { plainText } from "../common/numerals.ts";
import { quoteName } from "../common/quote.ts";
import { memberType, someLeaf, TIMESTAMPTZ, typeInfo, valueKind } from "../types/logical.ts";
import { jsonOf, textOf } from "../types/text.ts";
import { asBuffer, asWords, duckdb, INLINE_BYTES, isNull, type RawVector, STRING_WIDTH } from "./bindings.ts";
import { isoDate, isoTimestamp } from "./iso-time.ts";
import type { Column } from "./table.ts";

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

/** How one column crosses from DuckDB to JavaScript. */
export interface Decoder {
  /** What to select for it. */
  expression: string;
  width: number;
  decode(raw: RawVector): unknown[];
  /** The vector is in the column's own type and its values cannot be changed in place, so it can be written back as it is. */
  reusable?: boolean;
}

type Decode = Decoder["decode"];
type NumberArray = new (buffer: ArrayBufferLike, offset: number, length: number) => ArrayLike<number>;

const fixedWidth: Record<string, [NumberArray, number]> = {
  TINYINT: [Int8Array, 1],
  UTINYINT: [Uint8Array, 1],
  SMALLINT: [Int16Array, 2],
  USMALLINT: [Uint16Array, 2],
  INTEGER: [Int32Array, 4],
  UINTEGER: [Uint32Array, 4],
  DOUBLE: [Float64Array, 8],
};

function numbers(View: NumberArray): Decode {
  return ({ data, width, validity }) => {
    const view = new View(data.buffer, data.byteOffset, data.length / width);
    const values = new Array<number | null>(view.length);
    for (let row = 0; row < view.length; row++) values[row] = isNull(validity, row) ? null : view[row]!;
    return values;
  };
}

function int64s({ data, validity }: RawVector): (number | bigint | null)[] {
  const words = asWords(data);
  const values = new Array<number | bigint | null>(words.length >> 1);
  for (let row = 0; row < values.length; row++) {
    const low = words[row * 2]!;
    const high = words[row * 2 + 1]!;
    if (isNull(validity, row)) values[row] = null;
    else if (high === low >> 31) values[row] = low;
    else {
      const value = high * 2 ** 32 + (low >>> 0);
      values[row] = Number.isSafeInteger(value) ? value : data.readBigInt64LE(row * 8);
    }
  }
  return values;
}

function mapped<T>(decode: (raw: RawVector) => unknown[], map: (value: T) => unknown): Decode {
  return (raw) => {
    const values = decode(raw);
    for (let row = 0; row < values.length; row++) if (values[row] !== null) values[row] = map(values[row] as T);
    return values;
  };
}

function scaled(scale: number): (unscaled: number | bigint) => unknown {
  const divisor = 10 ** scale;
  return (unscaled) => {
    if (typeof unscaled === "number" && Math.abs(unscaled) < 1e15) return unscaled / divisor;
    return exactNumber(plainText({ unscaled: BigInt(unscaled), scale }));
  };
}

function blobs(raw: RawVector): unknown[] {
  const values = new Array<Uint8Array | null>(raw.data.length / STRING_WIDTH).fill(null);
  visitBytes(raw, (bytes, start, end, row) => {
    values[row] = new Uint8Array(bytes.subarray(start, end));
  });
  return values;
}

/** Restores what JSON has no form for inside a nested value: bytes, NaN and infinity. */
function restored(value: unknown, type: string): unknown {
  const info = typeInfo(type);
  if (value === null) return null;
  if (info.kind === "blob") return new Uint8Array(Buffer.from(value as string, "base64"));
  if (info.kind === "float") return Number(value);
  if (info.kind === "list") return (value as unknown[]).map((item) => restored(item, info.item));
  if (info.kind !== "struct" && info.kind !== "map") return value;
  const members = value as Record<string, unknown>;
  return orderedObject(orderedKeys(members).map((name) => [name, restored(members[name], memberType(info, name)!)]));
}

function nativeDecoder({ type, form }: Column): [Decode, number] | undefined {
  const info = typeInfo(type);
  const fixed = fixedWidth[type];
  if (fixed) return [numbers(fixed[0]), fixed[1]];
  if (type === "VARCHAR") return [stringsOf, STRING_WIDTH];
  if (type === "BIGINT") return [form ? mapped(int64s, BigInt) : int64s, 8];
  if (type === "BOOLEAN") return [mapped(numbers(Uint8Array), Boolean), 1];
  if (type === "DATE") return [mapped(numbers(Int32Array), isoDate), 4];
  if (type === "TIMESTAMP" || type === TIMESTAMPTZ) {
    const zone = type === TIMESTAMPTZ ? "Z" : "";
    return [mapped<number | bigint>(int64s, (micros) => isoTimestamp(micros, zone)), 8];
  }
  if (info.kind !== "decimal" || info.precision > 18 || form) return undefined;
  if (info.precision > 9) return [mapped(int64s, scaled(info.scale)), 8];
  const [View, width] = fixedWidth[info.precision > 4 ? "INTEGER" : "SMALLINT"]!;
  return [mapped(numbers(View), scaled(info.scale)), width];
}

export function decoderFor(column: Column): Decoder {
  const { type, form } = column;
  const reference = quoteName(column.name);
  const native = nativeDecoder(column);
  if (native) return { expression: reference, decode: native[0], width: native[1], reusable: true };
  const through = (expression: string, decode: Decode): Decoder => ({ expression, decode, width: STRING_WIDTH });
  switch (valueKind(type)) {
    case "bytes":
      return through(reference, blobs);
    case "string":
      return through(textOf(reference, type), stringsOf);
    case "number": {
      const float = (text: string): number => Number(text.replace("inf", "Infinity"));
      const parse = type === "FLOAT" ? float : form ? (digits: string) => new Decimal(digits) : exactNumber;
      return through(textOf(reference, type), mapped<string>(stringsOf, parse));
    }
    default: {
      const lossy = someLeaf(type, (leaf) => ["blob", "float"].includes(typeInfo(leaf).kind));
      const parse = lossy ? (text: string) => restored(parseJson(text), type) : parseJson;
      return through(jsonOf(reference, type), mapped<string>(stringsOf, parse));
    }
  }
}
