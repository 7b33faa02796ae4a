import {
  doubleText,
  magnitude,
  parseDecimal,
  printsPlainly,
  type Scaled,
  shortestFloat,
} from "../../../common/numerals.ts";
import { Boxed } from "./core.ts";
import { decimalText, type Fraction, fractionOfDecimal, roundToPrecision } from "./decimals.ts";
import { wrongType } from "./exceptions.ts";

/** An operation has the greater kind of its operands. */
export const LONG = 0;
export const BIGINT = 1;
export const RATIO = 2;
export const DECIMAL = 3;
export const DOUBLE = 4;

/** A JavaScript number is a long if it is a safe integer, and otherwise a double. Every other number is boxed. */
export type Num = number | BoxedNumber;

abstract class BoxedNumber<T = unknown> extends Boxed<T> {
  abstract readonly kind: number;
  /** It comes from a column, whose type may be Kirke's own choice, so it equals the same number of any kind. */
  inferred = false;

  override equiv(other: unknown): boolean {
    if (!isNumber(other)) return false;
    const alike = Math.max(this.kind, BIGINT) === Math.max(kindOf(other), BIGINT);
    return (alike || this.inferred || isInferred(other)) && compareNumbers(this, other) === 0;
  }
}

/** A long that is not a safe integer. */
export class Whole extends BoxedNumber<bigint> {
  readonly kind: number = LONG;

  override valueOf(): number {
    return Number(this.value);
  }
}

export class BigInteger extends Whole {
  override readonly kind = BIGINT;

  override print(): string {
    return `${this.value}N`;
  }
}

export class Ratio extends BoxedNumber<Fraction> {
  readonly kind = RATIO;

  /** Clojure goes by way of a decimal of 16 digits. */
  override valueOf(): number {
    return Number(decimalText(roundToPrecision(this.value, 0, { precision: 16, mode: "HALF_EVEN" })));
  }

  override toString(): string {
    return this.value.join("/");
  }
}

export class BigDecimal extends BoxedNumber<Scaled> {
  readonly kind = DECIMAL;
  #double: number | undefined;

  override valueOf(): number {
    this.#double ??= Number(`${this.value.unscaled}e${-this.value.scale}`);
    return this.#double;
  }

  override toString(): string {
    return decimalText(this.value);
  }

  override print(): string {
    return `${this}M`;
  }
}

/** A double that JavaScript would take for a whole number, or print in another way. */
class Double extends BoxedNumber<number> {
  readonly kind = DOUBLE;

  override toString(): string {
    return doubleText(this.value);
  }
}

export class Float extends Double {
  override toString(): string {
    // Java prints at least two digits.
    return doubleText(shortestFloat(this.value, 2));
  }
}

export const isNumber = (value: unknown): value is Num => typeof value === "number" || value instanceof BoxedNumber;
export const isInferred = (number: Num): boolean => typeof number !== "number" && number.inferred;
export const kindOf = (number: Num): number =>
  typeof number !== "number" ? number.kind : Number.isSafeInteger(number) ? LONG : DOUBLE;
export const fitsLong = (value: bigint): boolean => BigInt.asIntN(64, value) === value;

export const numberOf = (value: unknown, name: string): Num =>
  isNumber(value) ? value : wrongType(name, "numbers", value);
export const doubleOf = (value: unknown, name: string): number => Number(numberOf(value, name));

export function inferred(number: Num): Num {
  if (typeof number !== "number" && number.kind >= DECIMAL) number.inferred = true;
  return number;
}

/** A long, or a BigInt if it is too large for one. */
export function whole(value: bigint): Num {
  return Number.isSafeInteger(Number(value))
    ? Number(value)
    : fitsLong(value)
      ? new Whole(value)
      : new BigInteger(value);
}

export function double(value: number): Num {
  return Number.isInteger(value) || (Number.isFinite(value) && !printsPlainly(value)) ? new Double(value) : value;
}

