import { sleep, unlessAborted } from "./abort.ts";
import { parseRate } from "./units.ts";

/** A count of things that may be under way at once. Waiters are served in order. */
export class Semaphore {
  #free: number;
  readonly #waiters = new Set<() => void>();

  constructor(count: number) {
    this.#free = count;
  }

  take(): Promise<void> | undefined {
    if (this.#free === 0) return new Promise((resolve) => this.#waiters.add(resolve));
    this.#free--;
    return undefined;
  }

  give(): void {
    const [first] = this.#waiters;
    if (!first) this.#free++;
    else if (this.#waiters.delete(first)) first();
  }
}

/** Runs the calls that have the same key one after another. */
export class Mutex {
  readonly #last = new Map<string, Promise<unknown>>();

  /** If the signal aborts while the call waits, `work` is not called. */
  run<T>(work: () => Promise<T>, key = "", signal?: AbortSignal): Promise<T> {
    const before = this.#last.get(key) ?? Promise.resolve();
    const result = (signal ? unlessAborted(before, signal) : before).then(work);
    const ended = Promise.allSettled([before, result]).then(() => {
      if (this.#last.get(key) === ended) this.#last.delete(key);
    });
    this.#last.set(key, ended);
    return result;
  }
}

/** Calls `use` for each item, `limit` at a time. After a failure it starts no more, and throws once the rest have ended. */
export async function inParallel<T>(
  items: Iterable<T> | AsyncIterable<T>,
  limit: number,
  use: (item: T) => Promise<unknown>,
): Promise<void> {
  const failures: unknown[] = [];
  const running = new Set<Promise<unknown>>();
  // An item is taken only once there is room for its call.
  const room = new Semaphore(limit - 1);
  try {
    for await (const item of items) {
      if (failures.length > 0) break;
      const call = use(item)
        .catch((error) => failures.push(error))
        .finally(() => {
          running.delete(call);
          room.give();
        });
      running.add(call);
      await room.take();
    }
  } finally {
    await Promise.all(running);
  }
  if (failures.length > 0) throw failures[0];
}

/** Gives a function that spaces its callers evenly, at no more than `rate`. */
export function rateLimiter(rate: string | undefined): ((signal: AbortSignal) => Promise<void>) | undefined {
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
