import { exactNumber } from "../../common/decimal.ts";
import { isoDate, isoTimestamp } from "../../staging/iso-time.ts";
import { Kind } from "../../types/profile.ts";

/** What a number format makes of a cell: a time of some kind, a code with this many digits, or just a number. */
export type NumberFormat = "date" | "time" | "duration" | number | undefined;

/** A cell that holds a date or a time, as ISO 8601 text. */
export class Moment {
  readonly text: string;
  readonly kind: number;

  constructor(text: string) {
    this.text = text;
    this.kind = text.includes("T") ? Kind.timestamp : text.includes(":") ? Kind.time : Kind.date;
  }

  toString(): string {
    return this.text;
  }
}

function builtIn(id: number): NumberFormat {
  const within = (...bounds: number[]): boolean =>
    bounds.some((low, at) => at % 2 === 0 && id >= low && id <= bounds[at + 1]!);
  if (within(18, 21, 32, 35, 45, 45, 47, 47)) return "time";
  if (id === 46) return "duration";
  return within(14, 17, 22, 22, 27, 31, 36, 36, 50, 58, 71, 74) ? "date" : undefined;
}

export function numberFormat(id: number, code: string | undefined): NumberFormat {
  if (code === undefined) return builtIn(id);
  if (/^00+$/.test(code)) return code.length;
  const bare = code.replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|General|AM\/PM/gi, "").split(";")[0]!;
  if (/\[[hms]/i.test(bare)) return "duration";
  if (/[hs]/i.test(bare) && !/[dy]/i.test(bare)) return "time";
  return /[dmy]/i.test(bare) ? "date" : undefined;
}

const DAY = 86_400_000;
/** 9999-12-31, in days since 1970. */
const LAST_DAY = 2_932_896;
/** The serial number of 1970-01-01. */
const epochOf = (from1904: boolean): number => (from1904 ? 24_107 : 25_569);

/** The value of a numeric cell. Times are to the millisecond, as in a spreadsheet. */
export function numericCell(numeral: string, format: NumberFormat, from1904: boolean): unknown {
  const value = Number(numeral);
  if (!Number.isFinite(value)) return numeral;
  if (format === undefined || value < 0)
    return numeral.length > 15 && /^-?\d+$/.test(numeral) ? exactNumber(numeral) : value;
  if (typeof format === "number") return Number.isSafeInteger(value) ? String(value).padStart(format, "0") : value;
  const total = Math.round(value * DAY);
  const days = Math.floor(total / DAY);
  const rest = total - days * DAY;
  const clock = (): string => isoTimestamp(rest * 1000, "").slice(11);
  if (format === "duration") return String(Math.floor(total / 3_600_000)).padStart(2, "0") + clock().slice(2);
  if (days - epochOf(from1904) > LAST_DAY) return value;
  if (days === 0 && (format === "time" || !from1904)) return new Moment(clock());
  const time = rest === 0 ? "" : `T${clock()}`;
  // The 1900 system counts a 29th of February that never was.
  if (days === 60 && !from1904) return `1900-02-29${time}`;
  const date = isoDate(days - epochOf(from1904) + (days < 60 && !from1904 ? 1 : 0));
  return new Moment(date + time);
}

/** The serial number of an ISO date, timestamp or time. Undefined if a cell cannot hold it exactly. */
export function serialOf(iso: string, from1904: boolean): number | undefined {
  const [, date, time = "00:00:00"] = /^(\d{4}-\d\d-\d\d)?T?(\d\d:\d\d:\d\d(?:\.\d{1,3})?)?$/.exec(iso) ?? [0, "", ""];
  const days = Date.parse(`${date ?? "1970-01-01"}T${time}Z`) / DAY;
  if (date === undefined) return days < 1 ? days : undefined;
  const serial = days + epochOf(from1904);
  return serial >= 61 && Math.floor(days) <= LAST_DAY ? serial : undefined;
}

/** The number that a cell in this format needs in order to be read as this text, if there is one. */
export function numberShownAs(text: string, format: NumberFormat, from1904: boolean): number | undefined {
  if (format === undefined) return undefined;
  const [hours, minutes, seconds] = text.split(":").map(Number);
  const duration = (hours! * 3600 + minutes! * 60 + seconds!) / 86_400;
  const number =
    typeof format === "number" ? Number(text) : format === "duration" ? duration : serialOf(text, from1904);
  if (number === undefined || !(number >= 0 && number < 1e15)) return undefined;
  const shown = numericCell(String(number), format, from1904);
  return typeof shown !== "number" && [String(shown), `${shown}T00:00:00`].includes(text) ? number : undefined;
}

/** XML cannot hold most control characters, so a workbook spells them as `_x001B_`. */
export const unescapeCell = (text: string): string =>
  text.includes("_x")
    ? text.replace(/_x([\da-fA-F]{4})_/g, (_, code) => String.fromCharCode(Number(`0x${code}`)))
    : text;

export const escapeCell = (text: string): string =>
  text.replace(
    /[^\t\n\x20-\uFFFD]|_(?=x[\da-fA-F]{4})/g,
    (sign) => `_x${sign.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}_`,
  );

export function columnLetters(index: number): string {
  return (index >= 26 ? columnLetters(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + (index % 26));
}

/** The 0-based column of a reference such as `AB12`. */
export function columnIndex(reference: string): number {
  let index = 0;
  for (let at = 0; reference.charCodeAt(at) > 64; at++) index = index * 26 + (reference.charCodeAt(at) & 31);
  return index - 1;
}
