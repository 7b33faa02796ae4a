import { join } from "node:path";
import { type ErrorReport, KirkeError, reportOf } from "../common/error.ts";
import { withFailpoints } from "../common/failpoint.ts";
import { Graph } from "../graph/graph.ts";
import { before, type GraphNode } from "../graph/node.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { isEffect, type Task } from "../graph/task.ts";
import type { Params } from "../planner/location-uses.ts";
import { plan } from "../planner/plan.ts";
import { raceGuard } from "../planner/races.ts";
import type { Plan } from "../planner/step.ts";
import { Database } from "../staging/database.ts";
import { Staging } from "../staging/staging.ts";
import { loadUnfinished } from "../state/checkpoints.ts";
import { makeStateFolder, portablePath } from "../state/folder.ts";
import { recordEnd, recordStart } from "../state/history.ts";
import { localState, type StateEntry } from "../state/incremental.ts";
import { Store } from "../state/store.ts";
import type { EventBody, RunStatus, TaskEnd, TaskOutline } from "./events.ts";
import type { Delegate } from "./executor.ts";
import { describeTask, interruption, isInterruption } from "./failure.ts";
import { advanceState } from "./incremental/advance.ts";
import { stateKey } from "./incremental/identity.ts";
import { prepareOrRefuse } from "./prepare.ts";
import { type Result, userValue } from "./result.ts";
import { type Checkpointing, openCheckpoints, withoutCheckpoints } from "./resume/checkpointing.ts";
import type { RunContext, UsedLocation } from "./run-context.ts";
import { RunResults } from "./run-results.ts";
import { givenResult } from "./scheduler/given.ts";
import { Scheduler } from "./scheduler/scheduler.ts";
import { declareCredentials } from "./secrets/credential-tasks.ts";
import { masked } from "./secrets/secrets.ts";
import type { RunSettings } from "./settings.ts";
import { cleanUp } from "./standalone-context.ts";
import { captureConsole } from "./tasks/task-log.ts";

/** A run that could not start has `failed`, with an error whose code is `usage`. */
export interface RunOutcome extends Omit<Extract<EventBody, { type: "run-end" }>, "type"> {
  /** What was thrown. It may hold secrets. */
  cause?: unknown;
  tasks: TaskEnd[];
}

/** The tasks that the views show. */
function outlineOf(nodes: readonly GraphNode[], { given }: RunSettings): TaskOutline[] {
  const isShown = ({ task }: GraphNode): boolean => task.spec.kind !== "param" && !given?.has(task);
  return nodes.filter(isShown).map((node) => ({
    name: node.name,
    kind: node.task.spec.kind,
    effect: isEffect(node.task),
    needs: before(node).flatMap((other) => (isShown(other) ? other.name : [])),
  }));
}

/** One run of a pipeline. Its results stay open until `close`. */
export class Run {
  readonly #pipeline: Pipeline;
  readonly #settings: RunSettings;
  readonly #store = new Store();
  readonly #run: RunContext;
  readonly #cleanups: (() => unknown)[] = [() => this.#store.close(), () => this.#run.database.close()];
  readonly #locations = new Map<string, UsedLocation>();
  /** The tasks that have asked for `ctx.lastRun`. */
  readonly #recalled = new Set<GraphNode>();
  #remembered = new Map<string, StateEntry>();
  #params: Params = new Map();
  #guard: ReturnType<typeof raceGuard> | undefined;
  /** The effects that have yet to get rows which others have had. */
  #owed: string[] = [];
  #historyId: number | undefined;
  #delegate: Delegate | undefined;
  #graph: Graph | undefined;
  #scheduler: Scheduler | undefined;
  #checkpointing: Checkpointing | undefined;

