import { unlessAborted } from "../../common/abort.ts";
import { KirkeError } from "../../common/error.ts";
import { type Helpers, skip } from "../../graph/context.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { isEffect, type Spec } from "../../graph/task.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import type { StagedTable } from "../../staging/table.ts";
import type { EachProgress } from "../../state/checkpoints.ts";
import { userError } from "../failure.ts";
import { type Carried, carriedRejects } from "../incremental/carried-rejects.ts";
import { expectedColumns, inputColumns, inputResult, type Job } from "../job.ts";
import { withAttempts } from "../scheduler/attempts.ts";
import { contextFor, handle, itemText, needsOf } from "../tasks/context.ts";
import { isGenerator, Output, Pacer } from "../tasks/output.ts";
import { drain, GRACE } from "../tasks/user-code.ts";
import { schemaColumns } from "../validation/schema.ts";
import type { Call } from "./ahead.ts";
import { type Batches, deepCopy, eachInput, grouped } from "./input.ts";
import { changedInput, remainder, Tracker } from "./progress.ts";
import { withSourceText } from "./source-text.ts";
import { inWindow } from "./window.ts";

export type EachSpec = Extract<Spec, { kind: "each" }>;
type EachInput = ReturnType<typeof eachInput>;

/** All that a generator yielded, taken before any of it is used so that a failed attempt leaves nothing. */
class Yielded {
  readonly items: unknown[] = [];

  static async from(generator: Generator | AsyncGenerator): Promise<Yielded> {
    const yielded = new Yielded();
    for await (const item of generator) yielded.items.push(isPlainObject(item) ? { ...item } : item);
    return yielded;
  }
}

/** What a call gave, as plain data, and back. */
const packed = (value: unknown): unknown[] =>
  value === skip ? [] : value instanceof Yielded ? [value.items, "yielded"] : [value];
const unpacked = (gave: unknown[]): unknown =>
  gave.length === 0 ? skip : gave.length === 1 ? gave[0] : Object.assign(new Yielded(), { items: gave[0] });

/** `returns` is what the function did for the item at `row`. */
export function mixedReturns(returns: boolean, row: number): KirkeError {
  const [silent, other] = returns ? ["the items before it", "this one"] : ["this item", "those before it"];
  return new KirkeError("task", `the function returned nothing for ${silent} but something for ${other}`, {
    row,
    hint: "Return `skip` to drop an item.",
  });
}

interface Outcome {
  item: unknown;
  mark: number;
  value?: unknown;
  tracked?: Call;
  failure?: { error: unknown };
}

/** Calls a function for each item, or each array of items, and stages what it gives. */
class Each {
  /** The input items that are finished. */
  done: number;
  /** Whether the function returns anything. The first item decides. */
  returns: boolean | undefined;
  rejected = 0;
  readonly #job: Job;
  readonly #spec: EachSpec;
  readonly output: Output;
  readonly tracker: Tracker;
  readonly #carried: Carried | undefined;
  readonly #skips: boolean;
  readonly #total: number | undefined;
  /** What `done` is at the first row of the input. */
  readonly #start: number;

  constructor(job: Job, spec: EachSpec, carried: Carried | undefined, input: EachInput, earlier?: EachProgress) {
    const { context } = job;
    const segments = earlier?.segments.map((segment) => context.checkpoint.restore(segment));
    this.output = new Output(job, segments, input.columns);
    this.tracker = new Tracker(context, this.output, expectedColumns(job), earlier);
    this.#job = job;
    this.#spec = spec;
    this.#carried = carried;
    this.#skips = errorPolicy(context.options).skips;
    this.#total = input.total;
    this.#start = (job.share?.offset ?? 0) + (carried?.items.length ?? 0);
    this.done = (job.share?.offset ?? 0) + (earlier?.items ?? 0);
    this.returns = earlier?.returns;
  }

