import type { DataChunk } from "@duckdb/node-bindings";
/** DuckDB's C API. It is there once a `Database` has opened, so that a run with no table never loads the library. */
export let duckdb: typeof import("@duckdb/node-bindings");

export async function loadDuckDb(): Promise<void> {
  duckdb ??= (await import("@duckdb/node-bindings")).default;
}

export const CHUNK_ROWS = 2048;

/** One column of a chunk in DuckDB's own layout: `width` bytes a value, and a bit a row that is 0 for NULL. */
export interface RawVector {
  data: Buffer;
  width: number;
  validity: Uint8Array | undefined;
}

/** DuckDB's string: a length, then up to 12 bytes inline, or else 4 bytes of prefix and a pointer. */
export const STRING_WIDTH = 16;
export const INLINE_BYTES = 12;

export const validityBytes = (count: number): number => ((count + 63) >> 6) * 8;

export const isNull = (validity: Uint8Array | undefined, row: number): boolean =>
  validity !== undefined && (validity[row >> 3]! & (1 << (row & 7))) === 0;

export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
export const asWords = ({ buffer, byteOffset, byteLength }: Uint8Array): Int32Array =>
  new Int32Array(buffer, byteOffset, byteLength >> 2);

export function rawVector(chunk: DataChunk, index: number, width: number): RawVector {
  const count = duckdb.data_chunk_get_size(chunk);
  const vector = duckdb.data_chunk_get_vector(chunk, index);
  return {
    data: asBuffer(duckdb.vector_get_data(vector, count * width)),
    width,
    validity: duckdb.vector_get_validity(vector, validityBytes(count)) ?? undefined,
  };
}
