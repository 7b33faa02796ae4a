import { combineErrors, KirkeError } from "../common/error.ts";
import { originalSite } from "../common/site.ts";
import { suggest } from "../common/suggest.ts";
import { exportedTasks, Names } from "./naming.ts";
import { inputsOf } from "./nested-tasks.ts";
import { before, consumersOf, type GraphNode, reach } from "./node.ts";
import { problemsOf } from "./option-checks.ts";
import type { Pipeline } from "./pipeline.ts";
import { isEffect, siteOf, Task } from "./task.ts";

export type { GraphNode };

/** The part of a pipeline to run: see `RunSettings`. */
export interface Selection {
  only?: readonly string[];
  from?: readonly string[];
  given?: ReadonlyMap<Task<unknown>, unknown>;
}

const afterOf = ({ options: { after } }: Task<unknown>): Task<unknown>[] =>
  Array.isArray(after) ? after.filter((task) => task instanceof Task) : [];

/** The tasks that `roots` lead to and `known` lacks, each behind all that it waits for. Tasks cannot form a cycle. */
function inRunningOrder(
  roots: Iterable<Task<unknown>>,
  known: ReadonlyMap<Task<unknown>, unknown>,
): Map<Task<unknown>, Task<unknown>[]> {
  const ordered = new Map<Task<unknown>, Task<unknown>[]>();
  const stack: { task: Task<unknown>; inputs?: Task<unknown>[] }[] = [...roots].reverse().map((task) => ({ task }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { task, inputs } = top;
    if (known.has(task) || ordered.has(task)) continue;
    if (inputs) ordered.set(task, inputs);
    else {
      const found = inputsOf(task);
      stack.push({ task, inputs: found });
      for (const next of [...found, ...afterOf(task)].reverse()) stack.push({ task: next });
    }
  }
  return ordered;
}

/** A whole pipeline as named nodes, with whatever is wrong with it. Making one does no I/O. */
export class Graph {
  /** In an order in which they can run, params included. */
  readonly nodes: readonly GraphNode[];
  readonly problems: KirkeError[] = [];
  /** Effects that no export reaches, where that is not an error. */
  readonly unreached: Task<unknown>[] = [];
  readonly #pipeline: Pipeline;
  readonly #exported: Map<string, Task<unknown>>;
  readonly #names: Names;
  readonly #byTask = new Map<Task<unknown>, GraphNode>();

  constructor(pipeline: Pipeline) {
    this.#pipeline = pipeline;
    this.#exported = exportedTasks(pipeline.exports);
    const ordered = inRunningOrder(this.#exported.values(), this.#byTask);
    this.#names = new Names(this.#exported, [...ordered.keys()], pipeline.sources);
    this.nodes = this.#add(ordered, new Set(this.#exported.values()));
    for (const node of this.nodes) for (const earlier of before(node)) earlier.dependents.push(node);
    this.problems.push(...this.#names.problems, ...this.nodes.flatMap(problemsAt));
    this.#findUnreached();
    if (this.nodes.length === 0 && this.problems.length === 0) {
      const hint = "Export the tasks to run, as in `export const saved = write(…)`.";
      this.problems.push(new KirkeError("usage", "the pipeline exports no task", { hint }));
    }
  }

  #add(ordered: ReadonlyMap<Task<unknown>, Task<unknown>[]>, exported: ReadonlySet<Task<unknown>>): GraphNode[] {
    return [...ordered].map(([task, inputs]) => {
      const nodesOf = (tasks: Task<unknown>[]): GraphNode[] =>
        [...new Set(tasks)].map((other) => this.#byTask.get(other)!);
      const needs = nodesOf(inputs);
      const after = nodesOf(afterOf(task)).filter((other) => !needs.includes(other));
      const node = { name: this.#names.of(task), task, exported: exported.has(task), needs, after, dependents: [] };
      this.#byTask.set(task, node);
      return node;
    });
  }

  #findUnreached(): void {
    // Code that calls `ctx.run` can start an effect that no edge leads to.
    const functions = (): unknown[] =>
      this.nodes.flatMap(({ task: { spec, options } }) =>
        [spec, options.onError, ...Object.values(options.triggers ?? {}).flat()].map(
          (holder) => Object(holder).run ?? Object(holder).handler ?? holder,
        ),
      );
    let startsTasks: boolean | undefined;
    for (const task of this.#pipeline.effects ?? []) {
      if (this.#byTask.has(task)) continue;
      startsTasks ??= functions().some(
        (code) => typeof code === "function" && /\brun\b/.test(String(code).replace(/^[^(]*/, "")),
      );
      const outermost = task.frames.at(-1);
      if (startsTasks || !outermost || originalSite(outermost).file !== this.#pipeline.file) this.unreached.push(task);
      else {
        const what = task.spec.kind === "run" || task.spec.kind === "each" ? "effect" : task.spec.kind;
        const details = { hint: "Export it, or remove it.", site: siteOf(task), task: this.#names.of(task) };
        this.problems.push(new KirkeError("usage", `this ${what} would never run: no export reaches it`, details));
      }
    }
  }

  /** Throws every problem at once. */
  refuseProblems(): void {
    if (this.problems.length > 0) throw combineErrors(this.problems);
  }

  has(task: Task<unknown>): boolean {
    return this.#byTask.has(task);
  }

  /** A task's node. One outside the pipeline, such as a trigger starts, is checked and gets a name. */
  nodeOf(task: Task<unknown>): GraphNode {
    if (!this.#byTask.has(task)) {
      const problems = this.#add(inRunningOrder([task], this.#byTask), new Set()).flatMap(problemsAt);
      if (problems.length > 0) throw combineErrors(problems);
    }
    return this.#byTask.get(task)!;
  }

  /** The nodes that a name stands for: a task, a group, or an exported record of tasks. */
  named(name: string): GraphNode[] {
    const { groups = {} } = this.#pipeline;
    const one =
      this.#exported.get(name) ?? this.nodes.find((node) => node.name === name || node.task.options.id === name)?.task;
    const members = [...this.#exported].filter(([other]) => other.startsWith(`${name}.`)).map(([, task]) => task);
    const tasks = one ? [one] : Object.hasOwn(groups, name) ? groups[name]! : members;
    if (tasks.length > 0 || Object.hasOwn(groups, name)) return tasks.map((task) => this.nodeOf(task));
    const known = [...this.nodes.map((node) => node.name), ...Object.keys(groups)];
    throw new KirkeError("usage", `there is no task named "${name}"`, { hint: suggest(name, known) });
  }

  /** The nodes to run, in order. */
  select({ only, from, given }: Selection = {}): GraphNode[] {
    const { groups = {} } = this.#pipeline;
    const named = (names: readonly string[]): GraphNode[] => names.flatMap((name) => this.named(name));
    const earlier = (node: GraphNode): readonly GraphNode[] => (given?.has(node.task) ? [] : before(node));
    const grouped = (name: string): GraphNode[] =>
      Object.hasOwn(groups, name) ? groups[name]!.map((task) => this.nodeOf(task)) : [];
    let roots: Iterable<GraphNode> = only
      ? [...named(only), ...only.flatMap(grouped)]
      : this.nodes.filter(({ exported }) => exported);
    if (from) {
      const allowed = reach(roots, earlier);
      roots = [...reach(named(from), ({ dependents }) => dependents)].filter((node) => allowed.has(node));
    }
    const selected = reach(roots, earlier);
    return [...this.#byTask.values()].filter((node) => selected.has(node));
  }
}

function problemsAt({ name, task }: GraphNode): KirkeError[] {
  return problemsOf(task).map((problem) => Object.assign(problem, { task: name, site: siteOf(task) }));
}

/** The nodes of a pipeline or a part of it, in running order. Throws every problem at once. */
export function planGraph(pipeline: Pipeline, selection?: Selection): GraphNode[] {
  const graph = new Graph(pipeline);
  graph.refuseProblems();
  return graph.select(selection);
}

/** The effects that use a node's result, however indirectly, and the node itself if it is one. */
export function effectsFedBy(node: GraphNode): GraphNode[] {
  return [...reach([node], consumersOf)].filter(({ task }) => isEffect(task));
}
