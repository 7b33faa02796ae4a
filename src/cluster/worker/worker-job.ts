import { setMaxListeners } from "node:events";
import { mkdirSync } from "node:fs";
import { reportOf } from "../../common/error.ts";
import type { GraphNode } from "../../graph/node.ts";
import { isEffect, type Spec } from "../../graph/task.ts";
import { planAlone } from "../../planner/plan.ts";
import type { EventBody } from "../../runtime/events.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { blame, isInterruption } from "../../runtime/failure.ts";
import { stateKey } from "../../runtime/incremental/identity.ts";
import { type Job, resolved, resolvedOptions } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import type { RunContext } from "../../runtime/run-context.ts";
import { conceal, masked } from "../../runtime/secrets/secrets.ts";
import { concealingTokens } from "../../runtime/secrets/tokens.ts";
import { TaskContext } from "../../runtime/task-context.ts";
import { perform } from "../../runtime/tasks/perform.ts";
import { withTaskLog } from "../../runtime/tasks/task-log.ts";
import { Staging } from "../../staging/staging.ts";
import { isToken, rebased, slotsOf } from "../task-keys.ts";
import type { Assignment, JobDetails, JobOutcome, PackedInput, Payload, Report } from "../transport/protocol.ts";
import { WorkerCheckpoint } from "./checkpoint.ts";
import { Outbox } from "./outbox.ts";
import type { TaskRegistry } from "./task-registry.ts";
import type { WorkerCache } from "./worker-cache.ts";

/** A worker's hold on one job. */
export interface Lease {
  /** Aborting it stops the task. */
  controller: AbortController;
  /** Throws, and aborts, once the job is another worker's or its coordinator has gone. */
  ask<T>(report: Report): Promise<T>;
  /** Renews BullMQ's lock on the job. Throws, and aborts, if it has run out. */
  renew(): Promise<void>;
}

/** Reads one table of a whole-database copy. */
async function readPart(job: Job, { table, snapshot }: NonNullable<Assignment["part"]>): Promise<Result> {
  const { context } = job;
  const spec = context.node.task.spec as Extract<Spec, { kind: "copy" }>;
  const { planCopy } = await import("../../planner/copy-command.ts");
  const { readSnapshotTable } = await import("../../connectors/sql/copy/copy-database.ts");
  const { from, source } = planCopy(resolved(job, spec.from), resolved(job, spec.to), context.options);
  const rows = await readSnapshotTable(from, source, table, snapshot, context.io(context.signal));
  return { kind: "table", table: await context.staging.stage(rows) };
}

/** The worker's side of one assignment: it builds the job that the coordinator had, and calls the same `perform`. */
export class WorkerJob {
  readonly #assignment: Assignment;
  readonly #lease: Lease;
  readonly #cache: WorkerCache;
  readonly #registry: TaskRegistry;
  readonly #node: GraphNode;
  readonly #outbox: Outbox;
  readonly #files: Staging;
  #context: TaskContext | undefined;

  constructor(assignment: Assignment, lease: Lease, cache: WorkerCache, registry: TaskRegistry) {
    this.#assignment = assignment;
    this.#lease = lease;
    this.#cache = cache;
    this.#registry = registry;
    this.#node = registry.tasks.get(assignment.task)!;
    this.#outbox = new Outbox(lease.ask, (error) => lease.controller.abort(error));
    this.#files = new Staging(cache.database);
    setMaxListeners(0, lease.controller.signal);
  }

