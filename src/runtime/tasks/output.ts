import { isIndexKey, restoreKeyOrder } from "../../common/key-order.ts";
import { commonType } from "../../staging/common-type.ts";
import { quoteName } from "../../staging/quote.ts";
import { type ColumnBatch, readRows } from "../../staging/read-rows.ts";
import { Staging } from "../../staging/staging.ts";
import { type Column, selectList } from "../../staging/table.ts";
import { stageItems, TableWriter } from "../../staging/table-writer.ts";
import { unionByName } from "../../staging/union.ts";
import { convert } from "../../types/convert.ts";
import { isNested } from "../../types/logical.ts";
import type { Job } from "../job.ts";
import type { StagedTable } from "../rows.ts";
import type { Channel } from "../scheduler/channel.ts";

/** How long an item waits for its batch to fill before it is passed on anyway. */
const LINGER = 10;
const LONGEST_HOG = 25;

/** Parts of one task's rows as one table. Its columns get the types of those in `like`, where all their values fit. */
export async function joinSegments(
  staging: Staging,
  segments: readonly StagedTable[],
  like: readonly Column[],
): Promise<StagedTable> {
  const joined = await unionByName(staging, segments);
  const [names, known] = [joined.columns, like].map((columns) => columns.map(({ name }) => name)) as [
    string[],
    string[],
  ];
  // A segment may have been cut before the columns of a live input were known.
  const order = known.some(isIndexKey) ? restoreKeyOrder(names, known) : names;
  const table = { ...joined, columns: order.map((name) => joined.columns[names.indexOf(name)]!) };
  // Only the values themselves tell whether nested ones that were typed apart have a type in common.
  const typedApart = ({ name, type }: Column): boolean =>
    type === "JSON" &&
    segments.some(({ columns }) => columns.some((column) => column.name === name && isNested(column.type)));
  async function* batches(): AsyncGenerator<unknown[]> {
    for await (const { rows } of readRows(staging, table)) yield rows;
  }
  if (table.columns.some(typedApart))
    return stageItems(staging, batches(), [...table.columns.filter((column) => !typedApart(column)), ...like]);
  const hints = new Map(like.map((column) => [column.name, column]));
  const columns: Column[] = [];
  for (const column of table.columns) {
    const hint = hints.get(column.name);
    const part = { from: `(${table.sql})`, expression: quoteName(column.name), type: column.type };
    const fits = hint && (hint.type === column.type || (await commonType(staging, [part], [hint.type])) === hint.type);
    columns.push(fits ? { ...hint, required: undefined } : column);
  }
  const list = selectList(
    columns,
    (reference, column) => convert(reference, table.columns[columns.indexOf(column)]!.type, column.type, "same").value,
  );
  return { ...table, columns, sql: `select ${list} from (${table.sql})` };
}

/** Takes the items of a generator or an `each`: it stages them all, and passes them on to the consumers that are live. */
export class Output {
  /** The items so far, those of an earlier run included. */
  count: number;
  readonly #job: Job;
  /** The results of a failing task are still staged, for a resume, so this is not tied to its signal. */
  readonly #staging: Staging;
  readonly #outlets: readonly Channel[];
  readonly #segments: StagedTable[];
  #writer: TableWriter;
  #busy: Promise<unknown> = Promise.resolve();
  #lingering: NodeJS.Timeout | undefined;
  #breathed = performance.now();
  #closed = false;

  /** Rows that came before `earlier` were never passed on, so then none are. */
  constructor(job: Job, earlier: readonly StagedTable[] = []) {
    this.#job = job;
    this.#staging = new Staging(job.context.run.database);
    this.#segments = [...earlier];
    this.#outlets = earlier.length > 0 ? [] : (job.outlets ?? []);
    this.count = earlier.reduce((sum, { count }) => sum + count, 0);
    this.#writer = this.#newWriter();
  }

  #newWriter(): TableWriter {
    return new TableWriter(this.#staging, this.count + (this.#job.share?.offset ?? 0));
  }

