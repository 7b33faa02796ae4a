import { combineErrors } from "../common/error.ts";
import { Graph, type GraphNode } from "../graph/graph.ts";
import { replaceTasks, tasksIn } from "../graph/nested-tasks.ts";
import { flagOf, resolveParams } from "../graph/params.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import type { RunSettings } from "../runtime/settings.ts";

/** What is known of a pipeline before it runs. */
export interface Plan {
  file: string;
  pipeline: Pipeline;
  settings: RunSettings;
  /** The nodes that `settings.only` selects. */
  nodes: readonly GraphNode[];
  /** A value with its params filled in, or undefined if it depends on any other task. */
  foresee(value: unknown): unknown;
}

export function hasName(graph: Graph, name: string): boolean {
  try {
    graph.named(name);
    return true;
  } catch {
    return false;
  }
}

export function hasParam({ nodes }: Graph, param: string): boolean {
  return nodes.some(({ name, task }) => task.spec.kind === "param" && flagOf(name) === flagOf(param));
}

/** Throws whatever would make every run fail as bad usage, so that nothing waits in vain. */
export function planOf(pipeline: Pipeline, settings: RunSettings): Plan {
  const graph = new Graph(pipeline);
  if (graph.problems.length > 0) throw combineErrors(graph.problems);
  const nodes = graph.select({ only: settings.only });
  const { values, problems } = resolveParams(graph.nodes, new Set(nodes), settings.params);
  if (problems.length > 0) throw combineErrors(problems);
  const known = new Map([...values].map(([{ task }, value]) => [task, value]));
  const foresee = (value: unknown): unknown =>
    tasksIn(value).every((task) => known.has(task)) ? replaceTasks(value, (task) => known.get(task)) : undefined;
  return { file: pipeline.file!, pipeline, settings, nodes, foresee };
}
