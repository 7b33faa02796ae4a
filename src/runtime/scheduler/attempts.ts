import { LONGEST_TIMER, onAbort, unlessAborted } from "../../common/abort.ts";
import { KirkeError } from "../../common/error.ts";
import { backoff, retry } from "../../common/retry.ts";
import { parseDuration } from "../../common/units.ts";
import type { TaskOptions } from "../../graph/task-options.ts";
import { isInterruption } from "../failure.ts";
import { stoppingChildren } from "../tasks/children.ts";

const FIRST_DELAY = 100;
const LONGEST_DELAY = 60_000;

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
  const limit = typeof timeout === "number" ? `${timeout}ms` : timeout;
  const expire = (): void => controller.abort(new KirkeError("task", `timed out after ${limit}`));
  using _timer = setTimeout(expire, Math.min(parseDuration(timeout, "timeout"), LONGEST_TIMER));
  using _forwarding = onAbort(signal, () => controller.abort(signal.reason));
  try {
    const running = stoppingChildren(controller.signal, () => work(controller.signal));
    return await (cooperative ? running : unlessAborted(running, controller.signal));
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  }
}

/** Runs `work` with a timeout for each attempt and a doubling wait between them. Bad usage or data is not tried again. */
export function withAttempts<T>(policy: AttemptPolicy, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { retries = 0, signal } = policy;
  const { times, delay = FIRST_DELAY } = typeof retries === "number" ? { times: retries } : retries;
  const once = async (): Promise<T> => {
    if (policy.throttle) await policy.throttle(signal);
    signal.throwIfAborted();
    return within(policy, work);
  };
  const afterError = (error: unknown, attempt: number): number | undefined => {
    const lasting = error instanceof KirkeError && (error.code === "usage" || error.code === "data");
    if (attempt > times || lasting || isInterruption(error)) return undefined;
    const first = parseDuration(delay, "the delay of retries");
    const wait = backoff(attempt, first, Math.max(first, LONGEST_DELAY));
    policy.onRetry(attempt, wait, error);
    return wait;
  };
  return times === 0 ? once() : retry(once, { signal, afterError });
}
