import { KirkeError } from "../common/error.ts";
import { inParallel } from "../common/limit.ts";
import type { ConnectorContext } from "../connectors/connector.ts";
import { connectorFor } from "../connectors/location.ts";
import type { Graph } from "../graph/graph.ts";
import { before, type GraphNode, reach } from "../graph/node.ts";
import { isEffect } from "../graph/task.ts";
import { foreseenUses, usableOptions } from "../planner/location-uses.ts";
import { blame, describeTask } from "./failure.ts";
import { maskError, prepare } from "./prepare.ts";
import type { RunSettings } from "./settings.ts";
import { withConnectorContext } from "./standalone-context.ts";

const PATIENCE = 10_000;

/** Finds every problem with running `nodes` that needs no run. Nothing is changed, though servers are contacted. */
export async function checkPipeline(
  graph: Graph,
  nodes: readonly GraphNode[],
  settings: RunSettings,
): Promise<{ problems: KirkeError[]; warnings: string[] }> {
  const { params, uses, problems } = prepare(graph, nodes, settings);
  const warnings = graph.unreached.map(
    (task) => `no export reaches ${describeTask(task)}, so it runs only if a trigger starts it`,
  );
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
      const late = new KirkeError("io", `${location.label} did not answer within ${PATIENCE / 1000} seconds`);
      using _timer = setTimeout(() => timeout.abort(late), PATIENCE);
      const check = async (io: ConnectorContext) => (await connectorFor(location)).check(location, use, options, io);
      await withConnectorContext(check, { signal: timeout.signal });
    }
  };
  const queue = [...uses.keys()].filter(({ name }) => !problems.some(({ task }) => task === name));
  const found = new Map<GraphNode, unknown>();
  await inParallel(queue, 8, (node) => look(node).catch((error) => found.set(node, blame(error, node))));
  for (const error of nodes.flatMap((node) => found.get(node) ?? [])) {
    if (!(error instanceof KirkeError)) throw error;
    problems.push(maskError(error));
  }
  return { problems, warnings };
}
