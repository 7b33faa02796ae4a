import { counted } from "../common/wording.ts";
import type { RunEvent } from "../runtime/events.ts";
import { formatDuration, formatMoment, formatShort } from "./figures.ts";
import { mark, type Paint } from "./paint.ts";
import { rowsOf, type TaskState, taskFraction } from "./run-state.ts";
import type { Schedule } from "./view.ts";
import { visible, visibleLines } from "./visible.ts";

export function logLines(task: string | undefined, message: string, paint: Paint): string[] {
  const prefix = task === undefined ? "" : `${paint("dim", `${visible(task)} │`)} `;
  return visibleLines(message).map((line) => prefix + line);
}

export function retryMessage({ attempt, delayMs, error }: Extract<RunEvent, { type: "task-retry" }>): string {
  return `Attempt ${attempt} failed, trying again in ${formatDuration(delayMs)}: ${error.message}`;
}

/** A task as it stands, such as `✓ users: 1,200 rows, 35ms`. A failure's message is left to the summary. */
export function taskLine(task: TaskState, now: number, paint: Paint): string {
  const { status, end, meter, workers } = task;
  const rows = rowsOf(task);
  const fraction = end ? undefined : taskFraction(task);
  const facts = [
    status !== "done" && status,
    rows !== undefined && counted(rows, "row"),
    rows === undefined && meter?.bytes !== undefined && `${formatShort(meter.bytes)}B`,
    end?.rejects && `${end.rejects} rejected`,
    fraction !== undefined && `${Math.floor(fraction * 100)}%`,
    task.startedAt !== undefined && status !== "kept" && formatDuration(end?.ms ?? now - task.startedAt),
    workers.length > 0 && `on ${visible(workers.join(", "))}`,
  ].filter(Boolean);
  return `${mark(status, paint)} ${visible(task.name)}${paint("dim", facts.length > 0 ? `: ${facts.join(", ")}` : "")}`;
}

export function scheduleLine({ pipeline, task, when, next }: Schedule): string {
  const subject = [pipeline, task].filter(Boolean).join(" ");
  return visible(`${subject}: ${when}${next === undefined ? "" : `, next at ${formatMoment(next)}`}`);
}
