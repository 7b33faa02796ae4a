import { setMaxListeners } from "node:events";
import { KirkeError } from "../../common/error.ts";
import { Semaphore } from "../../common/limit.ts";
import type { Graph } from "../../graph/graph.ts";
import { mainInput, tasksIn } from "../../graph/nested-tasks.ts";
import { type GraphNode, reach } from "../../graph/node.ts";
import type { Task } from "../../graph/task.ts";
import { keysRead } from "../../planner/keys-read.ts";
import { planAlone } from "../../planner/plan.ts";
import { producerOf } from "../../planner/routes.ts";
import type { Plan, Step } from "../../planner/step.ts";
import type { Delegate } from "../executor.ts";
import { blame, interruption, isInterruption } from "../failure.ts";
import { type Job, resolvedOptions } from "../job.ts";
import { type Result, resultOfValue } from "../result.ts";
import { CheckpointStore } from "../resume/checkpoint-store.ts";
import type { Checkpointing } from "../resume/checkpointing.ts";
import { lostError } from "../resume/earlier-commits.ts";
import type { RunContext } from "../run-context.ts";
import { TaskContext } from "../task-context.ts";
import { withTaskLog } from "../tasks/task-log.ts";
import type { Subjects } from "../tasks/triggers.ts";
import { Channel } from "./channel.ts";
import { runTask } from "./run-task.ts";
import { SharedSnapshot } from "./shared-snapshot.ts";
import { TaskEnds } from "./task-ends.ts";
import { TaskSlots } from "./task-slots.ts";

/** Without a limit from the user: how many tasks run at once, and how many of them may be reading, writing or querying. */
const [TASKS_AT_ONCE, HEAVY_AT_ONCE] = [256, 8];

interface SchedulerSetup extends Pick<Checkpointing, "checkpoints" | "basis"> {
  run: RunContext;
  graph: Graph;
  /** The nodes of the plan's steps. */
  nodes: readonly GraphNode[];
  plan: Plan;
  /** The result of a param or of a task that a value stands in for. */
  given(node: GraphNode): Promise<Result> | undefined;
  executor?: Delegate;
}

/** How a task that another one starts differs from one that the plan does. */
interface Call {
  /** The scheduled task that led to it, through any number of calls. Its checkpoint answers for them all. */
  origin?: GraphNode;
  payload?: { value: unknown };
  inputs(node: GraphNode): Promise<Result>;
}

/** A step, with the objects that join it to other tasks. */
interface Links {
  step: Step;
  snapshot?: SharedSnapshot;
  after: readonly GraphNode[];
  feed?: { producer: GraphNode; channel: Channel };
  outlets: Channel[];
}

function linksOf({ steps }: Plan, nodes: readonly GraphNode[]): Map<GraphNode, Links> {
  const named = new Map(nodes.map((node) => [node.name, node]));
  const all = new Map<GraphNode, Links>();
  for (const step of steps) {
    const node = named.get(step.task)!;
    const links: Links = { step, after: step.after.flatMap(({ task }) => named.get(task) ?? []), outlets: [] };
    const reads = step.snapshot?.take;
    if (reads) links.snapshot = all.get(named.get(reads[0]!)!)?.snapshot ?? new SharedSnapshot(reads);
    const { spec } = node.task;
    if (step.items?.take === "live" && spec.kind === "each")
      links.feed = {
        producer: producerOf(node)!,
        channel: new Channel(spec.batch ? undefined : keysRead(Function.prototype.toString.call(spec.run))),
      };
    if (links.feed) all.get(links.feed.producer)!.outlets.push(links.feed.channel);
    all.set(node, links);
  }
  return all;
}

/** Runs each task once all that it needs is there, and stops them all when one fails. */
export class Scheduler {
  /** The first failure. */
  failure: { error: unknown } | undefined;
  readonly results = new Map<GraphNode, Result>();
  readonly ends: TaskEnds;
  /** The records of the tasks that others started. They are not resumed. */
  readonly callCheckpoints: CheckpointStore;
  readonly #setup: SchedulerSetup;
  readonly #controller = new AbortController();
  readonly #outcomes = new Map<GraphNode, Promise<Result>>();
  readonly #alongside = new Set<Promise<unknown>>();
  readonly #links: Map<GraphNode, Links>;
  readonly #pools: Semaphore[];
  readonly #incremental = new Set<GraphNode>();

  constructor(setup: SchedulerSetup) {
    const { run, nodes, plan, executor } = setup;
    this.#setup = setup;
    this.ends = new TaskEnds(run.emit);
    this.callCheckpoints = new CheckpointStore(run);
    const limited = Number.isFinite(run.concurrency);
    this.#pools = [
      new Semaphore(limited || executor ? Number.POSITIVE_INFINITY : HEAVY_AT_ONCE),
      new Semaphore(limited ? run.concurrency : TASKS_AT_ONCE),
    ];
    setMaxListeners(0, this.#controller.signal);
    this.#links = linksOf(plan, nodes);
  }