export function ratio(numerator: bigint, denominator: bigint): Num {
  let [divisor, rest] = [magnitude(numerator), magnitude(denominator)];
  while (rest !== 0n) [divisor, rest] = [rest, divisor % rest];
  if (denominator < 0n) divisor = -divisor;
  return denominator === divisor ? whole(numerator / divisor) : new Ratio([numerator / divisor, denominator / divisor]);
}

/** The exact value of a number. A double counts as the digits that it prints. */
export function fractionOf(number: Num): Fraction {
  if (number instanceof Ratio) return number.value;
  if (number instanceof Whole) return [number.value, 1n];
  if (number instanceof BigDecimal) return fractionOfDecimal(number.value);
  if (kindOf(number) === LONG) return [BigInt(number as number), 1n];
  return fractionOfDecimal(parseDecimal(String(Number(number))) ?? wrongType("this", "a finite number", number));
}

/** A number with its fraction cut off. */
export function truncated(number: Num): bigint {
  if (kindOf(number) === DOUBLE && Number.isFinite(Number(number))) return BigInt(Math.trunc(Number(number)));
  const [numerator, denominator] = fractionOf(number);
  return numerator / denominator;
}

export const isInteger = (value: unknown): value is Num => isNumber(value) && kindOf(value) <= BIGINT;

/** The value of an argument that must be a whole number. */
export function integerOf(value: unknown, name: string): bigint {
  const fits =
    isInteger(value) || (isNumber(value) && isInferred(value) && fractionOf(value)[0] % fractionOf(value)[1] === 0n);
  return fits ? truncated(value) : wrongType(name, "whole numbers", value);
}

/** -1, 0 or 1, or NaN if either is that. */
export function compareNumbers(a: Num, b: Num): number {
  if ((typeof a === "number" && typeof b === "number") || kindOf(a) === DOUBLE || kindOf(b) === DOUBLE)
    return Number(a) < Number(b) ? -1 : Number(a) > Number(b) ? 1 : Number(a) === Number(b) ? 0 : NaN;
  if (a instanceof BigDecimal && b instanceof BigDecimal && a.value.scale === b.value.scale)
    return a.value.unscaled < b.value.unscaled ? -1 : Number(a.value.unscaled > b.value.unscaled);
  const [[p, q], [r, s]] = [fractionOf(a), fractionOf(b)];
  return Math.sign(Number(p * s - r * q));
}

/** The number that a literal of Clojure stands for. */
export function readNumber(literal: string): Num | undefined {
  const [, sign, digits, big] = /^([-+]?)(0x[\da-f]+|0[0-7]+|0|[1-9]\d*|\d\d?r[\da-z]+)(N?)$/i.exec(literal) ?? [];
  if (digits) {
    const [radix, rest] = digits.split(/r(.*)/i);
    const value = rest ? inRadix(rest, Number(radix)) : BigInt(digits.replace(/^0(?=\d)/, "0o"));
    if (value === undefined) return undefined;
    return big ? new BigInteger(sign === "-" ? -value : value) : whole(sign === "-" ? -value : value);
  }
  const [, numerator, denominator] = /^([-+]?\d+)\/(0*[1-9]\d*)$/.exec(literal) ?? [];
  if (numerator) return ratio(BigInt(numerator), BigInt(denominator!));
  const decimal = /^[-+]?\d.*M$|^[-+]?\d+[.eE]/.test(literal) && parseDecimal(literal.replace(/M$/, ""));
  if (!decimal) return undefined;
  return literal.endsWith("M") ? new BigDecimal(decimal) : double(Number(literal));
}

export function inRadix(text: string, radix: number): bigint | undefined {
  const digits = [...text.replace(/^[-+]/, "")].map((digit) => Number.parseInt(digit, radix));
  if (digits.length === 0 || digits.some(Number.isNaN)) return undefined;
  const value = digits.reduce((sum, digit) => sum * BigInt(radix) + BigInt(digit), 0n);
  return text.startsWith("-") ? -value : value;
}
