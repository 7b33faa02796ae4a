import { type Cell, type CellKind, isValue, type LineShape, wordsIn } from "./lines.ts";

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
