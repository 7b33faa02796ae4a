import type { FileReadOptions } from "../../graph/file-options.ts";
import { MOST_COLUMNS } from "../../staging/batch-builder.ts";
import { readPart } from "../bytes.ts";
import type { FormatContext } from "../contract.ts";
import type { Utf8File } from "../encoding.ts";
import { findHeader, hasHeader } from "../layout/header.ts";
import { announcesNote, type Line } from "../layout/lines.ts";
import { faultError, unreadable } from "../refuse.ts";
import {
  type CsvDialect,
  type CsvRecord,
  LONGEST_RECORD,
  lengthOf,
  lineAfter,
  lineOf,
  parseRecords,
  QUOTE_HINT,
  tooLong,
} from "./records.ts";

const HEAD_BYTES = 128 * 1024;
const HEAD_RECORDS = 60;
const MOST_COMMENTS = 500;
const delimiterNames: Record<string, string> = { ",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes" };

/** How one file is laid out. All that is guessed about that is guessed here. */
export interface Layout extends CsvDialect {
  file: Utf8File;
  /** As written, with "" for an unnamed column. Empty if the file is. */
  names: string[];
  header: boolean;
  /** The header, or else the first row. */
  top?: Line;
  lineEnding: string;
  /** The header, or else the first row, is the whole of the first line. */
  startsPlainly: boolean;
  /** Where the first row of data starts. */
  body: { offset: number; line: number };
  /** Every field is in quotes, so `""` is all that the file has for a missing number. */
  quotesAll: boolean;
  /** The first rows of data, as text and as records. */
  head: string;
  sample(): Iterable<CsvRecord>;
}

export const delimiterOf = (option: string | undefined): string | undefined => option?.replace("\\t", "\t");
export const isBlank = ({ fields, quoted, problem }: CsvRecord): boolean =>
  fields.length === 1 && quoted === 0 && !problem && !fields[0]?.trim();

interface Candidate {
  dialect: CsvDialect;
  records: CsvRecord[];
  width: number;
  /** The share of the records that have that width. */
  share: number;
}

/** The commonest value, and the earliest of those that tie. */
function commonest(values: readonly number[]): { value: number; count: number } {
  let best = { value: 0, count: 0 };
  for (const [value, { length }] of Map.groupBy(values, Number))
    if (length > best.count) best = { value, count: length };
  return best;
}

/** The widths of the longest run of rows that have one width, and that a gap or the end of the file follows. */
function longestBlock(records: readonly CsvRecord[], ends: boolean): number[] {
  let [best, run]: [number[], number[]] = [[], []];
  for (const [at, { fields, problem }] of records.entries()) {
    const width = problem ? 0 : fields.length;
    run = run[0] === width ? [...run, width] : [width];
    const next = records[at + 1];
    const closed = next ? isBlank(next) || announcesNote(next.raw) : ends;
    if (closed && width > 1 && run.length > Math.max(1, best.length)) best = run;
  }
  return best;
}

function candidate(text: string, dialect: CsvDialect, whole: boolean, line: number): Candidate {
  const comments = text.startsWith("#")
    ? text.split(/\r\n?|\n/, MOST_COMMENTS).findIndex((one) => /^[^#]/.test(one))
    : 0;
  const above = comments > 1 ? comments : 0;
  const records = [...parseRecords(text, dialect, whole, line).take(above + HEAD_RECORDS)];
  const filled = records.slice(above).filter((record) => !isBlank(record));
  const widths = filled.filter(({ problem }) => !problem).map(({ fields }) => fields.length);
  // Titles and notes can outnumber the rows of a short table.
  const usual = commonest(widths);
  const block = usual.value > 1 ? [] : longestBlock(records, whole && records.length < above + HEAD_RECORDS);
  const { value, count } = block.length > 0 ? commonest(block) : usual;
  return { dialect, records, width: value, share: count / (filled.length || 1) };
}

const isSpaced = ({ fields }: CsvRecord): boolean =>
  fields.length > 1 && fields.every((name, at) => at === 0 || name?.startsWith(" "));

function guessDialect(usual: string, options: FileReadOptions, attempt: (dialect: CsvDialect) => Candidate): Candidate {
  const given = delimiterOf(options.delimiter);
  const { quote = '"', escape: mark = quote } = options;
  const candidates = [...new Set(given ? [given] : [usual, ...Object.keys(delimiterNames)])].map((delimiter) => {
    const plain = attempt({ delimiter, quote, escape: mark || quote });
    const broken = plain.records.find(({ problem }) => problem);
    // Tab-separated files are often written with no quoting at all, so a quote can start a field and mean nothing.
    const unquoted = delimiter === "\t" && options.quote === undefined && broken?.problem?.startsWith("text");
    if (unquoted) return attempt({ delimiter, quote: "", escape: "" });
    const top = plain.records.some(isSpaced) ? plain.records[headerAmong(plain, options).index] : undefined;
    const padded = top && isSpaced(top) && top.quoted <= 1 && options.header !== false && !given;
    const trimmed = padded ? attempt({ ...plain.dialect, padded }) : undefined;
    return trimmed && trimmed.width === top?.fields.length ? trimmed : plain;
  });
  // Commas that are all between digits may be decimal marks, so any other delimiter that fits as well is likelier.
  const isWeak = ({ dialect, records }: Candidate): boolean =>
    dialect.delimiter === "," && !records.some(({ raw }) => /(?<!\d),|,(?!\d)/.test(raw));
  const score = (one: Candidate): number => (one.width > 1 ? one.share + (isWeak(one) ? 0 : one.width / 1e6) : 0);
  return candidates.reduce((best, other) => (score(other) > score(best) ? other : best));
}

/** The text that is to be passed over before any guessing, and the delimiter that Excel's `sep=` line names. */
function preamble(text: string, { skipLines }: FileReadOptions): { skipped: string; lines: number; named?: string } {
  const named = /^\uFEFF?"?sep=([^"\r\n])"?[\r\n]/i.exec(text)?.[1];
  const lines = skipLines ?? (named ? 1 : 0);
  const line = /[^\r\n]*(?:\r\n?|\n|$)/y;
  line.lastIndex = text.startsWith("\uFEFF") ? 1 : 0;
  for (let count = 0; count < lines && line.lastIndex < text.length; count++) line.test(text);
  return { skipped: text.slice(0, line.lastIndex), lines, named };
}

