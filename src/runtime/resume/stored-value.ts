import { Decimal } from "../../common/decimal.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { holdsSecret } from "../secrets/secrets.ts";

const DEEPEST = 200;

/** Counts the values in plain data, giving up past `budget`. Infinite for anything that would not come back the same. */
export function sizeOfData(value: unknown, budget: number, depth = 0): number {
  if (typeof value === "function" || typeof value === "symbol" || depth > DEEPEST) return Number.POSITIVE_INFINITY;
  if (typeof value !== "object" || value === null || value instanceof Date || value instanceof Uint8Array) return 1;
  if (value instanceof Decimal || !(Array.isArray(value) || isPlainObject(value))) return Number.POSITIVE_INFINITY;
  let size = 1;
  for (const member of Array.isArray(value) ? value : Object.values(value)) {
    size += sizeOfData(member, budget - size, depth + 1);
    if (size > budget) break;
  }
  return size;
}

const JSON_TAG = 0x6a;
const v8 = (): typeof import("node:v8") => process.getBuiltinModule("node:v8");

/** Plain data as bytes. Undefined if it holds a secret. */
export function encodeValue(value: unknown): Buffer | undefined {
  const simple = ["string", "boolean"].includes(typeof value) || (Number.isSafeInteger(value) && !Object.is(value, -0));
  const bytes = simple ? Buffer.from(`j${JSON.stringify(value)}`) : v8().serialize(value);
  return holdsSecret(bytes) ? undefined : bytes;
}

export function decodeValue(bytes: Uint8Array): unknown {
  return bytes[0] === JSON_TAG ? JSON.parse(Buffer.from(bytes.subarray(1)).toString()) : v8().deserialize(bytes);
}
