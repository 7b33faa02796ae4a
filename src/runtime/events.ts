import type { ErrorReport } from "../common/error.ts";
import type { Written } from "../connectors/connector.ts";
import type { Progress } from "../formats/contract.ts";
import type { TaskKind } from "../graph/task.ts";
import type { Reject } from "../staging/table.ts";

export interface TaskOutline {
  name: string;
  kind: TaskKind;
  effect: boolean;
  /** The names of the tasks that come before it, params aside. */
  needs: string[];
}

/** `kept`: its result comes from a checkpoint. `cancelled`: the run ended before the task could. */
export type TaskStatus = "done" | "kept" | "skipped" | "failed" | "cancelled";
export type RunStatus = "done" | "failed" | "interrupted";

export interface TaskEnd {
  type: "task-end";
  task: string;
  status: TaskStatus;
  ms: number;
  /** The rows that the task gave. Unknown for a read or a query that ran inside its one consumer. */
  rows?: number;
  rejects?: number;
  columns?: { name: string; type: string }[];
  written?: Written[];
  error?: ErrorReport;
}

export type EventBody =
  /** `tasks` is in an order in which they could run, and leaves out params. */
  | { type: "run-start"; pipeline?: string; dryRun: boolean; tasks: TaskOutline[] }
  /** A task that a trigger or a copy starts is not in `run-start`. In a cluster this comes again with each `worker`. */
  | { type: "task-start"; task: string; worker?: string }
  /** At most ten a second for each task and part. Its figures are totals so far. */
  | ({ type: "task-progress"; task: string } & Progress)
  | { type: "task-retry"; task: string; attempt: number; delayMs: number; error: ErrorReport }
  | TaskEnd
  /** The first few of a task's rejects. `task-end` has their count. */
  | ({ type: "reject"; task: string } & Reject)
  | { type: "log"; task?: string; message: string }
  | { type: "notice"; task?: string; message: string }
  /** `resumable`: `--resume` would keep some of the work. */
  | { type: "run-end"; status: RunStatus; ms: number; resumable: boolean; error?: ErrorReport };

/** Plain data with secrets masked. Every view is drawn from these alone. `at` is milliseconds since 1970. */
export type RunEvent = EventBody & { at: number };
