import stringWidth from "string-width";
import { formatShort } from "../figures.ts";
import { shortName, wrap } from "../table.ts";
import { visible } from "../visible.ts";
import { type Tab, tabsOf } from "./controls.ts";
import type { ListItem } from "./items.ts";
import { type PaneContent, paneContent } from "./pane-content.ts";
import { RecentLines } from "./recent-lines.ts";
import type { Scene } from "./task-list.ts";

function tabLabel(tab: Tab, item: ListItem | undefined): string {
  const end = item?.task?.end;
  if (tab === "Details" && end?.error) return "Error";
  return tab === "Rejects" && end?.rejects ? `Rejects ${formatShort(end.rejects)}` : tab;
}

function tabBar({ item, columns, paint }: Scene, open: Tab, position: string): string {
  const label = (tab: Tab): string =>
    tab === open ? paint("bold", paint("cyan", `[${tabLabel(tab, item)}]`)) : ` ${tabLabel(tab, item)} `;
  const tabs = (columns < 60 ? [open] : tabsOf(item)).map(label).join("");
  const subject = item?.task ? visible(item.task.name) : (item?.run.title ?? "all tasks");
  const room = columns - stringWidth(tabs) - position.length - 8;
  const name = shortName(subject, room);
  const rule = "─".repeat(Math.max(0, room - stringWidth(name)));
  return `${paint("dim", "──")} ${paint("bold", name)} ${paint("dim", "─")} ${tabs}${paint("dim", ` ${rule}${position}─`)}`;
}

/** The lines that fit, from where the user scrolled to. A log that is at its end stays there as it grows. */
function windowOf({ lines, heading }: PaneContent, height: number, { controls, columns, paint }: Scene): string[] {
  const isLog = lines instanceof RecentLines;
  const first = isLog ? lines.start : 0;
  const draw = (at: number): string[] => {
    const line = lines
      .slice(at, at + 1)[0]!
      .replace(/^(.*)\t/, (_, task) => `${paint("dim", `${shortName(task, 24)} │`)} `);
    return heading ? [line] : wrap(line, columns - 2).slice(0, height);
  };
  let lastTop = lines.length;
  for (let used = 0; lastTop > first; lastTop--) {
    used += draw(lastTop - 1).length;
    if (used > height) break;
  }
  const top = Math.max(first, Math.min(lastTop, controls.scroll ?? (isLog ? lastTop : 0)));
  controls.scroll = top === (isLog ? lastTop : 0) ? undefined : top;
  const drawn: string[] = [];
  let at = top;
  while (at < lines.length && drawn.length < height) drawn.push(...draw(at++));
  controls.shown = { top, count: at - top, first, atEnd: top === lastTop };
  return drawn.slice(0, height);
}

/** The tab bar and the open tab's content, in at most `height` lines. */
export function paneLines(scene: Scene, height: number): string[] {
  const { controls, item } = scene;
  const tab = controls.tab(item);
  const content = paneContent(scene, tab);
  const { heading = [], lines } = content;
  const body = windowOf(content, Math.max(1, height - 1 - heading.length), scene);
  const { top, count } = controls.shown;
  const position = count < lines.length ? ` ${top + 1}–${top + count} of ${lines.length} ` : "";
  return [tabBar(scene, tab, position), ...[...heading, ...body].map((line) => ` ${line}`)].slice(0, height);
}
