import { exactNumber, rawJson } from "./decimal.ts";
import { KirkeError } from "./error.ts";
import { keyOrderOf, orderedKeys, orderedObject } from "./key-order.ts";

// A numeral can only lose digits if it has more than 15 of them or a three-digit exponent.
const longNumeral = /[\d.]{16}|\d[eE][-+]?\d{3}/;

function reviveNumber(_key: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === "number" && longNumeral.test(context!.source!) ? exactNumber(context!.source!) : value;
}

const integerKey = /"\d+"\s*:/;
const stringOrKey = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;

/** Parses valid JSON with a letter in front of every key, so that none is an integer, and takes the letters off again. */
function parseInOrder(text: string): unknown {
  const prefixed = text.replace(stringOrKey, (string, colon) => (colon ? `"k${string.slice(1)}` : string));
  return JSON.parse(prefixed, (key, value, context?: { source?: string }) =>
    typeof value === "object" && value !== null && !Array.isArray(value)
      ? orderedObject(Object.entries(value).map(([name, member]) => [name.slice(1), member]))
      : reviveNumber(key, value, context),
  );
}

/**
 * `JSON.parse` that keeps every digit, with `bigint` and `Decimal` where a `number` would round, and the order of
 * integer keys, for `orderedKeys`.
 */
export function parseJson(text: string): unknown {
  if (integerKey.test(text)) {
    // An error must give its position in the text as it was written.
    JSON.parse(text);
    return parseInOrder(text);
  }
  return longNumeral.test(text) ? JSON.parse(text, reviveNumber) : JSON.parse(text);
}

function replaceValue(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === "bigint") return rawJson(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  // Many parsers take `-0` for the integer 0.
  if (Object.is(value, -0)) return rawJson("-0.0");
  if (value instanceof Map || value instanceof Set)
    throw new KirkeError("data", `JSON cannot hold a ${value.constructor.name}`, {
      hint: "Use an array or a plain object.",
    });
  if (typeof value === "object" && value !== null && keyOrderOf(value))
    return new Proxy({ ...value }, { ownKeys: () => orderedKeys(value) });
  const original = this[key];
  return original instanceof Uint8Array ? Buffer.from(original).toString("base64") : value;
}

/** `JSON.stringify` that keeps every digit. JSON has no NaN, infinity or bytes, so they become text (bytes as base64). */
export function stringifyJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, replaceValue, indent) ?? "null";
}
