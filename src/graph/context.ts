import type { ReadOptions } from "./io-options.ts";
import type { Task } from "./task.ts";

/** The row type where none is given. It is loose so that a quick script compiles. */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type Row = Record<string, any>;

/** A finished table, as user code sees it. It can be iterated any number of times. */
export interface Rows<R = Row> extends AsyncIterable<R> {
  readonly count: number;
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  /** True if the one row is a JSON or YAML document that was not a list. */
  readonly document: boolean;
  all(): Promise<R[]>;
}

/** What every task and trigger can reach through `ctx`. */
export interface Helpers {
  /** Writes to the task's log, formatting as `console.log` does. */
  log(...values: unknown[]): void;
  progress(done: number, total?: number): void;
  /** Aborted on a timeout, a failure elsewhere or Ctrl-C. */
  readonly signal: AbortSignal;
  readonly dryRun: boolean;
  /** Runs DuckDB SQL. Interpolated `Rows` and arrays of objects are tables; other values are bound. */
  query<R = Row>(strings: TemplateStringsArray | string, ...values: unknown[]): Promise<R[]>;
  /** Reads any location, for a call per item. */
  read<R = Row>(location: string, options?: ReadOptions): Promise<R[]>;
  /** Runs another task now. A payload stands in for its input, and is its `ctx.payload`. */
  run<T>(task: Task<T>, payload?: unknown): Promise<T>;
  /** What `ctx.run` or `kirke console` passed to this task. */
  // biome-ignore lint/suspicious/noExplicitAny: the caller decides its shape
  readonly payload: any;
  /** When this task's last successful run began, in ISO 8601. */
  readonly lastRun: string | undefined;
  /** Data that this task keeps between runs. Changes are saved once every effect that depends on it has committed. */
  readonly state: Row;
}

export type Needs = Readonly<Record<string, Task<unknown>>>;

export type Context<N = unknown> = Omit<Helpers, keyof N> & {
  -readonly [K in keyof N]: N[K] extends Task<infer T> ? T : never;
};

/** Drops an item when an `each` returns it. From a run-once task, it skips all that needs that task. */
export const skip: unique symbol = Symbol.for("kirke.skip");
export type Skip = typeof skip;