  #itemsOf(item: unknown): unknown[] {
    return this.#spec.batch ? (item as unknown[]) : [item];
  }

  #report(): void {
    this.#job.context.progress({ rows: this.done, totalRows: this.#total });
  }

  #expect(returns: boolean): void {
    this.returns ??= returns;
    if (this.returns !== returns) throw mixedReturns(returns, this.done + 1);
  }

  /** Adds what one call gave for `size` items. The rows of a batch go with its items only if there is one for each. */
  async #take(value: unknown, size: number): Promise<void> {
    if (value === skip) return;
    this.#expect(value !== undefined);
    const isMany = isGenerator(value) || (this.#spec.batch && Array.isArray(value));
    const many = value instanceof Yielded ? value.items : isMany && value;
    const first = this.done - this.#start;
    const paired = Array.isArray(value) && value.length === size;
    const source = (at: number): number => (!this.#spec.batch ? first : paired ? first + at : -1);
    if (many) await drain(many as Iterable<unknown>, this.output, this.#job.context.signal, { source });
    else if (value !== undefined && this.output.add(value, source(0))) await this.output.flush();
  }

  async #fail(thrown: unknown, item: unknown): Promise<void> {
    const { context } = this.#job;
    context.signal.throwIfAborted();
    const error = userError(thrown, { row: this.done + 1 });
    this.#report();
    await handle(this.#job, error, item);
    if (!this.#skips) throw error;
    const rejects = this.#itemsOf(item).map((one, at) => ({
      reason: error.message,
      item: itemText(one),
      line: this.done + at + 1,
      column: error.column,
    }));
    this.rejected += rejects.length;
    this.#carried?.keep(rejects);
    context.rejects.add(rejects);
  }

  /** One call at a time, with no promise for an item unless the function makes one. */
  async inTurn(batches: Batches): Promise<void> {
    const { run, batch } = this.#spec;
    const [output, tracker, pacer] = [this.output, this.tracker, new Pacer()];
    const ctx = contextFor(this.#job);
    const { signal } = this.#job.context;
    for await (const { rows, originals } of batches) {
      for (let at = 0; at < rows.length; at++) {
        const item = rows[at];
        const size = batch ? (item as unknown[]).length : 1;
        const mark = tracker.active ? tracker.start(this.#itemsOf(item)) : 0;
        let value: unknown;
        try {
          value = run(item, ctx);
          if (tracker.active) tracker.called(value);
          if (typeof (value as PromiseLike<unknown> | undefined)?.then === "function") value = await value;
          if (this.#skips && isGenerator(value)) value = await Yielded.from(value);
        } catch (error) {
          await this.#fail(error, item);
          value = skip;
        }
        const single =
          this.returns === true &&
          !batch &&
          value !== undefined &&
          (typeof value !== "object" || value === null || value.constructor === Object);
        if (single) {
          if (value !== skip && output.add(value, this.done - this.#start)) await output.flush(originals);
        } else if (value !== undefined || this.returns !== false) {
          await this.#take(value, size).catch((error) => Promise.reject(userError(error, { row: this.done + 1 })));
        }
        this.done += size;
        const saving = tracker.active ? tracker.finished(size, mark, this.returns) : undefined;
        if (saving) await saving;
        if (pacer.due() && (output.breathless || signal.aborted)) {
          this.#report();
          await output.breathe();
        }
      }
      await output.flush(originals);
      this.#report();
    }
  }

  /** Several calls at a time, or calls with a rate, a timeout or retries. */
  inWindow(batches: Batches, width: number): Promise<void> {
    const job = this.#job;
    const [tracker, policy, needs] = [this.tracker, job.context.policy(), needsOf(job)];
    const shared = contextFor(job, undefined, needs);
    const contextOf = (signal: AbortSignal): Helpers =>
      signal === policy.signal ? shared : contextFor(job, signal, needs);
    const call = async (item: unknown): Promise<Outcome> => {
      const mark = tracker.active ? tracker.start(this.#itemsOf(item)) : 0;
      const tracked = tracker.begin(this.#itemsOf(item));
      if (tracked?.gave) return { item, mark, tracked, value: unpacked(tracked.gave) };
      const attempt = async (signal: AbortSignal): Promise<unknown> => {
        // A failed attempt may have changed its item.
        const returned = this.#spec.run(policy.retries ? deepCopy(item) : item, contextOf(signal));
        tracker.called(returned);
        const value = await returned;
        return isGenerator(value) ? Yielded.from(value) : value;
      };
      return withAttempts(policy, attempt).then(
        (value) => {
          if (tracked) tracker.succeeded(tracked, packed(value));
          return { item, mark, tracked, value };
        },
        (error) => ({ item, mark, tracked, failure: { error } }),
      );
    };
    const take = async ({ item, mark, value, tracked, failure }: Outcome): Promise<void> => {
      const size = this.#itemsOf(item).length;
      await (failure ? this.#fail(failure.error, item) : this.#take(value, size));
      this.done += size;
      if (tracker.active) await tracker.finished(size, mark, this.returns, tracked);
      if (!this.output.breathless) return;
      this.#report();
      await this.output.breathe();
    };
    const stops = ({ failure }: Outcome): boolean => failure !== undefined && (!this.#skips || policy.signal.aborted);
    return inWindow(batches, width, call, take, stops, isEffect(job.context.node.task) ? GRACE : 0);
  }
}

/** What an `each` gives, from the rows of `runEach`. */
export async function eachResult(
  job: Job,
  spec: EachSpec,
  output: StagedTable,
): Promise<{ kind: "table"; table: StagedTable }> {
  const input = (await job.feed?.result()) ?? inputResult(job, spec.input);
  const table = input.kind === "table" ? input.table : undefined;
  // A spelling is used only for an equal value, but nothing shows that a batch's rows are still in their order.
  const given = table && spec.batch ? { ...table, record: undefined } : table;
  return { kind: "table", table: await withSourceText(job.context.staging, output, given) };
}

/** The rows that the function gives, each with its `SOURCE_ROW`. */
export async function runEach(job: Job, spec: EachSpec): Promise<StagedTable> {
  const { context } = job;
  const { checkpoint, options } = context;
  const carried = errorPolicy(options).skips ? await carriedRejects(job, spec.input, "items") : undefined;
  const input = eachInput(job, spec, carried?.items ?? []);
  let earlier = checkpoint.earlier?.progress;
  const rest = earlier && (await remainder(input.open(), earlier));
  if (earlier && !rest && isEffect(context.node.task)) throw changedInput(earlier.items);
  if (earlier && rest) {
    if (!job.share && earlier.items > 0) context.notice(`going on after item ${earlier.items}`);
    context.rejects.resume(checkpoint.earlier!.rejects);
    carried?.resume();
  } else earlier = undefined;

  const each = new Each(job, spec, carried, input, earlier);
  const { output, tracker } = each;
  const items = rest ?? input.open();
  const batches = spec.batch ? grouped(items, spec.batch) : items;
  const width = Math.min(options.concurrency ?? 1, context.run.concurrency);
  const plain =
    width === 1 && !earlier?.ahead?.length && !options.retries && options.timeout === undefined && !options.rate;
  try {
    await unlessAborted(plain ? each.inTurn(batches) : each.inWindow(batches, width), context.signal, GRACE);
    context.signal.throwIfAborted();
    await output.end();
    const fed = await job.feed?.result();
    const like = [
      ...inputColumns(job),
      ...(fed?.kind === "table" ? fed.table.columns : []),
      ...schemaColumns(options.schema),
    ];
    if (job.share) job.share.returns = each.returns;
    else if (each.done > (carried?.items.length ?? 0)) context.rejects.refuseAll(each.done, each.rejected);
    return await output.finish(like);
  } catch (error) {
    output.close();
    for (const outlet of job.outlets ?? []) outlet.unbound();
    // Items that were all rejected are not progress.
    if (job.share || each.rejected < each.done || tracker.isAhead) await tracker.save().catch(() => {});
    throw error;
  } finally {
    tracker.end();
    await output.abandon();
  }
}
