import { Writable } from "node:stream";
import { Box, type Instance, render, Text } from "ink";
import { createElement as h, memo, type ReactNode } from "react";
import { paintFor } from "../paint.ts";
import type { Board } from "./board.ts";
import type { Controls } from "./controls.ts";
import { frameLines } from "./frame.ts";
import type { TuiSettings } from "./protocol.ts";
import type { Terminal } from "./terminal.ts";

const Line = memo(({ text }: { text: string }): ReactNode => h(Text, { wrap: "truncate-end" }, text || " "));

function Frame({ lines }: { lines: readonly string[] }): ReactNode {
  return h(Box, { flexDirection: "column" }, ...lines.map((text) => h(Line, { text })));
}

/** Draws frames with Ink, which rewrites only the lines that changed. */
export class Screen {
  readonly #terminal: Terminal;
  #ink?: { app: Instance; columns: number; rows: number };
  #last = "";
  #beat = 0;

  constructor(terminal: Terminal) {
    this.#terminal = terminal;
  }

  /** Makes the next frame start from an empty screen. */
  reset(): void {
    const ink = this.#ink;
    this.#ink = undefined;
    ink?.app.unmount();
  }

  get resized(): boolean {
    const { columns, rows } = this.#terminal.size();
    return columns !== this.#ink?.columns || rows !== this.#ink.rows;
  }

  #mount(frame: ReactNode, size: { columns: number; rows: number }): void {
    const terminal = this.#terminal;
    let live = true;
    // Ink's last words, when it is replaced or the terminal has been given back, must not reach the user's screen.
    const write = (chunk: string, _encoding: string, done: () => void): void => {
      if (terminal.entered && (live || this.#ink?.app === app)) terminal.output.write(chunk);
      done();
    };
    const stdout = Object.assign(new Writable({ write, decodeStrings: false }), { isTTY: true, ...size });
    terminal.output.write("\x1b[2J\x1b[H");
    const app = render(frame, {
      stdout,
      interactive: true,
      incrementalRendering: true,
      patchConsole: false,
      exitOnCtrlC: false,
      isScreenReaderEnabled: false,
      maxFps: 1000,
    });
    this.#ink = { app, ...size };
    live = false;
  }

  draw(board: Board, controls: Controls, settings: TuiSettings): void {
    if (this.resized) this.reset();
    const size = this.#ink ?? this.#terminal.size();
    const { columns, rows } = size;
    const canvas = { columns, rows, now: Date.now(), beat: this.#beat++, paint: paintFor(this.#terminal.output) };
    const lines = frameLines(board, controls, settings, canvas);
    const text = lines.join("\n");
    if (!this.#ink) this.#mount(h(Frame, { lines }), { columns, rows });
    else if (text !== this.#last) this.#ink.app.rerender(h(Frame, { lines }));
    this.#last = text;
  }
}
