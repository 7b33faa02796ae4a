import { sleep } from "./abort.ts";

/** Each function gives the milliseconds to wait before the next attempt, or undefined if the outcome stands. */
export interface RetryPolicy<T> {
  signal?: AbortSignal;
  afterError?(error: unknown, attempt: number): number | undefined;
  afterResult?(result: T, attempt: number): number | undefined;
}

/** Calls `work` until the policy lets an outcome stand or the signal aborts. Attempts are counted from 1. */
export async function retry<T>(work: (attempt: number) => T | Promise<T>, policy: RetryPolicy<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    let result: T;
    try {
      result = await work(attempt);
    } catch (error) {
      const wait = policy.signal?.aborted ? undefined : policy.afterError?.(error, attempt);
      if (wait === undefined) throw error;
      await sleep(wait, policy.signal);
      continue;
    }
    const wait = policy.afterResult?.(result, attempt);
    if (wait === undefined) return result;
    await sleep(wait, policy.signal);
  }
}

/** A wait that doubles with each attempt up to `longest`, plus up to a quarter at random so that callers drift apart. */
export const backoff = (attempt: number, first: number, longest: number): number =>
  Math.round(Math.min(first * 2 ** (attempt - 1), longest) * (1 + Math.random() / 4));
