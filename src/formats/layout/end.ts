import { counted, excerpt } from "../../common/wording.ts";
import type { FormatContext } from "../contract.ts";
import { type Fault, refuseFaults } from "../refuse.ts";
import {
  announcesNote,
  type Cell,
  cellText,
  extentOf,
  hasLabel,
  hasNoteMark,
  hasValue,
  isEmpty,
  isLabelled,
  isValue,
  type Line,
  type LineShape,
  namesAndValues,
  shapeOf,
  valuesIn,
  wordsIn,
  wordsOf,
} from "./lines.ts";

// Where a table ends among the lines of a CSV file or a sheet. A line under it is left out only if it is plainly a note.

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

export function noticeEmptyRows(label: string, rows: number, io: FormatContext): void {
  if (rows > 0) io.notice(`${label}: left out ${counted(rows, "empty row")}. \`keepEmptyRows\` keeps such rows.`);
}

const COLUMN_NAME =
  /(?:^|[ _])(?:id|name|surname|title|type|kind|category|status|code|key|value|label|description|comments?|notes?|e-?mail|phone|address|street|city|town|region|country|language|department|team|role|company|customer|supplier|product|item|colou?r|size|date|owner)$/i;

const casings = [/^\p{Ll}[\p{Ll}\d_ ]*$/u, /^\p{Lu}[\p{Lu}\d_ ]+$/u, /^\p{Ll}[\p{L}\d]*$/u, /^\p{Lu}[\p{L}\d_ ]*$/u];
const CAPITALISED = casings.length - 1;
const casingOf = (text: string): number => casings.findIndex((pattern) => pattern.test(text));

/**
 * Whether a row of words among rows of words is more like the `header` than like them. A cell counts in full if it is a
 * name of the header or a usual one, or has the header's casing where no row has. Capitals are common, and count half.
 */
