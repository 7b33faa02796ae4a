import stringWidth from "string-width";
import { formatDuration } from "../figures.ts";
import { fit } from "../table.ts";
import { paneLines } from "./pane.ts";
import { scheduleLines } from "./schedule-list.ts";
import { listLines, type Scene } from "./task-list.ts";

function header({ board, columns, now, paint }: Scene): string {
  const runs = [...board.runs.values()];
  const only = runs.length === 1 ? runs[0] : undefined;
  const tasks = runs.flatMap(({ state }) => [...state.tasks.values()]);
  const count = (...statuses: string[]): number => tasks.filter(({ status }) => statuses.includes(status)).length;
  const [running, failed] = [count("running"), count("failed")];
  const facts = [
    only?.state.dryRun && paint("yellow", "dry run"),
    failed > 0 && paint("red", `${failed} failed`),
    running > 0 && paint("cyan", `${running} running`),
    tasks.length > 0 && `${count("done", "kept", "skipped")}/${tasks.length} done`,
    only && formatDuration(only.state.end?.ms ?? now - only.state.startedAt!),
  ];
  const right = facts.filter(Boolean).join(paint("dim", " · "));
  const title = fit(only?.title ?? "", columns - stringWidth(right) - 9);
  return ` ${paint("bold", paint("cyan", "kirke"))} ${paint("bold", title)} ${right}`;
}

function footer({ settings, board, controls, item, columns, paint }: Scene): string {
  if (board.stopping) return ` ${paint("yellow", "Stopping…")} ${paint("dim", "Press Ctrl-C to force it.")}`;
  const always = [...(settings.canRerun ? ["r rerun"] : []), "? help", settings.lasting ? "q quit" : "q cancel"];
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

function helpLines({ settings: { lasting, canRerun }, paint }: Scene): string[] {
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
export function frameLines(scene: Scene): string[] {
  const { board, controls, items } = scene;
  const height = Math.max(0, scene.rows - 2);
  const body: string[] = [];
  if (controls.help) body.push(...helpLines(scene));
  else {
    if (!controls.zoomed) {
      body.push(...scheduleLines(board.schedules, Math.floor(height / (items.length > 0 ? 3 : 1.5)), scene));
      const room = height - body.length;
      const listHeight = Math.min(items.length + 1, room < 9 ? room : Math.ceil(room * 0.6));
      if (listHeight > 1) body.push(...listLines(scene, listHeight));
    }
    if (height - body.length > 1) body.push(...paneLines(scene, height - body.length));
  }
  const filled = Array.from({ length: height }, (_, at) => body[at] ?? "");
  return [header(scene), ...filled, footer(scene)].slice(0, scene.rows);
}
