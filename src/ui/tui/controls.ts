import type { Key } from "node:readline";
import type { Board } from "./board.ts";
import { type ListItem, listItemsOf, statusOf } from "./items.ts";

export type Tab = "Summary" | "Log" | "Rows" | "Schema" | "Rejects" | "Details";

const taskTabs: readonly Tab[] = ["Log", "Rows", "Schema", "Rejects", "Details"];
const runTabs: readonly Tab[] = ["Log", "Summary"];

export const tabsOf = (item: ListItem | undefined): readonly Tab[] => (item?.task ? taskTabs : runTabs);

const clamp = (value: number, least: number, most: number): number => Math.max(least, Math.min(most, value));

/** Where the user is looking, and how keys change that. */
export class Controls {
  readonly #board: Board;
  /** The key of the chosen item. Without one, the pane is about everything and the list follows the work. */
  #selected?: string;
  #tab?: Tab;
  /** The pane fills the screen. */
  zoomed = false;
  help = false;
  /** The pane's first line. Without it, a log shows its end and anything else its start. */
  scroll?: number;
  /** The first column of the rows that is shown. */
  column = 0;
  /** The list's first line. */
  listTop = 0;
  /** What the last frame showed of the pane, which scrolling starts from. */
  shown = { top: 0, count: 0, first: 0, atEnd: true };

  constructor(board: Board) {
    this.#board = board;
  }

  /** The chosen item's position, or -1. */
  index(items: readonly ListItem[]): number {
    return items.findIndex(({ key }) => key === this.#selected);
  }

  /** The tab that the user chose, or else the one with most to say. */
  tab(item: ListItem | undefined): Tab {
    if (this.#tab && tabsOf(item).includes(this.#tab)) return this.#tab;
    if (item?.task) return !item.task.end?.error && item.run.logs.has(item.task.name) ? "Log" : "Details";
    const runs = item ? [item.run] : [...this.#board.runs.values()];
    const over = runs.every(({ state }) => state.end) || runs.some(({ state }) => state.withStatus("failed").length);
    return this.#board.problem || over || this.#board.log.length === 0 ? "Summary" : "Log";
  }

  #show(item: ListItem | undefined, tab = this.#tab): void {
    this.#selected = item?.key;
    this.#tab = tab;
    this.scroll = undefined;
    this.column = 0;
  }

  #scrollBy(lines: number): void {
    const { top, first, atEnd } = this.shown;
    if (lines < 0 || !atEnd) this.scroll = Math.max(first, (this.scroll ?? top) + lines);
  }

  press({ name, sequence = "", shift, ctrl }: Key): void {
    const items = listItemsOf(this.#board);
    const index = this.index(items);
    const item = items[index];
    const tabs = tabsOf(item);
    const page = Math.max(1, this.shown.count - 1);
    const select = (at: number): void => this.#show(items[clamp(at, -1, items.length - 1)]);
    const step = (by: number): void => {
      if (this.zoomed) this.#scrollBy(by);
      else select(index < 0 && by > 0 ? this.listTop : index + by);
    };
    const turn = (by: number): void => this.#show(item, tabs.at((tabs.indexOf(this.tab(item)) + by) % tabs.length));
    const is = (...names: string[]): boolean =>
      names.includes(sequence) || (!ctrl && sequence.length > 1 ? names.includes(name!) : false);

    if (this.help || is("?")) this.help = !this.help;
    else if (is("up", "k")) step(-1);
    else if (is("down", "j")) step(1);
    else if (is("left", "h") || (name === "tab" && shift)) turn(-1);
    else if (is("right", "l", "\t")) turn(1);
    else if (/^[1-5]$/.test(sequence)) this.#show(item, tabs[Number(sequence) - 1]);
    else if (is("pageup", "u")) this.#scrollBy(-page);
    else if (is("pagedown", "d", " ")) this.#scrollBy(page);
    else if (is("<", ",")) this.column = Math.max(0, this.column - 1);
    else if (is(">", ".")) this.column++;
    else if (is("\r", "\n")) this.zoomed = !this.zoomed;
    else if (is("home", "g", "end", "G")) {
      const toEnd = is("end", "G");
      if (this.zoomed) this.scroll = toEnd ? Number.POSITIVE_INFINITY : this.shown.first;
      else select(toEnd ? items.length : 0);
    } else if (is("n")) {
      const busy = (other: ListItem): boolean => ["running", "failed"].includes(statusOf(other));
      this.#show(items.slice(index + 1).find(busy) ?? items.find(busy) ?? item);
    } else if (name === "escape") {
      if (this.zoomed) this.zoomed = false;
      else this.#show(undefined);
    }
  }
}
