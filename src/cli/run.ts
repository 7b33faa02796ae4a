import { KirkeError } from "../common/error.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { Run } from "../runtime/run.ts";
import { openView } from "../ui/open-view.ts";
import { type ExitCode, openSettings, type RunFlags } from "./flags.ts";
import { catchStrayErrors, exitCodeOf, onInterrupt } from "./lifetime.ts";
import { printResult } from "./print.ts";

/** Runs a pipeline once and shows it. `command` is what the user typed, less its secrets. */
export async function runCommand(pipeline: Pipeline, flags: RunFlags, command?: readonly string[]): Promise<ExitCode> {
  if (flags.explain) return (await import("./explain.ts")).explainCommand(pipeline, flags).then(() => 0);
  await using cleanups = new AsyncDisposableStack();
  const settings = await openSettings(flags, cleanups);
  const stop = new AbortController();
  const cancel = (): void => stop.abort();
  const view = await openView({ json: flags.json, command, cancel });
  const onEvent = view.follow((task) => run.results.sample(task));
  const run: Run = new Run(pipeline, { ...settings, signal: stop.signal, onEvent });
  cleanups.defer(() => run.close());
  const guards = [onInterrupt(cancel), catchStrayErrors((error) => stop.abort(error))];
  const { status, error } = await run.execute().finally(() => view.close());
  // Node reports a rejection that the last task left behind only when the event loop turns.
  await new Promise(setImmediate);
  for (const guard of guards) guard[Symbol.dispose]();
  if (status === "done" && stop.signal.reason instanceof KirkeError) throw stop.signal.reason;
  if (status !== "done") return status === "interrupted" ? 130 : exitCodeOf(error!);
  if (flags.print !== undefined) await printResult(flags.print, await run.results.shown(flags.print));
  return 0;
}
