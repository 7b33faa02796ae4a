import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { messageOf } from "../../common/error.ts";
import { parseJson } from "../../common/json.ts";
import { orderedKeys, orderedObject } from "../../common/key-order.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { DEEPEST_NESTING } from "../../types/profile.ts";
import { MEBIBYTE, readPart } from "../bytes.ts";
import type { FormatContext, LocalFile } from "../contract.ts";
import { LARGEST_VALUE } from "../encoding.ts";
import { type Fault, faultError, type RowPlace, refuseFaults } from "../refuse.ts";

/** One value on each line; the items of a list; or whole values, one after another. */
export type Framing = "lines" | "list" | "documents";

export interface JsonItem extends RowPlace {
  value: unknown;
  /** Its text has a bare `NaN` or `Infinity`. */
  nonFinite?: boolean;
}

/** Passes over the items from `at` on that it has no need to see, and gives the index of the next one. */
export type Skip = (text: string, at: number) => number;

const markLength = (bytes: Buffer): number => (bytes.toString("hex", 0, 3) === "efbbbf" ? 3 : 0);

/** `lines`: the file's name says JSON Lines. People also give that name to a list or to indented values. */
export function framingOf({ path }: LocalFile, lines: boolean): Framing {
  const { bytes } = readPart(path, 0, 4096);
  const head = bytes.toString("latin1", markLength(bytes)).trimStart();
  // With a bare CR at each line's end, the values simply follow one another.
  if (lines && /^[^\n]*\r[^\n]/.test(head) && !head.startsWith("[")) return "documents";
  if (lines && !/^(?:[[{]\s*\n|\[\s*\{.*,\s*\n)/.test(head)) return "lines";
  return head.startsWith("[") ? "list" : "documents";
}

const [QUOTE, BACKSLASH] = [34, 92];
const TOO_DEEP = -2;
const WINDOW = 64 * 1024;

/** The index after the value that starts at `start`, or -1 if the text ends first. It need not be valid. */
export function valueEnd(text: string, start: number): number {
  if (!'"[{'.includes(text[start]!)) {
    const stop = /[\s,\]}]/g;
    stop.lastIndex = start + 1;
    return stop.exec(text)?.index ?? -1;
  }
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      for (at++; at < text.length && text.charCodeAt(at) !== QUOTE; at++) if (text.charCodeAt(at) === BACKSLASH) at++;
      if (at >= text.length) return -1;
    } else if ((code | 32) === 123 && ++depth > DEEPEST_NESTING) return TOO_DEEP;
    else if ((code | 32) === 125) depth--;
    if (depth === 0) return at + 1;
  }
  return -1;
}

function withNonFinite(value: unknown, mark: string): unknown {
  if (typeof value === "string") return value.startsWith(mark) ? Number(value.slice(mark.length)) : value;
  if (Array.isArray(value)) return value.map((item) => withNonFinite(item, mark));
  if (!isPlainObject(value)) return value;
  return orderedObject(orderedKeys(value).map((key) => [key, withNonFinite(value[key], mark)]));
}

/** Parses JSON, and the bare `NaN` and `Infinity` that Python writes in it. */
export function parseItem(raw: string): Pick<JsonItem, "value" | "nonFinite"> {
  try {
    return { value: parseJson(raw) };
  } catch (error) {
    if (!/NaN|Infinity/.test(raw)) throw error;
    const mark = crypto.randomUUID();
    const quoted = raw.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|(NaN|-?Infinity)/g, (all, word) =>
      word ? `"${mark}${word}"` : all,
    );
    return { value: withNonFinite(parseJson(quoted), mark), nonFinite: true };
  }
}

const tooDeep = `the JSON is nested more than ${DEEPEST_NESTING} levels deep`;

/** Cuts a file into items. It works on the bytes as Latin-1 text, which is quick, and decodes only what it parses. */
class Splitter {
  readonly items: JsonItem[] = [];
  readonly faults: Fault[] = [];
  readonly #label: string;
  readonly #framing: Framing;
  readonly #skip: Skip | undefined;
  /** What a list allows next. */
  #expects: "open" | "first" | "item" | "comma" = "open";
  #line = 1;
  /** The first line break in the present text that `#line` does not count. */
  #nextBreak: number | undefined;

  constructor(label: string, framing: Framing, skip: Skip | undefined) {
    this.#label = label;
    this.#framing = framing;
    this.#skip = skip;
  }

  #lineAt(text: string, index: number): number {
    this.#nextBreak ??= text.indexOf("\n");
    for (; this.#nextBreak >= 0 && this.#nextBreak < index; this.#line++)
      this.#nextBreak = text.indexOf("\n", this.#nextBreak + 1);
    return this.#line;
  }

