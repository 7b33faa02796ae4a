import stringWidth from "string-width";
import { formatCount } from "../../common/wording.ts";
import { formatDuration, formatShort, formatWait } from "../figures.ts";
import { mark, type Paint } from "../paint.ts";
import { progressFraction, rowsOf, type TaskState, taskFraction } from "../run-state.ts";
import { fit, shortName } from "../table.ts";
import { visible } from "../visible.ts";
import type { Board } from "./board.ts";
import type { Controls } from "./controls.ts";
import { type ListItem, statusOf } from "./items.ts";
import type { TuiSettings } from "./protocol.ts";

/** What one frame is drawn with. */
export interface Canvas {
  columns: number;
  rows: number;
  now: number;
  /** Counts the frames, for the spinner. */
  beat: number;
  paint: Paint;
}

/** What one frame shows. */
export interface Scene extends Canvas {
  settings: TuiSettings;
  board: Board;
  controls: Controls;
  items: readonly ListItem[];
  /** The one that the user chose. */
  item: ListItem | undefined;
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FIGURES = [
  ["ROWS", 10],
  ["RATE", 7],
  ["TIME", 6],
] as const;

function liveMark(status: string, { beat, paint }: Canvas): string {
  return status === "running" ? paint("cyan", SPINNER[beat % SPINNER.length]!) : mark(status, paint);
}

function progressBar(fraction: number, elapsed: number, width: number, paint: Paint): string {
  const cells = Math.max(4, Math.min(30, width - 17));
  const full = Math.floor(fraction * cells);
  const bar = paint("cyan", "█".repeat(full)) + paint("dim", "░".repeat(cells - full));
  const known = fraction > 0 && fraction < 1 && elapsed > 500;
  const left = known ? paint("dim", ` ${formatWait((elapsed * (1 - fraction)) / fraction)} left`) : "";
  return `${bar} ${String(Math.floor(fraction * 100)).padStart(2)}%${left}`;
}

function remarks(task: TaskState, paint: Paint, hasBar: boolean): string[] {
  const { status, end, workers, retry, rejects, needs = [] } = task;
  if (status === "failed") return [paint("red", visible(end?.error?.message.split("\n")[0] ?? "failed"))];
  const rejected = end?.rejects
    ? `${formatCount(end.rejects)} rejected`
    : rejects.length > 0 && `${rejects.length}+ rejected`;
  return [
    !["waiting", "running", "done"].includes(status) && paint("dim", status),
    status === "running" && retry && paint("yellow", `attempt ${retry.attempt + 1}`),
    rejected && paint("yellow", rejected),
    workers.length > 0 && paint("cyan", `@${visible(workers.join(","))}`),
    !hasBar && needs.length > 0 && paint("dim", `← ${visible(needs.slice(0, 20).join(", "))}`),
  ].filter((remark) => typeof remark === "string");
}

function nameOf({ run, task, part }: ListItem, inPipeline: boolean): string {
  if (!task) return run.title;
  return (inPipeline ? " " : "") + (part ? `  ${visible(part.part!)}` : visible(task.name));
}

function elapsedOf(item: ListItem, now: number): number | undefined {
  const { run, task, part } = item;
  const status = statusOf(item);
  if (status === "waiting" || status === "kept") return undefined;
  if (!task) return run.state.end?.ms ?? now - run.state.startedAt!;
  if (part) return (status === "running" ? now : part.updatedAt) - part.startedAt;
  return task.startedAt === undefined ? undefined : (task.end?.ms ?? now - task.startedAt);
}

/** An item's rows, rate and time. Where rows are not counted, bytes stand in. */
function figuresOf(item: ListItem, elapsed: number | undefined): string[] {
  const { task, part } = item;
  const rows = part ? part.rows : task && rowsOf(task);
  const bytes = rows === undefined ? (part ?? task?.meter)?.bytes : undefined;
  const amount = rows ?? bytes;
  const time = elapsed === undefined ? "" : formatDuration(elapsed);
  if (amount === undefined || statusOf(item) === "waiting") return ["", "", time];
  const unit = rows === undefined ? "B" : "";
  const telling = elapsed !== undefined && amount > 0 && elapsed >= (amount >= 1000 ? 100 : 1000);
  const rate = telling ? `${formatShort((amount * 1000) / elapsed)}${unit}/s` : "";
  return [unit || amount >= 1e8 ? formatShort(amount) + unit : formatCount(amount), rate, time];
}

/** The items that matter most now, in their order: the failed, the running, the next in line and the last to end. */
function busiest(items: readonly ListItem[], count: number): ListItem[] {
  const having = (status: string): ListItem[] => items.filter((item) => statusOf(item) === status);
  const waiting = having("waiting");
  const endedAt = ({ task, part }: ListItem): number => part?.updatedAt ?? task?.end?.at ?? 0;
  const ended = items.filter((item) => statusOf(item) !== "waiting").sort((a, b) => endedAt(b) - endedAt(a));
  const pipelines = items.filter(({ task }) => !task);
  const ranked = [
    ...pipelines,
    ...having("failed"),
    ...having("running"),
    ...waiting.slice(0, 2),
    ...ended,
    ...waiting,
  ];
  const picked = new Set(new Set(ranked).values().take(count));
  return items.filter((item) => picked.has(item));
}

/** The items to show, and a note of which they are. With one chosen the list scrolls, and otherwise follows the work. */
function inView(items: readonly ListItem[], count: number, controls: Controls): { shown: ListItem[]; range: string } {
  const chosen = controls.index(items);
  const top = Math.min(chosen, items.length - count, Math.max(controls.listTop, chosen - count + 1));
  const shown = chosen < 0 ? busiest(items, count) : items.slice(top, top + count);
  controls.listTop = items.indexOf(shown[0]!);
  if (count === items.length) return { shown, range: "" };
  return { shown, range: `${chosen < 0 ? count : `${top + 1}–${top + count}`} of ${items.length}` };
}

/** The heading and the part of the list that fits in `height` lines. Only those items are formatted. */
export function listLines(scene: Scene, height: number): string[] {
  const { items, item: chosen, controls, columns, now, paint } = scene;
  const { shown, range } = inView(items, height - 1, controls);
  const inPipeline = !items[0]?.task;

  const figureColumns = FIGURES.filter(([heading]) => columns >= 70 || heading !== "RATE");
  const figuresWidth = figureColumns.reduce((sum, [, width]) => sum + width + 1, 0);
  const longest = Math.max(
    items.reduce((most, { task, part }) => Math.max(most, (part?.part ?? task?.name ?? "").length + 2), 10),
    ...shown.map((item) => stringWidth(nameOf(item, inPipeline))),
  );
  const room = columns - figuresWidth - 6;
  const nameWidth = Math.min(longest, Math.max(Math.min(room, 16), room - 25), 50);
  const remarkWidth = room - nameWidth;
  const row = (name: string, figures: readonly string[]): string =>
    `${name}${figureColumns.map((column) => ` ${figures[FIGURES.indexOf(column)]!.padStart(column[1])}`).join("")}  `;

  const line = (item: ListItem): string => {
    const { task, part } = item;
    const status = statusOf(item);
    const elapsed = elapsedOf(item, now);
    const fraction = status !== "running" || !task ? undefined : part ? progressFraction(part) : taskFraction(task);
    const notes = task && !part ? remarks(task, paint, fraction !== undefined) : [];
    const barWidth = remarkWidth - stringWidth(notes.join(" "));
    // With little room, a worker's name or a warning goes before the bar, which is then what is cut.
    if (fraction !== undefined) notes.push(progressBar(fraction, elapsed ?? 0, barWidth - notes.length, paint));
    const name = fit(shortName(nameOf(item, inPipeline), nameWidth), nameWidth);
    const tone = item === chosen ? "inverse" : !task ? "bold" : status === "waiting" ? "dim" : undefined;
    const lead = `${item === chosen ? paint("cyan", "❯") : " "} ${liveMark(status, scene)} `;
    return lead + row(tone ? paint(tone, name) : name, figuresOf(item, elapsed)) + notes.join(" ");
  };

  const headings = FIGURES.map(([heading]) => heading);
  const heading = `    ${row(fit("TASK", nameWidth), headings)}${range.padStart(remarkWidth - 1)}`;
  return [paint("dim", heading), ...shown.map(line)];
}
