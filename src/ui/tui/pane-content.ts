import { counted, formatCount } from "../../common/wording.ts";
import { errorLines } from "../format-error.ts";
import type { TextGrid } from "../grid.ts";
import type { Paint } from "../paint.ts";
import { taskLine } from "../plain-lines.ts";
import type { TaskState } from "../run-state.ts";
import { noticeLines, rejectReason, summaryLines } from "../summary.ts";
import { gridLines, naturalWidths } from "../table.ts";
import { clipped, visible } from "../visible.ts";
import { writtenLines } from "../written.ts";
import type { Board, BoardRun } from "./board.ts";
import type { Controls, Tab } from "./controls.ts";
import type { RecentLines } from "./recent-lines.ts";
import type { Canvas, Scene } from "./task-list.ts";

export interface PaneContent {
  lines: readonly string[] | RecentLines;
  /** A table's heading, which stays while its rows scroll. A table's lines are cut, and all others wrap. */
  heading?: readonly string[];
}

const WIDEST_CELL = 40;

function table(grid: TextGrid, paint: Paint, widest = Number.POSITIVE_INFINITY): PaneContent {
  const widths = naturalWidths(grid).map((width) => Math.min(width, widest));
  const lines = gridLines(grid, widths, paint);
  return { heading: lines.slice(0, 2), lines: lines.slice(2) };
}

const drawnSamples = new WeakMap<TextGrid, { from: number; content: PaneContent }>();

function sampleTable(sample: TextGrid, controls: Controls, paint: Paint): PaneContent {
  const from = Math.max(0, Math.min(controls.column, sample.columns.length - 1));
  controls.column = from;
  if (drawnSamples.get(sample)?.from !== from) {
    const part = <T>(cells: T[]): T[] => cells.slice(from, from + 40);
    const content = table({ columns: part(sample.columns), rows: sample.rows.map(part) }, paint, WIDEST_CELL);
    drawnSamples.set(sample, { from, content });
  }
  return drawnSamples.get(sample)!.content;
}

function detailLines(task: TaskState, { state }: BoardRun, { now, paint }: Canvas): string[] {
  const users = [...state.tasks.values()].filter(({ needs }) => needs?.includes(task.name)).map(({ name }) => name);
  const field = (label: string, names: readonly string[] = []): string[] =>
    names.length > 0 ? [`${paint("dim", label.padEnd(7))}  ${visible(names.join(", "))}`] : [];
  return [
    ...(task.end?.error ? errorLines(task.end.error, paint) : [taskLine(task, now, paint)]),
    ...(task.end?.written ?? []).flatMap((written) => writtenLines(written, state.dryRun, paint)),
    ...state.notices.filter((notice) => notice.task === task.name).flatMap((notice) => noticeLines(notice, paint)),
    "",
    ...field("Kind", task.kind && [task.kind]),
    ...field("Needs", task.needs),
    ...field("Used by", users),
    ...field("Worker", task.workers),
  ];
}

function rejectLines({ rejects, end }: TaskState, paint: Paint): string[] {
  const lines = rejects.flatMap((reject) => [
    paint("yellow", clipped(rejectReason(reject), 500)),
    `  ${visible(clipped(reject.item, 500))}`,
  ]);
  const more = (end?.rejects ?? 0) - rejects.length;
  return more > 0 ? [...lines, paint("dim", `… and ${formatCount(more)} more in the table rejects`)] : lines;
}

function overview(board: Board, runs: readonly BoardRun[], paint: Paint): string[] {
  const summaries = runs.flatMap(({ title, state }) => {
    const lines = summaryLines(state, paint);
    return runs.length > 1 && lines.length > 0 ? [paint("bold", title), ...lines] : lines;
  });
  return board.problem ? errorLines(board.problem, paint) : summaries;
}

/** What a tab shows for an item, or for everything when none is chosen. */
export function paneContent(scene: Scene, tab: Tab): PaneContent {
  const { board, controls, item, paint } = scene;
  const say = (text: string): PaneContent => ({ lines: [paint("dim", visible(text))] });
  const or = (lines: PaneContent["lines"] | undefined, otherwise: string): PaneContent =>
    lines?.length ? { lines } : say(otherwise);
  if (!item?.task) {
    if (tab === "Log") return or(board.log, "Nothing has been logged.");
    const runs = item ? [item.run] : [...board.runs.values()];
    const idle = runs.length > 0 ? "Press ↓ to look into a task." : "Nothing has run yet.";
    return or(overview(board, runs, paint), idle);
  }
  const { task, run } = item;
  switch (tab) {
    case "Log":
      return or(run.logs.get(task.name), "This task has logged nothing.");
    case "Rows": {
      if (!task.end) return say("The rows show here when the task has finished.");
      const sample = run.samples.get(task.name) ?? "Fetching the rows, which waits for any busy code…";
      return typeof sample === "string" ? say(sample) : sampleTable(sample, controls, paint);
    }
    case "Schema": {
      const columns = task.end?.columns;
      if (!columns)
        return say(task.end ? "This task gave no table." : "The columns show here when the task has finished.");
      const rows = columns.map(({ name, type }) => [visible(name), visible(type)]);
      return table({ columns: [{ name: counted(rows.length, "column") }, { name: "type" }], rows }, paint);
    }
    case "Rejects":
      return or(rejectLines(task, paint), "No row was rejected.");
    default:
      return { lines: detailLines(task, run, scene) };
  }
}
