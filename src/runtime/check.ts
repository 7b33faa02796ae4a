import { KirkeError } from "../common/error.ts";
import { inParallel } from "../common/limit.ts";
import { connectorFor } from "../connectors/location.ts";
import { Graph } from "../graph/graph.ts";
import { before, type GraphNode, reach } from "../graph/node.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { isEffect, siteOf } from "../graph/task.ts";
import { foreseenUses, usableOptions } from "../planner/location-uses.ts";
import { portablePath } from "../state/folder.ts";
import { blame } from "./failure.ts";
import { maskError, prepare } from "./prepare.ts";
import type { RunSettings } from "./settings.ts";
import { withConnectorContext } from "./standalone-context.ts";

const PATIENCE = 10_000;

export interface CheckReport {
  problems: KirkeError[];
  warnings: string[];
  /** The tasks that were looked at, params aside. */
  tasks: number;
}

/** Finds every problem that needs no run. Nothing is run or changed, though servers are contacted. */
export async function checkPipeline(
  pipeline: Pipeline,
  settings: Pick<RunSettings, "params" | "only" | "signal"> = {},
): Promise<CheckReport> {
  const graph = new Graph(pipeline);
  const nodes = graph.select(settings);
  const { params, uses, problems } = prepare(graph, nodes, settings);
  const warnings = [...(pipeline.warnings ?? [])];
  for (const task of graph.unreached) {
    const site = siteOf(task);
    warnings.push(
      `no export reaches the ${task.spec.kind}${site ? ` at ${portablePath(site.file)}:${site.line}` : ""}, so it runs only if a trigger starts it`,
    );
  }
  const look = async (node: GraphNode): Promise<void> => {
    const places = foreseenUses(node.task, params);
    if (!places && node.needs.every(({ task }) => task.spec.kind !== "param" || params.has(task)))
      warnings.push(`${node.name}: its location or options are computed, so it was not checked`);
    const notice = (message: string): void => void warnings.push(`${node.name}: ${message}`);
    for (const one of (places ?? []).map((one) => ({ ...one, options: usableOptions({ node, notice }, one) }))) {
      const { location, options } = one;
      const use = one.use === "read" ? "read" : "write";
      // What an earlier effect may create need not be there yet.
      if (use === "read" && [...reach(before(node), before)].some(({ task }) => isEffect(task))) continue;
      const timeout = new AbortController();
      const timer = setTimeout(
        () => timeout.abort(new KirkeError("io", `${location.label} did not answer within ${PATIENCE / 1000} seconds`)),
        PATIENCE,
      );
      const signal = AbortSignal.any([timeout.signal, ...(settings.signal ? [settings.signal] : [])]);
      await withConnectorContext(async (io) => (await connectorFor(location)).check(location, use, options, io), {
        signal,
      }).finally(() => clearTimeout(timer));
    }
  };
  const queue = [...uses.keys()].filter(({ name }) => !problems.some(({ task }) => task === name));
  const found = new Map<GraphNode, unknown>();
  await inParallel(queue, 8, (node) => look(node).catch((error) => found.set(node, blame(error, node))));
  for (const error of nodes.flatMap((node) => found.get(node) ?? [])) {
    if (!(error instanceof KirkeError)) throw error;
    problems.push(maskError(error));
  }
  return { problems, warnings, tasks: nodes.filter(({ task }) => task.spec.kind !== "param").length };
}
