import { isIndexKey, withKeyOrder } from "../common/key-order.ts";
import { thresholds } from "../common/thresholds.ts";
import type { Row } from "../graph/context.ts";
import { duckdb, type RawVector, rawVector, STRING_WIDTH } from "./bindings.ts";
import { decoderFor, joinedBytes } from "./decode.ts";
import type { Staging } from "./staging.ts";
import type { Table } from "./table.ts";

export type RowMaker = (columns: readonly unknown[][], count: number) => unknown[];

/** Compiles the loop that turns columns into plain objects, all of one hidden class. */
export function rowMaker(names: readonly string[], scalar = false, ordered = true): RowMaker {
  if (scalar) return ([values]) => values!.slice();
  const keys = names.map((name) => JSON.stringify(name));
  const blank = {};
  const wide = names.length > thresholds.literalKeys;
  for (const name of wide ? names : [])
    Object.defineProperty(blank, name, { value: null, writable: true, enumerable: true, configurable: true });
  // In a literal, a bare `__proto__` would set the prototype.
  const row = wide
    ? `{ ...blank }; ${keys.map((key, index) => `row[${key}] = c${index}[i];`).join("")}`
    : `{ ${keys.map((key, index) => `${key === '"__proto__"' ? `[${key}]` : key}: c${index}[i]`)} };`;
  return new Function(
    "blank",
    "ordered",
    `return (columns, count) => {
      const [${names.map((_, index) => `c${index}`)}] = columns, rows = new Array(count);
      for (let i = 0; i < count; i++) {
        const row = ${row}
        rows[i] = ${ordered && names.some(isIndexKey) ? "ordered(row)" : "row"};
      }
      return rows;
    };`,
  )(blank, (row: object) => withKeyOrder(row, names)) as RowMaker;
}

/** A column as DuckDB gave it, with what it decoded to. */
export interface OriginalColumn {
  type: string;
  values: unknown[];
  raw: RawVector;
  /** The index of its first row in the table. */
  start: number;
}

/** Up to 2,048 rows, by column. */
export interface ColumnBatch {
  count: number;
  /** In the table's order. */
  columns: unknown[][];
  /** By name, the columns that can be written back without encoding. It is emptied when the next batch is asked for. */
  originals: Map<string, OriginalColumn>;
}

/** Reads a table's values in their TypeScript forms. A table with `prove` can fail midway: stage it first. */
export async function* readColumns(staging: Staging, table: Table): AsyncGenerator<ColumnBatch> {
  const decoders = table.columns.map(decoderFor);
  const list = decoders.map(({ expression }) => expression).join(", ") || "1";
  let start = 0;
  for await (const chunk of staging.chunks(`select ${list} from (${table.sql})`)) {
    const originals = new Map<string, OriginalColumn>();
    const columns = decoders.map(({ width, decode, reusable }, index) => {
      const { name, type } = table.columns[index]!;
      const raw = rawVector(chunk, index, width);
      const values = decode(raw);
      if (reusable) originals.set(name, { type, values, raw, start });
      return values;
    });
    const count = duckdb.data_chunk_get_size(chunk);
    start += count;
    try {
      yield { count, columns, originals };
    } finally {
      originals.clear();
    }
  }
}

export interface RowBatch<R> {
  rows: R[];
  originals?: ColumnBatch["originals"];
}

/** Reads a table as plain objects, or as bare values if it holds scalars. */
export async function* readRows<R = Row>(
  staging: Staging,
  table: Table,
  keys: readonly string[] = table.columns.map(({ name }) => name),
): AsyncGenerator<RowBatch<R>> {
  const makeRows = rowMaker(keys, table.scalar);
  for await (const { columns, count, originals } of readColumns(staging, table)) {
    yield { rows: makeRows(columns, count) as R[], originals };
  }
}

export async function allRows<R = Row>(staging: Staging, table: Table): Promise<R[]> {
  const batches: R[][] = [];
  for await (const { rows } of readRows<R>(staging, table)) batches.push(rows);
  return batches.flat(1);
}

/** The bytes of a query's one VARCHAR or BLOB column, end to end, without making a string of each value. */
export async function* readBytes(staging: Staging, sql: string): AsyncGenerator<{ bytes: Buffer; count: number }> {
  for await (const chunk of staging.chunks(sql)) {
    yield { bytes: joinedBytes(rawVector(chunk, 0, STRING_WIDTH)), count: duckdb.data_chunk_get_size(chunk) };
  }
}
