import { plainText } from "../../../common/numerals.ts";
import { arithmetic, over } from "./arithmetic.ts";
import { badNumber, bigdec, bigint, casts, narrowed, parseDouble, parseWhole, textOf, widths } from "./casts.ts";
import { Char, charOf } from "./characters.ts";
import { compare, equal } from "./comparison.ts";
import { cljs, type Fn, type Functions, tableOf, unboxed } from "./core.ts";
import { exactDecimal, nearScale, precisionOf, roundingModes, roundToScale } from "./decimals.ts";
import { ArithmeticException, unsupported, wrongType } from "./exceptions.ts";
import { format } from "./format.ts";
import { math } from "./math.ts";
import {
  BigDecimal,
  compareNumbers,
  DOUBLE,
  double,
  doubleOf,
  fractionOf,
  integerOf,
  isNumber,
  kindOf,
  whole,
} from "./numbers.ts";
import { compile, Pattern } from "./regex.ts";
import { sequences } from "./sequences.ts";
import { clojureString, show, stringMethods, whitespace } from "./strings.ts";

const modeOf = (mode: unknown): string => (typeof mode === "number" ? roundingModes[mode] : mode) as string;

/** `new BigDecimal(0.1)` has every digit of the binary value. */
function newBigDecimal(value: unknown): BigDecimal {
  if (!isNumber(value) || kindOf(value) !== DOUBLE || !Number.isFinite(Number(value))) return bigdec(value);
  let [numerator, denominator] = [Number(value), 1n];
  for (; !Number.isInteger(numerator); denominator *= 2n) numerator *= 2;
  return new BigDecimal(exactDecimal([BigInt(numerator), denominator], 0)!);
}

function wholeClass(type: string, parser: string): Record<string, unknown> {
  const bits = widths[type]!;
  const parse: Fn = (text, radix) =>
    parseWhole(textOf(text ?? badNumber("null"), parser), bits, radix) ?? badNumber(text);
  const convert: Fn = (value, radix) => (isNumber(value) ? casts[type]!(value) : parse(value, radix));
  const unsigned =
    (radix: number): Fn =>
    (value) =>
      BigInt.asUintN(bits, integerOf(casts[type]!(value), type)).toString(radix);
  return {
    [parser]: parse,
    valueOf: convert,
    new: convert,
    toString: (value: unknown, radix = 10) => integerOf(value, "toString").toString(radix),
    toHexString: unsigned(16),
    toBinaryString: unsigned(2),
    MAX_VALUE: whole(2n ** BigInt(bits - 1) - 1n),
    MIN_VALUE: whole(-(2n ** BigInt(bits - 1))),
  };
}

const toDouble: Fn = (value) =>
  isNumber(value) ? double(Number(value)) : (parseDouble(textOf(value, "parseDouble")) ?? badNumber(value));
const charText = (value: unknown): string =>
  value instanceof Char ? String(value) : wrongType("Character", "a character", value);
const charTest =
  (pattern: RegExp): Fn =>
  (char) =>
    pattern.test(charText(char));
const charCase =
  (change: (text: string) => string): Fn =>
  (char) =>
    change(charText(char)).length === 1 ? charOf(change(char.value)) : char;
const parseBoolean: Fn = (text) => String(text).toLowerCase() === "true";

/** The static members of the Java classes that there are. `new` is the constructor. */
const classes: Record<string, Record<string, unknown>> = {
  Math: math,
  Long: wholeClass("long", "parseLong"),
  Integer: wholeClass("int", "parseInt"),
  Double: {
    ...tableOf("parseDouble valueOf new", () => toDouble),
    isNaN: casts["NaN?"],
    isInfinite: casts["infinite?"],
    MAX_VALUE: double(Number.MAX_VALUE),
    POSITIVE_INFINITY: Infinity,
    NEGATIVE_INFINITY: -Infinity,
    NaN,
  },
  Float: { parseFloat: (text: unknown) => casts["unchecked-float"]!(toDouble(text)) },
  Boolean: { parseBoolean, valueOf: parseBoolean },
  BigInteger: {
    new: (text: unknown, radix?: number) =>
      bigint(radix ? parseWhole(textOf(text, "BigInteger"), 2 ** 20, radix) : text),
    valueOf: bigint,
  },
  BigDecimal: {
    new: (value: unknown, context?: unknown) =>
      context ? unsupported("use with-precision for a MathContext") : newBigDecimal(value),
    valueOf: (value: unknown, scale?: number) =>
      scale === undefined ? bigdec(value) : new BigDecimal({ unscaled: integerOf(value, "valueOf"), scale }),
    ZERO: bigdec(0),
    ONE: bigdec(1),
    TEN: bigdec(10),
    ...Object.fromEntries(roundingModes.map((mode, number) => [`ROUND_${mode}`, number])),
  },
  RoundingMode: Object.fromEntries(roundingModes.map((mode) => [mode, mode])),
  String: {
    valueOf: (value: unknown) => (value === null ? "null" : show(value)),
    join: clojureString.join,
    format: (template: unknown, values: unknown) => format(textOf(template, "format"), cljs("to-array", values)),
  },
  Character: {
    isDigit: charTest(/\p{Nd}/u),
    isLetter: charTest(/\p{L}/u),
    isLetterOrDigit: charTest(/[\p{L}\p{Nd}]/u),
    isUpperCase: charTest(/\p{Uppercase}/u),
    isLowerCase: charTest(/\p{Lowercase}/u),
    isWhitespace: charTest(whitespace),
    toUpperCase: charCase((text) => text.toUpperCase()),
    toLowerCase: charCase((text) => text.toLowerCase()),
  },
  Pattern: {
    compile: (text: unknown, flags?: unknown) =>
      flags ? unsupported("write a regex's flags in it, as in (?i)") : compile(textOf(text, "compile")),
    quote: (text: unknown) => `\\Q${textOf(text, "quote").replaceAll("\\E", "\\E\\\\E\\Q")}\\E`,
  },
  System: {
    currentTimeMillis: Date.now,
    getenv: (name: unknown) => process.env[textOf(name, "getenv")] ?? null,
  },
  UUID: {
    randomUUID: () => cljs("random-uuid"),
    fromString: (text: unknown) => cljs("parse-uuid", text) ?? wrongType("fromString", "a UUID", text),
  },
  Date: {
    new: (millis: unknown = Date.now(), month?: unknown) =>
      month === undefined ? new Date(doubleOf(millis, "Date")) : unsupported("Date takes only milliseconds"),
  },
};

