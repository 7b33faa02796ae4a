import { rmSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { join } from "node:path";
import type { Connection, DataChunk, PreparedStatement, Result } from "@duckdb/node-bindings";
import { messageOf } from "../common/error.ts";
import { quoteName } from "../common/quote.ts";
import type { Row } from "../graph/context.ts";
import { mapLeaves } from "../types/logical.ts";
import { uniqueNames } from "../types/names.ts";
import { duckdb, rawVector, STRING_WIDTH } from "./bindings.ts";
import { type Database, databaseError } from "./database.ts";
import { stringsOf } from "./decode.ts";
import { placeholderFor } from "./placeholder.ts";
import { allRows } from "./read-rows.ts";
import { stagedValue } from "./source-text.ts";
import {
  type Column,
  metadataOf,
  rowsFrom,
  type StagedTable,
  selectList,
  storedColumns,
  type Table,
  type TableMetadata,
  traitsOf,
  withProof,
} from "./table.ts";

const nullAsText = (type: string): string => (type === '"NULL"' ? "VARCHAR" : type);

export interface StagingScope {
  /** Aborting it interrupts the queries. */
  signal?: AbortSignal;
  /** DuckDB's own estimate for a long statement, from 0 to 1. */
  onProgress?(fraction: number): void;
}

/** One task's way into the run's DuckDB. Statements run side by side, each on a connection of its own. */
export class Staging {
  readonly database: Database;
  readonly #scope: StagingScope;
  readonly #pinned: Connection | undefined;
  readonly #made = { tables: [] as string[], files: [] as string[], values: [] as string[] };

  constructor(database: Database, scope: StagingScope = {}, pinned?: Connection) {
    this.database = database;
    this.#scope = scope;
    this.#pinned = pinned;
  }

  /** A second handle whose tables and files `dispose` can remove apart from this one's. */
  child(): Staging {
    return new Staging(this.database, this.#scope);
  }

  /** Runs `use` with all its statements on one connection, as a transaction needs. What it leaves open is rolled back. */
  async session<T>(use: (staging: Staging) => Promise<T>): Promise<T> {
    const connection = await this.database.connect();
    try {
      return await use(new Staging(this.database, this.#scope, connection));
    } finally {
      duckdb.disconnect_sync(connection);
    }
  }

  /** SQL that stands for a JavaScript value in any later statement. The value itself is bound, never pasted. */
  bind(value: unknown): string {
    return placeholderFor(value, (bound) => {
      const name = this.database.bind(bound);
      this.#made.values.push(name);
      return `$${name}`;
    });
  }

  /** A fresh path in the run's private folder, which is removed when the run ends. */
  tempPath(extension = ""): string {
    const path = join(this.database.folder, this.database.newName() + extension);
    this.#made.files.push(path);
    return path;
  }

  /** A fresh name for a table that lasts until the run ends. */
  tableName(): string {
    const name = this.database.newName();
    this.#made.tables.push(name);
    return name;
  }

  async #borrow(): Promise<{ connection: Connection; prepared: PreparedStatement[] } & Disposable> {
    const { signal } = this.#scope;
    signal?.throwIfAborted();
    const connection = this.#pinned ?? (await this.database.connect());
    // An interrupt that comes between two steps of a statement is forgotten, so it is repeated.
    let repeating: NodeJS.Timeout | undefined;
    const interrupt = (): void => {
      duckdb.interrupt(connection);
      repeating = setInterval(duckdb.interrupt, 20, connection).unref();
    };
    signal?.addEventListener("abort", interrupt);
    const prepared: PreparedStatement[] = [];
    const giveBack = (): void => {
      for (const statement of prepared) duckdb.destroy_prepare_sync(statement);
      clearInterval(repeating);
      signal?.removeEventListener("abort", interrupt);
      if (!this.#pinned) this.database.release(connection);
    };
    return { connection, prepared, [Symbol.dispose]: giveBack };
  }

  #failure(error: unknown): unknown {
    return this.#scope.signal?.aborted ? this.#scope.signal.reason : databaseError(error);
  }

  /** Runs a statement, and again with more memory for as long as it runs short and the limit can grow. */
  async #withRoom<T>(connection: Connection, attempt: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        const short = !this.#pinned && messageOf(error).startsWith("Out of Memory");
        if (!short || !(await this.database.grow(connection))) throw this.#failure(error);
      }
    }
  }

  async #execute<T>(sql: string, take: (result: Result) => T): Promise<T> {
    using borrowed = await this.#borrow();
    const { connection, prepared } = borrowed;
    const { onProgress } = this.#scope;
    const report = (): void => {
      const { percentage } = duckdb.query_progress(connection);
      if (percentage > 0) onProgress?.(percentage / 100);
    };
    using _polling = onProgress && setInterval(report, 200);
    const result = await this.#withRoom(connection, async () =>
      sql.includes("$kirke_")
        ? duckdb.execute_prepared(await this.database.prepare(connection, sql, prepared))
        : duckdb.query(connection, sql),
    );
    const taken = take(result);
    duckdb.destroy_result_sync(result);
    return taken;
  }

  /** Runs a statement, and gives the count of rows that it wrote. Several can go together if none has a bound value. */
  run(sql: string): Promise<number> {
    return this.#execute(sql, (result) => {
      if (duckdb.result_chunk_count(result) === 0 || duckdb.column_type(result, 0) !== duckdb.Type.BIGINT) return 0;
      const bytes = duckdb.vector_get_data(duckdb.data_chunk_get_vector(duckdb.result_get_chunk(result, 0), 0), 8);
      return Number(new DataView(bytes.buffer, bytes.byteOffset).getBigInt64(0, true));
    });
  }

  /** The rows of a small query whose columns are all VARCHAR, in one round trip. */
  texts(sql: string): Promise<(string | null)[][]> {
    return this.#execute(sql, (result) => {
      const rows: (string | null)[][] = [];
      for (let at = 0; at < duckdb.result_chunk_count(result); at++) {
        const chunk = duckdb.result_get_chunk(result, at);
        const columns = Array.from({ length: duckdb.column_count(result) }, (_, index) => {
          if (duckdb.column_type(result, index) !== duckdb.Type.VARCHAR) throw new TypeError("a column is not VARCHAR");
          return stringsOf(rawVector(chunk, index, STRING_WIDTH));
        });
        for (let row = 0; row < duckdb.data_chunk_get_size(chunk); row++)
          rows.push(columns.map((column) => column[row]!));
      }
      return rows;
    });
  }

  /** Whether there is a row. `from` is what follows FROM. */
  async exists(from: string): Promise<boolean> {
    return (await this.texts(`select 'row' from ${from} limit 1`)).length > 0;
  }

  /** The rows of a query, as user code would see them. */
  async all<R = Row>(sql: string): Promise<R[]> {
    return allRows<R>(this, await this.select(sql));
  }

  /** A query as a table that is not yet computed. A column keeps what `like` knows of one with its name and type. */
  async select(sql: string, like: readonly Column[] = []): Promise<Table> {
    const described = await this.texts(`describe ${sql}`);
    const names = uniqueNames(described.map(([name]) => name!));
    const known = new Map(like.map((column) => [`${column.name} ${column.type}`, column]));
    const columns = described.map(([, found], index): Column => {
      const type = found!.includes('"NULL"') ? mapLeaves(found!, nullAsText) : found!;
      const name = names[index]!;
      const same = known.get(`${name} ${type}`);
      return { name, type, ...(same && traitsOf(same)) };
    });
    if (columns.every(({ name, type }, index) => name === described[index]![0] && type === described[index]![1])) {
      return { columns, sql };
    }
    const casts = selectList(columns, (reference, { type }) => `cast(${reference} as ${type})`);
    return { columns, sql: `select ${casts} from (${sql}) as renamed(${selectList(columns)})` };
  }

  /** Computes a table once and keeps its rows, proving its types on the way. A staged table is given back as it is. */
  stage(table: Table): Promise<StagedTable> {
    return withProof(table, async (given) => {
      const metadata = metadataOf(given);
      if (given.count !== undefined && !given.prove) return { ...metadata, sql: given.sql, count: given.count };
      await this.allowThreadsFor(given);
      const name = this.tableName();
      const list = selectList(storedColumns(given), (_, column) => stagedValue(given, column));
      // DuckDB makes several statements of a PIVOT, and then gives no count.
      const count =
        (await this.run(`create table ${name} as select ${list} from (${given.sql})`)) ||
        (await this.run(`select count(*) from ${name}`));
      return { ...(await this.#lessEmptyCompanions(metadata, name)), count };
    });
  }

  /** Most files write each value as Kirke does, and then no later step need carry their spellings. */
  async #lessEmptyCompanions(metadata: TableMetadata, from: string): Promise<Table> {
    const companions = metadata.spellings?.flatMap(({ companion }) => companion ?? []) ?? [];
    if (companions.length === 0) return rowsFrom(metadata, from);
    const [counts] = await this.texts(
      `select ${companions.map((name) => `count(${quoteName(name)})::VARCHAR`)} from ${from}`,
    );
    const empty = new Set<string | undefined>(companions.filter((_, at) => counts![at] === "0"));
    const spellings = metadata.spellings!.map((one) =>
      empty.has(one.companion) ? { ...one, companion: undefined } : one,
    );
    return rowsFrom({ ...metadata, spellings }, from);
  }

  /** Lets joins and sorts use a fair share of the machine before they spill, unless the user set a limit. */
  async allowMoreMemory(bytes = Number.POSITIVE_INFINITY): Promise<void> {
    using borrowed = await this.#borrow();
    await this.database.grow(borrowed.connection, Math.min(bytes, totalmem() / 4));
  }

  /** DuckDB copies a table on one thread unless its limit has room for each column in each thread, though it uses less. */
  allowThreadsFor({ columns }: Table): Promise<void> {
    return this.allowMoreMemory(columns.length * availableParallelism() * 20 * 2 ** 20);
  }

  /** A query's result in order. A chunk's memory is freed when the next is asked for, which is fetched meanwhile. */
  async *chunks(sql: string): AsyncGenerator<DataChunk> {
    using borrowed = await this.#borrow();
    const { connection, prepared } = borrowed;
    let result: Result | undefined;
    let next: Promise<DataChunk | null> | undefined;
    const fail = (error: unknown): never => {
      throw this.#failure(error);
    };
    try {
      const begin = async (): Promise<DataChunk | null> => {
        result = await duckdb.execute_prepared_streaming(await this.database.prepare(connection, sql, prepared));
        return duckdb.fetch_chunk(result);
      };
      next = this.#withRoom(connection, begin);
      for (;;) {
        const chunk = await next.catch(fail);
        this.#scope.signal?.throwIfAborted();
        if (!chunk || duckdb.data_chunk_get_size(chunk) === 0) return;
        next = duckdb.fetch_chunk(result!);
        next.catch(() => {});
        yield chunk;
        duckdb.data_chunk_reset(chunk);
      }
    } finally {
      await next?.catch(() => {});
      if (result) duckdb.destroy_result_sync(result);
    }
  }

  /** Removes the tables, files and bound values that were made through this handle. */
  async dispose(): Promise<void> {
    const { tables, files, values } = this.#made;
    for (const name of values.splice(0)) this.database.unbind(name);
    for (const path of files.splice(0)) rmSync(path, { recursive: true, force: true });
    const drops = tables.splice(0).map((name) => `drop table if exists ${name}`);
    if (drops.length > 0) await new Staging(this.database).run(drops.join(";"));
  }
}
