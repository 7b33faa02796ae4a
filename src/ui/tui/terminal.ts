import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { openSync, readFileSync } from "node:fs";
import { emitKeypressEvents, type Key } from "node:readline";
import { ReadStream, WriteStream } from "node:tty";

const ENTER_SCREEN = "\x1b[?1049h\x1b[?25l";
const LEAVE_SCREEN = "\x1b[0m\x1b[?1049l\x1b[?25h";
const isWindows = process.platform === "win32";

/** A job in the background is stopped by the system if it reads keys. */
function inForeground(): boolean {
  if (isWindows) return true;
  if (process.platform === "linux") {
    const stat = readFileSync("/proc/self/stat", "utf8");
    const [, , group, , , foreground] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return group === foreground;
  }
  return execFileSync("/bin/ps", ["-o", "stat=", "-p", String(process.pid)], { encoding: "utf8" }).includes("+");
}

/** No code of this process runs after SIGKILL or a native crash, so a shell waits for its end and leaves the screen. */
function startGuard(): ChildProcess | undefined {
  if (isWindows) return undefined;
  const last = `${LEAVE_SCREEN}\r\nkirke was killed or ran out of memory.\r\n`;
  const script = `trap '' INT TERM TTOU; read line; printf %s "$1" >&2`;
  return spawn("/bin/sh", ["-c", script, "sh", last], { stdio: ["pipe", "ignore", 2] }).on("error", () => {});
}

/** The terminal, opened apart from the main thread's streams. Keys come from it even when standard input is data. */
export class Terminal {
  // A terminal that is closed fails its reads and writes. The SIGHUP that comes with that ends the run.
  readonly output: WriteStream = new WriteStream(2).on("error", () => {});
  #input: ReadStream | undefined;
  #guard: ChildProcess | undefined;

  get entered(): boolean {
    return this.#input !== undefined;
  }

  /** Workers get no SIGWINCH, so this asks again, as Node's handler for that signal does. */
  size(): { columns: number; rows: number } {
    (this.output as WriteStream & { _refreshSize(): void })._refreshSize();
    return { columns: this.output.columns || 80, rows: this.output.rows || 24 };
  }

  /** Takes the keys and the alternate screen. False if this job is in the background or has no terminal of its own. */
  enter(onKey: (key: Key) => void): boolean {
    try {
      if (!inForeground()) return false;
      this.#input = new ReadStream(openSync(isWindows ? "\\\\.\\CONIN$" : "/dev/tty", "r+"));
    } catch {
      return false;
    }
    this.#guard = startGuard();
    emitKeypressEvents(this.#input, { escapeCodeTimeout: 50 } as never);
    this.#input.on("error", () => {}).setRawMode(true);
    this.#input.on("keypress", (_text, key: Key) => onKey(key));
    this.output.write(ENTER_SCREEN);
    return true;
  }

  leave(): void {
    if (!this.#input) return;
    // A stream that is only paused would still take the next key from whoever reads after it.
    this.#input.setRawMode(false).destroy();
    this.#input = undefined;
    this.output.write(LEAVE_SCREEN);
    this.#guard?.kill("SIGKILL");
  }
}
