import type { Progress } from "../formats/contract.ts";
import type { RunEvent, TaskEnd, TaskOutline, TaskStatus } from "../runtime/events.ts";
import type { Reject } from "../staging/table.ts";

/** The latest figures of a task, or of one table in it. */
export interface Meter extends Progress {
  startedAt: number;
  updatedAt: number;
}

export interface TaskState extends Partial<TaskOutline> {
  name: string;
  status: "waiting" | "running" | TaskStatus;
  startedAt?: number;
  /** The workers that have had it, the latest last. */
  workers: string[];
  meter?: Meter;
  parts: Map<string, Meter>;
  /** The latest retry. */
  retry?: Extract<RunEvent, { type: "task-retry" }>;
  rejects: Reject[];
  end?: TaskEnd & { at: number };
}

export const hasMoved = ({ rows, bytes, fraction }: Progress): boolean => Boolean(rows || bytes || fraction);

/** What a run's events add up to. It leaves out logs, which each view keeps or prints as it sees fit. */
export class RunState {
  pipeline?: string;
  dryRun = false;
  startedAt?: number;
  readonly tasks: Map<string, TaskState> = new Map();
  readonly notices: { task?: string; message: string }[] = [];
  end?: Extract<RunEvent, { type: "run-end" }>;

  task(name: string): TaskState {
    const task: TaskState = this.tasks.get(name) ?? {
      name,
      status: "waiting",
      workers: [],
      parts: new Map(),
      rejects: [],
    };
    this.tasks.set(name, task);
    return task;
  }

  withStatus(status: TaskState["status"]): TaskState[] {
    return [...this.tasks.values()].filter((task) => task.status === status);
  }

  apply(event: RunEvent): void {
    switch (event.type) {
      case "run-start":
        Object.assign(this, { pipeline: event.pipeline, dryRun: event.dryRun, startedAt: event.at });
        for (const outline of event.tasks) Object.assign(this.task(outline.name), outline);
        break;
      case "task-start": {
        const task = this.task(event.task);
        if (task.status !== "running") Object.assign(task, { status: "running", startedAt: event.at, end: undefined });
        if (event.worker) task.workers = [...task.workers.filter((worker) => worker !== event.worker), event.worker];
        break;
      }
      case "task-progress": {
        const { type: _, task: name, at, ...figures } = event;
        const task = this.task(name);
        const { part } = figures;
        const before = part === undefined ? task.meter : task.parts.get(part);
        const startedAt = part === undefined ? (task.startedAt ?? at) : at;
        const meter = { startedAt, ...before, ...figures, updatedAt: at };
        // A table may be announced, with its total, long before its turn comes.
        if (part !== undefined && before && !hasMoved(before)) meter.startedAt = at;
        if (part === undefined) task.meter = meter;
        else task.parts.set(part, meter);
        break;
      }
      case "task-retry":
        this.task(event.task).retry = event;
        break;
      case "task-end":
        Object.assign(this.task(event.task), { status: event.status, end: event });
        break;
      case "reject":
        this.task(event.task).rejects.push(event);
        break;
      case "notice":
        this.notices.push(event);
        break;
      case "run-end":
        this.end = event;
        break;
    }
  }
}

/** The rows that a task gave or wrote, so far or in all. */
export function rowsOf({ end, meter, parts }: TaskState): number | undefined {
  const sum = (counts: readonly { rows?: number }[]): number => counts.reduce((all, { rows = 0 }) => all + rows, 0);
  if (end?.written?.length) return sum(end.written);
  // Progress is sent only now and then, so its last figure is not a result.
  if (end?.status === "done") return end.rows;
  return end?.rows ?? meter?.rows ?? (parts.size > 0 ? sum([...parts.values()]) : undefined);
}

/** How far a meter has come, from 0 to 1, if that is known. Totals may be estimates. */
export function progressFraction({ rows, totalRows, bytes, totalBytes, fraction }: Progress): number | undefined {
  if (totalRows && rows !== undefined) return Math.min(1, rows / totalRows);
  if (totalBytes && bytes !== undefined) return Math.min(1, bytes / totalBytes);
  return fraction;
}

/** A task's own progress, or else that of its tables together. */
export function taskFraction(task: TaskState): number | undefined {
  // Among several tables, a bare fraction is about one statement and says nothing of the whole.
  const own = task.meter && progressFraction(task.parts.size > 0 ? { ...task.meter, fraction: undefined } : task.meter);
  if (own !== undefined || task.parts.size === 0) return own;
  let rows = 0;
  let totalRows = 0;
  for (const part of task.parts.values()) {
    if (!part.done && part.totalRows === undefined) return undefined;
    rows += part.rows ?? 0;
    totalRows += part.done ? (part.rows ?? 0) : Math.max(part.totalRows!, part.rows ?? 0);
  }
  return progressFraction({ rows, totalRows });
}
