import type { Io } from "../connectors/connector.ts";
import { counted } from "./refuse.ts";

type Cells = readonly (string | null)[];

const isFilled = (cell: string | null): cell is string => cell !== null && cell.trim() !== "";
const filledIn = (cells: Cells): number => cells.filter(isFilled).length;

/** Numbers and dates are data. Years are not, since tables are often headed by them. */
const looksLikeData = (cell: string | null): boolean =>
  isFilled(cell) && /^[-+(]?\d[\d.,:/ TZ+-]*[)%]?$/.test(cell.trim()) && !/^(19|20)\d\d$/.test(cell);

/** The commonest value, and the earliest of those that tie. */
export function commonest(values: readonly number[]): { value: number; count: number } {
  let best = { value: 0, count: 0 };
  for (const [value, { length }] of Map.groupBy(values, Number))
    if (length > best.count) best = { value, count: length };
  return best;
}

/**
 * The index of the header among the first rows of a file or sheet. Rows are passed over only if they are plainly titles
 * or notes and a plain header follows, since a header taken for a title would turn the first row of data into names.
 */
export function findHeader(rows: readonly Cells[]): number {
  const first = rows.findIndex((cells) => filledIn(cells) > 0);
  if (first < 0)
    return Math.max(
      0,
      rows.findIndex((cells) => cells.length > 1),
    );
  const width = Math.max(...rows.map(filledIn));
  const isComment = (cells: Cells): boolean => /^#/.test(cells[0] ?? "");
  const isNote = (cells: Cells, index: number): boolean => {
    const filled = filledIn(cells);
    const below = rows[index + 1] ?? [];
    if (filled * 2 <= width) return true;
    if (isComment(cells) && cells.length !== below.length) return true;
    if (!isFilled(cells[0] ?? null)) return false;
    // A line such as "Exported:,2024-01-05" may be nearly as wide as a narrow table, but a gap sets it apart.
    const gap = rows.findIndex((other, at) => at > index && filledIn(other) === 0);
    const next = gap < 0 || gap > 20 ? undefined : rows.slice(gap).find((other) => filledIn(other) > 0);
    return next !== undefined && rows.slice(index, gap).every((other) => filledIn(other) < filledIn(next));
  };
  const header = rows.findIndex((cells, index) => index >= first && !isNote(cells, index));
  if (header <= first) return first;
  const top = rows[first]!;
  const setApart = isComment(top) || rows.slice(first, header).some((cells) => filledIn(cells) === 0);
  const found = rows[header]!;
  const data = found.filter(looksLikeData).length;
  const alone = filledIn(top) === 1 && isFilled(top[0]!);
  const below = rows.slice(header + 1).filter((cells) => filledIn(cells) > 0);
  const headsNumbers =
    below.length > 1 &&
    found.some((name, at) => isFilled(name) && below.every((cells) => looksLikeData(cells[at] ?? null)));
  const dated = rows.slice(first, header).flat().some(looksLikeData);
  if (data === 0) return setApart || alone || dated || headsNumbers ? header : first;
  // A header can hold dates or ages, to the right of the names of its labels.
  return setApart && alone && width > 2 && !looksLikeData(found[0]!) ? header : first;
}

export function noticeTitles(label: string, lines: number, io: Io): void {
  io.notice(`${label}: skipped ${counted(lines, "line")} above the header. \`skipLines\` overrides that.`);
}

export function noticeEmptyRows(label: string, rows: number, io: Io): void {
  if (rows > 0) io.notice(`${label}: left out ${counted(rows, "empty row")}. \`keepEmptyRows\` keeps such rows.`);
}
