import type { RunEvent } from "../runtime/events.ts";
import { Run } from "../runtime/run.ts";
import type { RunSettings } from "../runtime/settings.ts";
import type { ServedPipeline } from "./served-pipeline.ts";
import { WatchedInputs } from "./watched-inputs.ts";

/** One thing that a service waits for. Times are milliseconds since 1970. */
export interface Waiting {
  task: string;
  /** Such as `every 1m` or `watching data.csv`. */
  when: string;
  last?: { at: number; status: string };
  next?: number;
}

/** Is told what a service does. */
export interface Observer {
  /** Gives the listener for a run's events. */
  follow(run: () => Run): (event: RunEvent) => void;
  /** What the service waits for has changed. */
  update(): void;
  problem(error: unknown): void;
}

interface ServedRun {
  status: string;
  /** False if the run was refused, as when another holds the pipeline. */
  started: boolean;
  run: Run;
}

/** The clock is read again this often, since timers do not count the time that a machine sleeps. */
const LONGEST_WAIT_MS = 10_000;

/** Runs one pipeline again and again, one run at a time. What comes during a run is put together into the next. */
export abstract class Service {
  protected served: ServedPipeline;
  protected readonly observer: Observer;
  protected readonly inputs: WatchedInputs;
  /** The tasks whose inputs have changed since they ran. */
  protected readonly changed = new Set<string>();
  protected stopping = false;
  protected readonly last = new Map<string, Waiting["last"]>();
  #current: AbortController | undefined;
  #woken = Promise.withResolvers<void>();

  constructor(served: ServedPipeline, observer: Observer, watchAll: boolean) {
    this.served = served;
    this.observer = observer;
    const onChange = (task: string): void => {
      this.changed.add(task);
      this.wake();
    };
    this.inputs = new WatchedInputs(watchAll, onChange, observer.problem);
  }

  /** Does whatever is due, and gives the time at which it wants to be called again if nothing changes. */
  protected abstract step(): Promise<number>;

  get file(): string {
    return this.served.file;
  }

  get isRunning(): boolean {
    return this.#current !== undefined;
  }

  waiting(): Waiting[] {
    return this.inputs.reads.map(({ task, location }) => ({
      task,
      when: `watching ${location.label}`,
      last: this.last.get(task),
    }));
  }

  protected wake(): void {
    this.#woken.resolve();
  }

  /** Runs the pipeline once, on behalf of the tasks in `reasons`. The caller closes the run. */
  protected async execute(settings: RunSettings, reasons: readonly string[], onStart?: () => void): Promise<ServedRun> {
    const at = Date.now();
    this.observer.update();
    const show = this.observer.follow(() => run);
    let started = false;
    const onEvent = (event: RunEvent): void => {
      if (event.type === "run-start") {
        started = true;
        onStart?.();
      }
      show(event);
    };
    this.#current = new AbortController();
    const { signal } = this.#current;
    const run: Run = new Run(this.served.pipeline, { ...this.served.settings, ...settings, signal, onEvent });
    await this.inputs.hold();
    const { status } = await run.execute();
    this.#current = undefined;
    for (const task of reasons) this.last.set(task, { at, status });
    // A read that a trigger made is no part of the graph, so nothing can be rerun from it.
    const names = new Set(this.served.nodes.map(({ name }) => name));
    const used = run.locations().filter(({ use, task }) => use === "write" || names.has(task));
    if (!this.stopping) await this.inputs.update(used);
    return { status, started, run };
  }

  /** Settles once the service has been stopped and its last run has ended. */
  async serve(): Promise<void> {
    try {
      await this.inputs.follow(this.served);
      while (!this.stopping) {
        this.#woken = Promise.withResolvers();
        const until = await this.step().catch((error) => {
          this.observer.problem(error);
          return Date.now() + LONGEST_WAIT_MS;
        });
        if (!this.stopping) this.observer.update();
        using _timer = setTimeout(this.#woken.resolve, Math.max(0, Math.min(until - Date.now(), LONGEST_WAIT_MS)));
        await this.#woken.promise;
      }
    } finally {
      this.inputs.stop();
    }
  }

  /** Starts nothing more, and lets a run that is under way finish. */
  stop(): void {
    this.stopping = true;
    this.wake();
  }

  /** Cancels the run that is under way, or with a reason fails it. */
  abort(reason?: unknown): void {
    this.#current?.abort(reason);
  }
}
