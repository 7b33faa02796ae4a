// JavaScript lists an object's integer keys first and in ascending order, so `country, 2021, 2020` would become
// `2020, 2021, country`. An object that Kirke makes with such keys notes their order in a property that is not enumerable.

const KEY_ORDER = Symbol.for("kirke.keyOrder");

/** Whether JavaScript moves this key to the front of an object. */
export function isIndexKey(key: string): boolean {
  return key.charCodeAt(0) <= 57 && /^(0|[1-9]\d{0,9})$/.test(key) && Number(key) < 2 ** 32 - 1;
}

export function withKeyOrder<T extends object>(object: T, keys: readonly string[] | undefined): T {
  return keys ? Object.defineProperty(object, KEY_ORDER, { value: keys }) : object;
}

/** The order that was noted for an object, which may have gained or lost keys since. */
export const keyOrderOf = (object: object): readonly string[] | undefined =>
  (object as { [KEY_ORDER]?: string[] })[KEY_ORDER];

/** `Object.keys`, in the order in which the keys were read. */
export function orderedKeys(object: object): string[] {
  const [keys, order] = [Object.keys(object), keyOrderOf(object)];
  return order ? [...new Set([...order.filter((key) => Object.hasOwn(object, key)), ...keys])] : keys;
}

/** `Object.fromEntries`, for `orderedKeys` to give the keys back in this order. */
export function orderedObject<T>(entries: readonly (readonly [string, T])[]): Record<string, T> {
  const keys = entries.map(([key]) => key);
  return withKeyOrder(Object.fromEntries(entries), keys.some(isIndexKey) ? keys : undefined);
}

/** Moves a key before the first of the others in `order` that follows it among `keys`, if any does. */
export function placeLateKey(order: string[], key: string, keys: readonly string[]): void {
  const from = order.indexOf(key);
  const next = keys.slice(keys.indexOf(key) + 1).find((other) => order.lastIndexOf(other, from) >= 0);
  if (next !== undefined) order.splice(order.indexOf(next), 0, ...order.splice(from, 1));
}

/**
 * The keys of objects that user code made, with the integer keys back where the `known` columns have them: after their
 * neighbour, or before the next column if the neighbour is gone or has moved further than that. Any others go last.
 */
export function restoreKeyOrder(keys: readonly string[], known: readonly string[]): string[] {
  const unplaced = new Set(keys.filter(isIndexKey));
  const order = keys.filter((key) => !unplaced.has(key));
  if (unplaced.size === 0) return order;
  const before = [...new Set(known)].filter((key) => order.includes(key));
  const after = order.filter((key) => before.includes(key));
  const moved = (key: string): number =>
    before.includes(key) ? Math.abs(after.indexOf(key) - before.indexOf(key)) : Number.POSITIVE_INFINITY;
  let neighbour: string | undefined;
  let at: number | undefined;
  for (const [index, key] of known.entries()) {
    if (!isIndexKey(key)) [neighbour, at] = [key, undefined];
    if (!unplaced.delete(key)) continue;
    if (at === undefined) {
      const next = known.slice(index).find((other) => before.includes(other));
      if (next !== undefined && (neighbour === undefined || moved(neighbour) > moved(next))) at = order.indexOf(next);
      else if (neighbour === undefined) at = 0;
      else at = order.includes(neighbour) ? order.indexOf(neighbour) + 1 : order.length;
    }
    order.splice(at++, 0, key);
  }
  return [...order, ...unplaced];
}
