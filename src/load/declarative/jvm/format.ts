import { magnitude, plainText } from "../../../common/numerals.ts";
import { Char } from "./characters.ts";
import { isTruthy } from "./core.ts";
import { precisionOf, roundToPrecision, roundToScale } from "./decimals.ts";
import { IllegalArgumentException, unsupported, wrongType } from "./exceptions.ts";
import { BIGINT, compareNumbers, DECIMAL, fractionOf, integerOf, isNumber, kindOf, type Num } from "./numbers.ts";
import { show } from "./strings.ts";

interface Specifier {
  text: string;
  flags: string;
  width: number;
  precision: number | undefined;
  conversion: string;
}

/** The flags that each conversion takes. */
const flagsOf: Record<string, string> = {
  s: "-",
  b: "-",
  c: "-",
  d: "-+ 0,(",
  x: "-0#",
  o: "-0#",
  f: "-+ 0,(",
  e: "-+ 0(",
};

function signed(digits: string, negative: boolean, { flags, width }: Specifier, prefix = ""): string {
  const grouped = flags.includes(",")
    ? digits.replace(/^\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","))
    : digits;
  const [start, end = ""] = negative ? (flags.includes("(") ? "()" : "-") : [(/[+ ]/.exec(flags)?.[0] ?? "") + prefix];
  return start + (grouped + end).padStart(flags.includes("0") ? width - start!.length : 0, "0");
}

function wholeText(value: unknown, specifier: Specifier): string {
  const { text, conversion, flags } = specifier;
  const whole = integerOf(value, text);
  if (conversion === "d") return signed(String(magnitude(whole)), whole < 0n, specifier);
  // A negative long is written in two's complement.
  const bits = kindOf(value as Num) === BIGINT ? whole : BigInt.asUintN(64, whole);
  const prefix = flags.includes("#") ? (conversion === "x" ? "0x" : "0") : "";
  return signed(magnitude(bits).toString(conversion === "x" ? 16 : 8), bits < 0n, specifier, prefix);
}

/** Java rounds the digits that a double prints, half up, and not its binary value. */
function fractionText(value: unknown, specifier: Specifier): string {
  const { text, conversion, flags, precision = 6 } = specifier;
  if (!isNumber(value) || kindOf(value) < DECIMAL) wrongType(text, "a double or a decimal", value);
  if (Number.isNaN(value)) return "NaN";
  const negative = compareNumbers(value, 0) < 0 || Object.is(Number(value), -0);
  if (value === Infinity || value === -Infinity)
    return signed("Infinity", negative, { ...specifier, flags: flags.replace("0", "") });
  const [numerator, denominator] = fractionOf(value);
  const size = [magnitude(numerator), denominator] as const;
  if (conversion === "f") return signed(plainText(roundToScale(size, precision, "HALF_UP")), negative, specifier);
  const { unscaled, scale } = roundToPrecision(size, 0, { precision: precision + 1, mode: "HALF_UP" });
  const exponent = precisionOf(unscaled) - 1 - scale;
  const digits = plainText({ unscaled: BigInt(String(unscaled).padEnd(precision + 1, "0")), scale: precision });
  const power = `e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
  return signed(digits + power, negative, specifier);
}

function convert(value: unknown, specifier: Specifier): string {
  const { text, conversion, precision } = specifier;
  if (conversion === "b") return String(isTruthy(value)).slice(0, precision);
  if (value === null) return "null".slice(0, precision);
  if (conversion === "s") return show(value).slice(0, precision);
  if (conversion === "c") return value instanceof Char ? String(value) : wrongType(text, "a character", value);
  return "fe".includes(conversion) ? fractionText(value, specifier) : wholeText(value, specifier);
}

/** Java's `String.format`, in the root locale. */
export function format(template: string, values: readonly unknown[]): string {
  let [next, last] = [0, -1];
  const specifiers = /%(?:(\d+)\$)?([-#+ 0,(<]*)(\d*)(?:\.(\d+))?(.?)/gs;
  return template.replace(specifiers, (text, position, given: string, width, digits, letter: string) => {
    if (text === "%%" || text === "%n") return text === "%%" ? "%" : "\n";
    const conversion = "SBCXE".includes(letter) ? letter.toLowerCase() : letter;
    const flags = given.replace("<", "");
    const fits =
      Object.hasOwn(flagsOf, conversion) &&
      [...flags].every((flag) => flagsOf[conversion]!.includes(flag)) &&
      (width || !/[-0]/.test(flags)) &&
      !(flags.includes("-") && flags.includes("0")) &&
      !(digits && "dxoc".includes(conversion));
    if (!fits) unsupported(`format does not support ${text}`);
    if (!given.includes("<")) last = position ? position - 1 : next++;
    if (last < 0 || last >= values.length) throw new IllegalArgumentException(`format has no value for ${text}`);
    const precision = digits === undefined ? undefined : Number(digits);
    const result = convert(values[last], { text, flags, width: Number(width), precision, conversion });
    const cased = letter === conversion ? result : result.toUpperCase();
    return flags.includes("-") ? cased.padEnd(Number(width)) : cased.padStart(Number(width));
  });
}
