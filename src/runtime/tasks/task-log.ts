import { AsyncLocalStorage } from "node:async_hooks";
import { format } from "node:util";
import type { TaskContext } from "../task-context.ts";

type Logger = Pick<TaskContext, "log">;

const currentLog = new AsyncLocalStorage<Logger>();

/** Runs `work` with all that it prints, now or later, going to the task's log. */
export function withTaskLog<T>(task: Logger, work: () => T): T {
  return currentLog.run(task, work);
}

/** Sends text to the log of the task whose code is running. False outside any task. */
export function logFromUserCode(text: string): boolean {
  const task = currentLog.getStore();
  if (task) currentLog.exit(() => task.log(text.replace(/\n$/, "")));
  return task !== undefined;
}

let capturing = false;

/** Makes `console` write to the running task's log, since standard output carries data only. */
export function captureConsole(): void {
  if (capturing) return;
  capturing = true;
  // `console.table`, `group`, `count` and the timers all print through `console.log`.
  for (const method of ["log", "info", "debug", "warn", "error"] as const) {
    const original = console[method];
    console[method] = (...values: unknown[]): void => {
      if (!currentLog.getStore() || !logFromUserCode(format(...values))) original.apply(console, values);
    };
  }
}
