import { isIndexKey, withKeyOrder } from "../common/key-order.ts";
import { thresholds } from "../common/thresholds.ts";

export type RowMaker = (columns: readonly unknown[][], count: number) => unknown[];

/** Compiles the loop that turns columns into plain objects, all of one hidden class. */
export function rowMaker(names: readonly string[], scalar = false, ordered = true): RowMaker {
  if (scalar) return ([values]) => values!.slice();
  const keys = names.map((name) => JSON.stringify(name));
  const blank = {};
  const wide = names.length > thresholds.literalKeys;
  for (const name of wide ? names : [])
    Object.defineProperty(blank, name, { value: null, writable: true, enumerable: true, configurable: true });
  // In a literal, a bare `__proto__` would set the prototype.
  const row = wide
    ? `{ ...blank }; ${keys.map((key, index) => `row[${key}] = c${index}[i];`).join("")}`
    : `{ ${keys.map((key, index) => `${key === '"__proto__"' ? `[${key}]` : key}: c${index}[i]`)} };`;
  return new Function(
    "blank",
    "ordered",
    `return (columns, count) => {
      const [${names.map((_, index) => `c${index}`)}] = columns, rows = new Array(count);
      for (let i = 0; i < count; i++) {
        const row = ${row}
        rows[i] = ${ordered && names.some(isIndexKey) ? "ordered(row)" : "row"};
      }
      return rows;
    };`,
  )(blank, (row: object) => withKeyOrder(row, names)) as RowMaker;
}
