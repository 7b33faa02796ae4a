import { KirkeError } from "../../common/error.ts";
import { counted } from "../../common/wording.ts";
import type { FileReadOptions } from "../../graph/file-options.ts";
import type { FormatContext } from "../contract.ts";
import { faultError } from "../refuse.ts";
import {
  announcesNote,
  type Cell,
  cellKind,
  cellText,
  extentOf,
  hasValue,
  isEmpty,
  isLabelled,
  isValue,
  type Line,
  type LineShape,
  namesAndValues,
  shapeOf,
  wordsIn,
  wordsOf,
} from "./lines.ts";

// Where a table starts among the lines of a CSV file or a sheet. A line above it is left out only if it is plainly a
// title. Any other stays a row, or is refused.

/** The number of rows under a line that it is compared with. */
const LOOK_AHEAD = 10;

interface Row extends LineShape {
  /** Its place among the lines, empty ones too. */
  index: number;
  /** The number of runs of empty lines above it. */
  block: number;
  /** It is one cell, a sentence, a comment or a label with its value, and so no evidence of a table's width. */
  remark: boolean;
}

const isComment = ({ cells }: LineShape): boolean => cells[0].text.startsWith("#");
const isAnnounced = ({ cells: [{ text }] }: LineShape): boolean => announcesNote(text) && /: ?\S/.test(text);
const hasHoles = (row: LineShape): boolean => extentOf(row) - row.cells[0].column > row.cells.length;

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

/** Whether a row's integers go up in equal steps, as column numbers and ages do. */
function counts({ cells }: LineShape): boolean {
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
  const { names, values } = namesAndValues(row, under);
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
  const { names, values } = namesAndValues(next, rowsUnder(next, rows));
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
    namesAndValues(header, rowsUnder(header, rows)).names.length === 0;
  return table ?? list ?? (couldBeNames ? upper : undefined);
}

/** Whether a line is all names, with no more cells than it in the next. Most files start so. */
function isPlainHeader([first, second]: readonly Line[]): boolean {
  if (!first || !second || first.cells.length < 2 || first.fields !== second.cells.length) return false;
  const isName = (cell: unknown): boolean => /^[\p{L}_][^:=]*$/u.test(String(cell ?? ""));
  return first.cells.every(isName) && second.cells.some((cell) => isValue(cellKind(cellText(cell))));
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
function judgeFirstRow(lines: readonly Line[]): "names" | "doubtful" | "data" {
  if (!lines[0]?.cells.some((cell) => isValue(cellKind(cellText(cell))))) return "names";
  const shapes = lines.slice(0, LOOK_AHEAD * 2).flatMap((line) => shapeOf(line) ?? []);
  const first = shapes.shift()!;
  const under = shapes.filter(({ cells }) => cells.length > 1 || first.line.cells.length === 1);
  if (first.line.textual && under.some(({ line }) => !line.textual)) return "names";
  if (under.length === 0 && first.cells.every(({ kind }) => kind === "fraction" || kind === "date"))
    return first.line.textual ? "names" : "data";
  const { names, values } = namesAndValues(first, under);
  const left = Math.min(...under.map(({ cells }) => cells[0].column));
  if (values.length === 0 || names.some(({ kind }) => kind !== "year") || first.cells[0].column > left) return "names";
  if (values.some(({ kind }) => kind === "fraction" || kind === "date" || kind === "boolean")) return "data";
  if (values[0] !== first.cells[0]) return counts(first) ? "names" : "doubtful";
  return counts(first) && first.cells.every(({ text }, at) => Number(text) - at <= 1) ? "doubtful" : "data";
}

/**
 * Whether the table that starts at `lines[index]` has a header. It tells the user of the titles above it and of a first
 * row that could be data, and refuses a file in which the table could also start at a `rival`.
 */
export function hasHeader(
  lines: readonly Line[],
  { index, rival }: ReturnType<typeof findHeader>,
  { header }: FileReadOptions,
  label: string,
  io: FormatContext,
): boolean {
  const line = lines[index]!.number;
  if (rival !== undefined) {
    const upper = lines[rival]!.number;
    const hint = `Set \`skipLines\` to ${upper - 1} or to ${line - 1}.`;
    throw faultError({ file: label, line: upper, reason: `the header could be here or on line ${line}`, hint });
  }
  if (lines.slice(0, index).some((one) => !isEmpty(one) || one.cells.length > 1))
    io.notice(`${label}: skipped ${counted(line - 1, "line")} above the header. \`skipLines\` overrides that.`);
  const verdict = header === undefined && judgeFirstRow(lines.slice(index));
  if (verdict === "data")
    io.notice(`${label}: line ${line} is like the rows below it, so it is data. \`header: true\` makes it the header.`);
  if (verdict === "doubtful")
    io.notice(`${label}: took line ${line} for the header, though it has numbers. \`header: false\` makes it data.`);
  return header ?? verdict !== "data";
}

/** Throws the error again, with a hint that suits a write, which has none of a read's options for finding a table. */
export function withoutOptions(error: unknown): never {
  if (!(error instanceof KirkeError && error.hint?.includes("`skipLines"))) throw error;
  throw new KirkeError("data", error.message, { hint: "Rows can only be added where there is one table." });
}

/** Whether a header of these names could be taken for data, unless it is marked as text. */
export function passesForData(names: readonly string[]): boolean {
  const shape = shapeOf({ number: 1, cells: names });
  return !!shape && hasValue(shape) && !(counts(shape) && shape.cells[0].kind === "word");
}
