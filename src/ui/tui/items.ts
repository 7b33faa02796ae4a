import { hasMoved, type Meter, type TaskState } from "../run-state.ts";
import type { Board, BoardRun } from "./board.ts";

/** One line of the list: a pipeline where there are several, a task, or one table of a task. */
export interface ListItem {
  /** The same from one run of a pipeline to the next. */
  key: string;
  run: BoardRun;
  task?: TaskState;
  part?: Meter;
}

export function listItemsOf(board: Board): ListItem[] {
  const items: ListItem[] = [];
  for (const run of board.runs.values()) {
    if (board.runs.size > 1) items.push({ key: run.title, run });
    for (const task of run.state.tasks.values()) {
      const key = `${run.title}\0${task.name}`;
      items.push({ key, run, task });
      for (const [name, part] of task.parts) items.push({ key: `${key}\0${name}`, run, task, part });
    }
  }
  return items;
}

export function statusOf({ run, task, part }: ListItem): string {
  if (!task) return run.state.end?.status ?? "running";
  if (!part) return task.status;
  if (part.done) return "done";
  if (task.end) return task.status === "failed" ? "cancelled" : task.status;
  return hasMoved(part) ? "running" : "waiting";
}
