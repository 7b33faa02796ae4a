import { KirkeError } from "../../common/error.ts";
import { counted, excerpt } from "../../common/wording.ts";
import type { FormatContext } from "../contract.ts";
import type { Fault } from "../refuse.ts";
import type { judgeFirstRow } from "./header.ts";
import { cellText, isEmpty, type Line } from "./lines.ts";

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

export function noticeTitles(label: string, lines: number, io: FormatContext): void {
  io.notice(`${label}: skipped ${counted(lines, "line")} above the header. \`skipLines\` overrides that.`);
}

export function noticeFirstRow(
  label: string,
  line: number,
  verdict: ReturnType<typeof judgeFirstRow>,
  io: FormatContext,
): void {
  if (verdict === "data")
    io.notice(`${label}: line ${line} is like the rows below it, so it is data. \`header: true\` makes it the header.`);
  if (verdict === "doubtful")
    io.notice(`${label}: took line ${line} for the header, though it has numbers. \`header: false\` makes it data.`);
}

export function noticeEnd(label: string, lines: readonly Line[], doubtful: Line | undefined, io: FormatContext): void {
  if (doubtful)
    io.notice(
      `${label}: took line ${doubtful.number}, after an empty one, for a row. If it heads a second table, \`skipLines: ${doubtful.number - 1}\` reads that.`,
    );
  const notes = lines.filter((line) => !isEmpty(line));
  const [first] = notes;
  if (!first) return;
  const text = excerpt(first.cells.map(cellText).filter(Boolean).join(", "));
  const count = counted(notes.length, "line");
  io.notice(`${label}: left out ${count} of notes, from line ${first.number} (${text}). \`padRows\` keeps such lines.`);
}

export function noticeEmptyRows(label: string, rows: number, io: FormatContext): void {
  if (rows > 0) io.notice(`${label}: left out ${counted(rows, "empty row")}. \`keepEmptyRows\` keeps such rows.`);
}
