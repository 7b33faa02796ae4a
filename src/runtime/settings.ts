import type { Task } from "../graph/task.ts";
import type { IncrementalState } from "../state/incremental.ts";
import type { RunEvent } from "./events.ts";
import type { Executor } from "./executor.ts";

/** How one run of a pipeline goes. */
export interface RunSettings {
  /** By param name. Text is parsed as the param's type. */
  params?: Readonly<Record<string, unknown>>;
  /** Runs these tasks or groups and what they need, and nothing else. */
  only?: readonly string[];
  /** Runs these tasks, what depends on them, and whatever those need: a tick of a schedule. */
  from?: readonly string[];
  /** Tasks besides the exports whose results will be asked for after the run. */
  wanted?: readonly string[];
  /** Values that stand in for tasks. */
  given?: ReadonlyMap<Task<unknown>, unknown>;
  dryRun?: boolean;
  /**
   * `resume` continues the last failed run, and is a plain run if there is none. `fresh` forgets it.
   * `watch` keeps every result of the last `watch` run that is still valid, except what `changed` leads to.
   */
  start?: "resume" | "fresh" | "watch";
  changed?: readonly string[];
  /** How many tasks and calls may be under way at once. */
  concurrency?: number;
  /** DuckDB's memory limit, such as `1GB`. */
  memory?: string;
  /** Aborting it cancels the run cleanly. */
  signal?: AbortSignal;
  onEvent?(event: RunEvent): void;
  /** Where cursors, `once` keys and `ctx.state` are kept, if not in the state folder. */
  state?: IncrementalState;
  /** Where tasks execute, if not in this process. */
  executor?: Executor;
}
