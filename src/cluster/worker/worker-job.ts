import { setMaxListeners } from "node:events";
import { reportOf } from "../../common/error.ts";
import { isEffect } from "../../graph/task.ts";
import { planAlone } from "../../planner/plan.ts";
import type { EventBody } from "../../runtime/events.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { blame, isInterruption } from "../../runtime/failure.ts";
import { stateKey } from "../../runtime/incremental/identity.ts";
import { type Job, resolvedOptions } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import type { RunContext } from "../../runtime/run-context.ts";
import { conceal, masked } from "../../runtime/secrets/secrets.ts";
import { concealingTokens } from "../../runtime/secrets/tokens.ts";
import { TaskContext } from "../../runtime/task-context.ts";
import { locateCopy } from "../../runtime/tasks/locate.ts";
import { perform } from "../../runtime/tasks/perform.ts";
import { withTaskLog } from "../../runtime/tasks/task-log.ts";
import { Staging } from "../../staging/staging.ts";
import { isToken, rebased, slotsOf } from "../task-keys.ts";
import type { Assignment, JobDetails, JobOutcome, PackedInput, Payload } from "../transport/protocol.ts";
import { type WorkerCheckpoint, workerCheckpoint } from "./checkpoint.ts";
import { type Lease, Outbox } from "./outbox.ts";
import type { TaskRegistry } from "./task-registry.ts";
import type { WorkerCache } from "./worker-cache.ts";

function notHere(): never {
  throw new TypeError("only the coordinator has that");
}

/** Reads one table of a whole-database copy. */
async function readPart(job: Job, { table, snapshot }: NonNullable<Assignment["part"]>): Promise<Result> {
  const { context } = job;
  const { readSnapshotTable } = await import("../../connectors/sql/copy/copy-database.ts");
  const { from, source } = locateCopy(job);
  const rows = await readSnapshotTable(from, source, table, snapshot, context.io(context.signal));
  return { kind: "table", table: await context.staging.stage(rows) };
}

function runContext(assignment: Assignment, cache: WorkerCache, lease: Lease, outbox: Outbox): RunContext {
  const { run, targets, lastRun } = assignment;
  const { database, artifacts, cleanups } = cache;
  // The coordinator tells of rejects itself, once it has them in order.
  const emit = (event: EventBody): void => void (event.type !== "reject" && outbox.add(masked(event)));
  return {
    pipeline: run.pipeline,
    dryRun: run.dryRun,
    concurrency: run.concurrency,
    targets,
    database,
    state: {
      load: async (scope) => artifacts.unwrap(await lease.ask<Payload>({ type: "recall", scope })),
      loadTaskState: notHere,
      apply: notHere,
    },
    credentials: { sources: new Set(), holders: new Set() },
    emit,
    defer: (cleanup) => void cleanups.push(cleanup),
    uses() {},
    read: async (...args) => (await import("../../runtime/tasks/read-items.ts")).readForCode(...args),
    param: notHere,
    recall: (node, kind) =>
      kind === "state" ? notHere() : lastRun ? { ...stateKey(run, node, kind), value: lastRun } : undefined,
  };
}

async function performHere(job: Job, part: Assignment["part"]): Promise<Result> {
  const { context } = job;
  const result = await withTaskLog(context, () =>
    concealingTokens(job, () => (part ? readPart(job, part) : perform(job))),
  );
  if (result.kind !== "value" || !isToken(context.node, result.value)) return result;
  conceal(result.value);
  return { ...result, secret: true };
}

/**
 * The worker's side of one assignment: it builds the job that the coordinator had, and calls the same `perform`. It
 * gives the outcome once all else that the task had to say has been heard.
 */
export async function runAssignment(
  assignment: Assignment,
  lease: Lease,
  cache: WorkerCache,
  registry: TaskRegistry,
): Promise<JobOutcome> {
  const { inputs, incremental, share, part, earlier = {} } = assignment;
  const { artifacts, database } = cache;
  const { signal } = lease.controller;
  const node = registry.tasks.get(assignment.task)!;
  const [slots, outbox, files] = [slotsOf(node), new Outbox(lease), new Staging(database)];
  const outcome: JobOutcome = { ms: 0 };
  let checkpoint: WorkerCheckpoint | undefined;
  let context: TaskContext | undefined;
  setMaxListeners(0, signal);
  const unpack = async (input: PackedInput): Promise<[unknown, Result]> => [
    slots[input.slot],
    input.kind === "param" ? registry.param(node.needs[input.slot]!, input.identity) : await artifacts.unpack(input),
  ];
  const fail = (error: unknown): undefined => {
    outcome.result = undefined;
    outcome.error ??= masked(rebased(reportOf(blame(error, node)), node.task, "out"));
    outcome.inExecutor ??= error instanceof ExecutorError;
  };

  try {
    const lasts = share !== undefined && isEffect(node.task);
    checkpoint = await workerCheckpoint(earlier, { folder: files.tempPath(), lasts, artifacts }, lease, outbox);
    const results = new Map(await Promise.all(inputs.map(unpack)));
    const options = resolvedOptions(node.task, results, database);
    context = new TaskContext(runContext(assignment, cache, lease, outbox), node, checkpoint, signal, options);
    // A rate holds for all batches together, so each call waits for its turn from the coordinator.
    if (share && context.throttle) Object.assign(context, { throttle: () => lease.ask({ type: "throttle" }) });
    const job: Job = {
      context,
      results,
      step: planAlone(node),
      share: share && { input: await artifacts.unpack(share.input), offset: share.offset },
      fedIncrementally: (task) => incremental.some((slot) => slots[slot] === task),
      call: notHere,
      waiting: (other) => other,
    };
    const began = performance.now();
    const result = await performHere(job, part);
    outcome.ms = performance.now() - began;
    outcome.returns = job.share?.returns;
    const details: JobDetails = { written: masked(result.written), pending: checkpoint.pending() };
    const holdsData = details.pending.length > 0 || assignment.run.dryRun;
    if (holdsData || details.written) outcome.details = await artifacts.wrap(details, !holdsData);
    outcome.result = await artifacts.pack(result);
  } catch (error) {
    fail(error);
  }
  // An error that nothing caught fails the run, even if the task then ended well. A write that has committed stands.
  if (signal.aborted && !isInterruption(signal.reason) && "run" in node.task.spec) {
    outcome.inExecutor = true;
    fail(signal.reason);
  }
  context?.end();
  await outbox.flush();
  outcome.rejects = context && (await checkpoint?.storeRejects(context.rejects).catch(fail));
  await files.dispose();
  return outcome;
}
