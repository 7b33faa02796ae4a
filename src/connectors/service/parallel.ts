/** Calls `use` for each item, `limit` at a time. After a failure it starts no more, and throws once the rest have ended. */
export async function inParallel<T>(
  items: Iterable<T> | AsyncIterable<T>,
  limit: number,
  use: (item: T) => Promise<void>,
): Promise<void> {
  const failures: unknown[] = [];
  let running = 0;
  let wake = (): void => {};
  const untilAtMost = async (most: number): Promise<void> => {
    while (running > most) await new Promise<void>((resolve) => (wake = resolve));
  };
  try {
    for await (const item of items) {
      if (failures.length > 0) break;
      running++;
      use(item)
        .catch((error) => failures.push(error))
        .finally(() => {
          running--;
          wake();
        });
      await untilAtMost(limit - 1);
    }
  } finally {
    await untilAtMost(0);
  }
  if (failures.length > 0) throw failures[0];
}
