import { readPart } from "../bytes.ts";

/** Small enough to stay in the processor's cache. */
const PART = 2 ** 16;

const [QUOTE, LINE_FEED, RETURN] = [34, 10, 13];

/**
 * Whether a file has quotes only around whole fields, and no blank line. DuckDB takes a quote inside a bare field as
 * part of the value, where a database's loader would drop it.
 */
export function followsRfc4180(path: string, delimiter: string): boolean {
  const code = delimiter.charCodeAt(0);
  const bounds = (byte: number | undefined): boolean =>
    byte === undefined || byte === code || byte === QUOTE || byte === LINE_FEED || byte === RETURN;
  const buffer = Buffer.allocUnsafe(PART + 3);
  let inside = false;
  for (let start = 0; ; start += PART) {
    // Each part overlaps its neighbours, so that every byte is seen with those around it.
    const before = start > 0 ? 1 : 0;
    const { bytes, size } = readPart(path, start - before, before + PART + 2, buffer);
    if (start === 0 && bytes[0] === 0xef) return false;
    const end = before + PART;
    const text = bytes.toString("latin1");
    const blank = /\n\r?\n|\r\r|\n\\\.[\r\n]/g;
    let gap = blank.exec(text)?.index ?? end;
    for (let at = text.indexOf('"', before); ; at = text.indexOf('"', at + 1)) {
      const stop = at < 0 || at >= end ? end : at;
      for (; gap < stop; gap = blank.exec(text)?.index ?? end) if (!inside && gap >= before) return false;
      if (stop === end) break;
      if (!bounds(bytes[inside ? at + 1 : at - 1])) return false;
      inside = !inside;
    }
    if (start + PART >= size) return !inside;
  }
}
