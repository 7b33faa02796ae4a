import { KirkeError, messageOf, reportOf } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { siteOfError } from "../common/site.ts";
import { visibleJson } from "../ui/visible.ts";
import type { ExitCode } from "./flags.ts";

/** A terminal signals the whole process group, and npm or Kirke's launcher then passes the same signal on. */
const ECHO_MS = 250;

let onStray: (error: KirkeError) => void = exitWithError;
let errorsAsJson = false;
let exiting = false;

const disposable = (undo: () => void): Disposable => ({ [Symbol.dispose]: undo });

/** Ends the process once its output is written, whatever timers and sockets user code has left open. */
export async function exit(code: number, lastWords?: () => Promise<string>): Promise<void> {
  if (exiting) return;
  exiting = true;
  if (lastWords) process.stderr.write(`${await lastWords()}\n`);
  const pending = [process.stdout, process.stderr].filter((stream) => stream.writableLength > 0 && !stream.destroyed);
  await Promise.all(pending.map((stream) => new Promise((resolve) => stream.write("", resolve))));
  process.exit(code);
}

export const exitCodeOf = ({ code }: { code: string }): ExitCode =>
  code === "usage" ? 2 : code === "interrupted" ? 130 : 1;

/** Makes an error outside any run an event, for `--json`. */
export function reportErrorsAsJson(): void {
  errorsAsJson = true;
}

export function exitWithError(error: unknown): Promise<void> {
  return exit(exitCodeOf(reportOf(error)), async () => {
    const report = (await import("../runtime/secrets/secrets.ts")).masked(reportOf(error));
    if (errorsAsJson) return visibleJson(stringifyJson({ type: "problem", error: report, at: Date.now() }));
    return (await import("../ui/format-error.ts")).formatError(report);
  });
}

const stray = (error: KirkeError): void => onStray(error);

/** Sends `handle` the errors that no task caught, which otherwise end the process, until it is disposed of. */
export function catchStrayErrors(handle: (error: KirkeError) => void): Disposable {
  const outer = onStray;
  onStray = handle;
  return disposable(() => {
    onStray = outer;
  });
}

function onUncaught(cause: unknown): void {
  stray(
    new KirkeError("task", `an error was thrown where nothing awaits it: ${messageOf(cause)}`, {
      hint: "Await every promise that a task starts, and handle errors in timers and event listeners.",
      site: siteOfError(cause),
      cause,
    }),
  );
}

let stalled = false;

function onNothingLeftToDo(): void {
  const error = new KirkeError("task", "the pipeline cannot go on: it waits for a promise that nothing will settle", {
    hint: "Look for a `new Promise` that has a path on which it never calls resolve or reject.",
  });
  if (stalled) return void exitWithError(error);
  stalled = true;
  // Node asks again only if the event loop has turned.
  setImmediate(stray, error);
}

/** Turns the ways in which Node would end silently or with a stack trace into Kirke's errors. */
export function guardProcess(): void {
  process.on("uncaughtException", onUncaught).on("unhandledRejection", onUncaught).on("beforeExit", onNothingLeftToDo);
  // A reader that has gone, as `head` does, is no reason to stop in the middle of a write to a database.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
}

/** Leaves the end of the process to Node, for code that relies on its events. */
export function unguardProcess(): void {
  process
    .off("uncaughtException", onUncaught)
    .off("unhandledRejection", onUncaught)
    .off("beforeExit", onNothingLeftToDo);
}

/** Calls `stop` on SIGINT, SIGTERM or SIGHUP, until it is disposed of. A second signal ends the process. */
export function onInterrupt(stop: () => void): Disposable {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  let first: number | undefined;
  const listener = (): void => {
    if (first === undefined) stop();
    else if (Date.now() - first > ECHO_MS) process.exit(130);
    first ??= Date.now();
  };
  for (const signal of signals) process.on(signal, listener);
  return disposable(() => {
    for (const signal of signals) process.off(signal, listener);
  });
}
