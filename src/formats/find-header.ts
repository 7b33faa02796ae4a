import type { Io } from "../connectors/connector.ts";
import { KirkeError } from "../graph/error.ts";
import {
  announcesNote,
  type Cell,
  type CellKind,
  hasLabel,
  hasNoteMark,
  isEmpty,
  isValue,
  kindOf,
  type Line,
  type Shape,
  shapeOf,
  textOf,
  wordsIn,
} from "./line-shape.ts";
import { counted, excerpt, type Fault } from "./refuse.ts";

// Where a table starts and ends among the lines of a CSV file or a sheet. A line is left out only if it is plainly a
// title or a note. Any other stays a row, or is refused.

/** The number of rows under a line that it is compared with. */
const LOOK_AHEAD = 10;

interface Row extends Shape {
  /** Its place among the lines, empty ones too. */
  index: number;
  /** The number of runs of empty lines above it. */
  block: number;
  /** It is one cell, a sentence, a comment or a label with its value, and so no evidence of a table's width. */
  remark: boolean;
}

const isLabelled = ({ cells }: Shape): boolean => /[:=]$/.test(cells[0].text) && !/[:=]$/.test(cells.at(-1)!.text);
const isComment = ({ cells }: Shape): boolean => cells[0].text.startsWith("#");
const isAnnounced = ({ cells: [{ text }] }: Shape): boolean => announcesNote(text) && /: ?\S/.test(text);
const hasValue = ({ cells }: Shape): boolean => cells.some(({ kind }) => isValue(kind) && kind !== "year");
const wordsOf = ({ cells }: Shape): number => cells.reduce((sum, { text }) => sum + wordsIn(text), 0);
const extentOf = ({ cells }: Shape): number => cells.at(-1)!.column + 1;
const hasHoles = (row: Shape): boolean => extentOf(row) - row.cells[0].column > row.cells.length;

