import { parseDecimal } from "../../../common/numerals.ts";
import { asDecimal } from "./arithmetic.ts";
import { Char, charOf } from "./characters.ts";
import { cljs, type Fn, type Functions, tableOf } from "./core.ts";
import { IllegalArgumentException, NumberFormatException, unsupported, wrongType } from "./exceptions.ts";
import {
  BIGINT,
  BigDecimal,
  BigInteger,
  compareNumbers,
  DECIMAL,
  DOUBLE,
  double,
  doubleOf,
  Float,
  fractionOf,
  inRadix,
  isInteger,
  isNumber,
  kindOf,
  LONG,
  type Num,
  numberOf,
  RATIO,
  Ratio,
  ratio,
  truncated,
  whole,
} from "./numbers.ts";

export const widths: Record<string, number> = { byte: 8, short: 16, int: 32, long: 64 };

function codeOf(value: unknown, name: string): bigint {
  if (value instanceof Char) return BigInt(value.value.charCodeAt(0));
  return Number.isNaN(value) ? 0n : truncated(numberOf(value, name));
}

function outOfRange(name: string, value: unknown): never {
  throw new IllegalArgumentException(`Value out of range for ${name}: ${value}`);
}

function checked(name: string): Fn {
  return (value) => {
    if ((value | 0) === value && widths[name]! >= 32) return value;
    const code = Math.abs(value) === Infinity ? outOfRange(name, value) : codeOf(value, name);
    return BigInt.asIntN(widths[name]!, code) === code ? whole(code) : outOfRange(name, value);
  };
}

/** Java's cast: a whole number loses its high bits, and a double stops at the greatest int or long. */
export function narrowed(value: unknown, name: string): Num {
  const bits = widths[name]!;
  const limit = 2n ** BigInt(Math.max(bits, 32) - 1);
  const isTooLarge = isNumber(value) && kindOf(value) === DOUBLE && Math.abs(Number(value)) >= limit;
  return whole(BigInt.asIntN(bits, isTooLarge ? (Number(value) > 0 ? limit - 1n : -limit) : codeOf(value, name)));
}

export const textOf = (value: unknown, name: string): string =>
  typeof value === "string" ? value : wrongType(name, "a string", value);

export function badNumber(text: string): never {
  throw new NumberFormatException(`For input string: "${text}"`);
}

export function parseWhole(text: string, bits: number, radix = 10): Num | undefined {
  // Java also reads the digits of other scripts.
  if (/[\p{Nd}--\d]/v.test(text)) unsupported(`only the digits 0 to 9 are read as a number, and "${text}" has others`);
  const value = inRadix(text, radix);
  return value !== undefined && BigInt.asIntN(bits, value) === value ? whole(value) : undefined;
}

export function parseDouble(text: string): Num | undefined {
  if (/^\s*[-+]?0x.*p/i.test(text)) unsupported(`the hexadecimal fraction ${text} cannot be read`);
  const numeral = /^[\0- ]*([-+]?(?:NaN|Infinity|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))(?:(?<![Ny])[fFdD])?[\0- ]*$/;
  const found = numeral.exec(text);
  return found ? double(Number(found[1])) : undefined;
}

export function bigdec(value: unknown): BigDecimal {
  if (typeof value !== "string" && kindOf(numberOf(value, "bigdec")) !== DOUBLE) return asDecimal(value as Num);
  const text = typeof value === "string" ? value : String(double(Number(value)));
  return new BigDecimal(parseDecimal(text) ?? badNumber(text));
}

export function bigint(value: unknown): Num {
  if (typeof value === "string") return new BigInteger(inRadix(value, 10) ?? badNumber(value));
  const [numerator, denominator] = fractionOf(numberOf(value, "bigint"));
  return new BigInteger(numerator / denominator);
}

const ofKind =
  (...kinds: number[]): Fn =>
  (value) =>
    isNumber(value) && kinds.includes(kindOf(value));
const isLong = ofKind(LONG);
const partOf =
  (name: string, at: number): Fn =>
  (value) =>
    value instanceof Ratio ? whole(value.value[at]!) : wrongType(name, "a ratio", value);

/** The functions of `clojure.core` that convert numbers and tell their kinds. */
export const casts: Functions = {
  ...tableOf("byte short int long", checked),
  ...tableOf(
    "unchecked-byte unchecked-short unchecked-int unchecked-long",
    (name) => (value) => narrowed(value, name.slice(10)),
  ),
  ...tableOf("double unchecked-double", (name) => (value) => double(doubleOf(value, name))),
  float(value) {
    const single = Math.fround(doubleOf(value, "float"));
    return Math.abs(single) === Infinity ? outOfRange("float", value) : new Float(single);
  },
  "unchecked-float": (value) => new Float(Math.fround(doubleOf(value, "unchecked-float"))),
  char(value) {
    const code = codeOf(value, "char");
    return code >= 0n && code <= 0xffffn ? charOf(String.fromCharCode(Number(code))) : outOfRange("char", value);
  },
  "unchecked-char": (value) => charOf(String.fromCharCode(Number(narrowed(value, "int")))),
  ...tableOf("int-array long-array double-array", (name) => (items, extra) => {
    if (extra !== undefined) unsupported(`${name} takes a size or a collection, and not both`);
    return cljs("to-array", isNumber(items) ? cljs("repeat", items, 0) : items).map(casts[name.slice(0, -6)]);
  }),
  num: (value) => numberOf(value, "num"),
  bigdec,
  bigint,
  biginteger: bigint,
  rationalize(value) {
    if (kindOf(numberOf(value, "rationalize")) <= RATIO) return value;
    const exact = ratio(...fractionOf(value));
    return isInteger(exact) ? bigint(exact) : exact;
  },
  numerator: partOf("numerator", 0),
  denominator: partOf("denominator", 1),
  "parse-long": (text) => parseWhole(textOf(text, "parse-long"), 64) ?? null,
  "parse-double": (text) => parseDouble(textOf(text, "parse-double")) ?? null,
  "number?": isNumber,
  "integer?": isInteger,
  "int?": isLong,
  "pos-int?": (value) => isLong(value) && compareNumbers(value, 0) > 0,
  "neg-int?": (value) => isLong(value) && compareNumbers(value, 0) < 0,
  "nat-int?": (value) => isLong(value) && compareNumbers(value, 0) >= 0,
  "ratio?": ofKind(RATIO),
  "decimal?": ofKind(DECIMAL),
  "rational?": ofKind(LONG, BIGINT, RATIO, DECIMAL),
  "float?": ofKind(DOUBLE),
  "double?": (value) => ofKind(DOUBLE)(value) && !(value instanceof Float),
  "char?": (value) => value instanceof Char,
  "NaN?": (value) => Number.isNaN(doubleOf(value, "NaN?")),
  "infinite?": (value) => Math.abs(doubleOf(value, "infinite?")) === Infinity,
};
