import { asCollection, Char } from "./characters.ts";
import { Boxed, cljs, core, type Fn, type Functions, invoke, isTruthy, variadic } from "./core.ts";
import { unsupported, wrongType } from "./exceptions.ts";
import { compareNumbers, isNumber, type Num, numberOf } from "./numbers.ts";

/** ClojureScript asks only the left side, and a string knows nothing of characters. */
export const equal = (a: unknown, b: unknown): boolean => (b instanceof Char ? b.equiv(a) : cljs("=", a, b));

export function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return at < a.length && at < b.length ? a.charCodeAt(at) - b.charCodeAt(at) : a.length - b.length;
}

export function compare(a: unknown, b: unknown): number {
  if (a === null || b === null) return Number(b === null) - Number(a === null);
  if (isNumber(a)) return compareNumbers(a, numberOf(b, "comparing with a number")) || 0;
  if (typeof a === "string")
    return typeof b === "string" ? compareText(a, b) : wrongType("comparing with a string", "strings", b);
  if (a instanceof Char && b instanceof Char) return compareText(a.value, b.value);
  if (cljs("ident?", a) && cljs("type", a) === cljs("type", b))
    return compare(cljs("namespace", a), cljs("namespace", b)) || compareText(cljs("name", a), cljs("name", b));
  if (!cljs("vector?", a) || !cljs("vector?", b)) return cljs("compare", a, b);
  const count = cljs("count", a);
  let order = Math.sign(count - cljs("count", b));
  for (let at = 0; order === 0 && at < count; at++) order = compare(cljs("nth", a, at), cljs("nth", b, at));
  return order;
}

/** A function as Java's Comparator, which cuts a number's fraction off. */
const comparator =
  (order: Fn): Fn =>
  (a, b) => {
    const result = invoke(order, a, b);
    if (isNumber(result)) return Math.trunc(Number(result));
    return result ? -1 : isTruthy(invoke(order, b, a)) ? 1 : 0;
  };

const extreme = (name: string, sign: number): Fn =>
  variadic(([key, ...items]) => {
    const rank = (item: unknown): Num => numberOf(invoke(key as Fn, item), name);
    return items.reduce((a, b) => (compareNumbers(rank(a), rank(b)) === sign ? a : b));
  });

const allEqual = (values: unknown[]): boolean => values.every((value, at) => at === 0 || equal(values[at - 1], value));
const sorted = (name: string): Fn => variadic((items) => cljs("apply", core[name], compare, items));
const sortedBy = (name: string): Fn =>
  variadic(([order, ...items]) => cljs("apply", core[name], comparator(order as Fn), items));

/** The functions of `clojure.core` that compare and order values. */
export const comparison: Functions = {
  "=": variadic(allEqual),
  "not=": variadic((values) => !allEqual(values)),
  "identical?": (a, b) => cljs("keyword-identical?", a, b),
  compare,
  sort: (...args) => cljs("sort", args.length > 1 ? comparator(args[0]) : compare, asCollection(args.at(-1))),
  "sort-by": (key, ...args) =>
    cljs("sort-by", key, args.length > 1 ? comparator(args[0]) : compare, asCollection(args.at(-1))),
  "sorted-map": sorted("sorted-map-by"),
  "sorted-set": sorted("sorted-set-by"),
  "sorted-map-by": sortedBy("sorted-map-by"),
  "sorted-set-by": sortedBy("sorted-set-by"),
  "max-key": extreme("max-key", 1),
  "min-key": extreme("min-key", -1),
  hash: () => unsupported("hash would not give the JVM's number"),
  type: (value) =>
    isNumber(value) || value instanceof Boxed
      ? unsupported("type has no Java classes to give: use a predicate such as int? or decimal?")
      : cljs("type", value),
};
