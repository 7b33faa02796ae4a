import { valueEnd } from "./items.ts";

/** A piece of JSON text, and where it lies in the whole. */
export interface Span {
  text: string;
  start: number;
  end: number;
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
