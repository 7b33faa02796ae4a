import type { ErrorReport } from "../common/error.ts";
import { counted, formatCount, shortList } from "../common/wording.ts";
import type { Reject } from "../staging/table.ts";
import { formatDuration } from "./figures.ts";
import { errorLines } from "./format-error.ts";
import { mark, type Paint } from "./paint.ts";
import { shellWord, shortPath } from "./paths.ts";
import { type RunState, rowsOf, type TaskState } from "./run-state.ts";
import { clipped, visible, visibleLines } from "./visible.ts";
import { writtenLines } from "./written.ts";

const MOST_TARGETS = 30;
const MOST_NAMES = 6;

const names = (tasks: readonly TaskState[]): string =>
  shortList(
    tasks.map(({ name }) => visible(name)),
    MOST_NAMES,
  );

function readLines(run: RunState, paint: Paint): string[] {
  const reads = run.withStatus("done").filter((task) => task.kind === "read" && task.end?.rows !== undefined);
  const groups = reads.length > MOST_NAMES ? [reads] : reads.map((task) => [task]);
  return groups.map((tasks) => {
    const rows = tasks.reduce((all, task) => all + rowsOf(task)!, 0);
    return `Read ${paint("bold", counted(rows, "row"))} from ${names(tasks)}`;
  });
}

function targetLines(run: RunState, paint: Paint): string[] {
  const tasks = [...run.tasks.values()].filter(({ status }) => status !== "kept");
  const targets = tasks.flatMap(({ end }) => end?.written ?? []);
  const shown = run.dryRun || targets.length <= MOST_TARGETS + 1 ? targets : targets.slice(0, MOST_TARGETS);
  const lines = shown.flatMap((written) => writtenLines(written, run.dryRun, paint));
  const rest = targets.slice(shown.length);
  if (rest.length === 0) return lines;
  const rows = rest.reduce((all, written) => all + written.rows, 0);
  return [...lines, `Wrote ${paint("bold", counted(rows, "row"))} to ${formatCount(rest.length)} more targets`];
}

/** Where a reject came from and why it was set aside, on one line. */
export function rejectReason({ reason, file, line }: Reject): string {
  const place = line === undefined ? "" : file ? `${shortPath(file)}:${line}: ` : `row ${formatCount(line)}: `;
  return visible(place + reason);
}

function rejectLines(run: RunState, paint: Paint): string[] {
  const lines = [...run.tasks.values()].flatMap(({ name, end, rejects: [first] }) => {
    if (!end?.rejects) return [];
    const example = first && !end.error ? [paint("dim", `  ${clipped(rejectReason(first), 200)}`)] : [];
    return [`${paint("yellow", `Rejected ${counted(end.rejects, "row")}`)} in ${visible(name)}`, ...example];
  });
  if (lines.length === 0 || !run.pipeline) return lines;
  return [...lines, `  See them with: kirke sql ${shellWord(shortPath(run.pipeline))} "from rejects"`];
}

export function noticeLines({ task, message }: RunState["notices"][number], paint: Paint): string[] {
  const [first, ...more] = visibleLines(message);
  return [`${paint("yellow", "Note")} ${task ? `${visible(task)}: ` : ""}${first}`, ...more.map((line) => `  ${line}`)];
}

function leftOutLines(run: RunState): string[] {
  const skipped = run.withStatus("skipped");
  const groups: [string, TaskState[]][] = [
    ["Kept from the last run:", run.withStatus("kept")],
    ["Left out of the dry run:", skipped.filter(({ effect }) => run.dryRun && effect)],
    ["Skipped:", skipped.filter(({ effect }) => !(run.dryRun && effect))],
  ];
  return groups.flatMap(([label, tasks]) => (tasks.length > 0 ? [`${label} ${names(tasks)}`] : []));
}

/** Each failure once, however many tasks and events carry it. */
function failuresOf(run: RunState): ErrorReport[] {
  const reports = [...run.tasks.values()].flatMap(({ name, end }) =>
    end?.error ? [{ ...end.error, task: end.error.task ?? name }] : [],
  );
  const distinct = new Map<string, ErrorReport>();
  for (const report of run.end?.error ? [run.end.error, ...reports] : reports) {
    if (report.code !== "interrupted" && !distinct.get(report.message)?.task) distinct.set(report.message, report);
  }
  return [...distinct.values()];
}

/** The last word on a run that has ended, such as `✓ Done in 1.2s: 5 tasks`. */
export function verdict(run: RunState, paint: Paint): string {
  const { status, ms } = run.end!;
  const time = formatDuration(ms);
  const finished = run.withStatus("done").length + run.withStatus("kept").length;
  const share = `${formatCount(finished)} of ${counted(run.tasks.size, "task")} finished`;
  const text = {
    done: run.dryRun ? `Dry run done in ${time}: nothing was written` : `Done in ${time}: ${counted(finished, "task")}`,
    failed: `Failed after ${time}: ${share}`,
    interrupted: `Cancelled after ${time}: ${share}`,
  }[status];
  return `${mark(status, paint)} ${paint("bold", text)}`;
}

function resumeLines(run: RunState, command: readonly string[] | undefined, paint: Paint): string[] {
  if (!run.end?.resumable || run.end.status === "done" || !command) return [];
  const words = [...command.filter((word) => word !== "--resume" && word !== "--fresh"), "--resume"];
  return [`  Go on with: ${paint("cyan", words.map(shellWord).join(" "))}`];
}

/** What a run read, wrote, left out, rejected and noted. */
export function factLines(run: RunState, paint: Paint): string[] {
  return [
    ...readLines(run, paint),
    ...targetLines(run, paint),
    ...leftOutLines(run),
    ...rejectLines(run, paint),
    ...run.notices.flatMap((notice) => noticeLines(notice, paint)),
  ].map((line) => `  ${line}`);
}

/** What a run leaves in the scrollback. `command` is the one that started it. */
export function summaryLines(run: RunState, paint: Paint, command?: readonly string[]): string[] {
  const failures = failuresOf(run).flatMap((report) => errorLines(report, paint));
  // A pipeline that was refused before any task began has only its error to show.
  const began = run.end && (run.tasks.size > 0 || failures.length === 0);
  const closing = began ? [verdict(run, paint), ...resumeLines(run, command, paint)] : [];
  return [...factLines(run, paint), ...failures, ...closing];
}
