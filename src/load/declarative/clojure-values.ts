import { Decimal, exactNumber } from "../../common/decimal.ts";
import { orderedKeys, orderedObject } from "../../common/key-order.ts";
import { padded, parseDecimal, plainText } from "../../common/numerals.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { Boxed, cljs, core } from "./jvm/core.ts";
import { BigDecimal, double, Float, inferred, type Num, Whole, whole } from "./jvm/numbers.ts";
import type { Types, ValueType } from "./value-types.ts";

/** An array map keeps its keys in order, but takes time quadratic in their number. */
const WIDEST_ARRAY_MAP = 16;

function numberOf(value: number | bigint | Decimal, type: ValueType | undefined): Num {
  if (type?.kind === "double" && !(type.guessed && Number.isSafeInteger(value))) return inferred(double(Number(value)));
  const scale = type?.kind === "decimal" && !type.guessed ? type.scale : 0;
  const decimal = (scale > 0 || type?.guessed || value instanceof Decimal) && parseDecimal(String(value));
  if (decimal) return inferred(new BigDecimal(padded(decimal, scale)));
  if (typeof value === "bigint") return whole(value);
  return Number.isSafeInteger(value) ? (value as number) : double(value as number);
}

function plainValue(value: Boxed): unknown {
  if (value instanceof Whole) return exactNumber(String(value));
  if (value instanceof BigDecimal) return exactNumber(plainText(value.value));
  if (value instanceof Float) return Number(String(value));
  return typeof value.valueOf() === "number" ? value.valueOf() : String(value);
}

/** Carries one task's inputs into Clojure and its result back, with every digit and the order of the columns. */
export class ClojureValues {
  readonly #hashMap: unknown = cljs("hash-map").constructor;
  /** The keys of the inputs, each with its keyword and its place in the order in which they were met. */
  readonly #keys = new Map<string, { keyword: object; position: number }>();

  #keyword(name: string): object {
    if (!this.#keys.has(name)) this.#keys.set(name, { keyword: cljs("keyword", name), position: this.#keys.size });
    return this.#keys.get(name)!.keyword;
  }

  toClojure(value: unknown, types?: Types): unknown {
    if (typeof value === "number" || typeof value === "bigint" || value instanceof Decimal)
      return numberOf(value, types && "kind" in types ? types : undefined);
    if (typeof value !== "object") return value ?? null;
    if (Array.isArray(value)) {
      const items = value.map((item, at) => this.toClojure(item, Array.isArray(types) ? types[at] : types));
      return cljs("vec", items);
    }
    if (!isPlainObject(value)) return value;
    const pairs: unknown[] = [];
    for (const name of orderedKeys(value))
      pairs.push(this.#keyword(name), this.toClojure(value[name], types instanceof Map ? types.get(name) : undefined));
    return core[pairs.length > 2 * WIDEST_ARRAY_MAP ? "hash-map" : "array-map"]!(...pairs);
  }

  #object(map: object): object {
    const entries: [string, unknown][] = [];
    const add = (_none: null, key: unknown, value: unknown): null => {
      const printsItself = key instanceof Boxed || cljs("map?", key);
      entries.push([String(printsItself ? key : this.fromClojure(key)), this.fromClojure(value)]);
      return null;
    };
    cljs("reduce-kv", add, null, map);
    if (map.constructor === this.#hashMap) {
      const position = (name: string): number => this.#keys.get(name)?.position ?? this.#keys.size;
      entries.sort(([a], [b]) => position(a) - position(b));
    }
    const object = orderedObject(entries);
    if (Object.keys(object).length === entries.length) return object;
    const names = entries.map(([name]) => name);
    throw new Error(`a map has two keys that both read "${names.find((name, at) => names.indexOf(name) < at)}"`);
  }

  fromClojure(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof Boxed) return plainValue(value);
    if (cljs("keyword?", value)) return String(value).slice(1);
    if (cljs("map?", value)) return this.#object(value);
    if (Array.isArray(value) || cljs("coll?", value))
      return cljs("to-array", value).map((item: unknown) => this.fromClojure(item));
    return cljs("symbol?", value) || cljs("uuid?", value) ? String(value) : value;
  }
}
