import { quoteText } from "../staging/quote.ts";
import { writeChunks } from "./bytes.ts";
import type { FormatContext, LocalFile } from "./contract.ts";
import { encoded, namesUtf8, textChunksOf } from "./encoding.ts";

export interface LineStyle {
  /** What comes before the first value, between two, and after the last. With `after`, `between` only separates. */
  before?: string;
  between?: string;
  after?: string;
  encoding?: string;
}

/** Writes a query's one column of text as it is, by default a value to a line. Gives the number of values. */
export async function writeLines(sql: string, file: LocalFile, style: LineStyle, io: FormatContext): Promise<number> {
  const { before = "", between = "\n", after, encoding } = style;
  const direct = namesUtf8(encoding) && (before === "" || after !== undefined);
  const path = direct ? file.path : io.staging.tempPath();
  const around = after === undefined ? "" : `, prefix ${quoteText(direct ? before : "")}, suffix ${quoteText(after)}`;
  const rows = await io.staging.run(`copy (${sql}) to ${quoteText(path)} (format csv, header false, quote '', escape '',
    new_line ${quoteText(between)}, compression 'none', use_tmp_file false${around})`);
  if (direct) return rows;
  await writeChunks(file.path, [
    encoded([before], encoding, file.label),
    encoded(textChunksOf(path, io), encoding, file.label),
  ]);
  return rows;
}