  /** True when `flush` must come before the next item. `source` is the index of its input row in the current batch. */
  add(item: unknown, source?: number): boolean {
    if (this.#closed) this.#job.context.signal.throwIfAborted();
    const full = this.#writer.add(item, source);
    this.count++;
    if (this.#lingering === undefined && this.#outlets.length > 0)
      this.#lingering = setTimeout(() => this.#inTurn(() => this.#flush()).catch(() => {}), LINGER);
    return full;
  }

  /** Runs steps one after another. Once one has failed, all later ones do. */
  #inTurn<T>(step: () => Promise<T>): Promise<T> {
    const done = this.#busy.then(step);
    this.#busy = done;
    return done;
  }

  async #flush(originals?: ColumnBatch["originals"]): Promise<void> {
    clearTimeout(this.#lingering);
    this.#lingering = undefined;
    if (this.#closed) return;
    const batch = await this.#writer.flush(originals);
    if (batch.count === 0) return;
    const waits = this.#outlets.flatMap((channel) =>
      channel.closed ? [] : (channel.push(this.#writer.builder.rowsOf(batch)) ?? []),
    );
    if (waits.length > 0) await this.#job.waiting(Promise.all(waits));
  }

  async flush(originals?: ColumnBatch["originals"]): Promise<void> {
    await this.#inTurn(() => this.#flush(originals));
    await this.breathe();
  }

  /** Whether the event loop is due a turn. Code that never waits would otherwise hold off Ctrl-C and every other task. */
  get breathless(): boolean {
    return performance.now() - this.#breathed > LONGEST_HOG;
  }

  async breathe(): Promise<void> {
    if (this.breathless) {
      await new Promise(setImmediate);
      this.#breathed = performance.now();
    }
    this.#job.context.signal.throwIfAborted();
  }

  /** Ends a segment, and gives the items since the last one, up to the `count`th of all. */
  cut(like: readonly Column[], count = this.count): Promise<StagedTable | undefined> {
    return this.#inTurn(async () => {
      await this.#flush();
      const start = this.#segments.reduce((sum, segment) => sum + segment.count, 0);
      if (count === start) return undefined;
      const writer = this.#writer;
      this.#writer = this.#newWriter();
      this.#writer.builder.scalar = writer.builder.scalar;
      const table = await writer.finish(like);
      this.#segments.push(table);
      return count === start + table.count
        ? table
        : { ...table, sql: `select * from (${table.sql}) limit ${count - start}`, count: count - start };
    });
  }

  /** Passes on the last items. */
  async end(): Promise<void> {
    await this.#inTurn(() => this.#flush());
    for (const channel of this.#outlets) channel.close();
  }

  async finish(like: readonly Column[]): Promise<StagedTable> {
    await this.end();
    const last = await this.#writer.finish(like);
    if (this.#segments.length === 0) return last;
    return joinSegments(this.#staging, last.count > 0 ? [...this.#segments, last] : this.#segments, like);
  }

  /** Takes no more items, and passes none on. */
  close(): void {
    this.#closed = true;
    clearTimeout(this.#lingering);
  }

  async abandon(): Promise<void> {
    this.close();
    for (const channel of this.#outlets) channel.unbound();
    await this.#busy.catch(() => {});
    this.#writer.abandon();
  }
}

export const isGenerator = (value: unknown): value is Generator | AsyncGenerator => {
  const tag = (value as Generator | undefined)?.[Symbol.toStringTag as never] as unknown;
  return tag === "Generator" || tag === "AsyncGenerator";
};

/** Looks at the clock about every few milliseconds, however long a step takes. */
export class Pacer {
  #stride = 1;
  #left = 1;
  #last = performance.now();

  due(): boolean {
    if (--this.#left > 0) return false;
    const now = performance.now();
    this.#stride = now - this.#last < 2 ? Math.min(this.#stride * 2, 256) : 1;
    this.#left = this.#stride;
    this.#last = now;
    return true;
  }
}
