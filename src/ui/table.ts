import cliTruncate from "cli-truncate";
import stringWidth from "string-width";
import wrapAnsi from "wrap-ansi";
import type { TextGrid } from "./grid.ts";
import type { Paint } from "./paint.ts";

const GAP = "  ";
/** A column is not squeezed below this. */
const NARROWEST = 16;

/** Text cut or padded to a width in terminal cells. */
export function fit(text: string, width: number, alignRight = false): string {
  const cut = stringWidth(text) > width ? cliTruncate(text, Math.max(0, width)) : text;
  const padding = " ".repeat(Math.max(0, width - stringWidth(cut)));
  return alignRight ? padding + cut : cut + padding;
}

/** A name cut in the middle, since similar names tend to differ at their ends. */
export function shortName(name: string, width: number): string {
  return stringWidth(name) > width ? cliTruncate(name, Math.max(0, width), { position: "middle" }) : name;
}

/** One line as lines of at most `width` cells, each indented as it was. */
export function wrap(line: string, width: number): string[] {
  if (stringWidth(line) <= width) return [line];
  const indent = " ".repeat(Math.min(line.search(/[^ ]|$/), Math.max(0, width >> 2)));
  const room = Math.max(2, width - indent.length);
  // Prose breaks between words. Data, which has few spaces, fills each line.
  const wordWrap = line.split(" ").every((word) => word.length < Math.max(16, room / 2));
  return wrapAnsi(line.slice(indent.length), room, { hard: true, trim: wordWrap, wordWrap })
    .split("\n")
    .map((piece) => indent + piece);
}

const shown = (cell: string | null, paint: Paint): string => cell ?? paint("dim", "NULL");

export function naturalWidths({ columns, rows }: TextGrid): number[] {
  return columns.map(({ name }, at) =>
    rows.reduce((most, row) => Math.max(most, stringWidth(row[at] ?? "NULL")), stringWidth(name)),
  );
}

/** A heading, a rule and the rows. `split` makes a cell's lines: by default it is cut to its column's width. */
export function gridLines(
  { columns, rows }: TextGrid,
  widths: readonly number[],
  paint: Paint,
  split: (cell: string, width: number) => string[] = (cell) => [cell],
): string[] {
  const linesOf = (cells: readonly string[]): string[] => {
    const pieces = cells.map((cell, at) => split(cell, widths[at]!));
    return Array.from({ length: Math.max(...pieces.map(({ length }) => length)) }, (_, line) =>
      pieces
        .map((piece, at) => fit(piece[line] ?? "", widths[at]!, columns[at]!.numeric))
        .join(GAP)
        .trimEnd(),
    );
  };
  return [
    ...linesOf(columns.map(({ name }) => name)).map((line) => paint("bold", line)),
    paint("dim", widths.map((width) => "─".repeat(width)).join(GAP)),
    ...rows.flatMap((row) => linesOf(row.map((cell) => shown(cell, paint)))),
  ];
}

function recordLines({ columns, rows }: TextGrid, width: number, paint: Paint): string[] {
  const nameWidth = Math.min(Math.max(...columns.map(({ name }) => stringWidth(name))), Math.floor(width / 2));
  return rows.flatMap((row, index) => [
    paint("dim", `── row ${index + 1} `.padEnd(Math.min(width, 40), "─")),
    ...columns.flatMap(({ name }, at) =>
      wrap(shown(row[at] ?? null, paint), width - nameWidth - GAP.length).map(
        (line, piece) => paint("bold", fit(piece === 0 ? name : "", nameWidth)) + GAP + line,
      ),
    ),
  ]);
}

/** A table within `width` that cuts no value: long text wraps, and too many columns become a line each. */
export function tableLines(grid: TextGrid, width: number, paint: Paint): string[] {
  const natural = naturalWidths(grid);
  const capped = (cap: number): number[] =>
    natural.map((cells, at) => (grid.columns[at]!.numeric ? cells : Math.min(cells, cap)));
  for (let cap = Math.min(width, Math.max(NARROWEST, ...natural)); cap >= NARROWEST; cap--) {
    const total = capped(cap).reduce((sum, cells) => sum + cells + GAP.length, -GAP.length);
    if (total <= width) return gridLines(grid, capped(cap), paint, wrap);
  }
  return recordLines(grid, width, paint);
}
