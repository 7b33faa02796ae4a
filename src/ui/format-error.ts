import type { ErrorReport } from "../common/error.ts";
import type { Site } from "../common/site.ts";
import { formatCount } from "../common/wording.ts";
import { masked } from "../runtime/secrets/secrets.ts";
import { type Paint, paintFor } from "./paint.ts";
import { shortPath } from "./paths.ts";
import { type SourceLine, sourceLine } from "./source-line.ts";
import { visible, visibleLines } from "./visible.ts";

type QuotedReport = ErrorReport & { source?: SourceLine };

/** A report with its source line as it is now, for a thread that does not know the secrets or shows it later. */
export function withSource(report: QuotedReport): QuotedReport {
  return "source" in report ? report : { ...report, source: report.site && sourceLine(report.site) };
}

function excerpt(site: Site, source: SourceLine | undefined, paint: Paint): string[] {
  const place = `at ${visible(shortPath(site.file))}:${site.line}${site.column ? `:${site.column}` : ""}`;
  if (!source) return [paint("dim", place)];
  const lines = [paint("dim", place), `${paint("dim", `${site.line} │`)} ${visibleLines(source.text)[0]}`];
  // The pointer would miss under a line that wraps, or under characters whose width has to be measured.
  if (source.before !== undefined && source.text.length <= 70 && /^[ -~]*$/.test(source.before)) {
    const gutter = paint("dim", `${" ".repeat(String(site.line).length)} │`);
    lines.push(`${gutter} ${" ".repeat(source.before.length)}${paint("red", "^")}`);
  }
  return lines;
}

/** The row and the column at fault, unless the message names them itself. */
function cell({ message, row, column }: ErrorReport): string[] {
  const parts = [];
  if (row !== undefined && !new RegExp(`(row|line|item) (${row}|${formatCount(row)})\\b`, "i").test(message)) {
    parts.push(`row ${formatCount(row)}`);
  }
  if (column !== undefined && !(/column/i.test(message) && message.includes(column))) {
    parts.push(`column ${visible(column)}`);
  }
  return parts.length > 0 ? [`in ${parts.join(", ")}`] : [];
}

function bugLines({ stack = "" }: ErrorReport, paint: Paint): string[] {
  const frames = visibleLines(stack).filter((line) => /^\s+at /.test(line));
  return ["This is a bug in Kirke. Please report it with these lines:", ...frames.map((at) => paint("dim", at.trim()))];
}

export function errorLines(report: ErrorReport, paint: Paint): string[] {
  const [first, ...more] = visibleLines(report.message.trimEnd());
  const subject = report.task === undefined ? "" : `${paint("bold", visible(report.task))}: `;
  const details = [
    ...more,
    ...cell(report),
    ...(report.site ? excerpt(report.site, withSource(report).source, paint) : []),
    ...(report.hint ? visibleLines(report.hint).map((line) => paint("cyan", line)) : []),
    ...(report.code === "bug" ? bugLines(report, paint) : []),
  ];
  return [`${paint("red", "✗")} ${subject}${first}`, ...details.map((line) => (line ? `  ${line}` : line))];
}

/** An error as it is shown on standard error: task, message, the user's source line and hint. No final newline. */
export function formatError(report: ErrorReport): string {
  return errorLines(masked(report), paintFor(process.stderr)).join("\n");
}
