import stringWidth from "string-width";
import { formatDuration } from "../figures.ts";
import type { Paint } from "../paint.ts";
import { fit } from "../table.ts";
import type { Board } from "./board.ts";
import type { Controls } from "./controls.ts";
import { type ListItem, listItemsOf } from "./items.ts";
import { paneLines } from "./pane.ts";
import type { TuiSettings } from "./protocol.ts";
import { scheduleLines } from "./schedule-list.ts";
import { type Canvas, listLines } from "./task-list.ts";

type Mode = Pick<TuiSettings, "lasting" | "canRerun">;

function header(board: Board, { columns, now, paint }: Canvas): string {
  const runs = [...board.runs.values()];
  const only = runs.length === 1 ? runs[0] : undefined;
  const count = (...statuses: string[]): number =>
    runs.reduce(
      (sum, { state }) => sum + [...state.tasks.values()].filter((task) => statuses.includes(task.status)).length,
      0,
    );
  const total = runs.reduce((sum, { state }) => sum + state.tasks.size, 0);
  const [running, failed] = [count("running"), count("failed")];
  const facts = [
    only?.state.dryRun && paint("yellow", "dry run"),
    failed > 0 && paint("red", `${failed} failed`),
    running > 0 && paint("cyan", `${running} running`),
    total > 0 && `${count("done", "kept", "skipped")}/${total} done`,
    only && formatDuration(only.state.end?.ms ?? now - only.state.startedAt!),
  ];
  const right = facts.filter(Boolean).join(paint("dim", " · "));
  const title = fit(only?.title ?? "", columns - stringWidth(right) - 9);
  return ` ${paint("bold", paint("cyan", "kirke"))} ${paint("bold", title)} ${right}`;
}

function footer(board: Board, item: ListItem | undefined, controls: Controls, mode: Mode, canvas: Canvas): string {
  const { columns, paint } = canvas;
  if (board.stopping) return ` ${paint("yellow", "Stopping…")} ${paint("dim", "Press Ctrl-C to force it.")}`;
  const always = [...(mode.canRerun ? ["r rerun"] : []), "? help", mode.lasting ? "q quit" : "q cancel"];
  const moves = [
    controls.zoomed ? "↑↓ scroll" : "↑↓ task",
    "←→ tab",
    controls.zoomed ? "esc back" : "enter zoom",
    ...(controls.tab(item) === "Rows" ? ["<> columns"] : []),
  ];
  const hints = controls.help ? ["esc back"] : [...moves, ...always];
  while (hints.length > always.length && hints.join("   ").length >= columns) hints.splice(-always.length - 1, 1);
  return ` ${hints.map((hint) => hint.replace(/ .*/, (action) => paint("dim", action))).join("   ")}`;
}

function helpLines({ lasting, canRerun }: Mode, paint: Paint): string[] {
  const keys = [
    ["↑ ↓  k j", "Choose a task; when zoomed, scroll"],
    ["Home End  g G", "First or last task; when zoomed, start or end"],
    ["n", "Next task that is running or has failed"],
    ["← →  Tab  1-5", "Log, rows, schema, rejects, details or error"],
    ["Enter", "Zoom the lower pane"],
    ["PgUp PgDn  u d", "Scroll the pane"],
    ["< >", "Scroll the rows sideways"],
    ["Esc", "Back to all tasks"],
    ...(canRerun ? [["r", "Run again"]] : []),
    ["p", "Leave this screen and go on in plain lines"],
    ["Ctrl-L  Ctrl-Z", "Redraw; suspend"],
    ["q  Ctrl-C", `${lasting ? "Quit" : "Cancel"} cleanly; then Ctrl-C forces it`],
  ];
  return [
    "",
    ...keys.map(([key, action]) => `  ${paint("cyan", key!.padEnd(16))}${action}`),
    "",
    paint("dim", "  · waiting  ✓ done  ≡ kept  - skipped  ✗ failed  ■ cancelled"),
    paint("dim", "  ← the tasks that it needs  @ the worker that has it"),
  ];
}

/** The whole screen, one string a line. A line may be too long, and is cut when it is drawn. */
export function frameLines(board: Board, controls: Controls, mode: Mode, canvas: Canvas): string[] {
  const items = listItemsOf(board);
  const item = items[controls.index(items)];
  const height = Math.max(0, canvas.rows - 2);
  const body: string[] = [];
  if (controls.help) body.push(...helpLines(mode, canvas.paint));
  else {
    if (!controls.zoomed) {
      body.push(...scheduleLines(board.schedules, Math.floor(height / (items.length > 0 ? 3 : 1.5)), canvas));
      const room = height - body.length;
      const listHeight = Math.min(items.length + 1, room < 9 ? room : Math.ceil(room * 0.6));
      if (listHeight > 1) body.push(...listLines(items, listHeight, controls, canvas));
    }
    if (height - body.length > 1) body.push(...paneLines(board, item, height - body.length, controls, canvas));
  }
  const filled = Array.from({ length: height }, (_, at) => body[at] ?? "");
  return [header(board, canvas), ...filled, footer(board, item, controls, mode, canvas)].slice(0, canvas.rows);
}
