import { Graph } from "../graph/graph.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { plan } from "../planner/plan.ts";
import type { Decision, Step } from "../planner/step.ts";
import { prepareOrRefuse } from "../runtime/prepare.ts";
import { visible, visibleJson } from "../ui/visible.ts";
import { clusterOf, type RunFlags, runSettingsOf } from "./flags.ts";
import { writeLines } from "./print.ts";

const ORDER = ["items", "prune", "rows", "text", "bulk", "snapshot", "place"];

function word(take: unknown): string {
  if (typeof take === "boolean") return take ? "yes" : "no";
  const flags = isPlainObject(take) && Object.keys(take).filter((name) => take[name]);
  return [flags || take].flat().join(", ") || "none";
}

function stepLines({ task, kind, needs, after, action: _action, ...choices }: Step): string[] {
  const all: [string, Decision<unknown>][] = [
    ...after.map(({ task, why }): [string, Decision<string>] => ["after", { take: task, why }]),
    ...Object.entries(choices).sort(([a], [b]) => ORDER.indexOf(a) - ORDER.indexOf(b)),
  ];
  return [
    `${task}: ${kind}${needs.length > 0 ? ` ← ${needs.join(", ")}` : ""}`,
    ...all.flatMap(([name, { take, why, when }]) => [
      `  ${name.padEnd(8)}  ${word(take)}: ${why}`,
      ...(when ? [`${" ".repeat(12)}only if ${when}`] : []),
    ]),
  ];
}

/** Prints the plan of a run from the start. It runs nothing, and contacts no server. */
export async function explainCommand(pipeline: Pipeline, flags: RunFlags): Promise<void> {
  const [graph, settings] = [new Graph(pipeline), runSettingsOf(flags)];
  const cluster = clusterOf(flags) !== undefined;
  const { steps } = plan(graph, {
    ...settings,
    params: prepareOrRefuse(graph, graph.select(settings), settings).params,
    wanted: new Set(settings.wanted?.flatMap((name) => graph.named(name))),
    cluster,
    keepsAll: flags.watch,
  });
  const lines = flags.json
    ? [visibleJson(JSON.stringify({ steps }))]
    : steps
        .filter(({ kind }) => kind !== "param")
        .flatMap(({ place, ...step }) => stepLines(cluster ? { ...step, place } : step))
        .map(visible);
  await writeLines(lines);
}
