import { exactNumber } from "../../common/decimal.ts";
import { orderedKeys } from "../../common/key-order.ts";
import { thresholds } from "../../common/thresholds.ts";
import type { Row } from "../../graph/context.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { MOST_COLUMNS } from "../../staging/batch-builder.ts";
import { addNumeral, addValue, Kind, kindOf, NUMBERS, SAFE_DIGITS, type TypeProfile } from "../../types/profile.ts";
import { KeyCheck } from "../own-keys.ts";
import type { Framing, JsonItem, Skip } from "./items.ts";
import { numeralsOf, repeatedKey } from "./source.ts";

const STRING = String.raw`"[^"\\\x00-\x1f]*(?:\\(?:["\\/bfnrt]|u[\da-fA-F]{4})[^"\\\x00-\x1f]*)*"`;
const integer = (digits: number): string => `-?(?:0|[1-9]\\d{0,${digits - 1}})`;
const SHORT_FRACTION = String.raw`-?(?=[\d.]{3,${SAFE_DIGITS + 1}}[^\d.])(?:0|[1-9]\d*)\.\d+`;
const NO_NEGATIVE_ZERO = String.raw`(?!-0(?:\.0*)?[^\d.])`;
/** DuckDB drops the sign of zero, and rounds `9007199254740993.0`. */
const MISREAD = /[:,[]\s*(?:-?\d{16,}[.eE]|-0(?:\.0*)?(?:[eE][-+]?\d+)?\s*[,\]}])/;

const keyPattern = (key: string): string => RegExp.escape(Buffer.from(JSON.stringify(key)).toString("latin1"));

/** The numerals that would leave a profile's type as it is. One that a DOUBLE could round is captured, to be checked. */
function numberPattern({ kinds, digits }: TypeProfile, isColumn: boolean): string {
  const short = `${SHORT_FRACTION}|${integer(SAFE_DIGITS)}`;
  if (kinds & Kind.float) return isColumn ? `${short}|(-?(?:0|[1-9]\\d*)\\.\\d+)` : short;
  if (!digits) return integer(SAFE_DIGITS);
  const { whole, scale, leastScale, padded } = digits;
  if (scale === 0) return integer(Math.min(whole, 18));
  const fraction = `\\.\\d{${Math.max(1, leastScale)},${scale}}${padded ? "" : "(?<!0)"}`;
  return `(${whole + scale > SAFE_DIGITS ? "" : "?:"}${integer(whole)}(?:${fraction})${leastScale === 0 ? "?" : ""})`;
}

/** A pattern for JSON text that is valid and would add nothing to a profile. */
function valuePattern(profile: TypeProfile, space: string, isColumn = false): string {
  const { kinds, item, members } = profile;
  const pairs = members?.map(
    ({ key, profile }) => `${keyPattern(key)}${space}:${space}${valuePattern(profile, space)}${space}`,
  );
  const choices = [
    kinds & NUMBERS && `${NO_NEGATIVE_ZERO}(?:${numberPattern(profile, isColumn)})`,
    kinds & Kind.boolean && "true|false",
    kinds & Kind.text && STRING,
    "null",
    item && `\\[${space}(?:${valuePattern(item, space)}${space}(?:,${space}(?![\\s\\]])|(?=\\])))*\\]`,
    pairs && `\\{${space}${pairs.join(`,${space}`)}\\}`,
  ];
  return `(?:${choices.filter(Boolean).join("|")})`;
}

const isExact = (numeral: string | undefined, index: number): boolean =>
  index === 0 ||
  numeral === undefined ||
  numeral.length <= SAFE_DIGITS ||
  String(Number(numeral)) === numeral ||
  typeof exactNumber(numeral) === "number";

/**
 * Profiles the columns of JSON rows from every one of them, and finds whether DuckDB's reader would get each value exactly.
 * Parsing them all would take longer than that reader does. So the rows that are parsed make a regular expression for
 * rows just like them, and only a row that it does not match is parsed in turn.
 */
export class RowProfiler {
  /** Whether DuckDB can read the rows seen so far. */
  readable = true;
  count = 0;
  longest = 0;
  readonly keys = new KeyCheck();
  readonly columns = new Map<string, TypeProfile>();
  readonly #framing: Framing;
  #spaced = false;
  #pattern: RegExp | undefined;
  #captures = false;
  #tooWide = false;

  constructor(framing: Framing) {
    this.#framing = framing;
  }

  readonly skip: Skip = (text, from) => {
    const pattern = this.#pattern;
    if (!pattern) return from;
    for (let at = from; ; at = pattern.lastIndex, this.count++) {
      pattern.lastIndex = at;
      if (!(this.#captures ? pattern.exec(text)?.every(isExact) : pattern.test(text))) return at;
    }
  };

  add(items: readonly JsonItem[]): void {
    for (const item of items) {
      const { value, raw, nonFinite } = item;
      this.count++;
      this.longest = Math.max(this.longest, raw.length);
      this.#spaced ||= /^\{\s|^\{"[^"]*"(?:\s|:\s)/.test(raw);
      this.readable &&= isPlainObject(value) && !nonFinite && !MISREAD.test(raw) && repeatedKey(item) === undefined;
      this.readable &&= this.#addRow(value as Row, numeralsOf(item) as Row | undefined);
      if (!this.readable) return;
      this.keys.add(value);
    }
    if (items.length > 0 && !this.#tooWide) this.#learn();
  }

  #addRow(row: Row, numerals: Row | undefined): boolean {
    let kinds = 0;
    for (const key of orderedKeys(row)) {
      if (!this.columns.has(key)) this.columns.set(key, { kinds: 0 });
      const [profile, value] = [this.columns.get(key)!, row[key]];
      try {
        if (kindOf(value) & NUMBERS) addNumeral(profile, String(numerals?.[key] ?? value), value);
        else kinds |= addValue(profile, value);
      } catch {
        // The other reader names the row of a value that is not data.
        return false;
      }
      // DuckDB reads all the numbers of a column through one type, which is a DOUBLE if there is a fraction.
      const { whole = 0, scale = 0 } = profile.digits ?? {};
      if (whole > SAFE_DIGITS && (scale > 0 || profile.kinds & Kind.float)) return false;
      kinds |= profile.kinds;
    }
    return !(kinds & (Kind.huge | Kind.longFraction)) && this.columns.size <= MOST_COLUMNS;
  }

  #learn(): void {
    const lines = this.#framing === "lines";
    const space = this.#spaced ? (lines ? " *" : "[ \\t\\r\\n]*") : "";
    const members = [...this.columns].map(
      ([key, profile]) =>
        `(?:${keyPattern(key)}${space}:${space}${valuePattern(profile, space, true)}${space}(?:,${space}(?=")|(?=\\})))${this.keys.differ ? "?" : ""}`,
    );
    const source = `\\{${space}${members.join("")}\\}${lines ? "\\r?\\n" : "[ \\t\\r\\n]*,[ \\t\\r\\n]*"}`;
    if (source === this.#pattern?.source) return;
    this.#tooWide = source.length > thresholds.jsonPatternLength;
    this.#pattern = this.#tooWide ? undefined : new RegExp(source, "y");
    this.#captures = source.includes("(-?");
  }
}
