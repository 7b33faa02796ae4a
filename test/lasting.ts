import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { spawnKirke } from "./cli.ts";

/** Waits until a value passes the matcher that follows. */
export const eventually = (look) => expect.poll(look, { timeout: 30_000, interval: 25 });

/** Starts a command that runs until it is stopped, and follows its events. It is killed when the test ends. */
export function startLasting(args, cwd) {
  const process = spawnKirke([...args, "--json"], { cwd });
  onTestFinished(() => process.child.kill("SIGKILL"));
  const events = () =>
    process.output.stderr
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const text = (name) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), "utf8") : "");
  /** For each run that has ended: its status, and the tasks that it ran. */
  const runs = () => {
    const ended = [];
    let ran = [];
    for (const { type, task, status } of events()) {
      if (type === "task-end" && status === "done") ran.push(task);
      if (type === "run-end") ended.push(`${status}: ${ran.sort()}`);
      if (type === "run-end") ran = [];
    }
    return ended;
  };
  return {
    ...process,
    text,
    runs,
    lines: (name) => text(name).split("\n").slice(0, -1),
    stop(signal = "SIGTERM") {
      process.child.kill(signal);
      return process.done;
    },
  };
}
