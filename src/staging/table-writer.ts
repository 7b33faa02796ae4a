import type { Appender, Connection, DataChunk } from "@duckdb/node-bindings";
import { KirkeError } from "../common/error.ts";
import { restoreKeyOrder } from "../common/key-order.ts";
import { quoteName } from "../common/quote.ts";
import { convert } from "../types/convert.ts";
import { guessType, suits } from "../types/infer.ts";
import { someLeaf } from "../types/logical.ts";
import { uniqueNames } from "../types/names.ts";
import { withAmbiguity } from "./ambiguous.ts";
import { BatchBuilder, type BuiltBatch, notData } from "./batch-builder.ts";
import { CHUNK_ROWS, duckdb, validityBytes } from "./bindings.ts";
import { commonType } from "./common-type.ts";
import { databaseError } from "./database.ts";
import { type Encoded, encode, type Lane, putData, putValidity, reuse } from "./encode.ts";
import type { ColumnBatch } from "./read-rows.ts";
import { spelledText } from "./source-text.ts";
import type { Staging } from "./staging.ts";
import { type Column, type StagedTable, selectList, stringsIf, traitsOf } from "./table.ts";

/** The column that holds, for each row that a function gave, the index of the row that it was given. */
export const SOURCE_ROW = "kirke source row";

const allNull = new Uint8Array(validityBytes(CHUNK_ROWS));

/**
 * Stages JavaScript items as a table. A column's type is chosen only at the end, from all of its values: until then
 * each batch goes to the lane that holds it exactly, so a late key or a wider value never rewrites earlier rows.
 */
export class TableWriter {
  readonly builder: BatchBuilder;
  readonly #start: number;
  readonly #staging: Staging;
  readonly #name: string;
  readonly #lanes: (Lane & { column: number })[] = [];
  readonly #laneIndex = new Map<string, number>();
  #storedLanes = 0;
  #connection: Connection | undefined;
  #open: { appender: Appender; chunk: DataChunk } | undefined;

  constructor(staging: Staging, start = 0) {
    this.builder = new BatchBuilder(start);
    this.#start = start;
    this.#staging = staging;
    this.#name = staging.tableName();
  }

  /** Adds an item. True when the batch is full, and `flush` must come before the next. */
  add(item: unknown, source?: number): boolean {
    this.builder.add(item, source);
    return this.builder.count === CHUNK_ROWS;
  }

