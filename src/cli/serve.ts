import { KirkeError } from "../common/error.ts";
import { Graph } from "../graph/graph.ts";
import { loadPipeline } from "../load/load.ts";
import type { RunSettings } from "../runtime/settings.ts";
import { ScheduleService } from "../serve/schedule-service.ts";
import { hasName, hasParam, prepareToServe, type ServedPipeline } from "../serve/served-pipeline.ts";
import { shortPath } from "../ui/paths.ts";
import type { ExitCode, RunFlags } from "./flags.ts";
import { keepRunning } from "./keep-running.ts";

/** Gives each pipeline the params and the `--only` names that are its own. One that none has goes to all, to be refused. */
async function prepareAll(files: readonly string[], settings: RunSettings): Promise<ServedPipeline[]> {
  const pipelines = new Map((await Array.fromAsync(files, loadPipeline)).map((pipeline) => [pipeline.file, pipeline]));
  const loaded = [...pipelines.values()].map((pipeline) => ({ pipeline, graph: new Graph(pipeline) }));
  return loaded.map(({ pipeline, graph }) => {
    const isOwn = (has: typeof hasName, name: string): boolean =>
      has(graph, name) || !loaded.some((other) => has(other.graph, name));
    const params = Object.fromEntries(Object.entries(settings.params ?? {}).filter(([name]) => isOwn(hasParam, name)));
    return prepareToServe(pipeline, {
      ...settings,
      params,
      only: settings.only?.filter((name) => isOwn(hasName, name)),
    });
  });
}

/** Runs the pipelines' schedules and watchers until it is stopped. */
export function serveCommand(files: readonly string[], flags: RunFlags): Promise<ExitCode> {
  return keepRunning(flags, async (settings, observer) => {
    const served = (await prepareAll(files, settings)).filter(({ nodes }) => nodes.length > 0);
    const services = served.map((pipeline) => new ScheduleService(pipeline, observer));
    const idle = services.find(({ isIdle }) => isIdle);
    if (!idle) return services;
    throw new KirkeError(
      "usage",
      `there is nothing to serve in ${shortPath(idle.file)}: no task has \`every\` or \`watch\``,
      {
        hint: 'Give a task a schedule, such as every: "5m", or a read the option watch: true.',
      },
    );
  });
}
