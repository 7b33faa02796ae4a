import { magnitude, padded, plainText, powerOfTen, type Scaled } from "../../../common/numerals.ts";
import { ArithmeticException, IllegalArgumentException } from "./exceptions.ts";

/** Java's rounding modes, in the order of BigDecimal's `ROUND_` constants. */
export const roundingModes = ["UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN", "UNNECESSARY"];

export interface MathContext {
  precision: number;
  mode: string;
}

/** A numerator and a positive denominator. */
export type Fraction = readonly [bigint, bigint];

export const precisionOf = (whole: bigint): number => String(magnitude(whole)).length;

export function fractionOfDecimal(number: Scaled): Fraction {
  const { unscaled, scale } = padded(number, 0);
  return [unscaled, powerOfTen(scale)];
}

/** A fraction with so many digits after the point. */
export function roundToScale([numerator, denominator]: Fraction, scale: number, mode: string): Scaled {
  if (!roundingModes.includes(mode)) throw new IllegalArgumentException(`${mode} is not a rounding mode`);
  const top = numerator * powerOfTen(Math.max(scale, 0));
  const bottom = denominator * powerOfTen(Math.max(-scale, 0));
  const [whole, twice] = [top / bottom, 2n * magnitude(top % bottom)];
  if (twice === 0n) return { unscaled: whole, scale };
  if (mode === "UNNECESSARY") throw new ArithmeticException("Rounding necessary");
  const away = {
    UP: true,
    CEILING: top > 0n,
    FLOOR: top < 0n,
    HALF_UP: twice >= bottom,
    HALF_DOWN: twice > bottom,
    HALF_EVEN: twice > bottom || (twice === bottom && whole % 2n !== 0n),
  }[mode];
  return { unscaled: away ? whole + (top < 0n ? -1n : 1n) : whole, scale };
}

/** The same number at the scale that is nearest to `preferred`. */
export function nearScale(number: Scaled, preferred: number): Scaled {
  if (number.unscaled === 0n) return { unscaled: 0n, scale: Number.isFinite(preferred) ? preferred : 0 };
  let { unscaled, scale } = padded(number, preferred);
  for (; scale > preferred && unscaled % 10n === 0n; scale--) unscaled /= 10n;
  return { unscaled, scale };
}

/** A fraction as a decimal, if its digits end. */
export function exactDecimal(fraction: Fraction, preferred: number): Scaled | undefined {
  const enough = fraction[1].toString(2).length;
  if ((fraction[0] * powerOfTen(enough)) % fraction[1] !== 0n) return undefined;
  return nearScale(roundToScale(fraction, enough, "DOWN"), preferred);
}

/** A fraction with at most so many significant digits. One that needs no rounding stays near the `preferred` scale. */
export function roundToPrecision(fraction: Fraction, preferred: number, { precision, mode }: MathContext): Scaled {
  const exact = exactDecimal(fraction, preferred);
  if (exact && precisionOf(exact.unscaled) <= precision) return exact;
  let scale = precision - precisionOf(fraction[0]) + precisionOf(fraction[1]);
  if (precisionOf(roundToScale(fraction, scale, "DOWN").unscaled) > precision) scale--;
  const rounded = roundToScale(fraction, scale, mode);
  return precisionOf(rounded.unscaled) > precision ? { unscaled: rounded.unscaled / 10n, scale: scale - 1 } : rounded;
}

/** As `BigDecimal.toString` writes it. */
export function decimalText(number: Scaled): string {
  const places = precisionOf(number.unscaled) - 1;
  const exponent = places - number.scale;
  if (number.scale >= 0 && exponent >= -6) return plainText(number);
  return `${plainText({ unscaled: number.unscaled, scale: places })}E${exponent < 0 ? "" : "+"}${exponent}`;
}
