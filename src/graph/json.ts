import { exactNumber, rawJson } from "./decimal.ts";
import { KirkeError } from "./error.ts";

// A numeral can only lose digits if it has more than 15 of them or a three-digit exponent.
const longNumeral = /[\d.]{16}|\d[eE][-+]?\d{3}/;

function reviveNumber(_key: string, value: unknown, context?: { source?: string }): unknown {
  return typeof value === "number" && longNumeral.test(context!.source!) ? exactNumber(context!.source!) : value;
}

/** `JSON.parse` that keeps every digit, with `bigint` and `Decimal` where a `number` would round. */
export function parseJson(text: string): unknown {
  return longNumeral.test(text) ? JSON.parse(text, reviveNumber) : JSON.parse(text);
}

function replaceValue(this: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === "bigint") return rawJson(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (value instanceof Map || value instanceof Set)
    throw new KirkeError("data", `JSON cannot hold a ${value.constructor.name}`, {
      hint: "Use an array or a plain object.",
    });
  const original = this[key];
  return original instanceof Uint8Array ? Buffer.from(original).toString("base64") : value;
}

/** `JSON.stringify` that keeps every digit. JSON has no NaN, infinity or bytes, so they become text (bytes as base64). */
export function stringifyJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, replaceValue, indent) ?? "null";
}