function headerAmong({ records, width }: Candidate, options: FileReadOptions): ReturnType<typeof findHeader> {
  if (options.header !== false && options.skipLines === undefined) return findHeader(records.map(lineOf));
  const first = records.findIndex((record) => (width > 1 ? !isBlank(record) : record.raw !== ""));
  return { index: first < 0 ? records.length : first };
}

/** Works out a file's layout from its first rows, and tells the user of all that is not usual. */
export function guessLayout(
  file: Utf8File,
  usual: string,
  options: FileReadOptions,
  io: FormatContext,
  bytes = HEAD_BYTES,
): Layout {
  const head = readPart(file.path, 0, bytes);
  const whole = head.bytes.length === head.size;
  const all = head.bytes.toString();
  const { skipped, lines, named } = preamble(all, options);
  const text = all.slice(skipped.length);
  const best = guessDialect(usual, { ...options, delimiter: options.delimiter ?? named }, (dialect) =>
    candidate(text, dialect, whole, lines + 1),
  );
  const { dialect, records } = best;
  if (!whole && records.length < 10 && bytes <= LONGEST_RECORD) return guessLayout(file, usual, options, io, bytes * 8);
  if (!whole && records.length === 0) throw tooLong(file.label, lines + 1);

  const start = headerAmong(best, options);
  const { index } = start;
  const first = records.every(isBlank) && options.header !== false ? undefined : records[index];
  if (dialect.delimiter !== usual && options.delimiter === undefined) {
    const between = delimiterNames[dialect.delimiter] ?? `"${dialect.delimiter}"`;
    io.notice(`${file.label} has ${between} between its fields. \`delimiter\` overrides that.`);
  }
  if (dialect.padded) io.notice(`${file.label}: dropped the spaces around its fields. Set \`delimiter\` to keep them.`);
  if (!dialect.quote && options.quote === undefined)
    io.notice(`${file.label}: took its quotes as ordinary characters. \`quote\` overrides that.`);
  if (!first) io.notice(`${file.label} is empty.`);
  const header = first ? hasHeader(records.map(lineOf), start, options, file.label, io) : options.header !== false;
  if (first?.problem && header)
    throw faultError({ file: file.label, line: first.line, reason: first.problem, hint: QUOTE_HINT });
  if (/\0/.test(first?.raw ?? "") && header)
    throw unreadable(`${file.label} as CSV`, "it is not text", "Set `format` or `encoding`.");
  const widest = Math.max(...records.map(({ fields }) => fields.length));
  const names = header
    ? (first?.fields.map((name) => (first.quoted > 0 ? name : name?.trim()) ?? "") ?? [])
    : new Array<string>(first ? Math.max(1, options.padRows ? widest : first.fields.length) : 0).fill("");
  if (names.length > MOST_COLUMNS) throw unreadable(file.label, `it has more than ${MOST_COLUMNS} columns`);

  const above = header ? index + 1 : index;
  const length = skipped.length + lengthOf(records.slice(0, above));
  const line = above > 0 && first ? lineAfter(records[above - 1]!) : lines + 1;
  const rows = records.slice(index).filter((record) => !isBlank(record));
  return {
    ...dialect,
    file,
    names,
    header,
    top: first && lineOf(first),
    lineEnding: first?.ending || "\n",
    startsPlainly: index + lines === 0 && !/[\r\n]| "/.test(first?.raw ?? ""),
    body: { offset: Buffer.byteLength(all.slice(0, length)), line },
    quotesAll: names.length > 1 && rows.every(({ fields, quoted }) => quoted === fields.length),
    head: all.slice(length),
    sample: () => parseRecords(all.slice(length), dialect, whole, line),
  };
}
