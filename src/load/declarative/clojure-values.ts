import { Decimal } from "../../graph/decimal.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";

/** The functions of clojure.core that conversion calls. */
export interface Core {
  keyword(name: string): object;
  vec(items: unknown[]): object;
  arrayMap(...pairs: unknown[]): object;
  hashMap(...pairs: unknown[]): object;
  toArray(collection: unknown): unknown[];
  reduceKv<T>(step: (sum: T, key: unknown, value: unknown) => T, start: T, map: unknown): T;
  isMap(value: unknown): boolean;
  isCollection(value: unknown): boolean;
  isKeyword(value: unknown): boolean;
  isSymbol(value: unknown): boolean;
  isUuid(value: unknown): boolean;
}

export const coreSource = `#js {:keyword keyword :vec vec :arrayMap array-map :hashMap hash-map :toArray to-array
  :reduceKv reduce-kv :isMap map? :isCollection coll? :isKeyword keyword? :isSymbol symbol? :isUuid uuid?}`;

/** An array map keeps its keys in order, but takes time quadratic in their number. */
const WIDEST_ARRAY_MAP = 16;

/** Carries one task's inputs into Clojure and its result back, with every digit and the order of the columns. */
export class ClojureValues {
  readonly #core: Core;
  readonly #hashMap: unknown;
  readonly #keywords = new Map<string, object>();
  readonly #positions = new Map<string, number>();
  readonly #numbers = new Map<string, object>();

  constructor(core: Core) {
    this.#core = core;
    this.#hashMap = core.hashMap().constructor;
  }

  #keyword(name: string): object {
    let keyword = this.#keywords.get(name);
    if (!keyword) {
      keyword = this.#core.keyword(name);
      this.#keywords.set(name, keyword);
      this.#positions.set(name, this.#positions.size);
    }
    return keyword;
  }

  /** Clojure compares and hashes these by identity, so equal numbers must be one object. */
  #exactNumber(value: bigint | Decimal): object {
    const key = String(value).replace(/(\.\d*[1-9])0+$/, "$1");
    if (!this.#numbers.has(key)) this.#numbers.set(key, Object(value));
    return this.#numbers.get(key)!;
  }

  forget(): void {
    for (const known of [this.#keywords, this.#positions, this.#numbers]) known.clear();
  }

  toClojure(value: unknown): unknown {
    if (typeof value === "bigint" || value instanceof Decimal) return this.#exactNumber(value);
    if (typeof value !== "object") return value ?? null;
    if (Array.isArray(value)) return this.#core.vec(value.map((item) => this.toClojure(item)));
    if (!isPlainObject(value)) return value;
    const pairs: unknown[] = [];
    for (const name of Object.keys(value)) pairs.push(this.#keyword(name), this.toClojure(value[name]));
    return pairs.length > 2 * WIDEST_ARRAY_MAP ? this.#core.hashMap(...pairs) : this.#core.arrayMap(...pairs);
  }

  #object(map: object): object {
    const entries = this.#core.reduceKv<[string, unknown][]>(
      (found, key, value) => {
        found.push([String(this.fromClojure(key)), this.fromClojure(value)]);
        return found;
      },
      [],
      map,
    );
    if (map.constructor === this.#hashMap) {
      const position = (name: string): number => this.#positions.get(name) ?? this.#positions.size;
      entries.sort(([a], [b]) => position(a) - position(b));
    }
    const object = Object.fromEntries(entries);
    if (Object.keys(object).length === entries.length) return object;
    const names = entries.map(([name]) => name);
    throw new Error(`a map has two keys that both read "${names.find((name, at) => names.indexOf(name) < at)}"`);
  }

  fromClojure(value: unknown): unknown {
    if (typeof value !== "object" || value === null) return value;
    const core = this.#core;
    if (core.isKeyword(value)) return String(value).slice(1);
    if (core.isMap(value)) return this.#object(value);
    if (Array.isArray(value) || core.isCollection(value))
      return core.toArray(value).map((item) => this.fromClojure(item));
    if (core.isSymbol(value) || core.isUuid(value)) return String(value);
    return value instanceof BigInt ? value.valueOf() : value;
  }
}