  constructor(pipeline: Pipeline, settings: RunSettings = {}) {
    this.#pipeline = pipeline;
    this.#settings = settings;
    const { file, name } = pipeline;
    const database = new Database({
      memory: settings.memory,
      scratchParent: file ? () => join(makeStateFolder(), "tmp") : undefined,
    });
    this.#run = {
      pipeline: file ? portablePath(file) : (name ?? "-"),
      database,
      state: settings.executor?.state ?? settings.state ?? localState(this.#store),
      credentials: { sources: new Set(), holders: new Set() },
      dryRun: settings.dryRun === true,
      concurrency: settings.concurrency ?? Number.POSITIVE_INFINITY,
      emit: (event: EventBody) => settings.onEvent?.({ ...masked(event), at: Date.now() }),
      defer: (cleanup) => void this.#cleanups.push(cleanup),
      uses: (used) => {
        const key = `${used.task} ${used.use} ${used.location.address}`;
        if (!this.#locations.has(key)) this.#guard?.(used.task, used);
        if (this.#locations.size < 10_000) this.#locations.set(key, used);
      },
      read: async (...args) => (await import("./tasks/read-items.ts")).readForCode(...args),
      param: (task) => this.#params.get(task),
      recall: (node, kind) => {
        if (kind === "lastRun") this.#recalled.add(node);
        return this.#remembered.get(stateKey(this.#run, node, kind).scope);
      },
    };
  }

  get graph(): Graph {
    this.#graph ??= new Graph(this.#pipeline);
    return this.#graph;
  }

  #notice(message: string, task?: string): void {
    this.#run.emit({ type: "notice", task, message });
  }

  /** Checks the pipeline and the params that `nodes` use, and loads what its tasks remember. */
  async #prepare(nodes: readonly GraphNode[]): Promise<void> {
    const { params, uses } = prepareOrRefuse(this.graph, nodes, this.#settings);
    this.#params = params;
    this.#guard = raceGuard(uses);
    declareCredentials(this.graph.nodes, this.#run);
    if (this.#pipeline.file) captureConsole();
    const entries = await this.#run.state.loadTaskState(this.#run.pipeline);
    this.#remembered = new Map(entries.map((entry) => [entry.scope, entry]));
  }

  /** Runs `work` on a new scheduler that the caller's signal stops, and then stores what is to be remembered. */
  async #schedule(
    nodes: readonly GraphNode[],
    plan: Plan,
    checkpointing: Checkpointing,
    work: (scheduler: Scheduler) => Promise<void>,
  ): Promise<void> {
    const { signal } = this.#settings;
    const [run, graph, executor] = [this.#run, this.graph, this.#delegate];
    const { checkpoints, basis } = checkpointing;
    const given = (node: GraphNode) => givenResult(node, this.#settings.given, this.#params, run.database);
    const scheduler = new Scheduler({ run, graph, nodes, checkpoints, basis, plan, executor, given });
    this.#scheduler = scheduler;
    this.#checkpointing = checkpointing;
    const stop = (): void => scheduler.stop(signal!.reason instanceof KirkeError ? signal!.reason : interruption());
    if (signal?.aborted) stop();
    signal?.addEventListener("abort", stop);
    await work(scheduler).finally(() => signal?.removeEventListener("abort", stop));
    const tracksLastRun = (node: GraphNode): boolean =>
      this.#recalled.has(node) || (checkpoints.lasts && "needs" in node.task.spec);
    if (!run.dryRun)
      this.#owed = (await advanceState(run, scheduler, checkpoints, tracksLastRun)).map(({ name }) => name);
    if (this.#owed.length > 0 && checkpoints.lasts && !scheduler.failure)
      this.#notice(`the new rows have yet to reach ${this.#owed.join(", ")}: run with --resume to deliver them`);
    await checkpoints.close(scheduler.failure !== undefined || this.#owed.length > 0);
    if (scheduler.failure) throw scheduler.failure.error;
  }

  async #execute(): Promise<void> {
    const [run, pipeline, graph] = [this.#run, this.#pipeline, this.graph];
    const { file } = pipeline;
    let settings = this.#settings;
    const resumes = settings.start === "resume" || settings.start === "watch";
    this.#delegate = await settings.executor?.open({ pipeline, graph, run, resumes, signal: settings.signal });
    const lasts = file !== undefined && !run.dryRun;
    const unfinished = lasts && settings.start === "resume" ? loadUnfinished(this.#store, run.pipeline) : undefined;
    if (unfinished && !settings.only && !settings.from)
      settings = { ...settings, only: unfinished.only, from: unfinished.from };
    const nodes = graph.select(settings);
    await this.#prepare(nodes);
    const wanted = new Set(settings.wanted?.flatMap((name) => graph.named(name)));
    const checkpointing = lasts
      ? await openCheckpoints(this.#store, run, { pipeline, graph, nodes, wanted, params: this.#params, settings })
      : withoutCheckpoints(run);
    if (file) this.#historyId = recordStart(this.#store, run.pipeline, run.dryRun);
    const { kept, checkpoints } = checkpointing;
    const planned = plan(graph, {
      ...settings,
      params: this.#params,
      wanted,
      kept,
      resumed: new Set(nodes.filter(({ name }) => checkpoints.records.get(name)?.progress)),
      cluster: this.#delegate !== undefined,
      keepsAll: checkpoints.keepsAll,
    });
    run.emit({ type: "run-start", pipeline: file, dryRun: run.dryRun, tasks: outlineOf(nodes, settings) });
    if (settings.start === "resume" && !unfinished && !settings.from)
      this.#notice(
        run.dryRun
          ? "a dry run does not resume, so it shows every task"
          : "there is no unfinished run to resume, so every task runs",
      );
    for (const message of pipeline.warnings ?? []) this.#notice(message);
    for (const [{ name }, message] of checkpointing.notices) this.#notice(message, name);
    await this.#schedule(nodes, planned, checkpointing, (scheduler) => scheduler.run());
    for (const task of graph.unreached)
      if (!graph.has(task)) this.#notice(`${describeTask(task)} did not run: no export reaches it`);
  }

  /** Runs the pipeline. It never rejects. */
  async execute(): Promise<RunOutcome> {
    const began = performance.now();
    const { pipeline, emit } = this.#run;
    let failure: { cause: unknown } | undefined;
    const fail = (cause: unknown): void => {
      failure ??= { cause };
    };
    await this.#execute().catch(fail);
    const statusNow = (): RunStatus => (!failure ? "done" : isInterruption(failure.cause) ? "interrupted" : "failed");
    const errorNow = (): ErrorReport | undefined =>
      statusNow() === "failed" ? masked(reportOf(failure!.cause)) : undefined;
    const tasks = [...(this.#scheduler?.ends.all.values() ?? [])].map((end) => masked(end));
    try {
      const records = tasks.map(({ type: _type, columns: _columns, error: _error, written, ...record }) => ({
        ...record,
        written: written?.map(({ preview: _preview, ...counts }) => counts),
      }));
      const end = { pipeline, status: statusNow(), ms: performance.now() - began, error: errorNow(), tasks: records };
      // History and what is left to resume change together.
      const record = (): void => {
        if (!failure) this.#checkpointing!.succeeded(this.#owed);
        recordEnd(this.#store, this.#historyId!, end);
      };
      if (this.#historyId !== undefined) await withFailpoints("run.end", () => this.#store.transaction(record));
    } catch (error) {
      fail(error);
    }
    await this.#delegate?.end(!failure);
    const checkpoints = this.#checkpointing?.checkpoints;
    const records = failure && checkpoints?.lasts ? [...checkpoints.records.values()] : [];
    const resumable = records.some(({ table, value, commit, progress }) => table || value || commit || progress);
    const summary = { status: statusNow(), error: errorNow(), ms: performance.now() - began, resumable };
    emit({ type: "run-end", ...summary });
    return { ...summary, cause: failure?.cause, tasks };
  }

  /** Runs one task and all that it needs, outside the pipeline's checkpoints. A payload stands in for its input. */
  async call(task: Task<unknown>, payload?: unknown): Promise<unknown> {
    await this.#prepare([]);
    let result: Result | undefined;
    await this.#schedule([], { steps: [] }, withoutCheckpoints(this.#run), async (scheduler) => {
      result = await scheduler
        .call(task, undefined, payload === undefined ? undefined : { value: payload })
        .catch((error) => void scheduler.stop(error));
      await scheduler.drain();
    });
    return userValue(result!, this.staging);
  }

  get staging(): Staging {
    return new Staging(this.#run.database, { signal: this.#settings.signal });
  }

  get results(): RunResults {
    return new RunResults(this.graph, this.staging, this.#scheduler);
  }

  /** The locations that the tasks that ran have read or written. */
  locations(): UsedLocation[] {
    return [...this.#locations.values()];
  }

  async close(): Promise<void> {
    await cleanUp(this.#cleanups);
  }
}