function readsAsNames(row: LineShape, header: LineShape, above: readonly LineShape[], next: LineShape): boolean {
  const names = header.cells.map(({ text }) => text.toLowerCase());
  const isName = (text: string): boolean => names.includes(text.toLowerCase()) || COLUMN_NAME.test(text);
  const weights = row.cells.map(({ text, column }) => {
    const [values, casing] = [above.map(({ line }) => cellText(line.cells[column])), casingOf(text)];
    if (values.includes(text)) return Number.NEGATIVE_INFINITY;
    if (isName(text) && !values.some(isName)) return 1;
    if (casing < 0 || !header.cells.some((name) => casingOf(name.text) === casing)) return -1;
    if (!values.some((value) => casingOf(value) === casing)) return casing === CAPITALISED ? 0.5 : 1;
    const below = casingOf(cellText(next.line.cells[column]));
    return values.some((value) => casingOf(value) === below) ? 0 : 0.5;
  });
  return weights.reduce((sum, weight) => sum + weight, 0) * 2 >= header.cells.length;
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
  /** The notes that end the file, with the gap above them. Complete once `rows` has ended. */
  notes: T[] = [];
  /** The header of a second table. No line from its titles on is given as a row. */
  #second: T | undefined;
  /** The first row that nothing tells from the header of a second table. */
  #doubtful: Line | undefined;
  readonly #top: number;
  readonly #header: LineShape | undefined;
  readonly #width: number;
  readonly #studied: LineShape[] = [];
  /** The number of studied rows that follow a gap. */
  #gaps = 0;
  #held: { line: T; role: Role }[] = [];
  /** What has come since the table's last row: a gap, a note, a heading such as `Footnotes:`, and so many texts. */
  #since = { gap: false, note: false, heading: false, texts: 0 };

  /** `top` is the header, or else the first row. */
  constructor(top: Line, isHeader: boolean) {
    const shape = shapeOf(top);
    this.#top = top.number;
    this.#header = isHeader ? shape : undefined;
    this.#width = top.fields ?? shape?.cells.length ?? 0;
  }

  /** The table's own lines. Those of a second table are refused, and the user is told of notes. */
  async *rows(
    batches: AsyncIterable<T[]>,
    file: string,
    rawOf: (line: T) => string,
    io: FormatContext,
  ): AsyncGenerator<T[]> {
    for await (const lines of batches) {
      const [rows, others]: [T[], T[]] = [[], []];
      for (const line of lines) {
        if (this.#second) others.push(line);
        else if (this.#isPlainRow(line)) rows.push(line);
        else this.#add(line, rows, others);
      }
      yield rows;
      if (!this.#second) continue;
      const reason = `a second table starts on line ${this.#second.number}, under the one on line ${this.#top}`;
      const hint = `\`skipLines: ${this.#second.number - 1}\` reads the second, and \`padRows\` reads every line as a row of the first.`;
      const faultOf = (line: T): Fault => ({ file, line: line.number, raw: rawOf(line), reason, hint });
      await refuseFaults(others.filter((line) => !isEmpty(line)).map(faultOf), io);
    }
    yield this.#lastRows();
    const [doubtful, notes] = [this.#doubtful?.number, this.notes.filter((line) => !isEmpty(line))];
    if (doubtful)
      io.notice(
        `${file}: took line ${doubtful}, after an empty one, for a row. If it heads a second table, \`skipLines: ${doubtful - 1}\` reads that.`,
      );
    if (!notes[0]) return;
    const text = excerpt(notes[0].cells.map(cellText).filter(Boolean).join(", "));
    const what = `${counted(notes.length, "line")} of notes, from line ${notes[0].number} (${text})`;
    io.notice(`${file}: left out ${what}. \`padRows\` keeps such lines.`);
  }

  /** Of the lines still held when there are no more, those that are not notes. */
  #lastRows(): T[] {
    const roles = this.#held.map(({ role }) => role);
    const ends = roles.findLast((role) => role !== "empty") === "note";
    let start = ends ? roles.indexOf("note", roles.lastIndexOf("header") + 1) : roles.length;
    while (ends && (roles[start - 1] === "empty" || roles[start - 1] === "sentence")) start--;
    const lines = this.#held.map(({ line }) => line);
    this.notes = lines.splice(start);
    return lines;
  }

  #isPlainRow({ cells }: T): boolean {
    if (this.#held.length > 0 || this.#studied.length < STUDIED_ROWS) return false;
    const first = cells.findIndex((cell) => cellText(cell) !== "");
    const text = cellText(cells[first]);
    const hasMore = this.#width < 2 || cells.some((cell, at) => at > first && cellText(cell) !== "");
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
      this.#second = header;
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
  #roleOf(shape: LineShape): Role | undefined {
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
  #isSentence({ cells }: LineShape): boolean {
    const text = cells.map((cell) => cell.text).join(" ");
    const words = wordsIn(text);
    const reads = words > 3 ? /^[^\p{Ll}].*(?:\s\p{Ll}{4}|\d|\.$)/su : /\s(?:\p{Ll}{4,}\.$|(?:is|are|was|were)\s)/u;
    return words > 2 && reads.test(text) && this.#studied.every((row) => wordsIn(row.cells[0].text) + 1 < words);
  }

  #isNote(shape: LineShape, apart: boolean): boolean {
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
  #heads(row: LineShape, next: LineShape): boolean {
    const [own, studied] = [this.#header, this.#studied];
    const textsOf = ({ cells }: LineShape): string[] => cells.map(({ text }) => text);
    if (own && textsOf(own).join("\n") === textsOf(row).join("\n")) return true;
    const { names, values } = namesAndValues(row, studied);
    if (values.length > 0) return false;
    const widest = Math.max(0, ...(own ? [own, ...studied] : studied).map(extentOf));
    const differs = row.line.fields === undefined ? extentOf(row) > widest : row.line.fields !== this.#width;
    if (differs && extentOf(next) === extentOf(row)) return true;
    const isNew = ({ column }: Cell): boolean => studied.every(({ kinds }) => !isValue(kinds[column] ?? "word"));
    const distinct = new Set(textsOf(row)).size === row.cells.length;
    if (!distinct) return false;
    if (names.length > 0 || namesAndValues(row, [next]).names.some(isNew)) return true;
    if (!own || row.cells.length < own.cells.length || studied.some(hasValue)) return false;
    if (readsAsNames(row, own, studied, next)) return true;
    this.#doubtful ??= row.line;
    return false;
  }
}
