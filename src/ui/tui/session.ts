import type { Key } from "node:readline";
import { Board } from "./board.ts";
import { Controls } from "./controls.ts";
import { forceExit } from "./force-exit.ts";
import { listItemsOf } from "./items.ts";
import { type FromWorker, TerminalLease, type ToWorker, type TuiSettings } from "./protocol.ts";
import { Screen } from "./screen.ts";
import { Terminal } from "./terminal.ts";

const TICK_MS = 50;
const FRAME_MS = { least: 200, most: 1000 };
/** Frames are spaced so that drawing takes this share of one core. */
const CPU_SHARE = 0.03;

function cpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

/** The TUI's life in its worker thread: it takes the terminal, draws, answers keys and gives the terminal back. */
export class ScreenSession {
  readonly #settings: TuiSettings;
  readonly #send: (message: FromWorker) => void;
  readonly #board = new Board();
  readonly #controls = new Controls(this.#board);
  readonly #terminal = new Terminal();
  readonly #screen = new Screen(this.#terminal);
  #ticking?: NodeJS.Timeout;
  #nextFrameAt = 0;
  #lastAsked?: object;

  constructor(settings: TuiSettings, send: (message: FromWorker) => void) {
    this.#settings = settings;
    this.#send = send;
  }

  begin(): void {
    if (
      Atomics.compareExchange(this.#settings.lease, 0, TerminalLease.free, TerminalLease.taken) !== TerminalLease.free
    )
      return;
    process.on("exit", () => this.#giveBack());
    this.#ticking = setInterval(() => this.#draw(), TICK_MS);
    this.#enter();
  }

  receive(message: ToWorker): void {
    if (Atomics.load(this.#settings.lease, 0) === TerminalLease.wanted) this.#giveBack();
    this.#board.apply(message);
    if (message.type === "sample" || message.type === "stopping") this.#drawSoon();
  }

  #enter(): void {
    if (
      Atomics.load(this.#settings.lease, 0) !== TerminalLease.taken ||
      !this.#terminal.enter((key) => this.#press(key))
    )
      this.#giveBack();
    this.#screen.reset();
    this.#drawSoon();
  }

  #giveBack(): void {
    clearInterval(this.#ticking);
    this.#terminal.leave();
    if (Atomics.exchange(this.#settings.lease, 0, TerminalLease.returned) === TerminalLease.returned) return;
    Atomics.notify(this.#settings.lease, 0);
    this.#send({ type: "returned" });
  }

  #drawSoon(): void {
    if (this.#nextFrameAt > 0) setImmediate(() => this.#draw());
    this.#nextFrameAt = 0;
  }

  #draw(): void {
    if (!this.#terminal.entered || (performance.now() < this.#nextFrameAt && !this.#screen.resized)) return;
    const before = cpuMs();
    this.#askForRows();
    this.#screen.draw(this.#board, this.#controls, this.#settings);
    const pause = Math.max(FRAME_MS.least, Math.min(FRAME_MS.most, (cpuMs() - before) / CPU_SHARE));
    this.#nextFrameAt = performance.now() + pause - TICK_MS / 2;
  }

  #askForRows(): void {
    const items = listItemsOf(this.#board);
    const item = items[this.#controls.index(items)];
    const end = item?.task?.end;
    if (!end || end === this.#lastAsked || this.#controls.tab(item) !== "Rows") return;
    this.#lastAsked = end;
    this.#send({ type: "sample", run: item.run.id, task: end.task });
  }

  #interrupt(): void {
    // The keyboard sends no signal while keys are read, so this sends it: child processes and a calling script get it too.
    if (process.platform !== "win32") process.kill(0, "SIGINT");
    else this.#send({ type: "cancel" });
    if (this.#board.stopping) {
      this.#giveBack();
      forceExit();
    }
    this.#board.stopping = true;
  }

  #suspend(): void {
    if (process.platform === "win32") return;
    this.#terminal.leave();
    process.kill(0, "SIGTSTP");
    setTimeout(() => this.#enter(), 200);
  }

  #press(key: Key): void {
    if (!this.#terminal.entered) return;
    const name = key.ctrl ? `ctrl-${key.name}` : key.sequence;
    if (name === "ctrl-c") this.#interrupt();
    else if (name === "ctrl-z") this.#suspend();
    else if (name === "ctrl-l") this.#screen.reset();
    else if (name === "p") this.#giveBack();
    else if (name === "r" && this.#settings.canRerun) this.#send({ type: "rerun" });
    else if (name === "q") {
      if (!this.#board.stopping) this.#send({ type: "cancel" });
      this.#board.stopping = true;
    } else this.#controls.press(key);
    this.#drawSoon();
  }
}
