import { formatCount } from "../common/wording.ts";
import type { RunRecord, TaskRecord } from "../state/history.ts";
import { formatDuration, formatMoment } from "./figures.ts";
import { errorLines } from "./format-error.ts";
import type { TextGrid } from "./grid.ts";
import { mark, type Paint } from "./paint.ts";
import { tableLines } from "./table.ts";
import { visible } from "./visible.ts";

/** The sum of the counts that are known, or nothing if none is. */
function total(counts: readonly (number | undefined)[]): string {
  const known = counts.filter((count) => count !== undefined);
  return known.length > 0 ? formatCount(known.reduce((sum, count) => sum + count)) : "";
}

const written = (tasks: readonly TaskRecord[]): string =>
  total(tasks.flatMap(({ written = [], status }) => (status === "kept" ? [] : written.map(({ rows }) => rows))));
const rejected = (tasks: readonly TaskRecord[]): string => total(tasks.map(({ rejects }) => rejects || undefined));

/** A grid without the columns that no row fills. */
function filled(names: readonly string[], rows: readonly string[][]): TextGrid {
  const used = names.flatMap((_, at) => (rows.some((row) => row[at]) ? [at] : []));
  const numeric = ["run", "time", "rows", "written", "rejected"];
  return {
    columns: used.map((at) => ({ name: names[at]!, numeric: numeric.includes(names[at]!) })),
    rows: rows.map((row) => used.map((at) => row[at]!)),
  };
}

function runGrid(runs: readonly RunRecord[], paint: Paint): TextGrid {
  return filled(
    ["run", "started", "pipeline", "status", "time", "written", "rejected"],
    runs.map(({ id, started, pipeline, status, dryRun, ms, tasks }) => [
      String(id),
      formatMoment(started).slice(0, 16),
      visible(pipeline),
      `${mark(status, paint)} ${dryRun && status === "done" ? "dry run" : status}`,
      ms === undefined ? "" : formatDuration(ms),
      dryRun ? "" : written(tasks),
      rejected(tasks),
    ]),
  );
}

function taskGrid({ tasks }: RunRecord, paint: Paint): TextGrid {
  return filled(
    ["task", "status", "time", "rows", "rejected", "target"],
    tasks.map((record) => [
      visible(record.task),
      `${mark(record.status, paint)} ${record.status}`,
      formatDuration(record.ms),
      written([record]) || total([record.rows]),
      rejected([record]),
      record.written && record.written.length > 1
        ? `${record.written.length} targets`
        : visible(record.written?.[0]?.target ?? ""),
    ]),
  );
}

/** Runs, given newest first, as a table that ends with the newest, followed by that run's tasks and error. */
export function historyLines(runs: readonly RunRecord[], width: number, paint: Paint): string[] {
  const newest = runs[0]!;
  const lines = tableLines(runGrid(runs.toReversed(), paint), width, paint);
  if (newest.tasks.length > 0) {
    const title = runs.length > 1 ? [`Run ${newest.id} ${paint("dim", "(for another: kirke runs <number>)")}`] : [];
    lines.push("", ...title, ...tableLines(taskGrid(newest, paint), width, paint));
  }
  const { error } = newest;
  // The file may have been edited since, so its source line is left out.
  return error && error.code !== "interrupted"
    ? [...lines, "", ...errorLines({ ...error, site: undefined }, paint)]
    : lines;
}