  #runContext(): RunContext {
    const { run, targets, lastRun } = this.#assignment;
    const { database, artifacts, cleanups } = this.#cache;
    const notHere = (): never => {
      throw new TypeError("only the coordinator has that");
    };
    // The coordinator tells of rejects itself, once it has them in order.
    const emit = (event: EventBody): void => void (event.type !== "reject" && this.#outbox.add(masked(event)));
    return {
      pipeline: run.pipeline,
      dryRun: run.dryRun,
      concurrency: run.concurrency,
      targets,
      database,
      state: {
        load: async (scope) => artifacts.unwrap(await this.#lease.ask<Payload>({ type: "recall", scope })),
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
      call: notHere,
    };
  }

  #checkpoint(): WorkerCheckpoint {
    const folder = this.#files.tempPath();
    mkdirSync(folder);
    const { ask, renew } = this.#lease;
    return new WorkerCheckpoint({
      folder,
      lasts: this.#assignment.share !== undefined && isEffect(this.#node.task),
      artifacts: this.#cache.artifacts,
      outbox: this.#outbox,
      noteCommit: (commit) => renew().then(() => ask({ type: "commit", commit })),
    });
  }

  async #job(checkpoint: WorkerCheckpoint): Promise<Job> {
    const { inputs, incremental, share } = this.#assignment;
    const { artifacts, database } = this.#cache;
    const [node, slots] = [this.#node, slotsOf(this.#node)];
    const unpack = async (input: PackedInput): Promise<[unknown, Result]> => [
      slots[input.slot],
      input.kind === "param"
        ? this.#registry.param(node.needs[input.slot]!, input.identity)
        : await artifacts.unpack(input),
    ];
    const results = new Map(await Promise.all(inputs.map(unpack)));
    const options = resolvedOptions(node.task, results, database);
    const context = new TaskContext(this.#runContext(), node, checkpoint, this.#lease.controller.signal, options);
    this.#context = context;
    // A rate holds for all batches together, so each call waits for its turn from the coordinator.
    if (share && context.throttle) Object.assign(context, { throttle: () => this.#lease.ask({ type: "throttle" }) });
    return {
      context,
      results,
      step: planAlone(node),
      share: share && { input: await artifacts.unpack(share.input), offset: share.offset },
      fedIncrementally: (task) => incremental.some((slot) => slots[slot] === task),
      waiting: (other) => other,
    };
  }

  async #perform(job: Job): Promise<Result> {
    const { context } = job;
    const { part } = this.#assignment;
    const result = await withTaskLog(
      (message) => context.log(message),
      () => concealingTokens(job, () => (part ? readPart(job, part) : perform(job))),
    );
    if (result.kind !== "value" || !isToken(context.node, result.value)) return result;
    conceal(result.value);
    return { ...result, secret: true };
  }

  async #work(checkpoint: WorkerCheckpoint, outcome: JobOutcome): Promise<void> {
    const { artifacts } = this.#cache;
    await checkpoint.resume(this.#assignment.earlier);
    const job = await this.#job(checkpoint);
    const began = performance.now();
    const result = await this.#perform(job);
    outcome.ms = performance.now() - began;
    outcome.returns = job.share?.returns;
    const details: JobDetails = { written: masked(result.written), pending: checkpoint.pending() };
    const holdsData = details.pending.length > 0 || job.context.run.dryRun;
    if (holdsData || details.written) outcome.details = await artifacts.wrap(details, !holdsData);
    outcome.result = await artifacts.pack(result);
  }

  /** Gives the outcome once all else that the task had to say has been heard. */
  async run(): Promise<JobOutcome> {
    const outcome: JobOutcome = { ms: 0 };
    const fail = (error: unknown): void => {
      outcome.result = undefined;
      outcome.error ??= masked(rebased(reportOf(blame(error, this.#node)), this.#node.task, "out"));
      outcome.inExecutor ??= error instanceof ExecutorError;
    };
    const checkpoint = this.#checkpoint();
    await this.#work(checkpoint, outcome).catch(fail);
    // An error that nothing caught fails the run, even if the task then ended well. A write that has committed stands.
    const { aborted, reason } = this.#lease.controller.signal;
    if (aborted && !isInterruption(reason) && "run" in this.#node.task.spec) {
      outcome.inExecutor = true;
      fail(reason);
    }
    this.#context?.end();
    await this.#outbox.flush();
    const rejects = this.#context?.rejects;
    outcome.rejects = rejects && (await checkpoint.storeRejects(rejects).catch((error) => void fail(error)));
    await this.#files.dispose();
    return outcome;
  }
}
