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

/**
 * The keys of objects that user code made, with the integer keys back where the `known` columns have them: first, or
 * after their neighbour, or if that is gone before the next column that is still there. Any others go last.
 */
export function restoreKeyOrder(keys: readonly string[], known: readonly string[]): string[] {
  const unplaced = new Set(keys.filter(isIndexKey));
  const order = keys.filter((key) => !unplaced.has(key));
  const named = new Set(order);
  let at: number | undefined = 0;
  for (const [index, key] of known.entries()) {
    if (!isIndexKey(key)) at = named.has(key) ? order.indexOf(key) + 1 : undefined;
    if (!unplaced.delete(key)) continue;
    if (at === undefined) {
      const next = known.slice(index).find((other) => named.has(other));
      at = next === undefined ? order.length : order.indexOf(next);
    }
    order.splice(at++, 0, key);
  }
  return [...order, ...unplaced];
}