  /** Stores the items added since the last flush. `originals` are the columns of the rows that they came of. */
  async flush(originals?: ColumnBatch["originals"]): Promise<BuiltBatch> {
    const batch = this.builder.take();
    if (batch.count === 0) return batch;
    const byLane = new Map<number, Encoded>();
    for (const [column, values] of batch.values.entries()) {
      const { key } = this.builder.columns[column]!;
      const refuse = (found: string, index: number): never => {
        throw notData(found, batch.start + index + 1, key);
      };
      const original = originals?.get(key);
      const encoded = (original && reuse(values, batch.sources, original)) ?? encode(values, refuse);
      if (encoded) byLane.set(this.#laneFor(column, encoded), encoded);
    }
    if (!this.#open || this.#storedLanes < this.#lanes.length) await this.#makeRoom();
    const { appender, chunk } = this.#open!;
    duckdb.data_chunk_reset(chunk);
    duckdb.data_chunk_set_size(chunk, batch.count);
    putData(duckdb.data_chunk_get_vector(chunk, 0), batch.sources.subarray(0, batch.count));
    for (let lane = 0; lane < this.#lanes.length; lane++) {
      const vector = duckdb.data_chunk_get_vector(chunk, lane + 1);
      const encoded = byLane.get(lane);
      if (encoded) encoded.fill(vector);
      else putValidity(vector, allNull);
    }
    try {
      duckdb.append_data_chunk(appender, chunk);
    } catch (error) {
      throw databaseError(error);
    }
    return batch;
  }

  #laneFor(column: number, { type, kind }: Lane): number {
    const key = `${column} ${type} ${kind}`;
    if (!this.#laneIndex.has(key)) this.#laneIndex.set(key, this.#lanes.push({ column, type, kind }) - 1);
    return this.#laneIndex.get(key)!;
  }

  async #makeRoom(): Promise<void> {
    const first = !this.#connection;
    this.#closeAppender();
    const added = this.#lanes
      .map(({ type }, lane) => `l${lane} ${type === "JSON" ? "VARCHAR" : type}`)
      .slice(this.#storedLanes);
    const statements = first
      ? [`create table ${this.#name} (${["source INTEGER", ...added]})`]
      : added.map((definition) => `alter table ${this.#name} add column ${definition}`);
    if (statements.length > 0) await this.#staging.run(statements.join(";"));
    this.#storedLanes = this.#lanes.length;
    this.#connection ??= await this.#staging.database.connect();
    const appender = duckdb.appender_create(this.#connection, null, this.#name);
    const types = Array.from({ length: this.#lanes.length + 1 }, (_, index) =>
      duckdb.appender_column_type(appender, index),
    );
    this.#open = { appender, chunk: duckdb.create_data_chunk(types) };
  }

  #closeAppender(): void {
    const open = this.#open;
    this.#open = undefined;
    try {
      if (open) duckdb.appender_close_sync(open.appender);
    } catch (error) {
      throw databaseError(error);
    }
  }

  /** Lets go of the connection. Call it if `finish` will not be. */
  abandon(): void {
    if (this.#open) duckdb.appender_clear(this.#open.appender);
    this.#closeAppender();
    if (this.#connection) this.#staging.database.release(this.#connection);
    this.#connection = undefined;
  }

  /** The staged table. A column with the name of one in `like` keeps that one's type if all its values fit. With `firstSource` it has a `SOURCE_ROW` too, which counts from there. */
  async finish(like: readonly Column[] = [], firstSource?: number): Promise<StagedTable> {
    await this.flush();
    this.#closeAppender();
    this.abandon();
    const { total, scalar } = this.builder;
    const count = total - this.#start;
    if (count === 0) return emptyTable();
    const names = uniqueNames(this.builder.columns.map(({ key }) => key));
    const hints = new Map(like.map((column) => [column.name, column]));
    const all = await Promise.all(names.map((name, index) => this.#typeColumn(index, name, hints.get(name))));
    for (const [at, { key }] of this.builder.columns.entries()) if (key !== names[at]) all[at]!.column.key = key;
    const indexes = new Map(this.builder.columns.map(({ key }, index) => [key, index]));
    const { order, unordered } = this.builder;
    const typed = (unordered ? restoreKeyOrder(order, [...hints.keys()]) : order).map((key) => all[indexes.get(key)!]!);
    if (firstSource !== undefined && !scalar)
      typed.push({
        column: { name: SOURCE_ROW, type: "BIGINT" },
        value: `if(source < 0, null, source::BIGINT + ${firstSource})`,
      });
    const list = typed.map(({ column, value }) => `${value} as ${quoteName(column.name)}`).join(", ") || selectList([]);
    const sql = `select ${list} from ${this.#name}`;
    // Only DuckDB knows which of a struct's names it spells with quotes.
    const spelled = typed.some(({ column }) => column.type.includes("STRUCT"))
      ? (await this.#staging.select(sql)).columns
      : undefined;
    const columns = typed.map(({ column }, index) => ({ ...column, type: spelled?.[index]?.type ?? column.type }));
    return { columns, sql, count, scalar, ...(unordered && { unordered }) };
  }

  async #typeColumn(index: number, name: string, hint: Column | undefined): Promise<{ column: Column; value: string }> {
    const parts = this.#lanes.flatMap(({ column, type, kind }, lane) =>
      column === index
        ? [{ from: this.#name, expression: type === "JSON" ? `cast(l${lane} as JSON)` : `l${lane}`, type, kind }]
        : [],
    );
    const { profile } = this.builder.columns[index]!;
    if (parts.length === 0) {
      const traits = hint ? { type: hint.type, ...traitsOf(hint) } : { ...guessType(profile), text: "string" as const };
      const column = { name, ...traits };
      return { column, value: `cast(null as ${column.type})` };
    }
    const nested = parts.every(({ kind }) => kind === "nested") ? guessType(profile) : undefined;
    const preferred = hint && (!nested || suits(profile, hint.type)) ? [hint.type] : [];
    const isSame = nested && hint && sameType(nested.type, hint.type);
    const common = isSame ? hint.type : await commonType(this.#staging, parts, preferred);
    const mixed = `column "${name}" holds bytes in some rows and other values in others`;
    if (!common) throw new KirkeError("data", mixed, { column: name });
    const type = common === hint?.type ? common : (nested?.type ?? common);
    // DuckDB's own cast from JSON is exact for the type that the values gave, except that it knows no base64.
    const casts = nested && sameType(nested.type, type) && !someLeaf(type, (leaf) => leaf === "BLOB");
    const values = parts.map((part) => {
      if (casts) return `cast(${part.expression} as ${type})`;
      // A decimal that was written back as it came has zeros that its JavaScript number lacked.
      if (type === "JSON" && part.type.startsWith("DECIMAL"))
        return `cast(${spelledText(part.expression, { name, type: part.type, notation: "unpadded" })} as JSON)`;
      return convert(part.expression, part.type, type, "same").value;
    });
    const guess = { certainty: nested?.certainty ?? "guessed", ...stringsIf(type) };
    const column = { name, type, ...(type === hint?.type && hint.certainty !== "unknown" ? traitsOf(hint) : guess) };
    return { column, value: values.length === 1 ? values[0]! : `coalesce(${values.join(", ")})` };
  }
}

const sameType = (a: string, b: string): boolean => a.replaceAll('"', "") === b.replaceAll('"', "");

export function emptyTable(columns: readonly Column[] = []): StagedTable {
  const list = selectList(columns, (_, { type }) => `cast(null as ${type})`);
  return { columns, sql: `select ${list} where false`, count: 0 };
}

export type Batches<T> = Iterable<readonly T[]> | AsyncIterable<readonly T[]>;

/** Stages items that arrive in batches. Objects are rows, and anything else goes to the column `value`. */
export async function stageItems(
  staging: Staging,
  batches: Iterable<Iterable<unknown>> | AsyncIterable<Iterable<unknown>>,
  like?: readonly Column[],
): Promise<StagedTable> {
  const writer = new TableWriter(staging);
  try {
    for await (const items of batches) for (const item of items) if (writer.add(item)) await writer.flush();
    return await writer.finish(like);
  } finally {
    writer.abandon();
  }
}

/** Stages a value: a list gives a row for each item, and anything else is one document. */
export async function stageValue(staging: Staging, value: unknown, like: readonly Column[] = []): Promise<StagedTable> {
  const staged = await stageItems(staging, [Array.isArray(value) ? value : [value]], like);
  const table = await withAmbiguity(staging, staged, like);
  return Array.isArray(value) ? table : { ...table, document: true };
}
