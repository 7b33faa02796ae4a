import { setMaxListeners } from "node:events";
import { onAbort } from "../../common/abort.ts";
import { sideInputs } from "../../graph/nested-tasks.ts";
import { isEffect, type Task } from "../../graph/task.ts";
import { type EachSpec, eachResult, mixedReturns } from "../../runtime/each/each.ts";
import { changedInput } from "../../runtime/each/progress.ts";
import { inWindow } from "../../runtime/each/window.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { interruption } from "../../runtime/failure.ts";
import { expectedColumns } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import { joinSegments } from "../../staging/segments.ts";
import type { StagedTable } from "../../staging/table.ts";
import { slotsOf } from "../task-keys.ts";
import type { JobOutcome, PackedInput } from "../transport/protocol.ts";
import { BatchLog, type ItemBatch } from "./batch-log.ts";
import { batchSize } from "./batch-size.ts";
import { acceptOutcome, type RemoteTask, sendUnit } from "./remote-task.ts";
import type { Slices } from "./slices.ts";
import { slotsIn, workersWith } from "./worker-registry.ts";

type Ended = { batch: ItemBatch } & ({ outcome: JobOutcome } | { failure: unknown });

/** Whether a worker needs the whole input besides its share, because the task also names it as a need or an option. */
export const needsWholeInput = (task: Task<unknown>): boolean =>
  sideInputs(task).includes((task.spec as EachSpec).input as Task<unknown>);

/**
 * Has all the workers that have an `each` do it in batches, and joins those in order. Undefined if they cannot be
 * joined, so that the coordinator must do the task again. `inputs` leaves out the items, unless it `needsWholeInput`.
 */
