// A task's value as bytes, for a checkpoint or for a cluster's store.
import { Decimal } from "../../common/decimal.ts";
import { keyOrderOf, orderedKeys, orderedObject } from "../../common/key-order.ts";
import { holdsSecret } from "../../common/secrets.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";

const DEEPEST = 200;
/** The first byte says how the rest is encoded. Any other is the start of V8's own format. */
const [JSON_TAG, STAND_IN_TAG] = [0x6a, 0x73];

const v8 = (): typeof import("node:v8") => process.getBuiltinModule("node:v8");

/** Sets and Maps are not data, so they can stand for what V8 would lose: a decimal, and the order of integer keys. */
function withStandIns(value: unknown): unknown {
  if (value instanceof Decimal) return new Set([value.digits]);
  if (Array.isArray(value)) return value.map(withStandIns);
  if (!isPlainObject(value)) return value;
  return new Map(orderedKeys(value).map((key) => [key, withStandIns(value[key])]));
}

function withoutStandIns(value: unknown): unknown {
  if (value instanceof Set) return new Decimal([...value][0]);
  if (Array.isArray(value)) return value.map(withoutStandIns);
  if (!(value instanceof Map)) return value;
  return orderedObject([...value].map(([key, member]) => [key, withoutStandIns(member)]));
}

/** Undefined for more than `budget` values, for a secret, and for anything that would not come back the same. */
export function encodeValue(value: unknown, budget = Number.POSITIVE_INFINITY): Buffer | undefined {
  let [size, needsStandIns] = [0, false];
  const isData = (value: unknown, depth: number): boolean => {
    if (++size > budget || depth > DEEPEST || typeof value === "function" || typeof value === "symbol") return false;
    if (typeof value !== "object" || value === null || value instanceof Date || value instanceof Uint8Array)
      return true;
    needsStandIns ||= value instanceof Decimal || keyOrderOf(value) !== undefined;
    const members = Array.isArray(value) ? value : isPlainObject(value) ? Object.values(value) : undefined;
    return members?.every((member) => isData(member, depth + 1)) ?? value instanceof Decimal;
  };
  if (!isData(value, 0)) return undefined;
  const simple = ["string", "boolean"].includes(typeof value) || (Number.isSafeInteger(value) && !Object.is(value, -0));
  let bytes: Buffer;
  if (simple) bytes = Buffer.from(`j${JSON.stringify(value)}`);
  else if (needsStandIns) bytes = Buffer.concat([Buffer.of(STAND_IN_TAG), v8().serialize(withStandIns(value))]);
  else bytes = v8().serialize(value);
  return holdsSecret(bytes) ? undefined : bytes;
}

export function decodeValue(bytes: Uint8Array): unknown {
  if (bytes[0] === JSON_TAG) return JSON.parse(Buffer.from(bytes.subarray(1)).toString());
  return bytes[0] === STAND_IN_TAG ? withoutStandIns(v8().deserialize(bytes.subarray(1))) : v8().deserialize(bytes);
}
