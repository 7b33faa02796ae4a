import { Writable } from "node:stream";
import { Box, type Instance, render, Text } from "ink";
import { createElement as h, memo, type ReactNode } from "react";
import { paintFor } from "../paint.ts";
import type { Canvas } from "./task-list.ts";
import type { Terminal } from "./terminal.ts";

const Line = memo(({ text }: { text: string }): ReactNode => h(Text, { wrap: "truncate-end" }, text || " "));

function Frame({ lines }: { lines: readonly string[] }): ReactNode {
  return h(Box, { flexDirection: "column" }, ...lines.map((text) => h(Line, { text })));
}

interface Screen {
  /** Makes the next frame start from an empty screen. */
  reset(): void;
  resized(): boolean;
  draw(linesFor: (canvas: Canvas) => string[]): void;
}

/** Draws frames with Ink, which rewrites only the lines that changed. */
export function screenOn(terminal: Terminal): Screen {
  let ink: { app: Instance; columns: number; rows: number } | undefined;
  let last = "";
  let beat = 0;

  function reset(): void {
    const app = ink?.app;
    ink = undefined;
    app?.unmount();
  }

  function resized(): boolean {
    const { columns, rows } = terminal.size();
    return columns !== ink?.columns || rows !== ink.rows;
  }

  function mount(frame: ReactNode, size: { columns: number; rows: number }): void {
    let live = true;
    // Ink's last words, when it is replaced or the terminal has been given back, must not reach the user's screen.
    const write = (chunk: string, _encoding: string, done: () => void): void => {
      if (terminal.entered && (live || ink?.app === app)) terminal.output.write(chunk);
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
    ink = { app, ...size };
    live = false;
  }

  function draw(linesFor: (canvas: Canvas) => string[]): void {
    if (resized()) reset();
    const { columns, rows } = ink ?? terminal.size();
    const lines = linesFor({ columns, rows, now: Date.now(), beat: beat++, paint: paintFor(terminal.output) });
    const text = lines.join("\n");
    if (!ink) mount(h(Frame, { lines }), { columns, rows });
    else if (text !== last) ink.app.rerender(h(Frame, { lines }));
    last = text;
  }

  return { reset, resized, draw };
}
