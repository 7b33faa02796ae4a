import { add } from "./arithmetic.ts";
import { asCollection, charOf } from "./characters.ts";
import { appliers, cljs, core, type Fn, type Functions, invoke, tableOf } from "./core.ts";
import { IndexOutOfBoundsException, wrongType } from "./exceptions.ts";
import { compareNumbers, doubleOf, isInferred, isInteger, isNumber, type Num, numberOf } from "./numbers.ts";

type Adapt = (argument: unknown, at: number, name: string) => unknown;

/** ClojureScript's own function, with each of its arguments adapted. */
function adapted(names: string, adapt: Adapt): Functions {
  return tableOf(names, (name) => {
    const fn: Fn = (...args) => core[name]!(...args.map((argument, at) => adapt(argument, at, name)));
    const indexed = (at: number, argument: unknown): unknown => adapt(argument, at, name);
    appliers.set(fn, (args) => cljs("apply", core[name], cljs("map-indexed", indexed, args)));
    return fn;
  });
}

/** Those whose last argument is a collection, once they have at least so many. */
function endingInCollection(names: string, least: number): Functions {
  return tableOf(names, (name) => (...args) => {
    if (args.length >= least) args.push(asCollection(args.pop()));
    return core[name]!(...args);
  });
}

const seq: Fn = (collection) => cljs("seq", asCollection(collection));
const missing = {};

function nth(collection: unknown, given: unknown, ...fallback: unknown[]): unknown {
  const index = Math.trunc(doubleOf(given, "nth"));
  const item = cljs("nth", collection, index, missing);
  if (item !== missing) return typeof collection === "string" ? charOf(item) : item;
  if (fallback.length > 0 || collection === null) return fallback[0] ?? null;
  const kind = cljs("vector?", collection) ? "vector" : "sequence";
  throw new IndexOutOfBoundsException(`No item ${index} in ${kind} of length ${cljs("count", collection)}`);
}

function get(collection: unknown, key: unknown, fallback: unknown = null): unknown {
  if (isNumber(key) && typeof collection === "string") return nth(collection, key, fallback);
  if (!isNumber(key) || !cljs("vector?", collection)) return cljs("get", collection, key, fallback);
  const isIndex = isInteger(key) || (isInferred(key) && Number.isInteger(Number(key)));
  return isIndex ? nth(collection, key, fallback) : fallback;
}

function range(...args: unknown[]): unknown {
  if (args.every(Number.isSafeInteger)) return cljs("range", ...args);
  const [start, end, step = 1] = (args.length > 1 ? args : [0, ...args]).map((bound) => numberOf(bound, "range"));
  const side = compareNumbers(step, 0) < 0 ? 1 : -1;
  const numbers = cljs("iterate", (number: Num) => add(number, step), start);
  return cljs("take-while", (number: Num) => compareNumbers(number, end!) === side, numbers);
}

/** The functions of `clojure.core` that take collections. A string is one of characters, and a count may be boxed. */
export const sequences: Functions = {
  ...adapted(
    `second last rest next nnext fnext butlast reverse vec set frequencies distinct dedupe concat interleave cycle
    shuffle rand-nth to-array into-array zipmap sequence`,
    asCollection,
  ),
  ...adapted(
    `map mapv filter filterv remove keep keep-indexed map-indexed take-while drop-while split-with partition-by group-by
    some every? not-any? not-every? interpose cons run! into replace`,
    (argument, at) => (at > 0 ? asCollection(argument) : argument),
  ),
  ...adapted("take drop take-last take-nth split-at partition partition-all", (argument, at, name) =>
    at === 0 || isNumber(argument) ? doubleOf(argument, name) : asCollection(argument),
  ),
  ...adapted("nthrest nthnext subvec drop-last", (argument) =>
    isNumber(argument) ? Number(argument) : asCollection(argument),
  ),
  ...endingInCollection("list* eduction", 1),
  ...endingInCollection("reduce reductions transduce", 2),
  seq,
  first: (collection) => (typeof collection === "string" ? nth(collection, 0, null) : cljs("first", collection)),
  ffirst: (collection) => cljs("first", seq(cljs("first", seq(collection)))),
  nfirst: (collection) => cljs("next", seq(cljs("first", seq(collection)))),
  mapcat: (f, ...collections) =>
    cljs("mapcat", (...items: unknown[]) => asCollection(invoke(f, ...items)), ...collections.map(asCollection)),
  cat: (step) => cljs("map", asCollection)(cljs("cat", step)),
  apply(f, ...args) {
    const all = cljs("concat", args.slice(0, -1), seq(args.at(-1)));
    return appliers.has(f) ? appliers.get(f)!(all) : cljs("apply", f, all);
  },
  repeat: (...args) => cljs("repeat", ...(args.length > 1 ? [Math.trunc(doubleOf(args[0], "repeat")), args[1]] : args)),
  nth,
  get,
  "get-in"(collection, keys, fallback = null) {
    const found = cljs("reduce", (inner: unknown, key: unknown) => get(inner, key, missing), collection, keys);
    return found === missing ? fallback : found;
  },
  "contains?"(collection, key) {
    if (cljs("seq?", collection)) wrongType("contains?", "a map, a set or a vector", collection);
    return get(collection, key, missing) !== missing;
  },
  range,
};
