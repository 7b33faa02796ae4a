import { Decimal } from "../../common/decimal.ts";
import { orderedKeys } from "../../common/key-order.ts";
import { thresholds } from "../../common/thresholds.ts";
import { MOST_COLUMNS } from "../../staging/batch-builder.ts";
import { type Column, stringsIf, uniqueNames } from "../../staging/table.ts";
import { Shape } from "../../types/shape.ts";
import { NumberSpan, SAFE_DIGITS } from "../number-span.ts";
import { KeyCheck } from "../own-keys.ts";
import { isRecord } from "../stage-rows.ts";
import type { Framing, Item } from "./items.ts";

const STRING = String.raw`"[^"\\\x00-\x1f]*(?:\\(?:["\\/bfnrt]|u[\da-fA-F]{4})[^"\\\x00-\x1f]*)*"`;
const integer = (digits: number): string => `-?(?:0|[1-9]\\d{0,${digits - 1}})`;
const SHORT_FRACTION = String.raw`-?(?=[\d.]{3,${SAFE_DIGITS + 1}}[^\d.])(?:0|[1-9]\d*)\.\d+`;
const LONG_FRACTION = String.raw`(-?(?:0|[1-9]\d*)\.\d+)`;
const NO_NEGATIVE_ZERO = String.raw`(?!-0(?:\.0*)?[^\d.])`;

const keyPattern = (key: string): string => RegExp.escape(Buffer.from(JSON.stringify(key)).toString("latin1"));

/** The kinds of value that have been seen at one place in the rows. */
class Seen {
  readonly kinds = new Set<string>();
  readonly span = new NumberSpan();
  #item: Seen | undefined;
  /** Those of the first object. One with other keys is always looked at. */
  #members: [string, Seen][] | undefined;

  /** False if DuckDB would not read the value exactly. */
  add(value: unknown): boolean {
    if (value === null) return true;
    if (Object.is(value, -0) || value instanceof Decimal || (typeof value === "string" && !value.isWellFormed()))
      return false;
    if (typeof value === "number" || typeof value === "bigint") {
      this.kinds.add("number");
      this.span.add(value);
      return typeof value === "number" ? Number.isFinite(value) : BigInt.asIntN(64, value) === value;
    }
    this.kinds.add(typeof value);
    if (Array.isArray(value)) {
      this.#item ??= new Seen();
      return value.every((item) => this.#item!.add(item));
    }
    if (!isRecord(value)) return true;
    this.#members ??= orderedKeys(value).map((key) => [key, new Seen()]);
    return orderedKeys(value).every((key, index) => {
      const [known, seen] = this.#members![index] ?? [];
      return (known === key ? seen! : new Seen()).add(value[key]);
    });
  }

  #numbers(isColumn: boolean): string {
    const { whole, scale, isAmount } = this.span;
    if (scale === 0) return integer(Math.min(whole, isColumn && this.kinds.size === 1 ? 18 : SAFE_DIGITS));
    if (isColumn && isAmount) return `${integer(whole)}(?:\\.\\d{1,${scale}})?`;
    return `${SHORT_FRACTION}|${integer(SAFE_DIGITS)}${isColumn ? `|${LONG_FRACTION}` : ""}`;
  }

  /** A pattern for JSON text that is valid and would add nothing to what has been seen. */
  pattern(space: string, isColumn = false): string {
    const choices = ["null"];
    if (this.kinds.has("string")) choices.unshift(STRING);
    if (this.kinds.has("boolean")) choices.unshift("true|false");
    if (this.kinds.has("number")) choices.unshift(`${NO_NEGATIVE_ZERO}(?:${this.#numbers(isColumn)})`);
    if (this.#item)
      choices.push(`\\[${space}(?:${this.#item.pattern(space)}${space}(?:,${space}(?![\\s\\]])|(?=\\])))*\\]`);
    if (this.#members) {
      const members = this.#members.map(
        ([key, seen]) => `${keyPattern(key)}${space}:${space}${seen.pattern(space)}${space}`,
      );
      choices.push(`\\{${space}${members.join(`,${space}`)}\\}`);
    }
    return `(?:${choices.join("|")})`;
  }
}