  /** The files of the rows that its tasks have set aside. */
  get rejectFiles(): string[] {
    return [this.#setup.checkpoints, this.callCheckpoints].flatMap((store) =>
      [...store.records.values()].flatMap(({ rejects }) => (rejects ? store.path(rejects.file) : [])),
    );
  }

  /** Stops the run. Tasks under way are told through their signal, and the others never start. */
  stop(error: unknown): void {
    this.failure ??= { error };
    this.#controller.abort(interruption());
    for (const { feed } of this.#links.values()) feed?.channel.close();
  }

  /** Runs every node. It never rejects: see `failure`. */
  async run(): Promise<void> {
    await Promise.allSettled(this.#setup.nodes.map((node) => this.#outcome(node)));
    await this.drain();
  }

  /** Waits for the triggers that run alongside, and for all that they start. */
  async drain(): Promise<void> {
    while (this.#alongside.size > 0) await Promise.allSettled(this.#alongside);
    this.ends.cancelHeld();
  }

  #track(work: Promise<unknown>): void {
    const tracked: Promise<unknown> = work.catch(() => {}).finally(() => this.#alongside.delete(tracked));
    this.#alongside.add(tracked);
  }

  #outcome(node: GraphNode): Promise<Result> {
    let outcome = this.#outcomes.get(node);
    if (!outcome) {
      outcome = this.#resultOf(node).finally(() => {
        const { outlets, feed, snapshot } = this.#links.get(node)!;
        for (const channel of [...outlets, feed?.channel]) channel?.close();
        snapshot?.leave(node.name);
      });
      outcome.catch((error) => this.stop(error));
      this.#outcomes.set(node, outcome);
    }
    return outcome;
  }

