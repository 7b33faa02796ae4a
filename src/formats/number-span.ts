import type { Column } from "../staging/table.ts";

/** Numbers with up to this many decimals are taken for amounts, whose sums must be exact. */
const AMOUNT_SCALE = 4;
/** The digits that always survive a trip through a DOUBLE. */
export const SAFE_DIGITS = 15;

/** How wide the numbers of one column are, in a format whose values have types of their own. */
export class NumberSpan {
  /** The most digits before and after the point. */
  whole = 0;
  scale = 0;

  add(value: number | bigint): void {
    const text = String(value < 0 ? -value : value);
    const point = text.indexOf(".");
    const plain =
      !Object.is(value, -0) &&
      /^[\d.]+$/.test(text) &&
      (typeof value === "bigint" || Math.abs(value) <= Number.MAX_SAFE_INTEGER);
    if (!plain) this.scale = Number.POSITIVE_INFINITY;
    else {
      this.whole = Math.max(this.whole, point < 0 ? text.length : point);
      if (point >= 0) this.scale = Math.max(this.scale, text.length - point - 1);
    }
  }

  get isAmount(): boolean {
    return this.scale > 0 && this.scale <= AMOUNT_SCALE && this.whole + this.scale <= SAFE_DIGITS;
  }

  /** The column that these numbers make, if each of them is exact as a `number` or all are 64-bit integers. */
  column(name: string): Column {
    if (this.scale === 0) return { name, type: "BIGINT" };
    return { name, type: this.isAmount ? `DECIMAL(18,${this.scale})` : "DOUBLE", notation: "unpadded" };
  }
}
