/** A record of a CSV file or a row of a sheet. */
export interface Line {
  number: number;
  /** An empty cell is null, undefined or a hole. */
  cells: readonly unknown[];
  /** The number of fields, in a format that has one. It is 0 if the record cannot be taken apart. */
  fields?: number;
  /** Every cell is marked as text: by quotes, or by its type in a sheet. */
  textual?: boolean;
}

/** A `placeholder` such as `n/a` or `..` stands for no value, and a `code` such as `2019/20` has no letter. */
export type CellKind = "year" | "integer" | "fraction" | "date" | "boolean" | "placeholder" | "code" | "word";

const MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
const kinds: [CellKind, RegExp][] = [
  ["year", /^(?:1[89]|2[01])\d\d$/],
  ["integer", /^[-+−]?\d+$/],
  ["date", /^(?:\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d)(?:[\d:.TZ +-]|[AP]M)*$/],
  ["date", new RegExp(`^(?:\\d\\d?[ -]${MONTH}[ -]|${MONTH} \\d\\d?, )\\d{2,4}[\\d: ]*$`, "i")],
  ["fraction", /^[-+−(]?[$£€]?[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?[)%]?$/i],
  ["boolean", /^(?:true|false)$/i],
  ["placeholder", /^(?:[^\p{L}\d]*|[[(]?(?:n[./]?a\.?|nan|null|none|x)[\])]?|#[A-Z/0]+[!?]?)$/iu],
  ["word", /\p{L}/u],
];

/** Longer text is no number or date, so the patterns need not read it. */
const LONGEST_VALUE = 60;

export const cellKind = (text: string): CellKind =>
  text.length > LONGEST_VALUE ? "word" : (kinds.find(([, pattern]) => pattern.test(text))?.[0] ?? "code");

export const isValue = (kind: CellKind): boolean => kind !== "word" && kind !== "code" && kind !== "placeholder";

export const cellText = (cell: unknown): string => String(cell ?? "").trim();
export const isEmpty = ({ cells }: Line): boolean => cells.every((cell) => cellText(cell) === "");
export const wordsIn = (text: string): number => text.split(/\s+/).length;

export interface Cell {
  column: number;
  text: string;
  kind: CellKind;
}

/** What a line that is not empty looks like. */
export interface LineShape {
  line: Line;
  /** The cells that have something in them. */
  cells: [Cell, ...Cell[]];
  /** Their kinds, by column. */
  kinds: (CellKind | undefined)[];
  /** Each cell after the first follows a space, as when a sentence is cut at its commas. */
  spaced: boolean;
}

export function shapeOf(line: Line): LineShape | undefined {
  const [first, ...others] = line.cells.flatMap((cell, column): Cell[] => {
    const text = cellText(cell);
    return text === "" ? [] : [{ column, text, kind: cellKind(text) }];
  });
  const spaced = others.length > 0 && others.every(({ column }) => String(line.cells[column]).startsWith(" "));
  if (!first) return undefined;
  const shape: LineShape = { line, cells: [first, ...others], kinds: [], spaced };
  for (const { column, kind } of shape.cells) shape.kinds[column] = kind;
  return shape;
}

const NOTE_NAMES =
  "(?:data )?sources?|(?:foot)?notes?|quellen?|anmerkung(?:en)?|hinweise?|fuentes?|fonte|notas?|bron|kilde|källa|lähde|źródło|источник|注|資料|资料来源";
const announced = new RegExp(`^"?(?:(?:${NOTE_NAMES})(?:\\(s\\))?\\s?\\d*\\s?(?:[:：]|$)|©|copyright\\s)`, "i");

/** Text that says it is a note: `Source: …`, `Notes`, `© …`. */
export const announcesNote = (text: string): boolean => announced.test(text);

/** Text that starts as footnotes do, with `* `, `(1) `, `p : ` or `# `, or that is a ruled line. */
export const hasNoteMark = (text: string): boolean =>
  /^(?:(?:[*†‡¹²³]+|#+\s|[([]?\w\d?[)\]]\s|\d\d?\.\s|\S{1,3}\s:\s)[\s*]*\p{L}|[-_=*]{5,}$)/u.test(text);

/** A label, alone or as in `Exported by: HR` and `Stand: 2024`. A name such as `Alien: Covenant` is not one. */
export const hasLabel = (text: string): boolean =>
  /^\p{L}[\p{L} .]{1,30}:(?:\s|$)/u.test(text) && /:$|\s\p{Ll}+:|:\s\d/u.test(text);

// What the cells of a line say about it, alone and beside the rows of a table.

export const isLabelled = ({ cells }: LineShape): boolean =>
  /[:=]$/.test(cells[0].text) && !/[:=]$/.test(cells.at(-1)!.text);
export const hasValue = ({ cells }: LineShape): boolean => cells.some(({ kind }) => isValue(kind) && kind !== "year");
export const wordsOf = ({ cells }: LineShape): number => cells.reduce((sum, { text }) => sum + wordsIn(text), 0);
export const extentOf = ({ cells }: LineShape): number => cells.at(-1)!.column + 1;

/** The kinds in a column, if it holds nothing but numbers, dates and the like. */
export function valuesIn(rows: readonly LineShape[], column: number): CellKind[] {
  const kinds = rows.flatMap((row) => row.kinds[column] ?? []).filter((kind) => kind !== "placeholder");
  return kinds.every(isValue) ? kinds : [];
}

const familyOf = (kind: CellKind): CellKind => (kind === "year" || kind === "fraction" ? "integer" : kind);

/** Whether a cell could be one more of these values. Tables are often headed by years, so a year is only like years. */
const isLike = ({ kind }: Cell, values: readonly CellKind[]): boolean =>
  values.length > 0 &&
  (kind === "year" ? values.every((one) => one === kind) : values.some((one) => familyOf(one) === familyOf(kind)));

/** A row's cells over columns of values: those that can only be names, and those that are like the values. */
export function namesAndValues(row: LineShape, under: readonly LineShape[]): { names: Cell[]; values: Cell[] } {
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
