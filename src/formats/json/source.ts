import { Decimal } from "../../common/decimal.ts";
import type { Span } from "../own-keys.ts";
import { type JsonItem, valueEnd } from "./items.ts";

// What the text of an item says and its parsed value does not.

/** The end of a numeral that JavaScript would print in another way, such as `1.50`, `1e3` or `0.0000001`. */
const RESPELLED = /(?:\.\d*0|\d[eE][-+]?\d+|\.0{6}\d+)\s*(?:[,\]}]|$)/;
const STRING_OR_NUMERAL = /"([^"\\]*(?:\\.[^"\\]*)*)"|(-?\d[-+.\deE]*|NaN|-?Infinity)/g;

/** The item with each number as its numeral. Undefined if all of them are as JavaScript prints them. */
export const numeralsOf = ({ raw }: JsonItem): unknown =>
  RESPELLED.test(raw) ? JSON.parse(raw.replace(STRING_OR_NUMERAL, '"$1$2"')) : undefined;

function keyCount(value: unknown): number {
  if (typeof value !== "object" || value === null || value instanceof Decimal) return 0;
  const members = Object.values(value);
  return members.reduce((sum, member) => sum + keyCount(member), Array.isArray(value) ? 0 : members.length);
}

const KEY_OR_BRACE = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g;

/** The first key that comes twice in one object of the item. */
export function repeatedKey({ raw, value }: JsonItem): string | undefined {
  // Every key has a colon after it, and few strings have one after a quote or a space.
  let colons = 0;
  for (let at = raw.indexOf(":"); at >= 0; at = raw.indexOf(":", at + 1)) if (raw.charCodeAt(at - 1) <= 34) colons++;
  if (colons === keyCount(value)) return undefined;
  const open: Set<string>[] = [];
  for (const [token, string, colon] of raw.matchAll(KEY_OR_BRACE)) {
    if (token === "{") open.push(new Set());
    else if (token === "}") open.pop();
    if (!colon) continue;
    const key: string = JSON.parse(string!);
    if (open.at(-1)!.has(key)) return key;
    open.at(-1)!.add(key);
  }
  return undefined;
}

/** The items of a valid JSON list, or the keys and values of an object in turn, as they are written. */
export function spansOf(json: string): Span[] {
  const parts: Span[] = [];
  const next = /[^\s,:]/g;
  next.lastIndex = json.search(/[[{]/) + 1;
  for (let start = next.exec(json)!.index; !"]}".includes(json[start]!); start = next.exec(json)!.index) {
    const end = valueEnd(json, start);
    parts.push({ text: json.slice(start, end), start, end });
    next.lastIndex = end;
  }
  return parts;
}

/** The values of a valid JSON object by key, in the order in which they are written. */
export function memberSpans(json: string): Map<string, Span> {
  const parts = spansOf(json);
  const members = new Map<string, Span>();
  for (let at = 0; at < parts.length; at += 2) members.set(JSON.parse(parts[at]!.text), parts[at + 1]!);
  return members;
}
