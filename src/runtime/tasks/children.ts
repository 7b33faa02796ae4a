import { AsyncLocalStorage } from "node:async_hooks";
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";

const currentSignal = new AsyncLocalStorage<AbortSignal>();

subscribe("child_process", (message) => {
  const signal = currentSignal.getStore();
  const { process: child } = message as { process: ChildProcess };
  const stop = (): unknown => child.pid !== undefined && child.kill();
  signal?.addEventListener("abort", stop);
  child.once("close", () => signal?.removeEventListener("abort", stop));
});

/** Runs `work` so that the programs that it starts, through zx or otherwise, get SIGTERM when the signal aborts. */
export function stoppingChildren<T>(signal: AbortSignal, work: () => T): T {
  return currentSignal.run(signal, work);
}
