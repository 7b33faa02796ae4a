import { quoteText } from "../../../common/quote.ts";
import { jsonSource } from "../../../staging/source-text.ts";
import type { Column } from "../../../staging/table.ts";
import { type Conversion, convert, isBase64, isNumeral } from "../../../types/convert.ts";
import { isNumeric, typeInfo } from "../../../types/logical.ts";
import { textOf } from "../../../types/text.ts";
import type { Print } from "../read/printed.ts";
import type { NativeType } from "./model.ts";
import { timeKind } from "./time-types.ts";

/** A column's values as a target's type takes them. `type` is the DuckDB type of `value`. */
export interface Fitted extends Conversion, Pick<Column, "type" | "form" | "origin"> {
  /** Why the type refuses a value with this text, where the engine knows better than that it does not fit. */
  reasonFor?(text: string): string | undefined;
}

/** `fitted`, and exact only where each of `checks` is true or NULL as well. */
export function checked(fitted: Fitted, ...checks: (string | false | undefined)[]): Fitted {
  const all = [fitted.exact, ...checks.map((check) => check && `coalesce(${check}, true)`)].filter(Boolean);
  return { ...fitted, exact: all.join(" and ") || undefined };
}

/** For a column of bytes: text from a file or a task that could be base64 might stand for two different values. */
export function plainlyText(reference: string, column: Column, { holds }: NativeType): string | false {
  const doubtful = holds === "BLOB" && column.type === "VARCHAR" && !column.origin;
  return doubtful && `(${reference} = '' or not ${isBase64(reference)})`;
}

function fitNumeral(reference: string, column: Column, type: NativeType): Fitted {
  const { precision, scale = 0 } = type.numeral!;
  const text = column.type === "BOOLEAN" ? `${reference}::INTEGER::VARCHAR` : textOf(reference, column.type);
  const fitted = { value: text, type: "VARCHAR" };
  if (precision === undefined) {
    const numeral = "(?i)-?((0|[1-9]\\d*)(\\.\\d*)?|\\.\\d+)(e[-+]?\\d+)?|nan|-?inf(inity)?";
    return checked(fitted, !isNumeric(column.type) && `regexp_full_match(${text}, '${numeral}')`);
  }
  const zeros = "0".repeat(Math.max(0, -scale));
  const digits = `-?(0|([1-9]\\d*)?${zeros})(\\.\\d{0,${Math.max(0, scale)}}0*)?`;
  const whole = `length(regexp_extract(${text}, '^-?0*(\\d*)', 1)) <= ${precision - scale}`;
  // A double prints small and large values with an exponent, which DuckDB's widest decimal can spell out.
  const wide = convert(reference, column.type, `DECIMAL(38,${Math.min(Math.max(scale, 0), 30)})`);
  const plain = `(regexp_full_match(${text}, '${digits}') and ${text} <> '' and ${whole})`;
  return checked(fitted, typeInfo(column.type).kind === "float" ? `(${plain} or ${wide.exact})` : plain);
}

/** What an engine's types hold besides, or refuse of, the values of the DuckDB types that they travel in. */
export interface FitRules {
  print: Print;
  /** A value that the server holds and DuckDB's type for the column does not: where it is one, and its text. */
  beyond(reference: string, column: Column, type: NativeType): { is: string; text: string } | undefined;
  /** SQL that is true where the type holds a value that is text by now. */
  holdsText?(value: string, type: NativeType): string;
}

/** Converts a column to a database's type, and says which values that type would refuse, round or cut short. */
export function fitValue(reference: string, column: Column, type: NativeType, rules?: FitRules): Fitted {
  const { origin } = column;
  const usual = fitWithinDuckdb(reference, column, type, rules);
  if (origin?.printed && origin.engine === type.engine && origin.type === type.type) {
    // Only the server can judge the rare values. A function may have put an ordinary one beside them, which it would round.
    const ordinary = `regexp_matches(${reference}, '\\.\\d+(Z|[-+][\\d:]+)?$') and try_cast(${reference} as ${type.holds}) is not null`;
    const exact =
      usual.exact && !type.numeral ? `(case when ${ordinary} then ${usual.exact} else true end)` : undefined;
    return { value: reference, exact, type: "VARCHAR" };
  }
  const rare = rules?.beyond(reference, column, type);
  if (!rules || !rare) return usual;
  return {
    value: `(case when ${rare.is} then ${rare.text} else cast(${rules.print(usual.value, usual.type)} as VARCHAR) end)`,
    exact: `(case when ${rare.is} then true else ${usual.exact ?? "true"} end)`,
    type: "VARCHAR",
  };
}

/** `convert`, with the rules for JSON. */
function converted(reference: string, column: Column, holds: string): Conversion {
  const own = column.origin?.holds;
  // A database's JSON column stays JSON in a text column: its strings keep their quotes, and its null is not NULL.
  if (own === "JSON" && column.type === own && holds === "VARCHAR") return { value: `cast(${reference} as VARCHAR)` };
  if (holds !== column.type.replace("VARCHAR", "JSON") || own === holds) return convert(reference, column.type, holds);
  // In a column of JSON, or of lists of JSON, a string stays a string.
  return holds === "JSON" && column.text !== "string"
    ? convert(jsonSource(reference, column), column.type, holds)
    : convert(reference, column.type, holds, "same");
}

function fitWithinDuckdb(reference: string, column: Column, type: NativeType, rules?: FitRules): Fitted {
  if (type.numeral) return fitNumeral(reference, column, type);
  const fitted = { ...converted(reference, column, type.holds), type: type.holds };
  const { value } = fitted;
  const { length, bytes, digits, range, members, item } = type;
  const each = item && fitValue("kirke_item", { name: "", type: item.holds }, item, rules).exact;
  const size = type.holds === "BLOB" ? "octet_length" : "strlen";
  return checked(
    fitted,
    plainlyText(reference, column, type),
    length !== undefined && `(strlen(${value}) <= ${length} or length(${value}) <= ${length})`,
    bytes !== undefined && `${size}(${value}) <= ${bytes}`,
    digits !== undefined && digits < 6 && `microsecond(${value}) % ${10 ** (6 - digits)} = 0`,
    range && `${value} between ${range.map((end) => `cast('${end}' as ${type.holds})`).join(" and ")}`,
    members && `list_contains([${members.map(quoteText)}]::VARCHAR[], ${value})`,
    type.holds === "VARCHAR" && timeKind(type) && `not ${isNumeral(value)}`,
    each && `len(list_filter(${value}, lambda kirke_item: not (${each}))) = 0`,
    type.holds === "VARCHAR" && rules?.holdsText?.(value, type),
  );
}