/**
 * Finds the columns of JSON rows from every one of them, and whether DuckDB's reader would get each value exactly.
 * Parsing them all would take longer than that reader does. So the rows that are parsed make a regular expression for
 * rows just like them, and only a row that it does not match is parsed in turn.
 */
export class Survey {
  /** Whether DuckDB can read the rows seen so far. */
  readable = true;
  count = 0;
  longest = 0;
  readonly keys = new KeyCheck();
  readonly #framing: Framing;
  readonly #columns = new Map<string, { seen: Seen; shape: Shape }>();
  #spaced = false;
  #pattern: RegExp | undefined;
  #captures = false;
  #tooWide = false;

  constructor(framing: Framing) {
    this.#framing = framing;
  }

  /** See `ItemVisitor.skip`. */
  readonly skip = (text: string, from: number): number => {
    const pattern = this.#pattern;
    if (!pattern) return from;
    for (let at = from; ; at = pattern.lastIndex, this.count++) {
      pattern.lastIndex = at;
      if (!(this.#captures ? pattern.exec(text)?.every(printsBack) : pattern.test(text))) return at;
    }
  };

  add(items: readonly Item[]): void {
    for (const { value, raw } of items) {
      this.count++;
      this.longest = Math.max(this.longest, raw.length);
      this.#spaced ||= /^\{\s|^\{"[^"]*"(?:\s|:\s)/.test(raw);
      // DuckDB takes `9007199254740993.0` for a DOUBLE, and rounds it.
      this.readable &&= isRecord(value) && !/[:,[]\s*-?\d{16,}[.eE]/.test(raw) && this.#addRow(value);
      if (!this.readable) return;
      this.keys.add(value);
    }
    if (items.length > 0 && !this.#tooWide) this.#learn();
  }

  #addRow(row: Record<string, unknown>): boolean {
    for (const key of orderedKeys(row)) {
      if (!this.#columns.has(key)) this.#columns.set(key, { seen: new Seen(), shape: new Shape() });
      const { seen, shape } = this.#columns.get(key)!;
      if (!seen.add(row[key])) return false;
      shape.add(row[key]);
    }
    return this.#columns.size <= MOST_COLUMNS;
  }

  #learn(): void {
    const lines = this.#framing === "lines";
    const space = this.#spaced ? (lines ? " *" : "[ \\t\\r\\n]*") : "";
    const members = [...this.#columns].map(
      ([key, { seen }]) =>
        `(?:${keyPattern(key)}${space}:${space}${seen.pattern(space, true)}${space}(?:,${space}(?=")|(?=\\})))${this.keys.differ ? "?" : ""}`,
    );
    const source = `\\{${space}${members.join("")}\\}${lines ? "\\r?\\n" : "[ \\t\\r\\n]*,[ \\t\\r\\n]*"}`;
    if (source === this.#pattern?.source) return;
    this.#tooWide = source.length > thresholds.jsonPatternLength;
    this.#pattern = this.#tooWide ? undefined : new RegExp(source, "y");
    this.#captures = source.includes(LONG_FRACTION);
  }

  /** The columns, or undefined if DuckDB cannot read the rows. */
  columns(): Column[] | undefined {
    const keys = [...this.#columns.keys()];
    if (!this.readable || keys.length === 0 || uniqueNames(keys).some((name, index) => name !== keys[index]))
      return undefined;
    const columns: Column[] = [];
    for (const [name, { seen, shape }] of this.#columns) {
      const numeric = seen.kinds.size === 1 && seen.kinds.has("number");
      if (numeric && seen.span.scale > 0 && shape.type() === "JSON") return undefined;
      columns.push(numeric ? seen.span.column(name) : { name, type: shape.type(), ...stringsIf(shape.type()) });
    }
    return columns;
  }
}

const printsBack = (numeral: string | undefined, index: number): boolean =>
  index === 0 || numeral === undefined || String(Number(numeral)) === numeral;
