import { Decimal } from "../common/decimal.ts";
import { KirkeError } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { TIMESTAMPTZ } from "../types/logical.ts";

/** The type that the numeral would have as a literal, so that `amount * 0.1` stays exact. */
function numeralType(numeral: string): string {
  const [, whole, fraction] = /^-?(\d+)(?:\.(\d+))?$/.exec(numeral) ?? [];
  if (whole === undefined) return "DOUBLE";
  if (fraction === undefined)
    return whole.length <= 9 ? "INTEGER" : whole.length <= 18 ? "BIGINT" : whole.length <= 38 ? "HUGEINT" : "BIGNUM";
  const precision = whole.length + fraction.length;
  return precision <= 38 ? `DECIMAL(${precision},${fraction.length})` : "VARCHAR";
}

function listItemType(items: readonly unknown[]): string | undefined {
  const present = items.filter((item) => item !== null);
  if (present.every((item) => typeof item === "string")) return "VARCHAR";
  if (present.every((item) => typeof item === "bigint" || Number.isSafeInteger(item))) return "HUGEINT";
  return present.every((item) => typeof item === "number") ? "DOUBLE" : undefined;
}

/** SQL for a JavaScript value. `bind` takes its text or bytes, and gives the parameter that stands for them. */
export function placeholderFor(value: unknown, bind: (bound: string | Uint8Array) => string): string {
  const typed = (text: string, type: string): string => `cast(${bind(text)} as ${type})`;
  if (value === null) return "null";
  if (typeof value === "string" || value instanceof Uint8Array) return bind(value);
  if (typeof value === "boolean") return typed(String(value), "BOOLEAN");
  if (Object.is(value, -0)) return typed("-0", "DOUBLE");
  if (typeof value === "number") {
    const text = String(value);
    return typed(text, Number.isSafeInteger(value) || text.length <= 15 ? numeralType(text) : "DOUBLE");
  }
  if (typeof value === "bigint" || value instanceof Decimal) return typed(String(value), numeralType(String(value)));
  if (value instanceof Date) return typed(value.toISOString(), TIMESTAMPTZ);
  if (Array.isArray(value)) {
    const itemType = listItemType(value);
    if (itemType && value.length > 100) return `cast(${typed(stringifyJson(value), "JSON")} as ${itemType}[])`;
    return `[${value.map((item) => placeholderFor(item, bind)).join(", ")}]`;
  }
  if (typeof value === "object") return typed(stringifyJson(value), "JSON");
  const found = value === undefined ? "undefined" : `a ${typeof value}`;
  throw new KirkeError("task", `SQL cannot take a value that is ${found}`, { hint: "Use null for a missing value." });
}
