import { typeOf } from "../../types/infer.ts";
import { addNumeral, type Digits, Kind, type TypeProfile } from "../../types/profile.ts";
import { BARE_EXPONENT, plainNumber, type Spelling } from "./spellings.ts";

/** The profile of a column's cells, when they are read in one spelling. */
export class Reading implements TypeProfile {
  readonly spelling: Spelling;
  kinds = 0;
  readonly digits: Digits = { whole: 1, scale: 0, leastScale: Number.POSITIVE_INFINITY, padded: false };
  /** Some fraction ends in a zero, and is more than `.0`. */
  #overpadded = false;
  /** The first date that has a time, and whether some time has a `T` before it. */
  firstTimed: string | undefined;
  lettered = false;

  constructor(spelling: Spelling) {
    this.spelling = spelling;
  }

  /**
   * The pattern of a way to end fractions that all the numbers follow: a fixed length, no zeros, or no zeros but `.0`.
   * Each gives a number one spelling. Undefined if they follow none, so that `1.1` and `1.10` may both be there.
   */
  get ending(): string | undefined {
    const { scale, leastScale, padded } = this.digits;
    const [mark, whole, end] = [`[${this.spelling.mark}]`, `^[^${this.spelling.mark}]*$`, "[)-]?$|[A-Za-z]"];
    // The first zero at the end of a long fraction of a fixed length changes the type.
    if (leastScale >= scale && (padded || typeOf(this) !== "DOUBLE"))
      return scale > 0 ? `${mark}\\d{${scale}}${end}` : `${whole}|[A-Za-z]`;
    if (!padded) return `${whole}|[1-9]${end}`;
    return !this.#overpadded && leastScale > 0 ? `${mark}(?:0|\\d*[1-9])${end}` : undefined;
  }

  add(cell: string): void {
    const { kind, mark, plain, day } = this.spelling;
    if (kind === "number") {
      const sign = plain && /[-−(]/.test(cell) && /[1-9]/.test(cell) ? "-" : "";
      const numeral = plain ? sign + cell.replace(mark === "." ? /[^\d.]/g : /[^\d,]/g, "").replace(",", ".") : cell;
      addNumeral(this, numeral);
      this.#overpadded ||= /\.\d+0$/.test(numeral);
    } else if (kind === "date" && (cell.includes(":") || !day)) {
      this.kinds |= !plain && /[1-9]/.test(cell.slice(26)) ? Kind.nanoseconds : Kind.timestamp;
      this.firstTimed ??= cell;
      this.lettered ||= cell[10] === "T";
    } else this.kinds |= Kind[kind];
  }
}

const bareExponent = new RegExp(`^${BARE_EXPONENT}$`);

/** The readings that all the cells seen in a column allow. */
export class Candidates {
  readings: Reading[];
  /** Some cell is more than a word such as `nan`, which is a number only among numbers. */
  hasValue = false;
  /** The cell that ruled out the last spelling, and how many of the first cells are numerals and how many are not. */
  outlier: string | undefined;
  readonly counts = { numerals: 0, others: 0 };
  /** Two cells that would be one number. */
  collision: string[] | undefined;
  /** A cell such as `1e3`, and whether a fraction or a float among the others shows that it is no code. */
  exponent: string | undefined;
  hasFraction = false;
  readonly #lenient: boolean;
  #last: string | undefined;

  /** `lenient`: pass over a cell that has none of the spellings, which is a bad row of a declared column. */
  constructor(spellings: readonly Spelling[], lenient = false) {
    this.readings = spellings.map((spelling) => new Reading(spelling));
    this.#lenient = lenient;
  }

  add(cell: string): void {
    const { counts } = this;
    if (counts.numerals + counts.others < 200) counts[plainNumber.regex.test(cell) ? "numerals" : "others"]++;
    if (this.readings.length === 0 || cell === this.#last) return;
    this.#last = cell;
    const kept = this.readings.filter(({ spelling }) => spelling.regex.test(cell));
    if (kept.length === 0 && this.#lenient) return;
    if (kept.length === 0) this.outlier = cell;
    this.hasValue ||= kept[0]?.spelling.kind !== "number" || /\d/.test(cell);
    if (bareExponent.test(cell)) this.exponent ??= cell;
    else this.hasFraction ||= /[.a-z]/i.test(cell);
    this.readings = kept;
    for (const reading of kept) reading.add(cell);
  }

  /** Gives up a reading whose pattern holds but whose values do not, as with the 30th of February, or else all of them. */
  drop(reading?: Reading): void {
    this.readings = reading ? this.readings.filter((other) => other !== reading) : [];
  }
}

/** How a column is to be read. With no `reading` it is text. */
export interface SpellingChoice {
  reading?: Reading;
  /** Its values could be read in either of these ways, or the one way is too much of a guess. */
  doubt?: Reading[];
}

/** Groups of three digits between plain spaces, with no fraction, are as often telephone numbers or addresses. */
const isUsable = (reading: Reading): boolean =>
  typeOf(reading) !== "JSON" &&
  !(reading.digits.scale === 0 && reading.spelling.mark && reading.spelling.example?.includes(" "));

/** The one reading of a column, or two that give different values. */
function likeliest({ readings, hasValue, exponent, hasFraction }: Candidates): Reading[] {
  const usable = hasValue && (!exponent || hasFraction) ? readings.filter(isUsable) : [];
  const [first] = usable;
  if (!first) return [];
  const { mark, order, example } = first.spelling;
  if (mark && !example && first.digits.scale === 0) return [first];
  const rival = usable.find(({ spelling }) => (mark ? spelling.mark !== mark : order && spelling.order !== order));
  return rival && (order || rival.digits.scale !== first.digits.scale) ? [first, rival] : [first];
}

const conventionOf = ({ spelling, digits }: Reading): string | undefined =>
  spelling.order ?? (digits.scale > 0 ? spelling.mark : undefined);

/**
 * Picks each column's spelling. Where its values allow two, such as 03/04/2024 or 1.234, the file's other columns
 * decide, and failing that it stays text. Files of several delimiters need not share a decimal mark, so then they do not.
 */
export function choose(columns: readonly Candidates[], delimiters: ReadonlySet<string>): SpellingChoice[] {
  const found = columns.map(likeliest);
  const shown = new Set(found.flatMap((readings) => (readings.length === 1 ? conventionOf(readings[0]!) : [])));
  // Between commas, "1,5" is more often a list than a number.
  if (delimiters.has(",")) shown.add(".").delete(",");
  if (delimiters.size > 1) for (const mark of ".,") shown.delete(mark);
  return found.map((readings): SpellingChoice => {
    const [first, second] = readings;
    if (!first) return {};
    if (!second) {
      const unlikely = first.spelling.mark === "," && first.spelling.example && !shown.has(",");
      return unlikely ? { doubt: readings } : { reading: first };
    }
    const agreeing = readings.filter(({ spelling }) => shown.has(spelling.order ?? spelling.mark));
    if (agreeing.length === 1) return { reading: agreeing[0] };
    const usual = !first.spelling.example && !delimiters.has(";");
    return usual ? { reading: first } : { doubt: readings };
  });
}
