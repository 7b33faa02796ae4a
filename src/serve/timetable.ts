import { Cron } from "croner";
import { KirkeError, messageOf } from "../common/error.ts";
import { tryDuration } from "../common/units.ts";
import type { TaskOptions } from "../graph/task-options.ts";

/** When a schedule is due, in milliseconds since 1970. It depends on the clock alone, so all processes agree. */
export interface Timetable {
  label: string;
  /** An interval that has never fired is due at once. A cron line waits for its time. */
  startsAtOnce: boolean;
  /** The last due time at or before `now`. */
  latest(now: number): number | undefined;
  /** The first due time after `now`. */
  next(now: number): number | undefined;
}

function cronTimetable(line: string, timezone: string | undefined): Timetable {
  const cron = new Cron(line, { timezone });
  const next = (now: number): number | undefined => cron.nextRun(new Date(now))?.getTime();
  if (next(Date.now()) === undefined) throw new Error("it is never due");
  return {
    label: timezone ? `${line} (${timezone})` : line,
    startsAtOnce: false,
    latest: (now) => cron.previousRuns(1, new Date(now - (now % 1000) + 1000))[0]?.getTime(),
    next,
  };
}

export function timetableOf(every: NonNullable<TaskOptions["every"]>): Timetable {
  const { cron: line, timezone } = typeof every === "string" ? { cron: every, timezone: undefined } : every;
  const duration = tryDuration(line);
  if (duration) {
    const interval = Math.ceil(duration);
    const latest = (now: number): number => now - (now % interval);
    return { label: `every ${line}`, startsAtOnce: true, latest, next: (now) => latest(now) + interval };
  }
  try {
    return cronTimetable(line, timezone);
  } catch (cause) {
    throw new KirkeError("usage", `cannot schedule "${line}": ${messageOf(cause).replace(/^Cron\w*: /, "")}`, {
      hint: 'Write an interval such as "5m", or { cron: "0 6 * * *", timezone: "Europe/Oslo" }.',
      cause,
    });
  }
}
