import { Boxed, cljs, type Functions } from "./core.ts";

/**
 * ClojureScript's protocols are methods under minified names. Each of these is an object of a `deftype` that has some,
 * and so shows the names.
 */
export interface Samples {
  boxed: object;
  equality: object;
  keyed: object;
}

export const samplesSource = `(def cljs-hash hash)
  ;; The interpreter has its own *print-readably*, so the printer's shows only in whether it quotes a string.
  (defn readably? [] (not= "[]" (str [""])))
  (deftype Boxed []
    IEquiv (-equiv [value other] (.equiv value other))
    IEncodeJS (-clj->js [value] (.valueOf value))
    IHash (-hash [value] (cljs-hash (.valueOf value)))
    IPrintWithWriter (-pr-writer [value writer _] (-write writer (.print value (readably?)))))
  (deftype Equality [] IEquiv (-equiv [_ other]))
  (deftype Keyed []
    ILookup (-lookup [_ key]) (-lookup [_ key fallback])
    IAssociative (-assoc [_ key value]) (-contains-key? [_ key])
    IFind (-find [_ key])
    IMap (-dissoc [_ key])
    ITransientAssociative (-assoc! [_ key value])
    ITransientMap (-dissoc! [_ key]))
  (def samples #js {:boxed (Boxed.) :equality (Equality.) :keyed (Keyed.)})`;

const methodsOf = (sample: object): string[] =>
  Object.entries(Object.getPrototypeOf(sample)).flatMap(([name, value]) => (typeof value === "function" ? [name] : []));

/** Makes boxed values known to Clojure's collections, so that `1` finds the key `1N`. */
export function extendProtocols({ boxed, equality, keyed }: Samples): void {
  Object.setPrototypeOf(Boxed.prototype, boxed);
  const value = (number: number, other: unknown): boolean =>
    other instanceof Boxed ? other.equiv(number) : number === other;
  for (const name of methodsOf(equality)) Object.defineProperty(Number.prototype, name, { value });
  // A small map looks for a number by identity, and so must be given the key that it holds.
  for (const map of [cljs("array-map"), cljs("transient", cljs("array-map"))]) {
    const prototype: Functions = Object.getPrototypeOf(map);
    const pairs = Object.keys(map).find((name) => Array.isArray(map[name]))!;
    for (const name of methodsOf(keyed).filter((name) => name in prototype)) {
      const original = prototype[name]!;
      prototype[name] = function (this: Record<string, unknown[]>, self, key, third) {
        const held =
          typeof key === "number" &&
          this[pairs]!.find((item, at) => at % 2 === 0 && item instanceof Boxed && item.equiv(key));
        return original.call(this, self, held || key, third);
      };
    }
  }
}
