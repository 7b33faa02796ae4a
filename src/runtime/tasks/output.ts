import type { ColumnBatch } from "../../staging/read-rows.ts";
import { joinSegments } from "../../staging/segments.ts";
import { Staging } from "../../staging/staging.ts";
import type { Column, StagedTable } from "../../staging/table.ts";
import { TableWriter } from "../../staging/table-writer.ts";
import { inputColumns, type Job } from "../job.ts";
import type { Channel } from "../scheduler/channel.ts";

/** How long an item waits for its batch to fill before it is passed on anyway. */
const LINGER = 10;
const LONGEST_HOG = 25;

/** Takes the items of a generator or an `each`: it stages them all, and passes them on to the consumers that are live. */
export class Output {
  /** The items so far, those of an earlier run included. */
  count: number;
  /** The columns of the rows that the items come of, as far as they are known. */
  readonly #inherited: ReadonlySet<string>;
  readonly #job: Job;
  /** The rows of an `each` say which of its items they came of, counting from here. */
  readonly #firstSource: number | undefined;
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
  constructor(job: Job, earlier: readonly StagedTable[] = [], inherited: ReadonlySet<string> = new Set()) {
    this.#job = job;
    this.#inherited = inherited;
    this.#firstSource = job.context.node.task.spec.kind === "each" ? (job.share?.offset ?? 0) : undefined;
    this.#staging = new Staging(job.context.run.database);
    this.#segments = [...earlier];
    this.#outlets = earlier.length > 0 ? [] : (job.outlets ?? []);
    this.count = earlier.reduce((sum, { count }) => sum + count, 0);
    this.#writer = this.#newWriter(earlier[0] && earlier[0].scalar === true);
  }

  /** The first item of all says whether the items are `scalar`. */
  #newWriter(scalar: boolean | undefined): TableWriter {
    const writer = new TableWriter(this.#staging, this.count + (this.#job.share?.offset ?? 0));
    writer.builder.inherited = this.#inherited;
    writer.builder.scalar = scalar;
    return writer;
  }

  /** True when `flush` must come before the next item. `source` is the index of its input row. */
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
    if (batch.start === 0 && this.#outlets.length > 0) this.#closeUnsafeOutlets();
    const waits = this.#outlets.flatMap((channel) =>
      channel.closed ? [] : (channel.push(this.#writer.builder.rowsOf(batch)) ?? []),
    );
    if (waits.length > 0) await this.#job.waiting(Promise.all(waits));
  }

  /**
   * A staged row has null for a key that only later rows have, and its times are respelled. So a consumer waits for the
   * staged rows, unless it reads only keys that the first batch has and that staging leaves as they are.
   */
  #closeUnsafeOutlets(): void {
    const { order, scalar } = this.#writer.builder;
    const respelled = inputColumns(this.#job).filter(({ type }) => /^TIME/.test(type));
    const isSafe = (key: string): boolean => order.includes(key) && !respelled.some(({ name }) => name === key);
    for (const channel of this.#outlets) if (!scalar && !channel.keys?.every(isSafe)) channel.close();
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
      this.#writer = this.#newWriter(writer.builder.scalar);
      const table = await writer.finish(like, this.#firstSource);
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
    const last = await this.#writer.finish(like, this.#firstSource);
    if (last.count > 0 || this.#segments.length === 0) this.#segments.push(last);
    return joinSegments(this.#staging, this.#segments, like);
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
