import { Graph, type GraphNode } from "../graph/graph.ts";
import { flagOf } from "../graph/params.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import type { Params } from "../planner/location-uses.ts";
import { prepareOrRefuse } from "../runtime/prepare.ts";
import type { RunSettings } from "../runtime/settings.ts";

/** What is known of a pipeline before it runs. */
export interface ServedPipeline {
  file: string;
  pipeline: Pipeline;
  settings: RunSettings;
  /** The nodes that `settings.only` selects. */
  nodes: readonly GraphNode[];
  params: Params;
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
export function prepareToServe(pipeline: Pipeline, settings: RunSettings): ServedPipeline {
  const graph = new Graph(pipeline);
  const nodes = graph.select({ only: settings.only });
  return { file: pipeline.file!, pipeline, settings, nodes, params: prepareOrRefuse(graph, nodes, settings).params };
}
