import { Decimal, exactNumber } from "../common/decimal.ts";
import { keyOrderOf, orderedKeys } from "../common/key-order.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";

/** The kinds of value, as the bits of a set. */
export const Kind = {
  text: 1 << 0,
  boolean: 1 << 1,
  bytes: 1 << 2,
  /** A safe integer, or a fraction that was written in plain digits and that a DOUBLE gives back. */
  number: 1 << 3,
  /** A fraction that was computed, a numeral with an exponent, NaN, infinity or minus zero. */
  float: 1 << 4,
  /** An integer that a DOUBLE would round. A BIGINT holds a `big` one, and not a `huge` one. */
  big: 1 << 5,
  huge: 1 << 6,
  /** A fraction that a DOUBLE would round, or a nested value that holds one. */
  longFraction: 1 << 7,
  date: 1 << 8,
  time: 1 << 9,
  timestamp: 1 << 10,
  nanoseconds: 1 << 11,
  instant: 1 << 12,
  list: 1 << 13,
  object: 1 << 14,
  /** An object with other keys than the first one had, or with them in another order. */
  irregular: 1 << 15,
} as const;

export const NUMBERS = Kind.number | Kind.float | Kind.big | Kind.huge | Kind.longFraction;

/** The digits that always survive a trip through a DOUBLE. */
export const SAFE_DIGITS = 15;
export const DEEPEST_NESTING = 200;

/** How long the numerals of a column are. Those with an exponent do not count. */
export interface Digits {
  /** The most digits before the point and after it, and the fewest after it. */
  whole: number;
  scale: number;
  leastScale: number;
  /** Some fraction ends in a zero. */
  padded: boolean;
}

/** What was seen in a column. Each reader gathers one in its own way, and `typeOf` gives its type. */
export interface TypeProfile {
  kinds: number;
  /** Present if the numbers were read as numerals. */
  digits?: Digits;
  /** The items of its lists, and the members of the objects that are like its first. */
  item?: TypeProfile;
  members?: { key: string; profile: TypeProfile }[];
}

/** The kind of a value that is not nested, and 0 for any other. */
export function kindOf(value: unknown): number {
  if (typeof value === "string") return Kind.text;
  if (typeof value === "number") return Number.isSafeInteger(value) && !Object.is(value, -0) ? Kind.number : Kind.float;
  if (typeof value === "boolean") return Kind.boolean;
  if (typeof value === "bigint")
    return Number.isSafeInteger(Number(value))
      ? Kind.number
      : BigInt.asIntN(64, value) === value
        ? Kind.big
        : Kind.huge;
  if (value instanceof Decimal) return Kind.longFraction;
  return value instanceof Date ? Kind.instant : value instanceof Uint8Array ? Kind.bytes : 0;
}

/** Takes in a number as a file spells it, such as `-1.50`, `1e-7` or `NaN`. A caller that has its value may give it. */
export function addNumeral(
  profile: TypeProfile,
  numeral: string,
  value: unknown = /[\d.]{16}|\d[eE]/.test(numeral) ? exactNumber(numeral) : Number(numeral),
): void {
  const isPlain = !/[a-z]/i.test(numeral);
  const isDecimal = typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER && !Object.is(value, -0);
  profile.kinds |= (isDecimal ? Kind.number : kindOf(value)) | (isPlain ? 0 : Kind.float);
  if (!isPlain) return;
  const point = numeral.indexOf(".");
  const scale = point < 0 ? 0 : numeral.length - point - 1;
  profile.digits ??= { whole: 1, scale, leastScale: scale, padded: false };
  const { digits } = profile;
  digits.whole = Math.max(digits.whole, (point < 0 ? numeral.length : point) - Number(numeral[0] === "-"));
  digits.scale = Math.max(digits.scale, scale);
  digits.leastScale = Math.min(digits.leastScale, scale);
  digits.padded ||= scale > 0 && numeral.endsWith("0");
}

/** A value that no table can hold. The message says what it is. */
export class NotData extends Error {}

export const HALF_A_PAIR = "text with half of a surrogate pair";

export function describeValue(value: unknown): string {
  const name = typeof value === "object" ? (value?.constructor?.name ?? "object") : typeof value;
  return `${/^[aeiou]/i.test(name) ? "an" : "a"} ${name}`;
}

/** Maps, promises, classes with private fields and the like keep their content where listing their keys does not find it. */
export const hasHiddenContent = (value: object): boolean =>
  Object.prototype.toString.call(value) !== "[object Object]" ||
  (!isPlainObject(value) && Object.keys(value).length === 0);

/** Beside the kinds that `addValue` gives: `JSON.stringify` would fail on the value or change it. */
export const NOT_PLAIN_JSON = 1 << 16;

/** Takes in a JavaScript value, and gives the kinds of the values inside it. Throws `NotData`. */
export function addValue(profile: TypeProfile, value: unknown, depth = 0): number {
  if (value === null || value === undefined) return 0;
  const kind = kindOf(value);
  if (kind === Kind.text && !(value as string).isWellFormed()) throw new NotData(HALF_A_PAIR);
  if (kind !== 0 && kind !== Kind.instant) {
    profile.kinds |= kind;
    const isPlain =
      typeof value === "number" ? Number.isFinite(value) && !Object.is(value, -0) : kind & (Kind.text | Kind.boolean);
    return isPlain ? kind : kind | NOT_PLAIN_JSON;
  }
  if (typeof value !== "object") throw new NotData(describeValue(value));
  if (depth > DEEPEST_NESTING) throw new NotData(`a value that holds itself or is over ${DEEPEST_NESTING} levels deep`);
  if (value instanceof Date && Number.isNaN(value.getTime())) throw new NotData("an invalid Date");
  if (typeof (value as Date).toJSON === "function") return addValue(profile, (value as Date).toJSON(), depth + 1);
  const inside = Array.isArray(value) ? addList(profile, value, depth + 1) : addObject(profile, value, depth + 1);
  profile.kinds |= inside & Kind.longFraction;
  return inside;
}

function addList(profile: TypeProfile, items: readonly unknown[], depth: number): number {
  profile.kinds |= Kind.list;
  profile.item ??= { kinds: 0 };
  let inside = 0;
  for (const item of items) inside |= addValue(profile.item, item, depth);
  return inside;
}

function addObject(profile: TypeProfile, given: object, depth: number): number {
  if (hasHiddenContent(given)) throw new NotData(describeValue(given));
  const object = given as Record<string, unknown>;
  // JSON leaves out a key whose value is undefined.
  const keys = orderedKeys(object).filter((key) => object[key] !== undefined);
  profile.members ??= keys.map((key) => ({ key, profile: { kinds: 0 } }));
  const { members } = profile;
  const regular = keys.length === members.length && keys.every((key, index) => key === members[index]!.key);
  profile.kinds |= regular ? Kind.object : Kind.irregular;
  let inside = keyOrderOf(object) ? NOT_PLAIN_JSON : 0;
  for (let index = 0; index < keys.length; index++)
    inside |= addValue(regular ? members[index]!.profile : { kinds: 0 }, object[keys[index]!], depth);
  return inside;
}
