import { padded, type Scaled } from "../../../common/numerals.ts";
import { type Fn, type Functions, tableOf, variadic } from "./core.ts";
import { exactDecimal, type Fraction, fractionOfDecimal, type MathContext, roundToPrecision } from "./decimals.ts";
import { ArithmeticException } from "./exceptions.ts";
import {
  BigDecimal,
  BigInteger,
  compareNumbers,
  DECIMAL,
  DOUBLE,
  double,
  fitsLong,
  fractionOf,
  inferred,
  integerOf,
  isInferred,
  isInteger,
  kindOf,
  LONG,
  type Num,
  numberOf,
  ratio,
  truncated,
  whole,
} from "./numbers.ts";

interface Operation {
  onDoubles(a: number, b: number): number;
  onFractions(a: Fraction, b: Fraction): Fraction;
  /** The scale that BigDecimal prefers for the result. */
  scale(a: number, b: number): number;
  divides?: boolean;
}

const plus: Operation = {
  onDoubles: (a, b) => a + b,
  onFractions: ([p, q], [r, s]) => [p * s + r * q, q * s],
  scale: Math.max,
};
const minus: Operation = {
  ...plus,
  onDoubles: (a, b) => a - b,
  onFractions: (a, [r, s]) => plus.onFractions(a, [-r, s]),
};
const times: Operation = {
  onDoubles: (a, b) => a * b,
  onFractions: ([p, q], [r, s]) => [p * r, q * s],
  scale: (a, b) => a + b,
};
export const over: Operation = {
  onDoubles: (a, b) => a / b,
  onFractions: ([p, q], [r, s]) => (r < 0n ? [-p * s, -q * r] : [p * s, q * r]),
  scale: (a, b) => a - b,
  divides: true,
};
const quotient: Operation = {
  ...over,
  onDoubles: (a, b) => Math.trunc(a / b) + 0,
  onFractions: ([p, q], [r, s]) => [(p * s) / (q * r), 1n],
};

/** What `with-precision` has set. */
let context: MathContext | undefined;

function decimalOf(fraction: Fraction, scale: number): Scaled | undefined {
  return context ? roundToPrecision(fraction, scale, context) : exactDecimal(fraction, scale);
}

function endless(): never {
  throw new ArithmeticException("Non-terminating decimal expansion; no exact representable decimal result.");
}

/** A number that is not a double as a decimal. */
export function asDecimal(number: Num): BigDecimal {
  if (number instanceof BigDecimal) return number;
  if (isInteger(number)) return new BigDecimal({ unscaled: truncated(number), scale: 0 });
  return new BigDecimal(decimalOf(fractionOf(number), 0) ?? endless());
}

function onDecimals(operation: Operation, a: Num, b: Num): Num {
  const [x, y] = [asDecimal(a).value, asDecimal(b).value];
  const scale = operation.scale(x.scale, y.scale);
  if (!context && operation === times) return new BigDecimal({ unscaled: x.unscaled * y.unscaled, scale });
  if (!context && !operation.divides) {
    const [p, r] = [padded(x, scale).unscaled, padded(y, scale).unscaled];
    return new BigDecimal({ unscaled: operation === plus ? p + r : p - r, scale });
  }
  const result = decimalOf(operation.onFractions(fractionOfDecimal(x), fractionOfDecimal(y)), scale);
  if (result) return new BigDecimal(result);
  return isInferred(a) || isInferred(b) ? double(Number(a) / Number(b)) : endless();
}

/** With `promotes`, a long that overflows becomes a BigInt. */
function operate(operation: Operation, a: Num, b: Num, promotes = false): Num {
  if (operation.divides && compareNumbers(b, 0) === 0) throw new ArithmeticException("Divide by zero");
  const kind = Math.max(kindOf(a), kindOf(b));
  if (kind === LONG && !operation.divides && typeof a === "number" && typeof b === "number") {
    const result = operation.onDoubles(a, b);
    if (Number.isSafeInteger(result)) return result + 0;
  }
  if (kind >= DECIMAL) {
    const result = kind === DOUBLE ? double(operation.onDoubles(Number(a), Number(b))) : onDecimals(operation, a, b);
    return isInferred(a) || isInferred(b) ? inferred(result) : result;
  }
  const [numerator, denominator] = operation.onFractions(fractionOf(a), fractionOf(b));
  if (kind !== LONG && numerator % denominator === 0n) return new BigInteger(numerator / denominator);
  if (kind === LONG && !operation.divides && !promotes && !fitsLong(numerator))
    throw new ArithmeticException("long overflow");
  return ratio(numerator, denominator);
}

export const add = (a: Num, b: Num): Num => operate(plus, a, b);
const negate = (number: Num, promotes = false): Num => operate(times, number, -1, promotes);
const remainder = (a: Num, b: Num): Num => operate(minus, a, operate(times, operate(quotient, a, b), b));

function modulus(a: Num, b: Num): Num {
  const rest = remainder(a, b);
  return compareNumbers(rest, 0) === 0 || compareNumbers(a, 0) > 0 === compareNumbers(b, 0) > 0 ? rest : add(rest, b);
}

