import { arithmetic } from "./arithmetic.ts";
import { narrowed } from "./casts.ts";
import { type Fn, type Functions, tableOf } from "./core.ts";
import { double, doubleOf, integerOf, type Num, whole } from "./numbers.ts";

const onDoubles =
  (name: string, run: (...values: number[]) => number): Fn =>
  (...args) =>
    double(run(...args.map((value) => doubleOf(value, name))));

const onLongs =
  (name: string, run: Fn): Fn =>
  (...args) =>
    run(...args.map((value) => whole(integerOf(value, name))));

const { "+": plus, "-": minus, "*": times, "/": over, mod } = arithmetic;

/** The static members of Java's Math. */
export const math: Record<string, Fn | Num> = {
  ...tableOf(
    "sqrt cbrt pow exp expm1 log log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh hypot floor ceil random",
    (name) => onDoubles(name, (Math as unknown as Functions)[name]!),
  ),
  signum: onDoubles("signum", Math.sign),
  rint: onDoubles("rint", (value) => (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value))),
  toRadians: onDoubles("toRadians", (degrees) => degrees * (Math.PI / 180)),
  toDegrees: onDoubles("toDegrees", (radians) => radians * (180 / Math.PI)),
  round: (value) => narrowed(onDoubles("round", Math.round)(value), "long"),
  ...tableOf("abs max min", (name) => arithmetic[name]!),
  addExact: onLongs("addExact", plus!),
  subtractExact: onLongs("subtractExact", minus!),
  multiplyExact: onLongs("multiplyExact", times!),
  floorMod: onLongs("floorMod", mod!),
  floorDiv: onLongs("floorDiv", (a, b) => over!(minus!(a, mod!(a, b)), b)),
  PI: Math.PI,
  E: Math.E,
};

/** `clojure.math`, which has the same under Clojure's names. */
export const clojureMath = Object.fromEntries(
  Object.entries(math).map(([name, value]) => [
    name.replace(/(?<=[a-z])[A-Z]/g, (letter) => `-${letter.toLowerCase()}`),
    value,
  ]),
);
