/** The number `unscaled` × 10^-`scale`, as Java's BigDecimal holds it. */
export interface Scaled {
  unscaled: bigint;
  scale: number;
}

export const powerOfTen = (exponent: number): bigint => 10n ** BigInt(exponent);
export const magnitude = (whole: bigint): bigint => (whole < 0n ? -whole : whole);

export function parseDecimal(numeral: string): Scaled | undefined {
  const [, sign, whole, fraction = "", exponent = "0"] =
    /^([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([-+]?\d+))?$/i.exec(numeral) ?? [];
  if (sign === undefined) return undefined;
  return { unscaled: BigInt(sign + whole + fraction), scale: fraction.length - Number(exponent) };
}

/** The same number with at least so many digits after the point. */
export function padded(number: Scaled, scale: number): Scaled {
  return scale > number.scale ? { unscaled: number.unscaled * powerOfTen(scale - number.scale), scale } : number;
}

/** The digits with no exponent. */
export function plainText(number: Scaled): string {
  const { unscaled, scale } = padded(number, 0);
  const digits = String(magnitude(unscaled)).padStart(scale + 1, "0");
  return (unscaled < 0n ? "-" : "") + (scale ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits);
}

/** The number with the fewest digits that is this 32-bit float: 0.1, and not 0.10000000149011612. */
export function shortestFloat(float: number, leastDigits = 1): number {
  for (let digits = leastDigits; digits <= 9 && float !== 0; digits++) {
    const rounded = Number(float.toPrecision(digits));
    if (Math.fround(rounded) === float) return rounded;
  }
  return float;
}

export const printsPlainly = (double: number): boolean => Math.abs(double) >= 1e-3 && Math.abs(double) < 1e7;

/** A double as Java prints it: `2.0`, `1.0E7`. */
export function doubleText(double: number): string {
  if (!Number.isFinite(double)) return String(double);
  if (double === 0) return Object.is(double, -0) ? "-0.0" : "0.0";
  const [digits, exponent] = (printsPlainly(double) ? String(double) : double.toExponential()).split("e");
  return digits + (digits!.includes(".") ? "" : ".0") + (exponent ? `E${Number(exponent)}` : "");
}
