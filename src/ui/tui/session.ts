import type { Key } from "node:readline";
import type { MessagePort } from "node:worker_threads";
import { Board } from "./board.ts";
import { Controls } from "./controls.ts";
import { forceExit } from "./force-exit.ts";
import { frameLines } from "./frame.ts";
import { type ListItem, listItemsOf } from "./items.ts";
import { type FromWorker, TerminalLease, type ToWorker, type TuiSettings } from "./protocol.ts";
import { screenOn } from "./screen.ts";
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
export function runSession(settings: TuiSettings, port: MessagePort): void {
  const { lease } = settings;
  const send = (message: FromWorker): void => port.postMessage(message);
  const board = new Board();
  const controls = new Controls(board);
  const terminal = new Terminal();
  const screen = screenOn(terminal);
  let ticking: NodeJS.Timeout | undefined;
  let nextFrameAt = 0;
  let lastAsked: object | undefined;

  function enter(): void {
    if (Atomics.load(lease, 0) !== TerminalLease.taken || !terminal.enter(press)) giveBack();
    screen.reset();
    drawSoon();
  }

  function giveBack(): void {
    clearInterval(ticking);
    terminal.leave();
    if (Atomics.exchange(lease, 0, TerminalLease.returned) === TerminalLease.returned) return;
    Atomics.notify(lease, 0);
    send({ type: "returned" });
  }

  function drawSoon(): void {
    if (nextFrameAt > 0) setImmediate(draw);
    nextFrameAt = 0;
  }

  function draw(): void {
    if (!terminal.entered || (performance.now() < nextFrameAt && !screen.resized())) return;
    const before = cpuMs();
    const items = listItemsOf(board);
    const item = items[controls.index(items)];
    askForRows(item);
    screen.draw((canvas) => frameLines({ ...canvas, settings, board, controls, items, item }));
    const pause = Math.max(FRAME_MS.least, Math.min(FRAME_MS.most, (cpuMs() - before) / CPU_SHARE));
    nextFrameAt = performance.now() + pause - TICK_MS / 2;
  }

  function askForRows(item: ListItem | undefined): void {
    const end = item?.task?.end;
    if (!end || end === lastAsked || controls.tab(item) !== "Rows") return;
    lastAsked = end;
    send({ type: "sample", run: item.run.id, task: end.task });
  }

  function interrupt(): void {
    // The keyboard sends no signal while keys are read, so this sends it: child processes and a calling script get it too.
    if (process.platform !== "win32") process.kill(0, "SIGINT");
    else send({ type: "cancel" });
    if (board.stopping) {
      giveBack();
      forceExit();
    }
    board.stopping = true;
  }

  function suspend(): void {
    if (process.platform === "win32") return;
    terminal.leave();
    process.kill(0, "SIGTSTP");
    setTimeout(enter, 200);
  }

  function press(key: Key): void {
    if (!terminal.entered) return;
    const name = key.ctrl ? `ctrl-${key.name}` : key.sequence;
    if (name === "ctrl-c") interrupt();
    else if (name === "ctrl-z") suspend();
    else if (name === "ctrl-l") screen.reset();
    else if (name === "p") giveBack();
    else if (name === "r" && settings.canRerun) send({ type: "rerun" });
    else if (name === "q") {
      if (!board.stopping) send({ type: "cancel" });
      board.stopping = true;
    } else controls.press(key);
    drawSoon();
  }

  port.on("message", (message: ToWorker) => {
    if (Atomics.load(lease, 0) === TerminalLease.wanted) giveBack();
    board.apply(message);
    if (message.type === "sample" || message.type === "stopping") drawSoon();
  });
  if (Atomics.compareExchange(lease, 0, TerminalLease.free, TerminalLease.taken) !== TerminalLease.free) return;
  process.on("exit", giveBack);
  ticking = setInterval(draw, TICK_MS);
  enter();
}
