/** A function that Clojure code calls. It checks its own arguments, which can be anything. */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type Fn = (...args: any[]) => any;
export type Functions = Record<string, Fn>;

/** ClojureScript's own `clojure.core`, filled in when the interpreter starts. */
export const core: Functions = {};

/** Calls a function of `clojure.core`. */
// biome-ignore lint/suspicious/noExplicitAny: Clojure's values have no static types
export const cljs = (name: string, ...args: unknown[]): any => core[name]!(...args);

/** Calls anything that Clojure can call, such as a keyword or a set. */
// biome-ignore lint/suspicious/noExplicitAny: as above
export const invoke = (callable: Fn, ...args: unknown[]): any => callable.call(null, ...args);

export const isTruthy = (value: unknown): boolean => value !== false && value !== null && value !== undefined;

/** A value of the JVM that JavaScript has no primitive for. Clojure's protocols call these methods. */
export class Boxed<T = unknown> {
  readonly value: T;

  constructor(value: T) {
    this.value = value;
  }

  equiv(other: unknown): boolean {
    return other === this;
  }

  /** The nearest JavaScript value, which is also what is hashed. */
  valueOf(): unknown {
    return this.value;
  }

  toString(): string {
    return String(this.value);
  }

  toJSON(): unknown {
    return this.valueOf();
  }

  print(_readably: boolean): string {
    return this.toString();
  }
}

export const unboxed = (value: unknown): unknown => (value instanceof Boxed ? value.valueOf() : value);

/** How `apply` calls a function with a sequence that may be too long for JavaScript's stack. */
export const appliers = new WeakMap<Fn, (args: unknown) => unknown>();

/** A function of any number of arguments. */
export function variadic(run: (args: unknown[]) => unknown): Fn {
  const fn: Fn = (...args) => run(args);
  appliers.set(fn, (args) => run(cljs("to-array", args)));
  return fn;
}

/** A table of functions that are made in the same way. */
export const tableOf = (names: string, make: (name: string) => Fn): Functions =>
  Object.fromEntries(names.split(/\s+/).map((name) => [name, make(name)]));