function rowsOf(lines: readonly Line[]): Row[] {
  const rows: Row[] = [];
  let block = 0;
  for (const [index, line] of lines.entries()) {
    const shape = shapeOf(line);
    if (shape) rows.push({ ...shape, index, block, remark: false });
    else block++;
  }
  const wide = rows.filter((row) => row.cells.length > 1 && !isAnnounced(row));
  const plain = wide.filter((row) => !row.spaced && !isComment(row) && !isLabelled(row));
  for (const row of rows) {
    // Where the table's own rows have this form, it marks nothing.
    const alike = wide.filter((other) => other.line.fields === row.line.fields);
    const unusual = (test: (other: Row) => boolean): boolean =>
      test(row) && plain.length > 1 && (alike.every(test) || alike.filter(test).length * 2 <= alike.length);
    const sentence = !isValue(row.cells[0].kind) && unusual(({ spaced }) => spaced);
    const comment = unusual(isComment) && (/^#+\s+\S/.test(row.cells[0].text) || alike.every(isComment));
    const label = isLabelled(row) && plain.some(({ cells }) => cells.length >= row.cells.length);
    row.remark = row.cells.length === 1 || sentence || comment || label || isAnnounced(row);
  }
  return rows;
}

const rowsUnder = (row: Row, rows: readonly Row[]): Row[] =>
  rows.filter(({ index, remark }) => index > row.index && !remark).slice(0, LOOK_AHEAD);

/** The kinds in a column, if it holds nothing but numbers, dates and the like. */
function valuesIn(rows: readonly Shape[], column: number): CellKind[] {
  const kinds = rows.flatMap((row) => row.kinds[column] ?? []).filter((kind) => kind !== "placeholder");
  return kinds.every(isValue) ? kinds : [];
}

const familyOf = (kind: CellKind): CellKind => (kind === "year" || kind === "fraction" ? "integer" : kind);

/** Whether a cell could be one more of these values. Tables are often headed by years, so a year is only like years. */
const isLike = ({ kind }: Cell, values: readonly CellKind[]): boolean =>
  values.length > 0 &&
  (kind === "year" ? values.every((one) => one === kind) : values.some((one) => familyOf(one) === familyOf(kind)));

/** A row's cells over columns of values: those that can only be names, and those that are like the values. */
function compare(row: Shape, under: readonly Shape[]): { names: Cell[]; values: Cell[] } {
  const [names, values]: [Cell[], Cell[]] = [[], []];
  const years = row.cells.filter(({ kind }) => kind === "year").map(({ text }) => Number(text));
  const isSeries = years.some((year, at) => Math.abs(year - years[at - 1]!) <= 10);
  for (const cell of row.cells) {
    const kinds = valuesIn(under, cell.column);
    if (kinds.length === 0 || cell.kind === "placeholder") continue;
    if (isLike(cell, kinds)) values.push(cell);
    else if (cell.kind !== "year" || isSeries) names.push(cell);
  }
  return { names, values };
}

/** Whether a row's integers go up in equal steps, as column numbers and ages do. */
function counts({ cells }: Shape): boolean {
  const numbers = cells.filter(({ kind }) => kind === "integer").map(({ text }) => Number(text));
  const step = numbers[1]! - numbers[0]!;
  const even = step > 0 && numbers.every((number, at) => number === numbers[0]! + at * step);
  return even && (numbers.length > 2 || (step === 1 && numbers[0]! <= 1));
}

/** Whether most of the rows under a row are no wider than it, and have its number of fields. */
function startsBlock(row: Row, rows: readonly Row[]): boolean {
  if (row.remark) return false;
  const under = rowsUnder(row, rows);
  if (under.length === 0) {
    // A header with no rows is told from a stray wide row by the titles above it.
    const above = rows.filter(({ index }) => index < row.index);
    const isTitle = (one: Row, at: number): boolean =>
      wordsOf(one) > (at > 0 ? 2 : 1) || isLabelled(one) || (at === 0 && one.block < row.block);
    return above.length === 0 || (!hasValue(row) && above.every(isTitle));
  }
  const fits = (other: Row): boolean =>
    other.cells.length <= row.cells.length && extentOf(row) <= (other.line.fields ?? Number.POSITIVE_INFINITY);
  return under.filter(fits).length * 2 >= under.length || (under.length === 1 && hasValue(under[0]!));
}

/** Whether `row` holds the names of the columns, rather than `upper`, which is the nearest row of cells above it. */
function outranks(row: Row, upper: Row, rows: readonly Row[]): boolean {
  const under = rowsUnder(row, rows);
  const { names, values } = compare(row, under);
  if (values.length > names.length && !(counts(row) && row.cells[0].kind === "word" && upper.block < row.block))
    return false;
  if (counts(upper) && !hasValue(row) && (hasHoles(upper) || upper.cells.every(({ kind }) => kind !== "word")))
    return names.length > 0 || hasHoles(upper);
  const named = new Set(upper.cells.map(({ column }) => column));
  const fitsNoRow = rowsUnder(upper, rows).every(({ line }) => line.fields !== upper.line.fields);
  if (upper.block === row.block)
    return values.length === 0 && names.some(({ column }) => fitsNoRow || !named.has(column));
  if (upper.cells.length === row.cells.length || names.length < values.length) return false;
  if (upper.cells.length > row.cells.length)
    return names.length > 0 && (fitsNoRow || upper.cells.some(({ kind }) => isValue(kind)));
  // One wide row is no sign of a wider table.
  if (!under.some((other) => extentOf(other) > extentOf(upper) || other.cells.length > upper.cells.length))
    return false;
  return names.length > 0 || (!hasValue(row) && (hasValue(upper) || upper.cells.length * 2 <= row.cells.length));
}

/** Whether a line that looks like a remark, as `,total` and `# id,name` do, has the names that the next one lacks. */
function isHeaderOf(remark: Row, next: Row, rows: readonly Row[]): boolean {
  const { names, values } = compare(next, rowsUnder(next, rows));
  if (names.length > 0) return false;
  const matches = remark.cells.length === next.cells.length;
  if (isComment(remark)) return matches && (!remark.spaced || values.length > 0);
  const lacksCorner = next.cells.length === 2 && remark.cells[0].column === next.cells[1]!.column;
  return lacksCorner || (values.length > 0 && (matches || !counts(next)));
}

/** The first of the rows above a header, if they could be a table or the header itself. */
function rivalOf(header: Row, rows: readonly Row[]): Row | undefined {
  const above = rows.filter(({ index }) => index < header.index);
  const wide = above.filter(({ remark }) => !remark);
  const follows = (row: Row | undefined, upper: Row): row is Row => row?.index === upper.index + 1;
  const isSolid = (row: Row): boolean => !hasHoles(row) && row.cells[0].column <= header.cells[0].column;
  const isData = (row: Row): boolean => hasValue(row) && !counts(row);
  const table = wide.find((row, at) => {
    const next = wide[at + 1];
    if (!next) return false;
    if (isValue(next.cells[0].kind) && (isData(next) || next.block < header.block)) return true;
    if (!follows(next, row)) return wide.slice(at).filter(isSolid).length > 2;
    // Only the upper levels of a header lie right on top of it, with holes where a name spans several columns.
    return row.block < header.block || isData(next) || (isSolid(row) && isSolid(next));
  });
  const list = above.find((row, at) => {
    const items = above.slice(at + 1, at + 3).filter((item, nth) => item.index === row.index + nth + 1);
    const isItem = (item: Row): boolean =>
      item.cells.length === row.cells.length && item.cells.every(({ text }) => wordsIn(text) === 1);
    if (isComment(row) || isLabelled(row) || items.some(isLabelled)) return false;
    const numbers = items.filter(({ cells }) => isValue(cells[0].kind) && cells[0].column === row.cells[0].column);
    return numbers.length > (row.remark ? 1 : 0) ? !items.some(counts) : items.filter(isItem).length === 2;
  });
  const upper = above.at(-1);
  const isName = ({ kind, text }: Cell): boolean => kind === "word" && wordsIn(text) < 3;
  const couldBeNames =
    upper &&
    follows(header, upper) &&
    (upper.spaced
      ? upper.cells.length === header.cells.length && upper.cells.every(isName) && !isComment(upper)
      : upper.remark && /^\p{Ll}\S*$/u.test(upper.cells[0].text)) &&
    compare(header, rowsUnder(header, rows)).names.length === 0;
  return table ?? list ?? (couldBeNames ? upper : undefined);
}

/** Whether a line is all names, with no more cells than it in the next. Most files start so. */
function isPlainHeader([first, second]: readonly Line[]): boolean {
  if (!first || !second || first.cells.length < 2 || first.fields !== second.cells.length) return false;
  const isName = (cell: unknown): boolean => /^[\p{L}_][^:=]*$/u.test(String(cell ?? ""));
  return first.cells.every(isName) && second.cells.some((cell) => isValue(kindOf(textOf(cell))));
}

/**
 * The index of the header among the first lines of a file or sheet: the row at which the consistent block of rows
 * begins. `rival` is the index of a line above it that could start a table too.
 */
export function findHeader(lines: readonly Line[]): { index: number; rival?: number } {
  if (isPlainHeader(lines)) return { index: 0 };
  const rows = rowsOf(lines);
  const start = rows.find((row) => startsBlock(row, rows));
  if (!start) {
    const unnamed = lines.findIndex(({ cells }) => cells.length > 1);
    return { index: rows[0]?.index ?? Math.max(0, unnamed) };
  }
  const upperOf = (row: Row): Row | undefined => rows.findLast(({ index, remark }) => index < row.index && !remark);
  const [next] = rowsUnder(start, rows);
  let header = next && startsBlock(next, rows) && outranks(next, start, rows) ? next : start;
  for (let upper = upperOf(header); upper && !outranks(header, upper, rows); upper = upperOf(header)) header = upper;

  const remark = rows.find(({ index, remark }) => remark && index === header.index - 1);
  if (remark && isHeaderOf(remark, header, rows)) header = remark;
  return { index: header.index, rival: rivalOf(header, rows)?.index };
}

/**
 * What a first row is that has numbers or dates like those below it. Fractions, dates and a number in the first column
 * make it `data`. Other integers, such as ages, can be names, so they leave it `doubtful`.
 */
export function judgeFirstRow(lines: readonly Line[]): "names" | "doubtful" | "data" {
  if (!lines[0]?.cells.some((cell) => isValue(kindOf(textOf(cell))))) return "names";
  const [first, ...rest] = lines.slice(0, LOOK_AHEAD * 2).flatMap((line) => shapeOf(line) ?? []) as [Shape, ...Shape[]];
  const under = rest.filter(({ cells }) => cells.length > 1 || first.line.cells.length === 1);
  if (first.line.textual && under.some(({ line }) => !line.textual)) return "names";
  if (under.length === 0 && first.cells.every(({ kind }) => kind === "fraction" || kind === "date"))
    return first.line.textual ? "names" : "data";
  const { names, values } = compare(first, under);
  const left = Math.min(...under.map(({ cells }) => cells[0].column));
  if (values.length === 0 || names.some(({ kind }) => kind !== "year") || first.cells[0].column > left) return "names";
  if (values.some(({ kind }) => kind === "fraction" || kind === "date" || kind === "boolean")) return "data";
  if (values[0] !== first.cells[0]) return counts(first) ? "names" : "doubtful";
  return counts(first) && first.cells.every(({ text }, at) => Number(text) - at <= 1) ? "doubtful" : "data";
}

/** Whether a header of these names could be taken for data, unless it is marked as text. */
export function passesForData(names: readonly string[]): boolean {
  const shape = shapeOf({ number: 1, cells: names });
  return !!shape && hasValue(shape) && !(counts(shape) && shape.cells[0].kind === "word");
}

/** Whether a last line could be a note, whatever the table above it is like. */
export function mayBeNote(line: Line): boolean {
  const shape = shapeOf(line);
  if (!shape) return false;
  const { cells, spaced } = shape;
  const explains =
    cells.length === 2 && line.cells.length > 2 && (line.cells.length > 4 || wordsIn(cells[1]!.text) > 2);
  const marked = [announcesNote, hasNoteMark, hasLabel].some((test) => test(cells[0].text));
  return marked || explains || (!isValue(cells[0].kind) && spaced) || cells.length === 1;
}

/** The number of rows that show what a table's rows are like. */
const STUDIED_ROWS = 200;
/** The most lines that are held back as possible notes. */
const MOST_NOTES = 1000;

/**
 * What a line under a table may be. A `sentence` is a note only if one follows it, a `title` is any other lone text
 * that is set apart, and a `header` is a row of words that is set apart.
 */
type Role = "empty" | "note" | "sentence" | "title" | "header";

/** Goes through the lines under a header, and holds back those that may turn out to be notes or another table. */
export class TableEnd<T extends Line> {
  /** The header of a second table. No line from its titles on is given as a row. */
  second: T | undefined;
  readonly #header: Shape | undefined;
  readonly #width: number;
  readonly #studied: Shape[] = [];
  /** The number of studied rows that follow a gap. */
  #gaps = 0;
  #held: { line: T; role: Role }[] = [];
  /** What has come since the table's last row: a gap, a note, a heading such as `Footnotes:`, and so many texts. */
  #since = { gap: false, note: false, heading: false, texts: 0 };

  /** `top` is the header, or else the first row. */
  constructor(top: Line, isHeader: boolean) {
    const shape = shapeOf(top);
    this.#header = isHeader ? shape : undefined;
    this.#width = top.fields ?? shape?.cells.length ?? 0;
  }

  /** Of these lines and those held back, the ones that are now known to be the table's, and those of a second table. */
  take(lines: readonly T[]): { rows: T[]; others: T[] } {
    const [rows, others]: [T[], T[]] = [[], []];
    for (const line of lines) {
      if (this.second) others.push(line);
      else if (this.#isPlainRow(line)) rows.push(line);
      else this.#add(line, rows, others);
    }
    return { rows, others };
  }

  /** The lines still held when there are no more: the table's last rows, and its notes with the gap above them. */
  finish(): { rows: T[]; notes: T[] } {
    const roles = this.#held.map(({ role }) => role);
    const ends = roles.findLast((role) => role !== "empty") === "note";
    let start = ends ? roles.indexOf("note", roles.lastIndexOf("header") + 1) : roles.length;
    while (ends && (roles[start - 1] === "empty" || roles[start - 1] === "sentence")) start--;
    const lines = this.#held.map(({ line }) => line);
    return { rows: lines.slice(0, start), notes: lines.slice(start) };
  }

  #isPlainRow({ cells }: T): boolean {
    if (this.#held.length > 0 || this.#studied.length < STUDIED_ROWS) return false;
    const first = cells.findIndex((cell) => textOf(cell) !== "");
    const text = textOf(cells[first]);
    const hasMore = this.#width < 2 || cells.some((cell, at) => at > first && textOf(cell) !== "");
    return first >= 0 && hasMore && !announcesNote(text) && !hasNoteMark(text);
  }

  #release(to: T[]): void {
    for (const { line } of this.#held.splice(0)) to.push(line);
  }

  #add(line: T, rows: T[], others: T[]): void {
    const [shape, since] = [shapeOf(line), this.#since];
    const role = shape ? (since.texts < MOST_NOTES ? this.#roleOf(shape) : undefined) : "empty";
    const header = since.texts > 0 && shape ? this.#held.findLast((held) => held.role === "header")?.line : undefined;
    if (header && role !== "note" && shape!.cells.length > 1 && this.#heads(shapeOf(header)!, shape!)) {
      this.second = header;
      this.#release(others);
      others.push(line);
    } else if (role && !(role === "header" && header)) {
      if (since.texts === 0 && this.#held.length > MOST_NOTES) this.#release(rows);
      this.#held.push({ line, role });
      since.gap ||= !shape;
      since.note ||= role === "note";
      since.heading ||= role === "note" && shape!.cells.length === 1 && wordsIn(shape!.cells[0].text) === 1;
      if (shape) since.texts++;
    } else {
      if (this.#studied.length < STUDIED_ROWS) {
        this.#studied.push(...this.#held.flatMap((held) => shapeOf(held.line) ?? []), shape!);
        this.#gaps += Number(since.gap);
      }
      this.#since = { gap: false, note: false, heading: false, texts: 0 };
      this.#release(rows);
      rows.push(line);
    }
  }

  /** Undefined for a row of the table. */
  #roleOf(shape: Shape): Role | undefined {
    const { gap, note } = this.#since;
    // In a table with gaps between its rows, one more means nothing.
    const usual = this.#gaps > 1 && this.#gaps * 2 >= this.#studied.length;
    const apart = note || (gap && !usual && this.#studied.length > 0);
    if (this.#isNote(shape, apart)) return "note";
    if (hasValue(shape)) return undefined;
    if (shape.cells.length > 1) return apart ? "header" : undefined;
    return this.#width > 1 && this.#isSentence(shape) ? "sentence" : apart ? "title" : undefined;
  }

  /** Whether a line reads as a sentence, and is longer than anything that starts a row. */
  #isSentence({ cells }: Shape): boolean {
    const text = cells.map((cell) => cell.text).join(" ");
    const words = wordsIn(text);
    const reads = words > 3 ? /^[^\p{Ll}].*(?:\s\p{Ll}{4}|\d|\.$)/su : /\s(?:\p{Ll}{4,}\.$|(?:is|are|was|were)\s)/u;
    return words > 2 && reads.test(text) && this.#studied.every((row) => wordsIn(row.cells[0].text) + 1 < words);
  }

  #isNote(shape: Shape, apart: boolean): boolean {
    const { line, cells, spaced } = shape;
    const [{ text, column, kind }, second] = cells;
    const [announces, marked] = [announcesNote(text), hasNoteMark(text)];
    const [studied, { note, heading }] = [this.#studied, this.#since];
    if (!announces && !marked && !note && !(apart && (cells.length === 1 || spaced || hasLabel(text)))) return false;
    if (heading && cells.length <= 2 && this.#width >= 5) return true;

    const holdsValues = (at: number): boolean => valuesIn(studied, at).length > 0;
    const isUsual = (test: (text: string) => boolean): boolean => studied.some((row) => test(row.cells[0].text));
    const single = cells.length === 1 || (spaced && !studied.some((row) => row.spaced));
    const ragged = line.fields !== undefined && line.fields !== this.#width;
    const fills = !ragged && cells.length >= (this.#header?.cells.length ?? this.#width);
    const foreign = holdsValues(column) && kind === "word";
    /** No row of the table is one cell, as this line is. */
    const unique = single && studied.length > 0 && !studied.some((row) => row.cells.length === 1);
    if (!single && cells.slice(1).some((cell) => isValue(cell.kind) && holdsValues(cell.column))) return false;
    if (this.#width < 2 && !ragged) return apart && announces && foreign;

    const words = wordsOf(shape);
    if (announces && !isUsual(announcesNote)) {
      const labels = wordsIn(text) > 1 || /[:：]/.test(text);
      const amongValues = single && studied.some(hasValue);
      if (labels ? apart || ragged || foreign || unique || amongValues : apart && single) return true;
    }
    const left = Math.min(...[this.#header ?? shape, ...studied].map((row) => row.cells[0].column));
    if (column > left || (line.fields === 0 && !note)) return false;
    const narrow = foreign || (!fills && (single || cells.length === 2)) || (note && single);
    const standsOut = apart || (single && (ragged || unique || foreign) && (words > 2 || kind !== "word"));
    if (marked && (note || (standsOut && !isUsual(hasNoteMark)))) return narrow;
    if (!apart) return false;
    if (hasLabel(text) && (note || foreign || (!isUsual(hasLabel) && (unique || isLabelled(shape))))) return narrow;
    if (!single) return note && cells.length === 2 && !fills && wordsIn(second!.text) > 2;
    if (kind !== "word" || (words < 2 && !/\/\/|www\.|@/.test(text))) return false;
    return foreign || note || this.#isSentence(shape);
  }

  /** Whether a row of words, which is set apart from the table, is the header of the row `next`. */
  #heads(row: Shape, next: Shape): boolean {
    const [own, studied] = [this.#header, this.#studied];
    const textsOf = ({ cells }: Shape): string[] => cells.map(({ text }) => text);
    if (own && textsOf(own).join("\n") === textsOf(row).join("\n")) return true;
    const { names, values } = compare(row, studied);
    if (values.length > 0) return false;
    const widest = Math.max(0, ...(own ? [own, ...studied] : studied).map(extentOf));
    const differs = row.line.fields === undefined ? extentOf(row) > widest : row.line.fields !== this.#width;
    if (differs && extentOf(next) === extentOf(row)) return true;
    const isNew = ({ column }: Cell): boolean => studied.every(({ kinds }) => !isValue(kinds[column] ?? "word"));
    const distinct = new Set(textsOf(row)).size === row.cells.length;
    return distinct && (names.length > 0 || compare(row, [next]).names.some(isNew));
  }
}

/** Why a file with two tables, which start at these lines, is refused. */
export function twoTables(upper: number, lower: number, at: "upper" | "lower"): Pick<Fault, "reason" | "hint"> {
  if (at === "upper")
    return {
      reason: `the header could be here or on line ${lower}`,
      hint: `Set \`skipLines\` to ${upper - 1} or to ${lower - 1}.`,
    };
  return {
    reason: `a second table starts on line ${lower}, under the one on line ${upper}`,
    hint: `\`skipLines: ${lower - 1}\` reads the second, and \`padRows\` reads every line as a row of the first.`,
  };
}

/** Throws the error again, with a hint that suits a write, which has none of a read's options for finding a table. */
export function withoutOptions(error: unknown): never {
  if (!(error instanceof KirkeError && error.hint?.includes("`skipLines"))) throw error;
  throw new KirkeError("data", error.message, { hint: "Rows can only be added where there is one table." });
}

export function noticeTitles(label: string, lines: number, io: Io): void {
  io.notice(`${label}: skipped ${counted(lines, "line")} above the header. \`skipLines\` overrides that.`);
}

export function noticeFirstRow(label: string, line: number, verdict: ReturnType<typeof judgeFirstRow>, io: Io): void {
  if (verdict === "data")
    io.notice(`${label}: line ${line} is like the rows below it, so it is data. \`header: true\` makes it the header.`);
  if (verdict === "doubtful")
    io.notice(`${label}: took line ${line} for the header, though it has numbers. \`header: false\` makes it data.`);
}

export function noticeNotes(label: string, lines: readonly Line[], io: Io): void {
  const notes = lines.filter((line) => !isEmpty(line));
  const [first] = notes;
  if (!first) return;
  const text = excerpt(first.cells.map(textOf).filter(Boolean).join(", "));
  const count = counted(notes.length, "line");
  io.notice(`${label}: left out ${count} of notes, from line ${first.number} (${text}). \`padRows\` keeps such lines.`);
}

export function noticeEmptyRows(label: string, rows: number, io: Io): void {
  if (rows > 0) io.notice(`${label}: left out ${counted(rows, "empty row")}. \`keepEmptyRows\` keeps such rows.`);
}
