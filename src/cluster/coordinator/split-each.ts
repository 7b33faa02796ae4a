import { setMaxListeners } from "node:events";
import { onAbort } from "../../common/abort.ts";
import { sideInputs } from "../../graph/nested-tasks.ts";
import { isEffect, type Task } from "../../graph/task.ts";
import { type EachSpec, eachResult, mixedReturns } from "../../runtime/each/each.ts";
import { changedInput } from "../../runtime/each/progress.ts";
import { inWindow } from "../../runtime/each/window.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { interruption } from "../../runtime/failure.ts";
import { inputColumns } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import { schemaColumns } from "../../runtime/validation/schema.ts";
import { joinSegments } from "../../staging/segments.ts";
import type { StagedTable } from "../../staging/table.ts";
import { slotsOf } from "../task-keys.ts";
import type { JobOutcome, PackedInput } from "../transport/protocol.ts";
import { BatchLog, type ItemBatch } from "./batch-log.ts";
import { batchSize } from "./batch-size.ts";
import type { RemoteTask } from "./remote-task.ts";
import type { Slices } from "./slices.ts";
import { slotsIn } from "./worker-registry.ts";

type Ended = { batch: ItemBatch } & ({ outcome: JobOutcome } | { failure: unknown });

/** Whether a worker needs the whole input besides its share, because the task also names it as a need or an option. */
export const needsWholeInput = (task: Task<unknown>): boolean =>
  sideInputs(task).includes((task.spec as EachSpec).input as Task<unknown>);

/** One `each`, done in batches by all the workers that have it, and joined in order. */
export class SplitEach {
  readonly #remote: RemoteTask;
  readonly #inputs: PackedInput[];
  readonly #slices: Slices;
  readonly #log: BatchLog;
  readonly #stop = new AbortController();
  readonly #underWay = new Set<Promise<unknown>>();
  /** The items that are done in each batch under way, and in all others. */
  readonly #doneIn = new Map<ItemBatch, number>();
  #done = 0;
  #pace: number | undefined;
  readonly #segments: StagedTable[] = [];
  #returns: boolean | undefined;

  /** `inputs` leaves out the items, unless the worker `needsWholeInput`. */
  constructor(remote: RemoteTask, inputs: PackedInput[], slices: Slices) {
    this.#remote = remote;
    this.#inputs = inputs;
    this.#slices = slices;
    this.#log = new BatchLog(remote.job.context);
    setMaxListeners(0, this.#stop.signal);
  }

  /** The batches of the run being resumed, less the outcomes whose items have changed since. */
  async #resumed(): Promise<ItemBatch[]> {
    const { total, fingerprint } = this.#slices;
    const { context } = this.#remote.job;
    // Earlier releases left out the count of a batch that was the whole task.
    const earlier = this.#log.earlier().map((batch) => ({ ...batch, count: batch.count ?? total }));
    const done = earlier.reduce(
      (sum, { count, outcome, advance }) => sum + (outcome ? count : (advance?.progress?.items ?? 0)),
      0,
    );
    const batches: ItemBatch[] = [];
    for (const batch of earlier) {
      const count = Math.min(batch.count, total - batch.from);
      const holds = batch.outcome ? batch.fingerprint === (await fingerprint(batch.from, batch.count)) : count > 0;
      if (!holds && (batch.outcome || batch.advance) && isEffect(context.node.task)) throw changedInput(done);
      if (count > 0) batches.push(holds ? { ...batch, count } : { from: batch.from, count });
    }
    this.#log.reset(batches);
    const kept = batches.reduce((sum, { count, outcome }) => sum + (outcome ? count : 0), 0);
    if (kept > 0) context.notice(`going on with ${kept} items already done`);
    return batches;
  }