function folding(name: string, operation: Operation, unit: number): Fn {
  const promotes = name.endsWith("'");
  return variadic((operands) => {
    if (operands.length === 0 && (operation === plus || operation === times)) return unit;
    let result = numberOf(operands[0], name);
    if (operands.length === 1 && operation === minus) return negate(result, promotes);
    if (operands.length === 1 && operation === over) return operate(over, 1, result);
    for (let at = 1; at < operands.length; at++)
      result = operate(operation, result, numberOf(operands[at], name), promotes);
    return result;
  });
}

const ordered = (name: string, holds: (order: number) => boolean): Fn =>
  variadic((operands) =>
    operands.every(
      (operand, at) => at === 0 || holds(compareNumbers(numberOf(operands[at - 1], name), numberOf(operand, name))),
    ),
  );

/** Of equal numbers the last wins, and NaN wins over all. */
const extreme = (name: string, sign: number): Fn =>
  variadic((operands) =>
    operands.reduce((a, b) => {
      const order = compareNumbers(numberOf(a, name), numberOf(b, name));
      return Number.isNaN(order) ? NaN : order === sign ? a : b;
    }),
  );

const binary =
  (name: string, run: (a: Num, b: Num) => Num): Fn =>
  (a, b) =>
    run(numberOf(a, name), numberOf(b, name));

const onBits: Record<string, (a: bigint, b: bigint) => bigint> = {
  "bit-and": (a, b) => a & b,
  "bit-or": (a, b) => a | b,
  "bit-xor": (a, b) => a ^ b,
  "bit-and-not": (a, b) => a & ~b,
  "bit-shift-left": (a, b) => a << (b & 63n),
  "bit-shift-right": (a, b) => a >> (b & 63n),
  "unsigned-bit-shift-right": (a, b) => BigInt.asUintN(64, a) >> (b & 63n),
  "bit-set": (a, b) => a | (1n << (b & 63n)),
  "bit-clear": (a, b) => a & ~(1n << (b & 63n)),
  "bit-flip": (a, b) => a ^ (1n << (b & 63n)),
};
const wrapped = (value: bigint, bits = 64): Num => whole(BigInt.asIntN(bits, value));

/** Arithmetic that wraps around, on longs or, for a name that ends in `-int`, on ints. */
function unchecked(name: string): Fn {
  const verb = name.split("-")[1]!;
  const operation = { add: plus, inc: plus, subtract: minus, dec: minus, divide: quotient }[verb] ?? times;
  return (a, b = verb === "negate" ? -1 : 1) => {
    const result = operate(operation, numberOf(a, name), numberOf(b, name), true);
    if (name.endsWith("-int")) return wrapped(truncated(result), 32);
    return kindOf(a) === LONG && kindOf(b) === LONG ? wrapped(truncated(result)) : result;
  };
}

export const arithmetic: Functions = {
  ...tableOf("+ +'", (name) => folding(name, plus, 0)),
  ...tableOf("- -'", (name) => folding(name, minus, 0)),
  ...tableOf("* *'", (name) => folding(name, times, 1)),
  "/": folding("/", over, 1),
  ...tableOf("inc inc' dec dec'", (name) => {
    const [operation, promotes] = [name.startsWith("inc") ? plus : minus, name.endsWith("'")];
    return (number) => operate(operation, numberOf(number, name), 1, promotes);
  }),
  quot: binary("quot", (a, b) => operate(quotient, a, b)),
  rem: binary("rem", remainder),
  mod: binary("mod", modulus),
  abs(given) {
    const number = numberOf(given, "abs");
    return compareNumbers(number, 0) < 0 || Object.is(Number(number), -0) ? negate(number) : operate(times, number, 1);
  },
  "<": ordered("<", (order) => order < 0),
  "<=": ordered("<=", (order) => order <= 0),
  ">": ordered(">", (order) => order > 0),
  ">=": ordered(">=", (order) => order >= 0),
  "==": ordered("==", (order) => order === 0),
  max: extreme("max", 1),
  min: extreme("min", -1),
  "zero?": (number) => compareNumbers(numberOf(number, "zero?"), 0) === 0,
  "pos?": (number) => compareNumbers(numberOf(number, "pos?"), 0) > 0,
  "neg?": (number) => compareNumbers(numberOf(number, "neg?"), 0) < 0,
  "even?": (number) => integerOf(number, "even?") % 2n === 0n,
  "odd?": (number) => integerOf(number, "odd?") % 2n !== 0n,
  ...tableOf(Object.keys(onBits).join(" "), (name) =>
    variadic((operands) => wrapped(operands.map((operand) => integerOf(operand, name)).reduce(onBits[name]!))),
  ),
  "bit-not": (number) => wrapped(~integerOf(number, "bit-not")),
  "bit-test": (number, bit) => ((integerOf(number, "bit-test") >> (integerOf(bit, "bit-test") & 63n)) & 1n) === 1n,
  ...tableOf(
    `unchecked-add unchecked-subtract unchecked-multiply unchecked-inc unchecked-dec unchecked-negate unchecked-add-int
    unchecked-subtract-int unchecked-multiply-int unchecked-inc-int unchecked-dec-int unchecked-negate-int unchecked-divide-int`,
    unchecked,
  ),
  "with-precision*"(precision, mode, body) {
    const before = context;
    context = precision === 0 ? undefined : { precision: Number(integerOf(precision, "with-precision")), mode };
    try {
      return body();
    } finally {
      context = before;
    }
  },
};
