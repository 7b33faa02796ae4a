import { memberType, structType, TIMESTAMPTZ, typeInfo, valueKind } from "./logical.ts";
import { areColumnNames } from "./names.ts";
import { type Digits, Kind, NUMBERS, type TypeProfile } from "./profile.ts";

const DEEPEST_TYPE = 8;
const WIDEST_STRUCT = 200;
/** Up to this many decimals, numbers are amounts, whose sums must be exact. */
const LONGEST_AMOUNT = 9;

/** The narrowest DECIMAL for numbers with so many digits before and after the point, if there is one. */
export function narrowestDecimal(whole: number, scale: number): string | undefined {
  const precision = [18, 38].find((most) => whole + scale <= most);
  return precision ? `DECIMAL(${precision},${scale})` : undefined;
}

/** Longer fractions are measurements, unless zeros fill them all to one length. */
const areAmounts = ({ scale, leastScale, padded }: Digits): boolean =>
  scale <= LONGEST_AMOUNT || (padded && leastScale === scale);

function numberType({ kinds, digits }: TypeProfile): string | undefined {
  if (!(kinds & ~(Kind.number | Kind.big)) && !digits?.scale) return "BIGINT";
  const double = kinds & ~(Kind.number | Kind.float) ? undefined : "DOUBLE";
  if (!digits || kinds & Kind.float) return double;
  const decimal = narrowestDecimal(digits.whole, digits.scale);
  return areAmounts(digits) ? (decimal ?? double) : (double ?? decimal);
}

const TIMES = Kind.date | Kind.time | Kind.timestamp | Kind.nanoseconds | Kind.instant;

/** Types with the kinds that each holds, the narrowest first. */
const scalarTypes: [type: string, kinds: number][] = [
  ["BOOLEAN", Kind.boolean],
  ["BLOB", Kind.bytes],
  ["DATE", Kind.date],
  ["TIME", Kind.time],
  ["TIMESTAMP", Kind.date | Kind.timestamp],
  ["TIMESTAMP_NS", Kind.date | Kind.timestamp | Kind.nanoseconds],
  [TIMESTAMPTZ, Kind.instant],
  ["VARCHAR", Kind.text | TIMES],
];

/**
 * The one rule from what a column holds to its type. It is JSON where no other type holds every value exactly. Objects
 * make a STRUCT only if all have the same keys in the same order, so that no value ever gains a key.
 */
export function typeOf(profile: TypeProfile, depth = 0): string {
  const { kinds, item, members = [] } = profile;
  if (kinds === 0) return "VARCHAR";
  if (!(kinds & ~NUMBERS)) return numberType(profile) ?? "JSON";
  if (kinds === Kind.list && depth < DEEPEST_TYPE) return `${typeOf(item!, depth + 1)}[]`;
  if (kinds === Kind.object && depth < DEEPEST_TYPE && members.length > 0 && members.length <= WIDEST_STRUCT) {
    const fields = members.map(({ key, profile }) => ({ name: key, type: typeOf(profile, depth + 1) }));
    if (areColumnNames(fields.map(({ name }) => name))) return structType(fields);
  }
  return scalarTypes.find(([, held]) => !(kinds & ~held))?.[0] ?? "JSON";
}

/** A profile's type, which stands in for an unknown one while there has been nothing but NULL and empty lists. */
export function guessType(profile: TypeProfile): { type: string; certainty: "guessed" | "unknown" } {
  const isEmpty = ({ kinds, item }: TypeProfile): boolean => kinds === 0 || (kinds === Kind.list && isEmpty(item!));
  return { type: typeOf(profile), certainty: isEmpty(profile) ? "unknown" : "guessed" };
}

/** False where a nested `type` would round a number, take text for bytes or NaN, or those for text: in JSON they look alike. */
export function suits(profile: TypeProfile, type: string): boolean {
  const { kinds, item, members } = profile;
  const info = typeInfo(type);
  if (kinds === 0 || valueKind(type) === "any") return true;
  if (kinds & Kind.longFraction) return false;
  if (kinds === Kind.list) return info.kind === "list" && suits(item!, info.item);
  if (kinds !== Kind.object) return ["any", valueKind(type)].includes(valueKind(typeOf(profile)));
  return members!.every(({ key, profile }) => {
    const held = memberType(info, key);
    return !!held && suits(profile, held);
  });
}