export async function splitEach(
  remote: RemoteTask,
  inputs: PackedInput[],
  slices: Slices,
): Promise<Result | undefined> {
  const { job } = remote;
  const { context } = job;
  const { run, node, options, rejects } = context;
  const spec = node.task.spec as EachSpec;
  const { total } = slices;
  const log = new BatchLog(context);
  const stopping = new AbortController();
  const underWay = new Set<Promise<unknown>>();
  /** The items that are done in each batch under way, and in all others. */
  const doneIn = new Map<ItemBatch, number>();
  let done = 0;
  let pace: number | undefined;
  const segments: StagedTable[] = [];
  let returns: boolean | undefined;
  setMaxListeners(0, stopping.signal);

  /** The batches of the run being resumed, less the outcomes whose items have changed since. */
  async function resumed(): Promise<ItemBatch[]> {
    // Earlier releases left out the count of a batch that was the whole task.
    const earlier = log.earlier().map((batch) => ({ ...batch, count: batch.count ?? total }));
    const doneOf = ({ count, outcome, advance }: ItemBatch): number =>
      outcome ? count : (advance?.progress?.items ?? 0);
    const before = earlier.reduce((sum, batch) => sum + doneOf(batch), 0);
    const batches: ItemBatch[] = [];
    for (const batch of earlier) {
      const count = Math.min(batch.count, total - batch.from);
      const holds = batch.outcome
        ? batch.fingerprint === (await slices.fingerprint(batch.from, batch.count))
        : count > 0;
      if (!holds && (batch.outcome || batch.advance) && isEffect(node.task)) throw changedInput(before);
      if (count > 0) batches.push(holds ? { ...batch, count } : { from: batch.from, count });
    }
    log.reset(batches);
    const kept = batches.reduce((sum, { count, outcome }) => sum + (outcome ? count : 0), 0);
    if (kept > 0) context.notice(`going on with ${kept} items already done`);
    return batches;
  }

  /** Gives each batch once there is room for it. Every slot has one more waiting, so that no worker is ever idle. */
  async function* batchesAfter(resumed: ItemBatch[]): AsyncGenerator<{ rows: ItemBatch[] }> {
    const calls = Math.min(options.concurrency ?? 1, run.concurrency);
    const unit = calls * (spec.batch ?? 1);
    for (let from = 0; from < total; ) {
      const slots = Math.max(1, slotsIn(await workersWith(remote.dispatcher.link, remote.task)));
      const room = options.concurrency === 1 ? 1 : Math.min(2 * slots, Math.floor(run.concurrency / calls));
      while (underWay.size >= room) await Promise.race(underWay);
      const left = total - from;
      const batch = resumed.shift() ?? { from, count: batchSize({ left, slots, unit, pace }) };
      from += batch.count;
      yield { rows: [batch] };
    }
  }

  function report(batch: ItemBatch, count?: number): void {
    if (count === undefined) doneIn.delete(batch);
    else doneIn.set(batch, count);
    const rows = doneIn.values().reduce((sum, count) => sum + count, done);
    context.progress({ rows, totalRows: total });
  }

  async function send(batch: ItemBatch): Promise<JobOutcome> {
    const { from, count } = batch;
    log.save(batch);
    const [input, fingerprint] = await Promise.all([
      remote.artifacts.pack(slices.cut(from, count)),
      context.checkpoint.lasts ? slices.fingerprint(from, count) : undefined,
    ]);
    const slot = slotsOf(node).indexOf(spec.input);
    const outcome = await sendUnit(remote, {
      inputs: needsWholeInput(node.task) ? inputs : [{ slot, ...input! }, ...inputs],
      share: { input: input!, offset: from },
      signal: stopping.signal,
      batch,
      onAdvance: () => log.save(batch),
      onProgress: ({ rows = from }) => report(batch, Math.max(0, Math.min(rows - from, count))),
    });
    if (!outcome.result) return outcome;
    pace = count / Math.max(outcome.ms, 1);
    log.save({ from, count, fingerprint, outcome });
    return outcome;
  }

  function call(batch: ItemBatch): Promise<Ended> {
    const ended = (batch.outcome ? Promise.resolve(batch.outcome) : send(batch)).then(
      (outcome): Ended => {
        if (outcome.result) done += batch.count;
        report(batch);
        return { batch, outcome };
      },
      (failure): Ended => ({ batch, failure }),
    );
    const tracked: Promise<unknown> = ended.finally(() => underWay.delete(tracked));
    underWay.add(tracked);
    return ended;
  }

  async function take(ended: Ended): Promise<void> {
    if ("failure" in ended) throw ended.failure;
    const { table } = (await acceptOutcome(remote, ended.outcome)) as Extract<Result, { kind: "table" }>;
    returns ??= ended.outcome.returns;
    if ((ended.outcome.returns ?? returns) !== returns) throw mixedReturns(!returns, ended.batch.from + 1);
    // An empty table is kept only until there is another, for its columns.
    const [first] = segments;
    if (first && table.count === 0) return;
    if (first?.count === 0) segments.pop();
    segments.push(table);
  }

  const stop = (): void => stopping.abort(interruption());
  const batches = batchesAfter(await resumed());
  context.signal.throwIfAborted();
  using _stopping = onAbort(context.signal, stop);
  try {
    const failed = (ended: Ended): boolean => "failure" in ended || !ended.outcome.result;
    await inWindow(batches, Number.POSITIVE_INFINITY, (batch) => call(batch as ItemBatch), take, failed);
  } catch (error) {
    stop();
    await Promise.all(underWay);
    if (done > 0) log.noteProgress();
    throw error;
  }
  // Items that were all rejected are not progress.
  const rejected = rejects.count < total ? 0 : rejects.lines().length;
  if (rejected >= total) log.reset();
  rejects.refuseAll(total, rejected);
  // A batch of objects has a column for each key, so it cannot be joined with a batch of other values.
  if (new Set(segments.map(({ scalar }) => scalar === true)).size <= 1)
    return eachResult(job, spec, await joinSegments(context.staging, segments, expectedColumns(job)));
  if (isEffect(node.task)) {
    log.noteProgress();
    throw new ExecutorError("usage", "the effect has happened, but only some of the items that it gave are objects", {
      hint: "Return an object for every item or for none, or remove `parallel: true`.",
    });
  }
  log.reset();
  rejects.count = rejects.bytes = 0;
  return undefined;
}
