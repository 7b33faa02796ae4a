import type { Duration } from "../common/units.ts";
import type { Helpers } from "./context.ts";
import type { Schema } from "./schema.ts";
import type { Task } from "./task.ts";
import type { Trigger } from "./trigger.ts";

/** Sees an error before its item is rejected. Throwing fails the task. */
// biome-ignore lint/suspicious/noExplicitAny: a handler is shared between tasks of any item type
export type ErrorHandler = (error: Error, item: any, ctx: Helpers) => unknown;

/** Options that any task takes. */
export interface TaskOptions {
  /** The task's name, where it is not exported under one. */
  id?: string;
  /** Part of the task's identity: a checkpoint or a worker with another version is not used. */
  version?: string | number;
  /** Tasks that must end first. This gives order only: a skip does not travel along it. */
  after?: readonly Task<unknown>[];
  /** Further attempts after a failure, per item in an `each`. The wait starts at `delay` and doubles. */
  retries?: number | { times: number; delay?: Duration };
  /** The time that one attempt may take, per item in an `each`. */
  timeout?: Duration;
  /** How many calls of an `each` are under way at once. Order is kept. */
  concurrency?: number;
  /** The calls of this `each` share nothing, with each other or with other tasks, so a cluster's workers may make them. */
  parallel?: boolean;
  /** The most calls or requests per period, such as `"10/s"`. */
  rate?: string;
  /** A bare handler means "skip". */
  onError?: "fail" | "skip" | ErrorHandler | { action: "fail" | "skip"; handler?: ErrorHandler };
  maxRejects?: number;
  schema?: Schema;
  triggers?: { input?: readonly Trigger[]; output?: readonly Trigger[] };
  /** The schedule under `kirke serve`: an interval or a cron line. */
  every?: string | { cron: string; timezone?: string };
  /** Marks user code that changes the world, so that it is treated as a write is. */
  effect?: boolean;
  /** On an effect: the column, columns or function that give a row's key. Each key is sent once across runs. */
  // biome-ignore lint/suspicious/noExplicitAny: the row type is the input's, which options do not know
  once?: string | readonly string[] | ((row: any) => unknown);
}

export function errorPolicy({ onError }: TaskOptions): { skips: boolean; handler?: ErrorHandler } {
  if (typeof onError === "function") return { skips: true, handler: onError };
  if (typeof onError === "object") return { skips: onError.action === "skip", handler: onError.handler };
  return { skips: onError === "skip" };
}
