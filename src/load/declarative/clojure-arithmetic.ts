import { Decimal } from "../../graph/decimal.ts";

type Operator = (...operands: unknown[]) => unknown;
type Step = <N extends number | bigint>(a: N, b: N) => number | bigint;

function numberOf(operand: unknown, name: string): number | bigint {
  if (typeof operand === "number" || typeof operand === "bigint") return operand;
  if (operand instanceof BigInt) return operand.valueOf();
  if (operand instanceof Decimal) throw new RangeError(`${name} would round ${operand}, which needs SQL logic`);
  const shown = typeof operand === "string" ? JSON.stringify(operand) : String(operand ?? "nil");
  throw new TypeError(`${name} takes numbers, but was given ${shown.slice(0, 60)}`);
}

const isWhole = (number: number | bigint): boolean => typeof number === "bigint" || Number.isSafeInteger(number);

/**
 * Arithmetic as in Clojure. ClojureScript's own joins text, takes nil for 0 and rounds whole numbers past 2^53, all
 * without a word. `box` gives the object that stands for such a whole number.
 */
export function checkedArithmetic(box: (whole: bigint) => object): Record<string, Operator> {
  function apply(name: string, step: Step, a: number | bigint, b: number | bigint): number | bigint {
    if (typeof a === "number" && typeof b === "number") {
      if (name === "/" && b === 0) throw new RangeError("divide by zero");
      const result = step(a, b);
      if (name === "/" || Number.isSafeInteger(result) || !isWhole(a) || !isWhole(b)) return result;
    }
    if (!isWhole(a) || !isWhole(b) || (name === "/" && BigInt(a) % BigInt(b) !== 0n)) {
      throw new RangeError(`(${name} ${a} ${b}) would round, and needs SQL logic`);
    }
    const whole = step(BigInt(a), BigInt(b));
    return Number.isSafeInteger(Number(whole)) ? Number(whole) : whole;
  }

  const operator =
    (name: string, unit: number, step: Step): Operator =>
    (...operands) => {
      let at = operands.length > 1 ? 1 : 0;
      let result = at ? numberOf(operands[0], name) : unit;
      for (; at < operands.length; at++) result = apply(name, step, result, numberOf(operands[at], name));
      return typeof result === "bigint" ? box(result) : result;
    };
  const add = operator("+", 0, (a, b) => (a as number) + (b as number));
  return {
    "+": add,
    "-": operator("-", 0, (a, b) => a - b),
    "*": operator("*", 1, (a, b) => a * b),
    "/": operator("/", 1, (a, b) => a / b),
    inc: (number) => add(numberOf(number, "inc"), 1),
    dec: (number) => add(numberOf(number, "dec"), -1),
  };
}
