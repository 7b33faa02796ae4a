import { KirkeError } from "../../common/error.ts";
import { quoteText } from "../../common/quote.ts";

/** One way to write a kind of value. Patterns mean the same to JavaScript and to DuckDB. */
export interface Spelling {
  kind: "boolean" | "number" | "date" | "instant" | "time";
  pattern: string;
  regex: RegExp;
  /** A value so spelled, to show the user. Absent for the spellings that need no telling. */
  example?: string;
  /** SQL for the value in plain numerals or ISO 8601, where it is not so already. */
  plain?(text: string): string;
  /** Of numbers: the decimal mark, and the pattern of the part before it. */
  mark?: "." | ",";
  whole?: string;
  /** Of numbers: a negative one may be written as accountants do, or with a typographer's minus. */
  ledger?: boolean;
  /** Of dates: which of day and month comes first, the pattern of a date with no time, and its strftime format. */
  order?: "day" | "month";
  day?: string;
  format?: string;
}

const spelling = (parts: Omit<Spelling, "regex">): Spelling => ({
  ...parts,
  regex: new RegExp(`^(?:${parts.pattern})$`),
});

const INTEGER = "0|[1-9]\\d*";

/** The pattern of a number with at most `scale` digits after its mark. */
export function numberPattern({ whole, mark, ledger }: Partial<Spelling>, scale?: number): string {
  const fraction = `[${mark}]\\d{1,${scale ?? 999}}`;
  const digits = scale === 0 ? `(?:${whole})` : `(?:(?:${whole})(?:${fraction})?${mark === "." ? `|${fraction}` : ""})`;
  // With no fraction, `(415)` and `2-` are more often an area code and a grade.
  const amount = `(?:${whole})${fraction}`;
  return ledger ? `[-−]?${digits}${scale === 0 ? "" : `|\\(${amount}\\)|${amount}-`}` : `-?${digits}`;
}

function number(mark: "." | ",", group: string, example?: string): Spelling {
  const lakhs = group === "," ? "|[1-9]\\d?(?:,\\d\\d)+,\\d{3}" : "";
  const whole = group ? `${INTEGER}|[1-9]\\d{0,2}(?:[${group}]\\d{3})+${lakhs}` : INTEGER;
  const pattern = numberPattern({ whole, mark });
  const plain = (text: string): string => `translate(${text}, ${quoteText(mark + group)}, '.')`;
  return spelling({ kind: "number", pattern, mark, whole, example, plain: example ? plain : undefined });
}

function ledger(mark: "." | ",", group: string, example: string): Spelling {
  const usual = number(mark, group, example);
  const plain = (text: string): string =>
    `(if(regexp_matches(${text}, '[-−(]'), '-', '') || ${usual.plain!(`translate(${text}, '-−()', '')`)})`;
  return spelling({ ...usual, plain, ledger: true, pattern: numberPattern({ ...usual, ledger: true }) });
}

const SPACES = " \u00A0\u202F";

/** An exponent with no sign and no point before it. `1E5` is as likely a code as a number. */
export const BARE_EXPONENT = "-?[1-9]\\d*[eE]\\d{1,3}";
const FLOAT = "-?\\d(?:\\.\\d+[eE][-+]?|[eE][-+])\\d{1,3}|NaN|nan|-?(?:Infinity|inf)";
export const plainNumber = spelling({
  ...number(".", ""),
  pattern: `${number(".", "").pattern}|${FLOAT}|${BARE_EXPONENT}`,
});

const numbers = [
  plainNumber,
  number(".", ",", "1,234.5"),
  number(".", "'’", "1'234.5"),
  number(".", SPACES.slice(1), "1\u00A0234.5"),
  number(".", SPACES, "1 234.5"),
  number(",", "", "1234,5"),
  number(",", ".", "1.234,5"),
  number(",", SPACES, "1 234,5"),
  ledger(".", ",", "(1,234.5)"),
  ledger(",", ".", "1.234,5-"),
];

const YEAR = "[1-9]\\d{3}|0[1-9]\\d\\d|00[1-9]\\d|000[1-9]";
const ISO_DAY = `(?:${YEAR})-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\\d|3[01])`;
const HOUR = "(?:[01]\\d|2[0-3])";

/** The pattern of an ISO date that may have a time, with at most `digits` digits after its seconds. */
export const isoPattern = (digits: number): string =>
  `${ISO_DAY}(?:[T ]${HOUR}:[0-5]\\d(?::[0-5]\\d(?:\\.\\d{1,${digits}}0*)?)?)?`;

const isoDate = spelling({ kind: "date", pattern: isoPattern(9), day: ISO_DAY });

const months = "January February March April May June July August September October November December".split(" ");
const anyCase = (names: string[]): string => [...names, ...names.map((name) => name.toUpperCase())].join("|");
const SIXTY = "[0-5]\\d";

