import { unlessAborted } from "../../common/abort.ts";
import type { Batches } from "./input.ts";

/** How many finished calls may wait for a slow one ahead of them. */
const MOST_AHEAD = 1000;

/**
 * Calls `call` for each item with up to `width` under way, and `take` for each outcome in the items' order.
 * `call` must not reject. Once `stop` holds for an outcome no more calls begin, and those before it are still taken.
 * If `take` throws, the calls under way get `grace` milliseconds to end.
 */
export async function inWindow<T>(
  batches: Batches,
  width: number,
  call: (item: unknown) => Promise<T>,
  take: (outcome: T) => unknown,
  stop: (outcome: T) => boolean,
  grace = 0,
): Promise<void> {
  const queue: Promise<T>[] = [];
  let [running, stopped, fed] = [0, false, false];
  let change = Promise.withResolvers<void>();
  const changed = (): void => {
    change.resolve();
    change = Promise.withResolvers();
  };
  const ended = (outcome: T): T => {
    running--;
    stopped ||= stop(outcome);
    changed();
    return outcome;
  };
  const feed = async (): Promise<void> => {
    for await (const { rows } of batches) {
      for (const item of rows) {
        while (!stopped && (running >= width || queue.length >= width + (width > 1 ? MOST_AHEAD : 0)))
          await change.promise;
        if (stopped) return;
        running++;
        if (queue.push(call(item).then(ended)) === 1) changed();
      }
    }
  };
  const feeding = feed().finally(() => {
    fed = true;
    changed();
  });
  feeding.catch(() => {});
  try {
    while (queue.length > 0 || !fed) {
      if (queue.length === 0) await change.promise;
      else {
        await take(await queue[0]!);
        queue.shift();
        changed();
      }
    }
    await feeding;
  } finally {
    stopped = true;
    changed();
    await unlessAborted(Promise.all(queue), AbortSignal.abort(), grace).catch(() => {});
  }
}
