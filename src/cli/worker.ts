import { TaskRegistry } from "../cluster/worker/task-registry.ts";
import { connectWorker, type WorkerEvent } from "../cluster/worker/worker.ts";
import { type KirkeError, reportOf } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { counted } from "../common/wording.ts";
import { loadPipeline } from "../load/load.ts";
import { masked } from "../runtime/secrets/secrets.ts";
import { captureConsole } from "../runtime/tasks/task-log.ts";
import { formatError } from "../ui/format-error.ts";
import { startWorker } from "../ui/start-worker.ts";
import { visible, visibleJson } from "../ui/visible.ts";
import { clusterOf, type RunFlags } from "./flags.ts";
import { catchStrayErrors, onInterrupt } from "./lifetime.ts";

/** User code has one thread, so a worker that took a second batch would keep it from a worker that is idle. */
const DEFAULT_CONCURRENCY = 1;

function lineOf(event: WorkerEvent): string | undefined {
  switch (event.type) {
    case "worker-ready":
      return `worker ${event.worker} is ready: it has ${counted(event.tasks, "task")}, and runs ${event.concurrency} at a time`;
    case "worker-stopping":
      return event.running > 0 ? "stopping when the work under way has ended; signal again to stop now" : "stopping";
    case "job-start":
      return undefined;
    case "job-end":
      return `${event.pipeline} ${event.task}: ${event.status} in ${Math.round(event.ms)} ms${event.error ? `: ${event.error.message}` : ""}`;
  }
}

/** Executes the pipelines' tasks for whichever coordinators ask, until a signal stops it. */
export async function workerCommand(files: readonly string[], flags: RunFlags): Promise<void> {
  const { json, memory, params, concurrency = DEFAULT_CONCURRENCY } = flags;
  const print = (line: string | undefined): void => void (line && process.stderr.write(`${line}\n`));
  const printJson = (event: object): void => print(visibleJson(stringifyJson({ ...event, at: Date.now() })));
  const worker = await connectWorker({
    ...clusterOf(flags, true)!,
    memory,
    concurrency,
    registry: new TaskRegistry(await Array.fromAsync(files, loadPipeline), params),
    startThread: (workerData) => startWorker("queue", { workerData }),
    onEvent: json ? printJson : (event) => print(visible(lineOf(event) ?? "")),
  });
  // Nothing tells which task an error that none caught belongs to, so none of them is trusted.
  const onStray = (thrown: KirkeError): void => {
    const error = masked(reportOf(thrown));
    if (worker.abort(thrown)) return;
    if (json) printJson({ type: "problem", error });
    else print(formatError(error));
  };
  const stop = new AbortController();
  using _signals = onInterrupt(() => stop.abort());
  using _errors = catchStrayErrors(onStray);
  captureConsole();
  await worker.serve(stop.signal);
}
