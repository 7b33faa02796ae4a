import type { Vector } from "@duckdb/node-bindings";
import { stringifyJson } from "../common/json.ts";
import { typeOf } from "../types/infer.ts";
import { type ValueKind, valueKind } from "../types/logical.ts";
import { describeValue, HALF_A_PAIR, Kind, kindOf, NUMBERS } from "../types/profile.ts";
import { JsonText, storedForm } from "./batch-builder.ts";
import { asWords, duckdb, INLINE_BYTES, isNull, STRING_WIDTH, validityBytes } from "./bindings.ts";
import type { OriginalColumn } from "./read-rows.ts";

/** One way to store a batch of a column's values. A column whose batches differ has several lanes side by side. */
export interface Lane {
  /** A JSON lane is stored as text. */
  type: string;
  kind: ValueKind;
}

/** A batch of one column, ready to be put in its lane's vector. */
export interface Encoded extends Lane {
  fill(vector: Vector): void;
}

/** Throws for a value that cannot be stored, at this index of its batch. `found` says what it is. */
type Refuse = (found: string, index: number) => never;

export function putData(vector: Vector, data: ArrayBufferView): void {
  duckdb.copy_data_to_vector(vector, 0, data.buffer as ArrayBuffer, data.byteOffset, data.byteLength);
}

export function putValidity(vector: Vector, validity: Uint8Array | undefined): void {
  if (!validity) return;
  duckdb.vector_ensure_validity_writable(vector);
  duckdb.copy_data_to_vector_validity(vector, 0, validity.buffer as ArrayBuffer, validity.byteOffset, validity.length);
}

const LONGEST_JOIN = 2 ** 26;

function putStrings(vector: Vector, values: readonly (string | null | undefined)[], refuse: Refuse): void {
  const count = values.length;
  const structs = new Uint8Array(count * STRING_WIDTH);
  const words = asWords(structs);
  let characters = 0;
  for (let row = 0; row < count; row++) characters += words[row * 4] = values[row]?.length ?? 0;
  let bytes: Buffer | undefined = characters > LONGEST_JOIN ? undefined : Buffer.from(values.join(""));
  if (bytes?.length !== characters) {
    for (let row = 0; row < count; row++) {
      const value = values[row] ?? "";
      if (!value.isWellFormed()) refuse(HALF_A_PAIR, row);
      if (bytes) words[row * 4] = Buffer.byteLength(value);
      else duckdb.vector_assign_string_element_len(vector, row, Buffer.from(value));
    }
  }
  if (!bytes) return;
  // One call copies all the text into the vector's own heap. Each long value then points at its part of that copy.
  if (bytes.length <= INLINE_BYTES) bytes = Buffer.concat([bytes], INLINE_BYTES + 1);
  duckdb.vector_assign_string_element_len(vector, 0, bytes);
  const whole = asWords(duckdb.vector_get_data(vector, STRING_WIDTH));
  const [low, high] = [whole[2]! >>> 0, whole[3]!];
  for (let row = 0, at = 0; row < count; row++) {
    const size = words[row * 4]!;
    const inline = size <= INLINE_BYTES ? size : 4;
    for (let index = 0; index < inline; index++) structs[row * STRING_WIDTH + 4 + index] = bytes[at + index]!;
    if (size > INLINE_BYTES) {
      words[row * 4 + 2] = low + at;
      words[row * 4 + 3] = low + at >= 2 ** 32 ? high + 1 : high;
    }
    at += size;
  }
  putData(vector, structs);
}

function putIntegers(vector: Vector, values: readonly unknown[]): void {
  const words = new Int32Array(values.length * 2);
  const wide = new BigInt64Array(words.buffer);
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    if (typeof value === "number") {
      words[row * 2] = value;
      words[row * 2 + 1] = Math.floor(value / 2 ** 32);
    } else if (typeof value === "bigint") wide[row] = value;
    else if (value instanceof Date) wide[row] = BigInt(value.getTime()) * 1000n;
  }
  putData(vector, words);
}

