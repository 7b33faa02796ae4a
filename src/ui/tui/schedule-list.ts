import stringWidth from "string-width";
import { formatClock, formatMoment, formatWait } from "../figures.ts";
import { mark } from "../paint.ts";
import { fit } from "../table.ts";
import type { Schedule } from "../view.ts";
import { visible } from "../visible.ts";
import type { Canvas } from "./task-list.ts";

const NEAR_MS = 20 * 3600_000;

/** What is waited for, the soonest first, in at most `height` lines. */
export function scheduleLines(schedules: readonly Schedule[], height: number, canvas: Canvas): string[] {
  if (schedules.length === 0 || height < 2) return [];
  const { columns, now, paint } = canvas;
  const time = (at: number): string => (Math.abs(at - now) < NEAR_MS ? formatClock(at) : formatMoment(at).slice(5, 16));
  const soonest = schedules.toSorted((a, b) => (a.next ?? Number.MAX_VALUE) - (b.next ?? Number.MAX_VALUE));
  const shown = schedules.length < height ? schedules : soonest.slice(0, height - 1);
  const rows = [
    [
      shown.length < schedules.length ? `SCHEDULE (${shown.length} of ${schedules.length})` : "SCHEDULE",
      "WHEN",
      "LAST",
      "NEXT",
    ],
    ...shown.map(({ pipeline, task, when, last, next }) => [
      visible(`${pipeline} ${task}`.trim()),
      visible(when),
      last ? `${mark(last.status, paint)} ${time(last.at)}` : paint("dim", "never"),
      next === undefined ? "" : `${time(next)} ${paint("dim", next > now ? `in ${formatWait(next - now)}` : "due")}`,
    ]),
  ];
  const [name, when, last, next] = rows[0]!.map((_, at) => Math.max(...rows.map((row) => stringWidth(row[at]!))));
  const room = columns - 10 - last! - next!;
  const nameWidth = Math.min(name!, Math.max(Math.floor(room / 2), room - when!));
  const widths = [nameWidth, Math.min(when!, room - nameWidth), last!, next!];
  return rows.map((row, index) => {
    const line = `    ${row.map((cell, at) => fit(cell, widths[at]!)).join("  ")}`;
    return index === 0 ? paint("dim", line) : line;
  });
}
