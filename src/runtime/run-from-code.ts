import { KirkeError } from "../common/error.ts";
import { callers, originalSite } from "../common/site.ts";
import type { Rows } from "../graph/context.ts";
import { replaceTasks, tasksIn } from "../graph/nested-tasks.ts";
import { Task } from "../graph/task.ts";
import type { Reject } from "../staging/table.ts";
import { portablePath } from "../state/folder.ts";
import type { RunEvent } from "./events.ts";
import { testState } from "./incremental/test-state.ts";

/** Tasks' results in the shape that the tasks were given in, with rows as arrays. */
export type Results<T> =
  T extends Task<infer V>
    ? 0 extends 1 & V
      ? V
      : V extends Rows<infer R>
        ? R[]
        : V
    : T extends (...args: never) => unknown
      ? T
      : T extends object
        ? { -readonly [K in keyof T]: Results<T[K]> }
        : T;

export interface RunOptions {
  /** By param name. Text is parsed as the param's type. */
  params?: Readonly<Record<string, unknown>>;
  /** Runs only these tasks and what they need. */
  only?: readonly (string | Task<unknown>)[];
  /** Values that stand in for tasks, by name or as pairs. An array stands in for rows. */
  given?: Readonly<Record<string, unknown>> | Iterable<readonly [Task<unknown>, unknown]>;
  dryRun?: boolean;
  concurrency?: number;
  signal?: AbortSignal;
  /** Gets the events that `--json` prints. */
  onEvent?(event: RunEvent): void;
}

export interface RunResult<T> {
  /** The result of a task that was skipped or not selected is undefined. */
  results: Results<T>;
  /** Milliseconds, by task name. */
  timings: Record<string, number>;
  skipped: string[];
  notices: string[];
  rejects: (Reject & { task: string })[];
}

/** Runs a task, or a record or an array of tasks such as a module's exports. Throws a `KirkeError` if the run fails. */
export async function run<const T extends object>(tasks: T, options: RunOptions = {}): Promise<RunResult<T>> {
  const [caller] = callers();
  const state = testState();
  const { Run } = await import("./run.ts");
  const shape = tasks instanceof Task || Array.isArray(tasks) ? tasks : { ...tasks };
  const pipeline = {
    name: caller && portablePath(originalSite(caller).file),
    exports: shape === tasks ? { default: tasks } : (shape as Record<string, unknown>),
  };
  const notices: string[] = [];
  const onEvent = (event: RunEvent): void => {
    if (event.type === "notice") notices.push(event.task ? `${event.task}: ${event.message}` : event.message);
    if (event.type === "log" && !options.onEvent) process.stderr.write(`${event.task}: ${event.message}\n`);
    options.onEvent?.(event);
  };
  const [only, given] = [options.only && ([] as string[]), new Map<Task<unknown>, unknown>()];
  const running = new Run(pipeline, { ...options, only, given, onEvent, state, wanted: only });
  try {
    const { graph } = running;
    only?.push(...options.only!.map((task) => (typeof task === "string" ? task : graph.nodeOf(task).name)));
    const { given: values = {} } = options;
    const pairs =
      Symbol.iterator in values
        ? (values as Iterable<readonly [Task<unknown>, unknown]>)
        : Object.entries(values).map(([name, value]) => [graph.named(name)[0]!.task, value] as const);
    for (const [task, value] of pairs) given.set(task, value);
    const { status, error, cause, tasks: ends } = await running.execute();
    if (status !== "done") throw cause instanceof KirkeError ? Object.assign(cause, error) : cause;
    const results = new Map<Task<unknown>, unknown>();
    for (const task of tasksIn(shape)) results.set(task, await running.results.valueOf(graph.nodeOf(task)));
    return {
      results: replaceTasks(shape, (task) => results.get(task)) as Results<T>,
      timings: Object.fromEntries(ends.map(({ task, ms }) => [task, ms])),
      skipped: ends.filter(({ status }) => status === "skipped").map(({ task }) => task),
      notices,
      rejects: await running.results.rejects(),
    };
  } finally {
    await running.close();
  }
}
