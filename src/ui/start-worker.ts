import { fileURLToPath } from "node:url";
import type { Worker, WorkerOptions } from "node:worker_threads";
import { isExecutable, partFile } from "../load/parts.ts";

/** Each worker's entry, from `src`. The build bundles it as a part of the executable. */
export const workerEntries = { tui: "ui/tui/worker.ts", queue: "cluster/worker/queue-thread.ts" } as const;

/** Starts a worker thread, from source or from the executable. */
export function startWorker(name: keyof typeof workerEntries, options: WorkerOptions = {}): Worker {
  const { Worker } = process.getBuiltinModule("node:worker_threads");
  if (isExecutable) return new Worker(partFile(`worker:${name}`), options);
  const hook = fileURLToPath(new URL("../../bin/own-source.js", import.meta.url));
  return new Worker(new URL(`../${workerEntries[name]}`, import.meta.url), {
    ...options,
    execArgv: ["--require", hook, ...(options.execArgv ?? [])],
  });
}
