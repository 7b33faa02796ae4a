import { MEBIBYTE } from "../bytes.ts";
import type { FormatContext, LocalFile } from "../contract.ts";
import { textChunksOf } from "../encoding.ts";
import type { Line } from "../layout/lines.ts";
import { faultError } from "../refuse.ts";

export const LONGEST_RECORD = 32 * MEBIBYTE;

export interface CsvDialect {
  delimiter: string;
  /** Empty if fields are never quoted. */
  quote: string;
  escape: string;
  /** Spaces around a field are not part of it. */
  padded?: boolean;
}

export const QUOTE_HINT =
  "A quote inside a quoted field is written twice; `quote` and `escape` allow other ways. Set `delimiter` if another character, such as a space, is between the fields.";

export interface CsvRecord {
  /** An empty field is null unless it is quoted. */
  fields: (string | null)[];
  /** The record as written, and the line ending after it. */
  raw: string;
  ending: string;
  line: number;
  /** The number of fields in quotes. */
  quoted: number;
  /** Why the record cannot be taken apart. It then ends with its first line. */
  problem?: string;
}

export function lineOf({ line, fields, raw, quoted, problem }: CsvRecord): Line {
  if (problem) return { number: line, cells: [raw], fields: 0 };
  return { number: line, cells: fields, fields: fields.length, textual: quoted === fields.length };
}

const lineEnd = /\r\n?|\n/g;

function endOfLine(text: string, from: number): number {
  lineEnd.lastIndex = from;
  return lineEnd.exec(text)?.index ?? text.length;
}

/** The index of the quote that closes a field whose content starts at `from`, or -1. */
function closingQuote(text: string, from: number, dialect: CsvDialect): number {
  const { quote } = dialect;
  if (dialect.escape !== quote) {
    for (let at = from; at < text.length; at += text[at] === dialect.escape ? 2 : 1) if (text[at] === quote) return at;
    return -1;
  }
  let at = text.indexOf(quote, from);
  while (at >= 0 && text[at + 1] === quote) at = text.indexOf(quote, at + 2);
  return at;
}

/** An escape character makes itself, a quote, a delimiter or a line break plain text. Before any other it is text too. */
function unescaped(content: string, { delimiter, quote, escape: mark }: CsvDialect): string {
  if (mark === quote) return content.replaceAll(quote + quote, quote);
  const special = [mark, quote, delimiter, "\r", "\n"];
  let [text, from] = ["", 0];
  for (let at = content.indexOf(mark); at >= 0; at = content.indexOf(mark, at + 2)) {
    if (!special.includes(content[at + 1]!)) continue;
    text += content.slice(from, at);
    from = at + 1;
  }
  return text + content.slice(from);
}

type Parsed = Pick<CsvRecord, "fields" | "quoted" | "problem"> & { end: number; open?: boolean };

function parseRecord(text: string, start: number, dialect: CsvDialect): Parsed {
  const { delimiter, quote, padded } = dialect;
  const firstEnd = endOfLine(text, start);
  const line = text.slice(start, firstEnd);
  const bare = (field: string): string | null => (padded ? field.trim() : field) || null;
  const mark = dialect.escape === quote ? undefined : dialect.escape;
  const isPlain = !(quote && line.includes(quote)) && !(mark && line.includes(mark));
  if (isPlain) return { fields: line.split(delimiter).map(bare), quoted: 0, end: firstEnd };
  const fields: (string | null)[] = [];
  let quoted = 0;
  let end = firstEnd;
  for (let at = start; ; at++) {
    while (padded && text[at] === " ") at++;
    if (text[at] === quote) {
      const close = closingQuote(text, at + 1, dialect);
      if (close < 0) return { fields, quoted, end: firstEnd, open: true, problem: "a quote is never closed" };
      fields.push(unescaped(text.slice(at + 1, close), dialect));
      quoted++;
      at = close + 1;
      if (at > end) end = endOfLine(text, at);
      while (padded && text[at] === " ") at++;
      if (at < end && text[at] !== delimiter) {
        const problem =
          end > firstEnd ? "a quote is not closed at the end of its field" : "text follows a closing quote";
        return { fields, quoted, end: firstEnd, problem };
      }
    } else {
      const from = at;
      for (; at < end && text[at] !== delimiter; at++) {
        if (text[at] !== mark || at + 1 === text.length) continue;
        at += text.startsWith("\r\n", at + 1) ? 2 : 1;
        if (at >= end) end = endOfLine(text, at + 1);
      }
      fields.push(bare(mark ? unescaped(text.slice(from, at), dialect) : text.slice(from, at)));
    }
    if (at >= end) return { fields, quoted, end };
  }
}

/** The records in `text`. Unless it is the `last` of its file, one that may go on past its end is left out. */
export function* parseRecords(text: string, dialect: CsvDialect, last: boolean, line = 1): Generator<CsvRecord> {
  for (let start = 0; start < text.length; ) {
    const { fields, quoted, problem, end, open } = parseRecord(text, start, dialect);
    if (!last && (open || end >= text.length - (text.endsWith("\r") ? 1 : 0))) return;
    const record = { fields, quoted, problem, line, raw: text.slice(start, end), ending: endingAt(text, end) };
    yield record;
    line = lineAfter(record);
    start = end + record.ending.length;
  }
}

const endingAt = (text: string, at: number): string => (text.startsWith("\r\n", at) ? "\r\n" : text.charAt(at));

/** The number of characters that records take up. */
export const lengthOf = (records: readonly CsvRecord[]): number =>
  records.reduce((sum, { raw, ending }) => sum + raw.length + ending.length, 0);

export const lineAfter = ({ line, raw }: CsvRecord): number => line + 1 + (raw.match(lineEnd)?.length ?? 0);

export function tooLong(file: string, line: number): Error {
  const reason = `the row is longer than ${LONGEST_RECORD / MEBIBYTE} MiB, or a quote in it is never closed`;
  return faultError({ file, line, reason });
}

/** A UTF-8 file's records in batches, from the byte offset of its `body`, at which a line starts. */
export async function* readRecords(
  dialect: CsvDialect & { file: LocalFile; body: { offset: number; line: number } },
  io: FormatContext,
): AsyncGenerator<CsvRecord[]> {
  const { file, body } = dialect;
  let { line } = body;
  let rest = "";
  let wanted = 0;
  for await (const chunk of textChunksOf(file.path, io, body.offset)) {
    rest += chunk;
    if (rest.length < wanted) continue;
    const records = [...parseRecords(rest, dialect, false, line)];
    rest = rest.slice(lengthOf(records));
    if (records.length > 0) line = lineAfter(records.at(-1)!);
    if (rest.length > LONGEST_RECORD) throw tooLong(file.label, line);
    // Waiting for twice as much keeps a long record from being parsed again for every chunk.
    wanted = Math.min(rest.length * 2, LONGEST_RECORD + 1);
    yield records;
  }
  yield [...parseRecords(rest, dialect, true, line)];
}
