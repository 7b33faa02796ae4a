import { exactNumber } from "../../common/decimal.ts";
import { plainNumber, type Spelling } from "./spellings.ts";

/** What the values of a column show, when they are read in one spelling. */
export class Tally {
  readonly spelling: Spelling;
  /** The most digits before and after the decimal mark. For times, `scale` is that of their seconds. */
  whole = 0;
  scale = 0;
  /** The fewest digits after the mark. */
  leastScale = Number.POSITIVE_INFINITY;
  /** Some fraction ends in a zero, and some such fraction is more than `.0`. */
  padded = false;
  overpadded = false;
  /** Some number is minus zero, which only a DOUBLE tells from zero. */
  negativeZero = false;
  /** The most digits after the mark of a number with no exponent. */
  longestFraction = 0;
  /** Some number is too long for the spelling's quickest type, a BIGINT or a DOUBLE. */
  long = false;
  /** Some date has a time, and some time has a `T` before it. */
  timed = false;
  lettered = false;
  /** The first date that has a time. */
  firstTimed: string | undefined;

  constructor(spelling: Spelling) {
    this.spelling = spelling;
  }

  /**
   * The pattern of a way to end fractions that all the numbers follow: a fixed length, no zeros, or no zeros but `.0`.
   * Each gives a number one spelling. Undefined if they follow none, so that `1.1` and `1.10` may both be there.
   */
  get ending(): string | undefined {
    const { leastScale, longestFraction, spelling } = this;
    const [mark, whole, end] = [`[${spelling.mark}]`, `^[^${spelling.mark}]*$`, "[)-]?$|[A-Za-z]"];
    if (leastScale >= longestFraction)
      return longestFraction > 0 ? `${mark}\\d{${longestFraction}}${end}` : `${whole}|[A-Za-z]`;
    if (!this.padded) return `${whole}|[1-9]${end}`;
    return !this.overpadded && leastScale > 0 ? `${mark}(?:0|\\d*[1-9])${end}` : undefined;
  }

  add(value: string): void {
    const { kind, mark } = this.spelling;
    if (kind === "date") {
      this.timed ||= value.includes(":") || !this.spelling.day;
      if (this.timed) this.firstTimed ??= value;
      this.lettered ||= value[10] === "T";
      if (value.length > 26) this.scale = Math.max(this.scale, value.slice(20).replace(/0+$/, "").length);
    } else if (mark && /\d/.test(value)) {
      const [whole = "", fraction = ""] = value.replace(/[-)]$/, "").split(mark);
      this.whole = Math.max(this.whole, 1, whole.replace(/\D/g, "").length);
      this.scale = Math.max(this.scale, fraction.length);
      this.negativeZero ||= value.startsWith("-") && Number(value) === 0;
      if (kind === "number" || !/e/i.test(value)) {
        this.leastScale = Math.min(this.leastScale, fraction.length);
        this.longestFraction = Math.max(this.longestFraction, fraction.length);
        this.padded ||= fraction.endsWith("0");
        this.overpadded ||= fraction.length > 1 && fraction.endsWith("0");
      }
      if (kind === "float" && (value.length > 15 || /[eE]/.test(value)))
        this.long ||= typeof exactNumber(value) !== "number";
      else if (whole.length > 18)
        this.long ||= BigInt(whole.replace(/\D/g, "")) >= 2n ** 63n + (value[0] === "-" ? 1n : 0n);
    }
  }
}

/** The spellings that every value seen in a column has. */
export class Profile {
  tallies: Tally[];
  /** The first value, and so undefined while there has been none. */
  first: string | undefined;
  /** The value that ruled out the last spelling, and how many of the first values are numerals and how many are not. */
  spoiler: string | undefined;
  readonly counts = { numerals: 0, others: 0 };
  /** Two of its values that would be one number. */
  twins: string[] | undefined;
  readonly #lenient: boolean;
  #last: string | undefined;

  /** A lenient profile passes over a value that has none of its spellings, which is a bad row of a declared column. */
  constructor(spellings: readonly Spelling[], lenient = false) {
    this.tallies = spellings.map((spelling) => new Tally(spelling));
    this.#lenient = lenient;
  }

  add(value: string): void {
    const { counts } = this;
    if (counts.numerals + counts.others < 200) counts[plainNumber.regex.test(value) ? "numerals" : "others"]++;
    if (this.tallies.length === 0 || value === this.#last) return;
    this.#last = value;
    const kept = this.tallies.filter(({ spelling }) => spelling.regex.test(value));
    if (kept.length === 0 && this.#lenient) return;
    if (kept.length === 0) this.spoiler = value;
    this.first ??= value;
    this.tallies = kept;
    for (const tally of kept) tally.add(value);
  }

  /** Gives up a spelling whose pattern holds but whose values do not, as with the 30th of February. */
  drop(tally: Tally | undefined): void {
    this.tallies = tally ? this.tallies.filter((other) => other !== tally) : [];
  }
}