/** What a symbol such as `Math/PI` or `BigDecimal.` stands for. */
export function staticMember(symbol: string): unknown {
  const [, name = "", member = "new"] = /^(\w+)(?:\/(\w+)|\.)$/.exec(symbol) ?? [];
  return Object.hasOwn(classes, name) && Object.hasOwn(classes[name]!, member) ? classes[name]![member] : undefined;
}

const withOne =
  (name: string): Fn =>
  (a, b, context) =>
    context ? unsupported("use with-precision for a MathContext") : arithmetic[name]!(a, b);

const numberMethods: Functions = {
  ...tableOf("byteValue shortValue intValue longValue", (name) => (number) => narrowed(number, name.slice(0, -5))),
  doubleValue: casts.double!,
  floatValue: casts["unchecked-float"]!,
  isNaN: casts["NaN?"]!,
  add: withOne("+'"),
  subtract: withOne("-'"),
  multiply: withOne("*'"),
  negate: arithmetic["-'"]!,
  abs: arithmetic.abs!,
  signum: (number) => compareNumbers(number, 0),
};

const decimalMethods: Functions = {
  ...numberMethods,
  scale: ({ value }) => value.scale,
  precision: ({ value }) => precisionOf(value.unscaled),
  toPlainString: ({ value }) => plainText(value),
  stripTrailingZeros: ({ value }) => new BigDecimal(nearScale(value, -Infinity)),
  setScale: (decimal, scale, mode = "UNNECESSARY") =>
    new BigDecimal(roundToScale(fractionOf(decimal), scale, modeOf(mode))),
  divide(decimal, divisor, ...rest) {
    if (rest.length === 0) return arithmetic["/"]!(decimal, divisor);
    if (arithmetic["zero?"]!(divisor)) throw new ArithmeticException("/ by zero");
    const quotient = over.onFractions(fractionOf(decimal), fractionOf(divisor));
    return new BigDecimal(roundToScale(quotient, rest.length > 1 ? rest[0] : decimal.value.scale, modeOf(rest.at(-1))));
  },
};

const positionsOf = (items: unknown, item: unknown): boolean[] =>
  cljs("to-array", items).map((other: unknown) => equal(other, item));

const collectionMethods: Functions = {
  size: (items) => cljs("count", items),
  isEmpty: (items) => cljs("empty?", items),
  get: (items, key) => sequences[cljs("sequential?", items) ? "nth" : "get"]!(items, key),
  containsKey: sequences["contains?"]!,
  contains: (items, item) => positionsOf(items, item).includes(true),
  indexOf: (items, item) => positionsOf(items, item).indexOf(true),
  lastIndexOf: (items, item) => positionsOf(items, item).lastIndexOf(true),
};

const errorMethods: Functions = { getMessage: ({ message }) => message, getCause: ({ cause }) => cause ?? null };
const patternMethods: Functions = { pattern: show, split: (pattern, text, limit = 0) => pattern.split(text, limit) };

const objectMethods: Functions = {
  // Only JavaScript's takes a radix.
  toString: (value: unknown, ...radix: number[]) =>
    radix.length > 0 ? (unboxed(value) as number).toString(...radix) : show(value),
  equals: (a, b) => equal(a, b) && (!isNumber(a) || cljs("pr-str", a) === cljs("pr-str", b)),
  compareTo: compare,
};

function methodsOf(target: unknown): Functions {
  if (typeof target === "string") return stringMethods;
  if (isNumber(target)) return target instanceof BigDecimal ? decimalMethods : numberMethods;
  if (target instanceof Pattern) return patternMethods;
  if (target instanceof Error) return errorMethods;
  return cljs("coll?", target) ? collectionMethods : {};
}

/** The function for `.name`. Where Java has no such method, one of JavaScript's is called. */
export function method(name: string): Fn {
  return (target, ...args) => {
    if (target === null) wrongType(`.${name}`, "an object", target);
    const methods = [methodsOf(target), objectMethods].find((table) => Object.hasOwn(table, name));
    if (methods) return methods[name]!(target, ...args);
    const host = unboxed(target) as Functions;
    if (typeof host[name] === "function") return host[name](...args.map(unboxed)) ?? null;
    return unsupported(`the method .${name} is not supported on ${cljs("pr-str", target).slice(0, 60)}`);
  };
}