  #fail(text: string, index: number, reason: string): never {
    throw faultError({ file: this.#label, line: this.#lineAt(text, index), reason });
  }

  #parse(bytes: Buffer, text: string, start: number, end: number): void {
    const raw = bytes.toString("utf8", start, end).trimEnd();
    const [file, line] = [this.#label, this.#lineAt(text, start)];
    try {
      if (this.#framing === "lines" && raw.length > DEEPEST_NESTING && valueEnd(text.slice(start, end), 0) === TOO_DEEP)
        this.faults.push({ file, line, raw, reason: tooDeep });
      else {
        const { value, nonFinite } = parseItem(raw);
        this.items.push({ file, line, raw, value, nonFinite });
      }
    } catch (error) {
      const [, message, below = 1] =
        /^(.*?)(?: in JSON)?(?: at position \d+ \(line (\d+).*| is not valid JSON)?$/s.exec(messageOf(error))!;
      const reason = `this is not JSON (${message!.replace(/\s+/g, " ")})`;
      if (this.#framing !== "lines") throw faultError({ file, line: line + Number(below) - 1, reason });
      this.faults.push({ file, line, raw, reason });
    }
  }

  /** Takes the punctuation of a list at `at`. False if an item starts there. */
  #punctuation(text: string, at: number): boolean {
    const [sign, expects] = [text[at], this.#expects];
    if (sign === "[" && expects === "open") this.#expects = "first";
    else if (sign === "]" && (expects === "first" || expects === "comma")) this.#expects = "open";
    else if (sign === "," && expects === "comma") this.#expects = "item";
    else if (expects === "open") this.#fail(text, at, "text follows the end of the list");
    else if (expects === "comma") this.#fail(text, at, "a comma or the end of the list is missing");
    else if (sign === "]" || sign === ",") this.#fail(text, at, "a comma has no item after it");
    else return false;
    return true;
  }

  /** Takes the complete items in `bytes`, and gives the number of bytes that they span. */
  take(bytes: Buffer, last: boolean): number {
    const text = bytes.toString("latin1");
    const visible = /[^ \t\r\n]/g;
    let at = 0;
    for (;;) {
      visible.lastIndex = at;
      at = visible.exec(text)?.index ?? text.length;
      if (at === text.length) break;
      if (this.#framing === "list" && this.#punctuation(text, at)) {
        at++;
        continue;
      }
      const next = text.length < 4 * MEBIBYTE ? (this.#skip?.(text, at) ?? at) : at;
      if (next > at) {
        at = next;
        if (this.#framing === "list") this.#expects = "item";
        continue;
      }
      let end = this.#framing === "lines" ? text.indexOf("\n", at) : valueEnd(text, at);
      if (end === TOO_DEEP) this.#fail(text, at, tooDeep);
      if (end < 0 && !last) break;
      if (end < 0) end = text.length;
      this.#parse(bytes, text, at, end);
      if (this.#framing === "list") this.#expects = "comma";
      at = end;
    }
    if (last && this.#expects !== "open") this.#fail(text, at, "the file ends before its list does");
    if (text.length - at > LARGEST_VALUE)
      this.#fail(text, at, `one JSON value is larger than ${LARGEST_VALUE / MEBIBYTE} MiB`);
    this.#lineAt(text, at);
    this.#nextBreak = undefined;
    return at;
  }
}

/** The items of a UTF-8 file, in batches. Lines that are not JSON are refused. */
export async function* readJsonItems(
  file: LocalFile,
  framing: Framing,
  io: FormatContext,
  skip?: Skip,
): AsyncGenerator<JsonItem[]> {
  const splitter = new Splitter(file.label, framing, skip);
  const descriptor = openSync(file.path, "r");
  try {
    const { size } = fstatSync(descriptor);
    // One small buffer that is used again and again stays in the processor's cache, which halves the time of a pass.
    let buffer = Buffer.allocUnsafe(Math.min(size + 1, WINDOW));
    let position = markLength(readPart(file.path, 0, 3).bytes);
    for (let [held, turn] = [0, 1]; ; turn++) {
      const read = readSync(descriptor, buffer, held, buffer.length - held, position);
      position += read;
      held += read;
      const last = read === 0 || position >= size;
      const taken = splitter.take(buffer.subarray(0, held), last);
      const next = taken === 0 && !last ? Buffer.allocUnsafe(Math.min(buffer.length * 4, LARGEST_VALUE + 1)) : buffer;
      held = buffer.copy(next, 0, taken, held);
      buffer = next;
      if (splitter.faults.length > 0) await refuseFaults(splitter.faults.splice(0), io);
      if (splitter.items.length > 0) yield splitter.items.splice(0);
      if (turn % 32 === 0) await setImmediate();
      io.signal.throwIfAborted();
      if (last) return;
    }
  } finally {
    closeSync(descriptor);
  }
}
