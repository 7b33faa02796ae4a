import { messageOf, reportOf } from "../../common/error.ts";
import { callers } from "../../common/site.ts";
import { counted } from "../../common/wording.ts";
import { mask, masked } from "../../runtime/secrets/secrets.ts";
import { logFromUserCode } from "../../runtime/tasks/task-log.ts";
import { withSource } from "../format-error.ts";
import { gridOf } from "../grid.ts";
import type { Paint } from "../paint.ts";
import { logLines } from "../plain-lines.ts";
import { plainView } from "../plain-view.ts";
import { startWorker } from "../start-worker.ts";
import { asMessage, tapWrites } from "../tap-writes.ts";
import type { Sampler, View, ViewOptions } from "../view.ts";
import { type FromWorker, type Sample, TerminalLease, type ToWorker, type TuiSettings } from "./protocol.ts";
import { RecentLines } from "./recent-lines.ts";
import { followChildren, outputMayShow, watchForRivals } from "./rivals.ts";

const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

async function sampleOf(sampler: Sampler | undefined, task: string): Promise<Sample> {
  try {
    const rows = await sampler?.(task);
    if (!rows) return "This task has no rows to show. A read or a query keeps its rows if it is exported.";
    return rows.length > 0 ? gridOf(rows.slice(0, 100), 200) : "The result has no rows.";
  } catch (error) {
    return `The rows cannot be shown: ${mask(messageOf(error))}`;
  }
}

/**
 * The main thread's side of the TUI, which a worker draws so that it moves while user code is busy. A plain view runs
 * behind it: what that would leave in the scrollback is held back, and it takes over when the screen ends.
 */
export function tuiView(options: ViewOptions, paint: Paint, print: (lines: readonly string[]) => void): View {
  const lease = new Int32Array(new SharedArrayBuffer(4));
  const workerData: TuiSettings = { lease, lasting: options.lasting === true, canRerun: options.rerun !== undefined };
  const worker = startWorker("tui", { workerData, trackUnmanagedFds: false });
  const held = new RecentLines(options.lasting ? 100 : 5000);
  const samplers = new Map<string | undefined, { run: number; sampler?: Sampler }>();
  let drawing = true;
  let cancelled = false;
  let runs = 0;

  const keep = (lines: readonly string[]): void => (drawing ? held.add(lines) : print(lines));
  const plain = plainView(options, { paint, keep, progress: (lines) => print(drawing ? [] : lines) });

  function send(message: ToWorker): void {
    if (drawing) worker.postMessage(message);
  }

  /** Ends the screen for good. It is synchronous, so it also serves at exit and just before another's write. */
  function stepAside(): void {
    if (!drawing) return;
    Atomics.compareExchange(lease, 0, TerminalLease.free, TerminalLease.returned);
    if (Atomics.compareExchange(lease, 0, TerminalLease.taken, TerminalLease.wanted) === TerminalLease.taken) {
      send({ type: "wanted" });
      Atomics.wait(lease, 0, TerminalLease.wanted, 5000);
    }
    drawing = false;
    untapOutput?.();
    for (const signal of signals) process.off(signal, onSignal);
    const lost = `… ${counted(held.start, "earlier line")} left out. Set KIRKE_PLAIN=1 to see every line as it comes.`;
    if (held.start > 0) print([paint("dim", lost)]);
    print(held.slice(0, held.length));
  }

  function onSignal(signal: NodeJS.Signals): void {
    send({ type: "stopping" });
    if (process.listenerCount(signal) > 1) return;
    stepAside();
    process.kill(process.pid, signal);
  }

  function log(text: string): boolean {
    const message = mask(asMessage(text));
    if (message === "" || logFromUserCode(message)) return true;
    if (!drawing) return false;
    send({ type: "output", message });
    keep(logLines(undefined, message, paint));
    return true;
  }

  const untapErrors = tapWrites(process.stderr, (text) => log(text()));
  // Only what the user's own code writes to the terminal is a log. All else on standard output is data.
  const takeOutput = (text: () => string): boolean => {
    if (process.stdout.isTTY && callers().length > 0) return log(text());
    stepAside();
    return false;
  };
  const untapOutput = outputMayShow() ? tapWrites(process.stdout, takeOutput) : undefined;
  watchForRivals(stepAside);
  const stopChildren = followChildren();
  for (const signal of signals) process.prependListener(signal, onSignal);

  function close(): Promise<void> {
    process.off("exit", close);
    stepAside();
    untapErrors();
    if (cancelled) stopChildren();
    return plain.close();
  }
  process.prependListener("exit", close);

  worker.on("message", async (message: FromWorker) => {
    if (message.type === "cancel") {
      cancelled = true;
      options.cancel();
    } else if (message.type === "rerun") options.rerun?.();
    else if (message.type === "returned") stepAside();
    else {
      const { sampler } = [...samplers.values()].find(({ run }) => run === message.run) ?? {};
      send({ ...message, sample: await sampleOf(sampler, message.task) });
    }
  });
  worker.on("error", (error) => {
    Atomics.store(lease, 0, TerminalLease.returned);
    stepAside();
    plain.problem(error);
  });
  worker.unref();

  return {
    follow(sampler) {
      const run = ++runs;
      const listen = plain.follow();
      return (event) => {
        if (event.type === "run-start") samplers.set(event.pipeline, { run, sampler });
        const error = "error" in event && event.error;
        send({ type: "event", run, event: error ? Object.assign({}, event, { error: withSource(error) }) : event });
        listen(event);
      };
    },
    schedules(schedules) {
      send({ type: "schedules", schedules });
      plain.schedules(schedules);
    },
    problem(error) {
      send({ type: "problem", error: withSource(masked(reportOf(error))) });
      plain.problem(error);
    },
    close,
  };
}