function putNumbers(vector: Vector, values: readonly unknown[], data: Float64Array | Uint8Array): void {
  for (let row = 0; row < values.length; row++) data[row] = Number(values[row] ?? 0);
  putData(vector, data);
}

function putBytes(vector: Vector, values: readonly (Uint8Array | undefined)[]): void {
  for (const [row, value] of values.entries()) if (value) duckdb.vector_assign_string_element_len(vector, row, value);
}

function jsonText(value: unknown, row: number, refuse: Refuse): string | null {
  if (typeof value === "string" && !value.isWellFormed()) refuse(HALF_A_PAIR, row);
  if (value === null || value === undefined) return null;
  return value instanceof JsonText ? value.text : stringifyJson(value instanceof Date ? storedForm(value) : value);
}

/** Picks the narrowest lane that holds these values exactly. Undefined if all are NULL. */
export function encode(values: readonly unknown[], refuse: Refuse): Encoded | undefined {
  let kinds = 0;
  let validity: Uint8Array | undefined;
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    if (value !== null && value !== undefined) {
      const kind = kindOf(value) || (value instanceof JsonText ? Kind.object : 0);
      if (kind === 0) refuse(describeValue(value), row);
      kinds |= kind;
    } else {
      validity ??= new Uint8Array(validityBytes(values.length)).fill(255);
      validity[row >> 3]! &= ~(1 << (row & 7));
    }
  }
  if (kinds === 0) return undefined;
  const type = typeOf({ kinds });
  const isBytes = (value: unknown): boolean => value instanceof Uint8Array;
  if (kinds & Kind.bytes && type !== "BLOB") refuse("bytes among values of other kinds", values.findIndex(isBytes));
  const texts = (): readonly unknown[] => {
    if (type === "JSON") return Array.from(values, (value, row) => jsonText(value, row, refuse));
    return kinds === Kind.text ? values : Array.from(values, storedForm);
  };
  const fill = (vector: Vector): void => {
    if (type === "JSON" || type === "VARCHAR") putStrings(vector, texts() as string[], refuse);
    else if (type === "BOOLEAN") putNumbers(vector, values, new Uint8Array(values.length));
    else if (type === "DOUBLE") putNumbers(vector, values, new Float64Array(values.length));
    else if (type === "BLOB") putBytes(vector, values as (Uint8Array | undefined)[]);
    else putIntegers(vector, values);
    putValidity(vector, validity);
  };
  return { type, kind: kinds === Kind.object ? "nested" : kinds & ~NUMBERS ? valueKind(type) : "number", fill };
}

/** If every value is the one that its source row had, DuckDB's own bytes can go back without being encoded. */
export function reuse(
  values: readonly unknown[],
  sources: Int32Array,
  { type, values: before, raw, start }: OriginalColumn,
): Encoded | undefined {
  const count = values.length;
  let inPlace = true;
  for (let row = 0; row < count; row++) {
    if (values[row] === undefined || !Object.is(values[row], before[sources[row]! - start])) return undefined;
    inPlace &&= sources[row] === start + row;
  }
  const fill = (vector: Vector): void => {
    if (inPlace) {
      putData(vector, raw.data.subarray(0, count * raw.width));
      putValidity(vector, raw.validity);
      return;
    }
    const data = new Uint8Array(count * raw.width);
    const [from, to] = raw.width % 4 === 0 ? [asWords(raw.data), asWords(data)] : [raw.data, data];
    const step = to.length / count;
    const validity = raw.validity && new Uint8Array(validityBytes(count));
    for (let row = 0; row < count; row++) {
      const source = sources[row]! - start;
      for (let part = 0; part < step; part++) to[row * step + part] = from[source * step + part]!;
      if (validity && !isNull(raw.validity, source)) validity[row >> 3]! |= 1 << (row & 7);
    }
    putData(vector, data);
    putValidity(vector, validity);
  };
  return { type, kind: valueKind(type), fill };
}