  /** Gives each batch once there is room for it. Every slot has one more waiting, so that no worker is ever idle. */
  async *#batches(resumed: ItemBatch[]): AsyncGenerator<{ rows: ItemBatch[] }> {
    const { job, coordination } = this.#remote;
    const { run, node, options } = job.context;
    const calls = Math.min(options.concurrency ?? 1, run.concurrency);
    const unit = calls * ((node.task.spec as EachSpec).batch ?? 1);
    for (let from = 0; from < this.#slices.total; ) {
      const slots = Math.max(1, slotsIn(await coordination.dispatcher.workers(this.#remote.task)));
      const room = options.concurrency === 1 ? 1 : Math.min(2 * slots, Math.floor(run.concurrency / calls));
      while (this.#underWay.size >= room) await Promise.race(this.#underWay);
      const left = this.#slices.total - from;
      const batch = resumed.shift() ?? { from, count: batchSize({ left, slots, unit, pace: this.#pace }) };
      from += batch.count;
      yield { rows: [batch] };
    }
  }

  #report(batch: ItemBatch, done: number | undefined): void {
    if (done === undefined) this.#doneIn.delete(batch);
    else this.#doneIn.set(batch, done);
    const rows = this.#doneIn.values().reduce((sum, count) => sum + count, this.#done);
    this.#remote.job.context.progress({ rows, totalRows: this.#slices.total });
  }

  async #send(batch: ItemBatch): Promise<JobOutcome> {
    const { job, coordination } = this.#remote;
    const { node, checkpoint } = job.context;
    const { from, count } = batch;
    this.#log.save(batch);
    const [input, fingerprint] = await Promise.all([
      coordination.artifacts.pack(this.#slices.cut(from, count)),
      checkpoint.lasts ? this.#slices.fingerprint(from, count) : undefined,
    ]);
    const slot = slotsOf(node).indexOf((node.task.spec as EachSpec).input);
    const outcome = await this.#remote.send({
      inputs: needsWholeInput(node.task) ? this.#inputs : [{ slot, ...input! }, ...this.#inputs],
      share: { input: input!, offset: from },
      signal: this.#stop.signal,
      batch,
      onAdvance: () => this.#log.save(batch),
      onProgress: ({ rows = from }) => this.#report(batch, Math.max(0, Math.min(rows - from, count))),
    });
    if (!outcome.result) return outcome;
    this.#pace = count / Math.max(outcome.ms, 1);
    this.#log.save({ from, count, fingerprint, outcome });
    return outcome;
  }

  #call(batch: ItemBatch): Promise<Ended> {
    const ended = (batch.outcome ? Promise.resolve(batch.outcome) : this.#send(batch)).then(
      (outcome): Ended => {
        if (outcome.result) this.#done += batch.count;
        this.#report(batch, undefined);
        return { batch, outcome };
      },
      (failure): Ended => ({ batch, failure }),
    );
    const tracked: Promise<unknown> = ended.finally(() => this.#underWay.delete(tracked));
    this.#underWay.add(tracked);
    return ended;
  }

  async #take(ended: Ended): Promise<void> {
    if ("failure" in ended) throw ended.failure;
    const { returns = this.#returns } = ended.outcome;
    const { table } = (await this.#remote.accept(ended.outcome)) as Extract<Result, { kind: "table" }>;
    this.#returns ??= returns;
    if (returns !== this.#returns) throw mixedReturns(returns!, ended.batch.from + 1);
    // An empty table is kept only until there is another, for its columns.
    const [first] = this.#segments;
    if (first && table.count === 0) return;
    if (first?.count === 0) this.#segments.pop();
    this.#segments.push(table);
  }

  /** A batch of objects has a column for each key, so it cannot be joined with a batch of other values. */
  #startAgain(): undefined {
    const { node, rejects } = this.#remote.job.context;
    if (isEffect(node.task)) {
      this.#log.noteProgress();
      throw new ExecutorError("usage", "the effect has happened, but only some of the items that it gave are objects", {
        hint: "Return an object for every item or for none, or remove `parallel: true`.",
      });
    }
    this.#log.reset();
    rejects.count = rejects.bytes = 0;
  }

  /** Undefined if the batches cannot be joined, so that the coordinator must do the task again. */
  async run(): Promise<Result | undefined> {
    const { job } = this.#remote;
    const { signal, rejects, staging, options } = job.context;
    const stop = (): void => this.#stop.abort(interruption());
    const batches = this.#batches(await this.#resumed());
    signal.throwIfAborted();
    using _stopping = onAbort(signal, stop);
    try {
      await inWindow(
        batches,
        Number.POSITIVE_INFINITY,
        (batch) => this.#call(batch as ItemBatch),
        (ended) => this.#take(ended),
        (ended) => "failure" in ended || !ended.outcome.result,
      );
    } catch (error) {
      stop();
      await Promise.all(this.#underWay);
      if (this.#done > 0) this.#log.noteProgress();
      throw error;
    }
    // Items that were all rejected are not progress.
    const rejected = rejects.count < this.#slices.total ? 0 : rejects.lines().length;
    if (rejected >= this.#slices.total) this.#log.reset();
    rejects.refuseAll(this.#slices.total, rejected);
    if (new Set(this.#segments.map(({ scalar }) => scalar === true)).size > 1) return this.#startAgain();
    const like = [...inputColumns(job), ...schemaColumns(options.schema)];
    const table = await joinSegments(staging, this.#segments, like);
    return eachResult(job, job.context.node.task.spec as EachSpec, table);
  }
}
