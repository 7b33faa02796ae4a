import { reportOf } from "../common/error.ts";
import type { RunEvent } from "../runtime/events.ts";
import { masked } from "../runtime/secrets/secrets.ts";
import { formatMoment } from "./figures.ts";
import { errorLines } from "./format-error.ts";
import { mark, type Paint } from "./paint.ts";
import { shortPath } from "./paths.ts";
import { logLines, retryMessage, scheduleLine, taskLine } from "./plain-lines.ts";
import { RunState } from "./run-state.ts";
import { summaryLines } from "./summary.ts";
import type { View, ViewOptions } from "./view.ts";
import { visible } from "./visible.ts";

export interface LineOutput {
  paint: Paint;
  /** Takes logs, errors and summaries: what the user should be left with. */
  keep(lines: readonly string[]): void;
  /** Takes the lines that only tell how the run is going. */
  progress(lines: readonly string[]): void;
}

const HEARTBEAT_MS = 10_000;

/** Runs as lines that are never redrawn: one as each task ends, one now and then while it runs, and the summary. */
export function plainView({ lasting, command }: ViewOptions, { paint, keep, progress }: LineOutput): View {
  const open = new Set<RunState>();
  const pipelines = new Set<string | undefined>();
  let announced = new Set<string>();

  const nameOf = (run: RunState): string => visible(shortPath(run.pipeline ?? "run"));
  // Where the runs of several pipelines can overlap, each line says whose it is.
  const labelled = (run: RunState, lines: string[]): string[] =>
    pipelines.size > 1 ? lines.map((line) => `${paint("dim", `[${nameOf(run)}]`)} ${line}`) : lines;

  function summarise(run: RunState): void {
    keep(labelled(run, summaryLines(run, paint, lasting ? undefined : command)));
    open.delete(run);
  }

  function show(run: RunState, event: RunEvent): void {
    if (event.type === "log") keep(labelled(run, logLines(event.task, event.message, paint)));
    else if (event.type === "task-retry") keep(labelled(run, logLines(event.task, retryMessage(event), paint)));
    else if (event.type === "task-end" && event.status !== "cancelled") {
      progress(labelled(run, [taskLine(run.task(event.task), event.at, paint)]));
    } else if (lasting && event.type === "run-start") {
      keep([`${mark("running", paint)} ${paint("bold", nameOf(run))} ${paint("dim", formatMoment(event.at))}`]);
    } else if (lasting && event.type === "run-end") summarise(run);
  }

  const heartbeat = setInterval(() => {
    const now = Date.now();
    for (const run of open) {
      const slow = run.withStatus("running").filter(({ startedAt }) => now - startedAt! >= HEARTBEAT_MS / 2);
      const lines = slow.map((task) => taskLine(task, now, paint));
      progress(labelled(run, lines));
    }
  }, HEARTBEAT_MS).unref();

  return {
    follow() {
      const run = new RunState();
      return (event) => {
        if (!run.end) open.add(run);
        if (event.type === "run-start") pipelines.add(event.pipeline);
        run.apply(event);
        show(run, event);
      };
    },
    schedules(schedules) {
      const lines = schedules.map(scheduleLine);
      progress(lines.filter((line) => !announced.has(line)).map((line) => `${mark("waiting", paint)} ${line}`));
      announced = new Set(lines);
    },
    problem: (error) => keep(errorLines(masked(reportOf(error)), paint)),
    async close() {
      clearInterval(heartbeat);
      for (const run of open) {
        summarise(run);
        if (!run.end) keep([`${mark("interrupted", paint)} ${paint("bold", "Stopped before the run could end")}`]);
      }
    },
  };
}
