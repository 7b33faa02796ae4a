import { mkdirSync } from "node:fs";
import { reportOf } from "../common/error.ts";
import { rateLimiter } from "../common/limit.ts";
import type { ConnectorContext } from "../connectors/connector.ts";
import type { Progress } from "../formats/contract.ts";
import type { GraphNode } from "../graph/node.ts";
import type { TaskOptions } from "../graph/task-options.ts";
import { Staging } from "../staging/staging.ts";
import type { Column } from "../staging/table.ts";
import { userError } from "./failure.ts";
import type { RunContext, TaskCheckpoint } from "./run-context.ts";
import type { AttemptPolicy } from "./scheduler/attempts.ts";
import { conceal } from "./secrets/secrets.ts";
import { Rejects } from "./validation/rejects.ts";

const PROGRESS_EVERY = 100;

/** One execution of one task: where it reports, and what stops it. */
export class TaskContext {
  readonly run: RunContext;
  readonly node: GraphNode;
  readonly checkpoint: TaskCheckpoint;
  readonly signal: AbortSignal;
  /** The task's options with their tasks resolved. */
  readonly options: TaskOptions;
  readonly staging: Staging;
  readonly rejects: Rejects;
  readonly throttle: AttemptPolicy["throttle"];
  /** The columns of tables that its own code has read: see `noteColumns`. */
  readonly columnsRead = new Map<string, Column>();
  /** `ctx.state`, once the task has touched it. */
  state: Record<string, unknown> | undefined;
  readonly #progress = new Map<string | undefined, { at: number; latest: Progress; timer?: NodeJS.Timeout }>();
  readonly #throttles = new Map<string | undefined, TaskContext["throttle"]>();
  readonly #noticed = new Set<string>();
  #ended = false;

  constructor(run: RunContext, node: GraphNode, checkpoint: TaskCheckpoint, signal: AbortSignal, options: TaskOptions) {
    this.run = run;
    this.node = node;
    this.checkpoint = checkpoint;
    this.signal = signal;
    this.options = options;
    this.staging = this.stagingFor(signal);
    this.rejects = new Rejects(node.name, options.maxRejects, () => checkpoint.path(".rejects"), run.emit);
    this.throttle = rateLimiter(options.rate);
  }

  /** All of the task's calls of `ctx.read` with one `rate` share it. */
  throttleFor(rate: string | undefined): TaskContext["throttle"] {
    // The rate of an `each` already paces the call that the read is part of.
    if (rate === undefined) return this.node.task.spec.kind === "each" ? undefined : this.throttle;
    if (!this.#throttles.has(rate)) this.#throttles.set(rate, rateLimiter(rate));
    return this.#throttles.get(rate);
  }

  stagingFor(signal: AbortSignal): Staging {
    return new Staging(this.run.database, { signal, onProgress: (fraction) => this.progress({ fraction }) });
  }

  log(message: string): void {
    this.run.emit({ type: "log", task: this.node.name, message });
  }

  /** A notice is given once, however often a call per item or a second attempt repeats it. */
  notice(message: string): void {
    if (this.#noticed.size >= 1000 || this.#noticed.has(message)) return;
    this.#noticed.add(message);
    this.run.emit({ type: "notice", task: this.node.name, message });
  }

  progress(progress: Progress): void {
    if (this.#ended) return;
    const entry = this.#progress.get(progress.part) ?? { at: Number.NEGATIVE_INFINITY, latest: progress };
    this.#progress.set(progress.part, entry);
    entry.latest = { ...entry.latest, ...progress };
    const send = (): void => {
      clearTimeout(entry.timer);
      entry.timer = undefined;
      entry.at = performance.now();
      this.run.emit({ type: "task-progress", task: this.node.name, ...entry.latest });
    };
    const wait = entry.at + PROGRESS_EVERY - performance.now();
    if (wait <= 0 || progress.done) send();
    else entry.timer ??= setTimeout(send, wait).unref();
  }

  /** How this task's `retries`, `timeout` and `rate` apply to one piece of its work. */
  policy(overrides?: Partial<AttemptPolicy>): AttemptPolicy {
    const { retries, timeout } = this.options;
    const onRetry = (attempt: number, delayMs: number, error: unknown): void =>
      this.run.emit({ type: "task-retry", task: this.node.name, attempt, delayMs, error: reportOf(userError(error)) });
    return { retries, timeout, signal: this.signal, throttle: this.throttle, onRetry, ...overrides };
  }

  /** What a connector gets. `own` has the parts that depend on what it is asked to do. */
  io(signal: AbortSignal, own: Partial<ConnectorContext> = {}): ConnectorContext {
    return {
      staging: this.stagingFor(signal),
      signal,
      dryRun: this.run.dryRun,
      resumable: this.checkpoint.lasts,
      notice: (message) => this.notice(message),
      progress: (progress) => this.progress(progress),
      conceal,
      defer: (cleanup) => this.run.defer(cleanup),
      throttle: async () => this.throttle?.(signal),
      beforeCommit: async () => {},
      resumeFolder: () => {
        const folder = this.checkpoint.path(".resume");
        mkdirSync(folder, { recursive: true, mode: 0o700 });
        return folder;
      },
      position: () => undefined,
      advance: () => {},
      ...own,
    };
  }

  /** Sends the progress that was held back, and takes no more. */
  end(): void {
    for (const { timer, latest } of this.#ended ? [] : this.#progress.values()) {
      clearTimeout(timer);
      if (timer) this.run.emit({ type: "task-progress", task: this.node.name, ...latest });
    }
    this.#ended = true;
  }
}
