import { KirkeError } from "./error.ts";

/** A decimal that no `number` holds exactly. It prints its digits, and throws in arithmetic rather than round. */
export class Decimal {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }

  /** Makes `JSON.stringify` write a number with every digit. */
  toJSON(): unknown {
    return rawJson(this.digits);
  }

  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.digits;
    throw new KirkeError("data", `arithmetic would round ${this.digits}: it has more digits than a number holds`, {
      hint: "Do the arithmetic in sql`…`, or accept the rounding with Number(String(value)).",
    });
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return this.digits;
  }
}

export const rawJson = (JSON as unknown as { rawJSON(text: string): unknown }).rawJSON;

/** A numeral's significant digits and exponent, so that `1.50` and `15e-1` compare equal. */
function canonical(numeral: string): string {
  const [, sign, whole = "", fraction = "", exponent = "0"] = /^([-+]?)(\d*)\.?(\d*)(?:e(.+))?$/i.exec(numeral) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  if (end === 0) return "0";
  return `${sign === "-" ? "-" : ""}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}

/** The exact form of a numeral: a `number` if that prints as the same value, or else a `bigint` or a `Decimal`. */
export function exactNumber(numeral: string): number | bigint | Decimal {
  const number = Number(numeral);
  const whole = /^(-?\d+)(?:\.0*)?$/.exec(numeral);
  if (whole) return Number.isSafeInteger(number) ? number : BigInt(whole[1]!);
  return Number.isFinite(number) && canonical(String(number)) === canonical(numeral) ? number : new Decimal(numeral);
}
