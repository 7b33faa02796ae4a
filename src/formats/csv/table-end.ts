import { chunksOf, readPart } from "../bytes.ts";
import type { FormatContext } from "../contract.ts";
import { mayBeNote, TableEnd } from "../layout/end.ts";
import { isEmpty, type Line } from "../layout/lines.ts";
import type { Layout } from "./layout.ts";
import { type CsvRecord, lineOf, parseRecords, readRecords } from "./records.ts";

const TAIL_BYTES = 4096;

/** The records of a file's table, in batches. It ends with the notes under them. */
export async function* tableRecords(layout: Layout, io: FormatContext): AsyncGenerator<CsvRecord[], CsvRecord[]> {
  const end = new TableEnd<Line & { record: CsvRecord }>(layout.top!, layout.header);
  async function* lines(): AsyncGenerator<(Line & { record: CsvRecord })[]> {
    for await (const records of readRecords(layout, io))
      yield records.map((record) => Object.assign(lineOf(record), { record }));
  }
  for await (const rows of end.rows(lines(), layout.file.label, ({ record }) => record.raw, io))
    yield rows.map(({ record }) => record);
  return end.notes.map(({ record }) => record);
}

/** Matches an empty row that has another row after it, or with `headed` a row of short cells. It matches in quotes too. */
function gapPattern({ delimiter, names }: Layout, headed = false): RegExp {
  const mark = `\\u{${delimiter.codePointAt(0)!.toString(16)}}`;
  const cell = `[^\\n${mark}]{0,60}`;
  const cells = headed ? `(?=(?:${cell}${mark}){${names.length - 1}}${cell}\\n)` : "";
  return new RegExp(`\\n[ "\\r${mark}]*\\n${cells}[ "${mark}]*[^\\s"${mark}]`, "u");
}

/** Whether some file may have an empty row between two others. It reads all of each file, but parses none. */
export async function mayHaveGap(layouts: readonly Layout[], io: FormatContext, headed = false): Promise<boolean> {
  const gap = gapPattern(layouts[0]!, headed);
  for (const { file, body } of layouts) {
    let rest = "";
    for await (const chunk of chunksOf(file.path, io, body.offset)) {
      const text = rest + chunk.toString("latin1");
      if (gap.test(text)) return true;
      rest = text.slice(-4 * TAIL_BYTES);
    }
  }
  return false;
}

/** The last record with a value. Undefined if the quotes near the end do not pair up. */
function lastLine(layout: Layout, length = TAIL_BYTES): Line | undefined {
  const { bytes, size } = readPart(layout.file.path, -length, length);
  const isAll = size - length <= layout.body.offset;
  const text = bytes.subarray(isAll ? layout.body.offset - (size - bytes.length) : 0).toString();
  // The end of the file is outside quotes, and so is a line break with an even number of them after it.
  let [end, quotes] = [text.length, 0];
  for (let at = text.length - 1; at >= (isAll ? -1 : 0); at--) {
    if (text[at] === layout.quote) quotes++;
    if (quotes % 2 > 0 || (at >= 0 && text[at] !== "\n" && text[at] !== "\r")) continue;
    const line = [...parseRecords(text.slice(at + 1, end), layout, true)].map(lineOf).findLast((one) => !isEmpty(one));
    if (line) return line;
    end = at + 1;
  }
  if (isAll) return quotes % 2 > 0 ? undefined : { number: 0, cells: [] };
  return length < TAIL_BYTES * 256 ? lastLine(layout, length * 16) : undefined;
}

/** Whether the file's first rows or its last suggest notes or a second table. If not, the rest need not be parsed. */
export function mayEndEarly(layout: Layout): boolean {
  const last = lastLine(layout);
  if (!last || mayBeNote(last) || (last.fields ?? layout.names.length) !== layout.names.length) return true;
  if (!gapPattern(layout).test(layout.head)) return false;
  const lines = Iterator.from(layout.sample()).map(lineOf).toArray();
  return lines.some((line, at) => at > 0 && isEmpty(lines[at - 1]!) && !isEmpty(line));
}
