import { deserialize, serialize } from "node:v8";
import { Decimal } from "../../common/decimal.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { holdsSecret } from "../../runtime/secrets/secrets.ts";

const DEEPEST = 200;
const NOT_DATA = new Error("not data");

/** A copy of arrays and plain objects, with every other value passed through `leaf`. */
function mapped(value: unknown, leaf: (value: unknown) => unknown, depth = 0): unknown {
  if (depth > DEEPEST) throw NOT_DATA;
  if (Array.isArray(value)) return value.map((item) => mapped(item, leaf, depth + 1));
  if (!isPlainObject(value)) return leaf(value);
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, mapped(member, leaf, depth + 1)]));
}

/** A Set is not data, so one can stand for a decimal. */
function outgoing(value: unknown): unknown {
  if (value instanceof Decimal) return new Set([value.digits]);
  const primitive = value === null || !["object", "function", "symbol"].includes(typeof value);
  if (primitive || value instanceof Date || value instanceof Uint8Array) return value;
  throw NOT_DATA;
}

/** A value as bytes. Undefined if it holds a secret, or anything that would not come back the same. */
export function encodeData(value: unknown): Buffer | undefined {
  try {
    const bytes = serialize(mapped(value, outgoing));
    return holdsSecret(bytes) ? undefined : bytes;
  } catch (error) {
    if (error === NOT_DATA) return undefined;
    throw error;
  }
}

export function decodeData(bytes: Uint8Array): unknown {
  return mapped(deserialize(bytes), (value) => (value instanceof Set ? new Decimal([...value][0]) : value));
}
