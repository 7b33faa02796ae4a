import { quoteName } from "../../../common/quote.ts";
import { jsonSource } from "../../../staging/source-text.ts";
import type { Column } from "../../../staging/table.ts";
import { type Conversion, convert, isBase64 } from "../../../types/convert.ts";
import { isNested, someLeaf, typeInfo } from "../../../types/logical.ts";
import { jsonOf, textOf } from "../../../types/text.ts";

/** What one side of a comparison cannot tell apart. */
export interface Medium {
  /** It is a format such as CSV or JSON, which spells bytes in base64 and has one null. */
  spelled: boolean;
  /** It is a format that writes a nested value as text: one where all values are text, or one whose cells have types. */
  flat?: "text" | "cells";
  /** Its floats have one zero, as integers and decimals have. */
  unsignedZero?: boolean;
}

/** A column of one side of a comparison. */
export interface Operand extends Medium {
  column: Column;
}

/** Which of two types the other side's values are put into: the one that says more about them. */
function standing(type: string): number {
  const { kind } = typeInfo(type);
  return kind === "text" ? 0 : kind === "blob" ? 1 : kind === "json" ? 4 : isNested(type) ? 3 : 2;
}

function comparedType(a: Operand, b: Operand): string {
  const to = standing(b.column.type) > standing(a.column.type) ? b.column.type : a.column.type;
  const hasBytes = [a, b].some(({ column }) => someLeaf(column.type, (leaf) => leaf === "BLOB"));
  if (!hasBytes || a.column.type === b.column.type || !(a.spelled || b.spelled)) return to;
  return to === "JSON" || isNested(to) ? "JSON" : "BLOB";
}

/** JSON for text that is `source` or, if that is not JSON, a string. */
const parsed = (source: string, text: string): string =>
  `coalesce(try_cast(${source} as JSON), cast(${jsonOf(text, "VARCHAR")} as JSON))`;

function converted(side: Operand, other: Operand, to: string): Conversion {
  const { column, spelled } = side;
  const reference = quoteName(column.name);
  const text = textOf(reference, column.type);
  if (to === "BLOB" && spelled && column.type !== to)
    return { value: `(case when ${isBase64(text)} then try(from_base64(${text})) else encode(${text}) end)` };
  if (to !== "JSON" || !["VARCHAR", "JSON"].includes(column.type)) return convert(reference, column.type, to);
  // A flat file has one spelling for a value and for a string with its text. A database's JSON goes to CSV in quotes.
  const flats = [side.flat, other.flat];
  if (flats.includes("text") && spelled && other.spelled) return { value: parsed(text, text) };
  if (flats.includes("cells") && side.flat !== "text")
    return {
      value: `coalesce(case when regexp_matches(${text}, '^\\s*[\\[{]') then try_cast(${text} as JSON) end, cast(${jsonOf(reference, column.type)} as JSON))`,
    };
  return { value: column.type === "JSON" ? reference : parsed(jsonSource(reference, column), reference) };
}

/**
 * A numeral in a form that `json_normalize` neither rounds nor spells in two ways: plain if it has at most 15 digits,
 * and otherwise inside an object.
 */
function canonicalNumeral(numeral: string): string {
  const part = (pattern: string): string => `regexp_extract(${numeral}, '${pattern}', 1)`;
  const all = `ltrim(${part("^-?(\\d*)")} || ${part("\\.(\\d*)")}, '0')`;
  const digits = `rtrim(${all}, '0')`;
  const exponent = `(coalesce(try_cast(${part("[eE](.*)")} as HUGEINT), 0) - length(${part("\\.(\\d*)")}) + length(${all}) - length(${digits}))`;
  const signed = `${part("^(-?)")} || ${digits}`;
  return `case when ${digits} = '' then '0'
    when ${exponent} >= 0 and length(${digits}) + ${exponent} <= 15 then ${signed} || repeat('0', cast(${exponent} as BIGINT))
    when ${exponent} between -300 and -1 and length(${digits}) <= 15 then ${signed} || 'e' || ${exponent}
    else '{"\\u0000":"' || ${signed} || 'e' || ${exponent} || '"}' end`;
}

/** JSON as text that is the same whatever the order of its keys, its spaces and the spelling of its numbers. */
function canonicalJson(json: string): string {
  const text = `cast(${json} as VARCHAR)`;
  const tokens = `regexp_extract_all(${text}, '(?s)"(?:[^"\\\\]|\\\\.)*"|-?\\d[-+.\\deE]*|[^-"\\d]+|-')`;
  const token = `case when regexp_matches(kirke_token, '^-?\\d') then ${canonicalNumeral("kirke_token")} else kirke_token end`;
  // Most documents have only short numerals with no exponent and no zero at the end of a fraction.
  const unusual = `regexp_matches(${text}, '[\\d.]{16}|(^|[\\s,:\\[])-?[\\d.]+[eE]|\\.\\d*0([\\s,\\]}]|$)')`;
  const exact = `case when ${unusual} then array_to_string(list_transform(${tokens}, lambda kirke_token: ${token}), '') else ${text} end`;
  return `cast(json_normalize(cast(${exact} as JSON)) as VARCHAR)`;
}

const isFloat = ({ column }: Operand): boolean => typeInfo(column.type).kind === "float";

const keepsSign = (side: Operand): boolean => side.spelled || (isFloat(side) && !side.unsignedZero);

/** For each side, expressions that are pairwise equal exactly when the two values are the same, whatever their types. */
export function comparable(a: Operand, b: Operand): [string[], string[]] {
  const sides = [a, b];
  const to = comparedType(a, b);
  const origins = sides.map(({ column }) => column.origin);
  const conversions = sides.map((side, at) => converted(side, sides[1 - at]!, to));
  const lossy = conversions.some(({ exact }) => exact);
  const signed = sides.some(isFloat) && sides.every(keepsSign) && to !== "JSON";
  return sides.map((side, at) => {
    const reference = quoteName(side.column.name);
    const text = textOf(reference, side.column.type);
    const { value: plain, exact } = conversions[at]!;
    let value = exact ? `(case when ${exact} then ${plain} end)` : plain;
    if (to === "VARCHAR" && origins.some((origin) => origin?.padded)) value = `rtrim(${value}, ' ')`;
    if (to === "VARCHAR" && origins.some((origin) => origin?.numeral))
      value = `regexp_replace(${value}, '\\.0*$|(\\.\\d*[1-9])0+$', '\\1')`;
    if (to === "JSON") value = canonicalJson(value);
    if (to === "JSON" && (a.spelled || b.spelled)) value = `nullif(${value}, 'null')`;
    const rest = exact ? `(case when not (${exact}) then ${text} end)` : "null::VARCHAR";
    const negativeZero = isFloat(side)
      ? `(${reference} = 0 and signbit(${reference}))`
      : `regexp_full_match(${text}, '-0(\\.0*)?')`;
    return [value, ...(lossy ? [rest] : []), ...(signed ? [negativeZero] : [])];
  }) as [string[], string[]];
}