  async #resultOf(node: GraphNode): Promise<Result> {
    const { checkpoints, given } = this.#setup;
    let result = await given(node);
    if (!result && this.#links.get(node)!.step.action === "kept") {
      result = checkpoints.resultOf(node.name) ?? lostResult(node);
      this.ends.end(node, "kept", { rejects: checkpoints.records.get(node.name)!.rejects?.count, result });
    }
    result ??= await this.#execute(node);
    this.results.set(node, result);
    if (result.incremental) this.#incremental.add(node);
    return result;
  }

  /** Prepares for a wait that the plan has not foreseen: neither a stream nor a snapshot may hold the node back. */
  #allowWait(node: GraphNode, caller?: GraphNode): void {
    const unfinished = (other: GraphNode): readonly GraphNode[] =>
      this.results.has(other) ? [] : [...other.needs, ...(this.#links.get(other) ?? other).after];
    if (caller && !this.results.has(caller) && reach([node], unfinished).has(caller)) {
      const message = `ctx.run would wait for ever: ${node.name} cannot end before ${caller.name} has`;
      throw new KirkeError("usage", message, { hint: "Pass it a payload." });
    }
    for (const { feed } of this.#links.values()) feed?.channel.unbound();
    if (caller) this.#links.get(caller)?.snapshot?.leave(caller.name);
  }

  /** Runs a task on behalf of `caller`. One that the plan runs anyway is only waited for, unless it gets a payload. */
  call(
    task: Task<unknown>,
    caller?: GraphNode,
    payload?: { value: unknown },
    given?: ReadonlyMap<Task<unknown>, Result>,
    origin = caller,
  ): Promise<Result> {
    const own = new Map<GraphNode, Promise<Result>>();
    if (origin) this.#setup.checkpoints.noteCall(origin.name);
    const inputs = async (node: GraphNode): Promise<Result> => {
      const standIn = given?.get(node.task);
      if (standIn) return standIn;
      if (this.#outcomes.has(node)) {
        if (!this.results.has(node)) this.#allowWait(node, caller);
        const result = await this.#outcome(node);
        if (result.kind !== "lazy") return result;
      }
      if (!own.has(node)) own.set(node, this.#setup.given(node) ?? this.#execute(node, { origin, inputs }));
      return own.get(node)!;
    };
    const start = (node: GraphNode) => (payload ? this.#execute(node, { origin, payload, inputs }) : inputs(node));
    const called = Promise.try(() => start(this.#setup.graph.nodeOf(task)));
    this.#track(called);
    return called;
  }

  /** Waits for a node's inputs. Undefined if it is skipped. */
  async #gather(
    node: GraphNode,
    { after, feed }: Links,
    call?: Call,
  ): Promise<Pick<Job, "results" | "feed"> | undefined> {
    const outcome = call?.inputs ?? ((other: GraphNode) => this.#outcome(other));
    const results = new Map<unknown, Result>();
    const main = call?.payload && mainInput(node.task);
    if (main !== undefined) {
      const given = resultOfValue(call!.payload!.value);
      const single = node.task.spec.kind === "each" && given.kind === "value" && !Array.isArray(given.value);
      results.set(main, single ? { kind: "value", value: [given.value] } : given);
    }
    const replaced = tasksIn(main);
    const others = node.needs.filter((need) => need !== feed?.producer && !replaced.includes(need.task));
    const [given] = await Promise.all([Promise.all(others.map(outcome)), Promise.all(after.map(outcome))]);
    for (const [at, { task }] of others.entries()) results.set(task, given[at]!);
    if (given.some(({ kind }) => kind === "skipped")) return undefined;
    if (!feed) return { results };
    const produced = this.#outcome(feed.producer);
    if (await feed.channel.opened) return { results, feed: { channel: feed.channel, result: () => produced } };
    const result = await produced;
    return result.kind === "skipped" ? undefined : { results: results.set(feed.producer.task, result) };
  }

  #fedIncrementally(task: unknown): boolean {
    const { graph } = this.#setup;
    const carriesRows = (node: GraphNode): boolean => !["write", "copy", "execute"].includes(node.task.spec.kind);
    const inputs = tasksIn(task).map((input) => graph.nodeOf(input));
    const feeding = reach(inputs, (node) => (carriesRows(node) ? node.needs : []));
    return [...feeding].some((node) => this.#incremental.has(node));
  }

  async #execute(node: GraphNode, call?: Call): Promise<Result> {
    const { run, basis, executor } = this.#setup;
    const checkpoints = call ? this.callCheckpoints : this.#setup.checkpoints;
    const { signal } = this.#controller;
    const heavy = !("run" in node.task.spec);
    const slots = new TaskSlots(call ? [] : this.#pools.slice(heavy ? 0 : 1));
    let began: number | undefined;
    let context: TaskContext | undefined;
    try {
      const links: Links = call ? { step: planAlone(node), after: node.after, outlets: [] } : this.#links.get(node)!;
      const inputs = await this.#gather(node, links, call);
      await slots.begin();
      signal.throwIfAborted();
      began = performance.now();
      const record = call ? `${node.name} ${checkpoints.records.size}` : node.name;
      const checkpoint = checkpoints.open(node, record, call ? { inputs: [] } : basis(node));
      const later: (() => Promise<void>)[] = [];
      let result: Result = { kind: "skipped" };
      if (inputs) {
        const options = resolvedOptions(node.task, inputs.results, run.database);
        context = new TaskContext(run, node, checkpoint, signal, options);
        const job: Job = {
          ...inputs,
          context,
          payload: call?.payload?.value,
          called: call !== undefined,
          step: links.step,
          snapshot: links.snapshot,
          outlets: links.outlets,
          fedIncrementally: (task) => this.#incremental.size > 0 && this.#fedIncrementally(task),
          call: (task, payload, given) => this.call(task, node, payload, given, call?.origin),
          waiting: (other) => slots.waiting(other),
        };
        run.emit({ type: "task-start", task: node.name });
        const alongside: Subjects["alongside"] = (start, side) =>
          side === "input" ? this.#track(start()) : later.push(() => withTaskLog(job.context, start));
        result = await withTaskLog(context, () => runTask(job, alongside, executor));
        context.end();
        checkpoints.noteRejects(record, context.rejects, true);
      }
      await checkpoints.finish(node, result, performance.now() - began, record);
      if (call?.origin) this.#setup.checkpoints.noteCall(call.origin.name, checkpoints.records.get(record));
      const status = result.kind === "skipped" ? "skipped" : "done";
      if (result.kind === "lazy") this.ends.hold(node, { began });
      else this.ends.end(node, status, { began, rejects: context?.rejects.count, result });
      if (!call) this.results.set(node, result);
      for (const start of later) this.#track(start());
      return result;
    } catch (thrown) {
      const error = signal.aborted ? thrown : blame(thrown, node);
      context?.end();
      if (context && !call) checkpoints.noteRejects(node.name, context.rejects, false);
      const own =
        !signal.aborted && !isInterruption(error) && (!(error instanceof KirkeError) || error.task === node.name);
      this.ends.end(node, own ? "failed" : "cancelled", { began, rejects: context?.rejects.count, error });
      if (!call) this.stop(error);
      throw error;
    } finally {
      slots.end();
    }
  }
}

/** Stands for the result of a kept task that was not stored. Nothing in the plan needs it. */
function lostResult({ name }: GraphNode): Result {
  return { kind: "lazy", source: { table: () => Promise.reject(lostError(name)) } };
}