const tokens: Record<string, [specifier: string, pattern: string]> = {
  YYYY: ["%Y", "[1-9]\\d{3}"],
  YY: ["%y", "\\d\\d"],
  MMMM: ["%B", anyCase(months)],
  MMM: ["%b", anyCase(months.map((name) => name.slice(0, 3)))],
  MM: ["%m", "0?[1-9]|1[0-2]"],
  M: ["%m", "0?[1-9]|1[0-2]"],
  DD: ["%d", "0?[1-9]|[12]\\d|3[01]"],
  D: ["%d", "0?[1-9]|[12]\\d|3[01]"],
  HH: ["%H", "[01]?\\d|2[0-3]"],
  hh: ["%I", "0?[1-9]|1[0-2]"],
  mm: ["%M", SIXTY],
  ss: ["%S", SIXTY],
  SSS: ["%f", "\\d{1,6}"],
  A: ["%p", "[AP]M|[ap]m"],
};
const token = new RegExp(`${Object.keys(tokens).join("|")}|.`, "gs");

function translate(format: string): { format: string; pattern: string } {
  const escaped = (text: string): string => text.replace(/[^\w\s]/, (sign) => (sign < "\x7f" ? `\\${sign}` : sign));
  const parts = [...format.matchAll(token)].map(([text]) => tokens[text] ?? [text.replace("%", "%%"), escaped(text)]);
  return {
    format: parts.map(([specifier]) => specifier).join(""),
    pattern: parts.map(([, pattern]) => `(?:${pattern})`).join(""),
  };
}

const clocks = [" HH:mm:ss", " HH:mm", " HH:mm:ss.SSS", " hh:mm A", " hh:mm:ss A", "THH:mm:ss"].map(translate);

/** The strftime format of the time that ends a date in a local spelling. */
export const clockOf = (value: string): string | undefined =>
  clocks.find(({ pattern }) => new RegExp(`${pattern}$`).test(value))?.format;

/** Dates in a format such as `DD/MM/YYYY`. Unless the format has a time of its own, any usual one may follow. */
function date(example: string, order?: Spelling["order"]): Spelling {
  const { format, pattern } = translate(example);
  const timed = /%[HI]/.test(format);
  const times = timed ? [] : clocks;
  const formats = [format, ...times.map((clock) => format + clock.format)].map(quoteText);
  return spelling({
    kind: "date",
    pattern: timed ? pattern : `${pattern}(?:${times.map((clock) => clock.pattern).join("|")})?`,
    day: timed ? undefined : pattern,
    plain: (text) => `cast(try_strptime(${text}, [${formats}]) as VARCHAR)`,
    example,
    order,
    format,
  });
}

function givenDate(given: string): Spelling {
  const nameOf = (specifier: string): string =>
    Object.keys(tokens).find((name) => tokens[name]![0] === specifier) ?? specifier;
  const found = date(
    given.includes("%") ? given.replace(/%./g, nameOf) : given.replace(/^[^Hh:]*/, (day) => day.toUpperCase()),
  );
  const isWhole = [/%[Yy]/, /%[mbB]/, /%d/].every((part) => found.format!.split(part).length === 2);
  if (!isWhole || found.format!.includes("%%")) {
    throw new KirkeError("usage", `dateFormat needs a year, a month and a day, but it is "${given}"`, {
      hint: 'Write it as "DD/MM/YYYY" or "MMM D, YYYY HH:mm".',
    });
  }
  return { ...found, example: undefined };
}

const others = [
  spelling({ kind: "boolean", pattern: "true|false|True|False|TRUE|FALSE" }),
  // A time with another offset stays text, since a timestamp would keep its instant and lose its offset.
  spelling({
    kind: "instant",
    pattern: `${ISO_DAY}[T ]${HOUR}:${SIXTY}:${SIXTY}(?:\\.\\d{1,6}0*)?(?:Z|\\+00(?::?00)?)`,
  }),
  spelling({ kind: "time", pattern: `${HOUR}:${SIXTY}:${SIXTY}(?:\\.\\d{1,6})?` }),
];

const usualDates = [
  ...["/", "-"].flatMap((sign) => [date(`DD${sign}MM${sign}YYYY`, "day"), date(`MM${sign}DD${sign}YYYY`, "month")]),
  ...["DD.MM.YYYY", "YYYY/MM/DD", "D MMM YYYY", "D-MMM-YYYY", "D MMMM YYYY", "MMM D, YYYY", "MMMM D, YYYY"].map(
    (format) => date(format),
  ),
];

/** The spellings to try, the likeliest first. An option leaves only those that agree with it, and needs no telling. */
export function spellingsFor({ decimal, dateFormat }: { decimal?: string; dateFormat?: string }): Spelling[] {
  const marked = decimal
    ? numbers.filter(({ mark }) => mark === decimal).map((one) => ({ ...one, example: undefined }))
    : numbers;
  return [...(dateFormat ? [givenDate(dateFormat), isoDate] : [isoDate, ...usualDates]), ...marked, ...others];
}
