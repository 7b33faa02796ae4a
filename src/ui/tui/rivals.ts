import childProcess, { type ChildProcess } from "node:child_process";
import { fstatSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { isatty } from "node:tty";

function inheritsTerminal(options: unknown): boolean {
  const { stdio } = Object(options) as { stdio?: unknown };
  return (Array.isArray(stdio) ? stdio : [stdio, stdio, stdio]).some((given, index) => {
    const descriptor = given === "inherit" ? index : (given?.fd ?? given);
    return Number.isInteger(descriptor) && isatty(descriptor);
  });
}

function watchCalls(owner: object, name: string, before: (args: unknown[], self: unknown) => void): void {
  const original = Reflect.get(owner, name);
  Reflect.set(owner, name, function (this: unknown, ...args: unknown[]): unknown {
    before(args, this);
    return Reflect.apply(original, this, args);
  });
}

/** Calls `stepAside` just before something else uses the terminal: a prompt, or a program that inherits it. */
export function watchForRivals(stepAside: () => void): void {
  const onSpawn = (args: unknown[]): void => {
    if (args.some(inheritsTerminal)) stepAside();
  };
  watchCalls(childProcess.ChildProcess.prototype, "spawn", onSpawn);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) watchCalls(childProcess, name, onSpawn);
  syncBuiltinESMExports();
  if (!isatty(0)) return;
  process.stdin.on("newListener", (event) => {
    if (event === "data" || event === "readable") stepAside();
  });
}

/** Follows the programs that user code starts. Gives the function that stops those that still run, as Ctrl-C would have. */
export function followChildren(): () => void {
  const running = new Set<ChildProcess>();
  watchCalls(childProcess.ChildProcess.prototype, "spawn", ([options], self) => {
    const child = self as ChildProcess;
    if (!Object(options).detached) running.add(child.once("close", () => running.delete(child)));
  });
  return () => {
    for (const child of running) child.kill();
  };
}

/** Whether data on standard output may show on the terminal, directly or through the next program in a pipe. */
export function outputMayShow(): boolean {
  const output = fstatSync(1);
  return isatty(1) || output.isFIFO() || output.isSocket();
}
