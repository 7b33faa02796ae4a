import { KirkeError } from "../../common/error.ts";
import { parseDuration, parseRate } from "../../common/units.ts";
import type { TaskOptions } from "../../graph/task-options.ts";
import { isInterruption } from "../failure.ts";
import { stoppingChildren } from "../tasks/children.ts";

const FIRST_DELAY = 100;
const LONGEST_DELAY = 60_000;
const LONGEST_TIMER = 2 ** 31 - 1;

/** Settles as `work` does, or rejects `grace` milliseconds after the signal aborts. User code may ignore its signal. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal, grace = 0): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const giveUp = (): void => {
      if (grace === 0) reject(signal.reason);
      else timer = setTimeout(reject, grace, signal.reason);
    };
    if (signal.aborted) giveUp();
    else signal.addEventListener("abort", giveUp);
    work.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
    });
  });
}

export function sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout;
  const slept = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, Math.min(milliseconds, LONGEST_TIMER));
  });
  return unlessAborted(slept, signal).finally(() => clearTimeout(timer));
}

/** Gives a function that spaces its callers evenly, at no more than `rate`. */
export function limiter(rate: string | undefined): ((signal: AbortSignal) => Promise<void>) | undefined {
  if (rate === undefined) return undefined;
  const gap = parseRate(rate);
  let next = 0;
  return async (signal) => {
    const now = performance.now();
    // A timer can be a little late, and at a high rate that must not add up.
    const turn = Math.max(next, now - Math.min(gap < 2 ? 2 : 0, now));
    next = turn + gap;
    if (turn > now) await sleep(Math.ceil(turn - now), signal);
  };
}

export interface AttemptPolicy extends Pick<TaskOptions, "retries" | "timeout"> {
  signal: AbortSignal;
  /** Waits for a turn before each attempt. */
  throttle?(signal: AbortSignal): Promise<void>;
  /** Whether `work` can be trusted to end soon after its signal aborts, as a connector can. */
  cooperative?: boolean;
  onRetry(attempt: number, delayMs: number, error: unknown): void;
}

async function within<T>(
  { timeout, signal, cooperative }: AttemptPolicy,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (timeout === undefined) return work(signal);
  const controller = new AbortController();
  const forward = (): void => controller.abort(signal.reason);
  const expire = (): void =>
    controller.abort(
      new KirkeError("task", `timed out after ${typeof timeout === "number" ? `${timeout}ms` : timeout}`),
    );
  const timer = setTimeout(expire, Math.min(parseDuration(timeout, "timeout"), LONGEST_TIMER));
  signal.addEventListener("abort", forward);
  try {
    const running = stoppingChildren(controller.signal, () => work(controller.signal));
    return await (cooperative ? running : unlessAborted(running, controller.signal));
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", forward);
  }
}

/** Runs `work` with a timeout for each attempt and a doubling wait between them. Bad usage or data is not tried again. */
export async function withAttempts<T>(policy: AttemptPolicy, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { retries = 0, signal } = policy;
  const { times, delay = FIRST_DELAY } = typeof retries === "number" ? { times: retries } : retries;
  for (let attempt = 1; ; attempt++) {
    if (policy.throttle) await policy.throttle(signal);
    signal.throwIfAborted();
    try {
      return await within(policy, work);
    } catch (error) {
      const lasting = error instanceof KirkeError && (error.code === "usage" || error.code === "data");
      if (attempt > times || signal.aborted || lasting || isInterruption(error)) throw error;
      const first = parseDuration(delay, "the delay of retries");
      const delayMs = Math.round(
        Math.min(first * 2 ** (attempt - 1), Math.max(first, LONGEST_DELAY)) * (1 + Math.random() / 4),
      );
      policy.onRetry(attempt, delayMs, error);
      await sleep(delayMs, signal);
    }
  }
}
