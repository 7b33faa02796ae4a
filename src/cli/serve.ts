import { KirkeError } from "../common/error.ts";
import { Graph } from "../graph/graph.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { loadPipeline } from "../load/load.ts";
import type { Run } from "../runtime/run.ts";
import type { RunSettings } from "../runtime/settings.ts";
import { ScheduleService } from "../serve/schedule-service.ts";
import { hasName, hasParam, prepareToServe, type ServedPipeline } from "../serve/served-pipeline.ts";
import type { Observer, Service } from "../serve/service.ts";
import { WatchService } from "../serve/watch-service.ts";
import { openView } from "../ui/open-view.ts";
import { shortPath } from "../ui/paths.ts";
import type { View } from "../ui/view.ts";
import { type ExitCode, openSettings, type RunFlags } from "./flags.ts";
import { catchStrayErrors, onInterrupt } from "./lifetime.ts";
import { printResult } from "./print.ts";

type MakeServices = (settings: RunSettings, observer: Observer) => Promise<readonly Service[]>;

/** Shows services until they are stopped. SIGTERM lets running work finish, and Ctrl-C cancels it. */
async function keepRunning(flags: RunFlags, make: MakeServices, rerun?: () => void): Promise<ExitCode> {
  await using cleanups = new AsyncDisposableStack();
  const settings = await openSettings(flags, cleanups);
  let view: View;
  let services: readonly Service[] = [];
  let code: ExitCode | undefined;

  const observer: Observer = {
    follow: (run) => view.follow((task) => run().results.sample(task)),
    update: () =>
      view.schedules(
        services.flatMap((service) =>
          service.waiting().map((line) => ({ ...line, pipeline: shortPath(service.file) })),
        ),
      ),
    problem: (error) => view.problem(error),
  };
  const finish = (): void => {
    code ??= 0;
    for (const service of services) service.stop();
  };
  const cancel = (): void => {
    code = 130;
    finish();
    for (const service of services) service.abort();
  };
  // Nothing tells which run an error that no task caught belongs to, so none of them is trusted.
  const onStray = (error: unknown): void => {
    if (!services.some(({ isRunning }) => isRunning)) view.problem(error);
    for (const service of services) service.abort(error);
  };

  services = await make(settings, observer);
  view = await openView({ json: flags.json, lasting: true, cancel, rerun });
  // This listener comes first, so `onInterrupt` finds that the signal has been dealt with.
  process.on("SIGTERM", finish);
  cleanups.defer(() => void process.off("SIGTERM", finish));
  cleanups.use(onInterrupt(() => code === undefined && cancel()));
  cleanups.use(catchStrayErrors(onStray));
  cleanups.defer(() => view.close());
  await Promise.all(services.map((service) => service.serve())).finally(finish);
  return code ?? 0;
}

/** Gives each pipeline the params and the `--only` names that are its own. One that none has goes to all, to be refused. */
async function prepareAll(files: readonly string[], settings: RunSettings): Promise<ServedPipeline[]> {
  const pipelines = new Map((await Array.fromAsync(files, loadPipeline)).map((pipeline) => [pipeline.file, pipeline]));
  const loaded = [...pipelines.values()].map((pipeline) => ({ pipeline, graph: new Graph(pipeline) }));
  return loaded.map(({ pipeline, graph }) => {
    const isOwn = (has: typeof hasName, name: string): boolean =>
      has(graph, name) || !loaded.some((other) => has(other.graph, name));
    const params = Object.fromEntries(Object.entries(settings.params ?? {}).filter(([name]) => isOwn(hasParam, name)));
    const only = settings.only?.filter((name) => isOwn(hasName, name));
    return prepareToServe(pipeline, { ...settings, params, only });
  });
}

/** Runs the pipelines' schedules and watchers until it is stopped. */
export function serveCommand(files: readonly string[], flags: RunFlags): Promise<ExitCode> {
  return keepRunning(flags, async (settings, observer) => {
    const served = (await prepareAll(files, settings)).filter(({ nodes }) => nodes.length > 0);
    const services = served.map((pipeline) => new ScheduleService(pipeline, observer));
    const idle = services.find(({ isIdle }) => isIdle);
    if (!idle) return services;
    const message = `there is nothing to serve in ${shortPath(idle.file)}: no task has \`every\` or \`watch\``;
    const hint = 'Give a task a schedule, such as every: "5m", or a read the option watch: true.';
    throw new KirkeError("usage", message, { hint });
  });
}

/** Runs a pipeline, and again whenever it or its inputs change, until it is stopped. */
export function watchCommand(file: string, pipeline: Pipeline, flags: RunFlags): Promise<ExitCode> {
  const { print, watch: all = false } = flags;
  const onDone =
    print === undefined ? undefined : async (run: Run) => printResult(print, await run.results.shown(print));
  let service: WatchService | undefined;
  const make: MakeServices = async (settings, observer) => {
    service = new WatchService(prepareToServe({ file, ...pipeline }, settings), observer, { all, onDone });
    return [service];
  };
  return keepRunning(flags, make, () => service?.rerun());
}
