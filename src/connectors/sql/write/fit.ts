import { KirkeError } from "../../../common/error.ts";
import type { Conversion as How } from "../../../graph/database-options.ts";
import { quoteName, quoteText } from "../../../staging/quote.ts";
import { jsonSource } from "../../../staging/source-text.ts";
import type { Column, Table } from "../../../staging/table.ts";
import { textOf } from "../../../staging/text.ts";
import { type Ambiguity, isAmbiguous } from "../../../types/ambiguous.ts";
import { type Conversion, convert, isBase64, isNumeral } from "../../../types/convert.ts";
import { isNumeric, someLeaf, typeInfo } from "../../../types/logical.ts";
import type { Print } from "../read/printed.ts";
import { type ColumnDef, type NativeType, originOf } from "../schema/model.ts";
import { timeKind } from "../schema/time-types.ts";

/** A column's values as a target's type takes them. `type` is the DuckDB type of `value`. */
export interface Fitted extends Conversion, Pick<Column, "type" | "form"> {
  /** Why the type refuses a value with this text, where the engine knows better than that it does not fit. */
  reasonFor?(text: string): string | undefined;
}

/** `fitted`, and exact only where each of `checks` is true or NULL as well. */
export function checked(fitted: Fitted, ...checks: (string | false | undefined)[]): Fitted {
  const all = [fitted.exact, ...checks.map((check) => check && `coalesce(${check}, true)`)].filter(Boolean);
  return { ...fitted, exact: all.join(" and ") || undefined };
}

/** DuckDB prints 2 as `2.0` where its column has fractions too, which would be another code in a text column. */
export const floatText = (reference: string, type: string): string =>
  `regexp_replace(${textOf(reference, type)}, '\\.0$', '')`;

/** For a column of bytes: text from a file or a task that could be base64 might stand for two different values. */
export function plainlyText(reference: string, column: Column, { holds }: NativeType): string | false {
  return (
    holds === "BLOB" &&
    column.type === "VARCHAR" &&
    !originOf(column) &&
    `(${reference} = '' or not ${isBase64(reference)})`
  );
}

function fitNumeral(
  reference: string,
  column: Column,
  { precision, scale = 0 }: NonNullable<NativeType["numeral"]>,
): Fitted {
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
  const origin = originOf(column);
  if (origin?.printed && origin.engine === type.engine && origin.type === type.type) {
    return { value: reference, type: "VARCHAR" };
  }
  const usual = fitWithinDuckdb(reference, column, type, rules);
  const rare = rules?.beyond(reference, column, type);
  if (!rules || !rare) return usual;
  return {
    value: `(case when ${rare.is} then ${rare.text} else cast(${rules.print(usual.value, usual.type)} as VARCHAR) end)`,
    exact: `(case when ${rare.is} then true else ${usual.exact ?? "true"} end)`,
    type: "VARCHAR",
  };
}

/** In a column of JSON, or of lists of JSON, a string stays a string. */
function converted(reference: string, column: Column, holds: string): Conversion {
  if (holds !== column.type.replace("VARCHAR", "JSON") || originOf(column)?.holds === holds)
    return convert(reference, column.type, holds);
  return holds === "JSON" && column.text !== "string"
    ? convert(jsonSource(reference, column), column.type, holds)
    : convert(reference, column.type, holds, "same");
}

function fitWithinDuckdb(reference: string, column: Column, type: NativeType, rules?: FitRules): Fitted {
  const origin = originOf(column);
  if (type.numeral) return fitNumeral(reference, column, type.numeral);
  // A database's JSON column stays JSON in a text column: its strings keep their quotes, and its null is not NULL.
  const document = origin?.holds === "JSON" && column.type === "JSON" && type.holds === "VARCHAR";
  const conversion = document
    ? { value: `cast(${reference} as VARCHAR)` }
    : type.holds === "VARCHAR" && typeInfo(column.type).kind === "float"
      ? { value: floatText(reference, column.type) }
      : converted(reference, column, type.holds);
  const fitted = { ...conversion, type: type.holds };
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

/** One column on its way into one of a table's. */
export interface Route {
  column: Column;
  target: ColumnDef;
  fitted: Fitted;
  /** NULL is refused. */
  required: boolean;
  /** Text that could be read as this in two ways is refused. */
  ambiguity?: Ambiguity;
  /** What the `convert` option asks for, and SQL that is true where that can be done. */
  conversion?: { how: How; succeeds: string };
}

/** Refuses text that could be read in two ways, unless it stays text. A date in a merge's key would miss its row even then. */
export function withoutAmbiguous(route: Route, isKey: boolean): Route {
  const { column, target, fitted } = route;
  const kind = column.ambiguity;
  if (!kind) return route;
  const { holds, numeral, type } = target.type;
  // SQLite reads a column of NUMERIC as text, but stores numerals in it as numbers.
  const isText = holds === "VARCHAR" && !numeral && !timeKind(target.type) && !/^(NUM|DEC|MONEY)/i.test(type);
  if (isText && !(isKey && kind === "date")) return route;
  return { ...route, ambiguity: kind, fitted: checked(fitted, `not ${isAmbiguous(quoteName(column.name), kind)}`) };
}

/** SQL that is true for a row whose value fits, unless every one does. */
export function conditionOf({ column, fitted, required }: Route): string | undefined {
  const present = required && `(${fitted.exact ? fitted.value : quoteName(column.name)}) is not null`;
  return [fitted.exact, present].filter(Boolean).join(" and ") || undefined;
}

const REFUSED = "kirke: a value does not fit";

export const isRefusal = (error: unknown): boolean => error instanceof KirkeError && error.message.includes(REFUSED);

/** The rows as the target's columns. A scan fails, with an error that `isRefusal` knows, on a value that does not fit. */
export function fittedTable(table: Table, routes: readonly Route[]): Table {
  const list = routes.map((route, index) => {
    const condition = conditionOf(route);
    const { value } = route.fitted;
    return `${condition ? `case when ${condition} then ${value} else error('${REFUSED}') end` : value} as c${index}`;
  });
  // A server reads a file's own text as DuckDB does, as long as no value has to be spelled in another way.
  const plain = routes.every(({ column, target: { type }, conversion }) => {
    if (conversion || someLeaf(column.type, (leaf) => leaf !== column.type || leaf === "BLOB")) return false;
    return column.type === type.holds || (isNumeric(column.type) && (isNumeric(type.holds) || type.numeral));
  });
  return {
    columns: routes.map(({ fitted: { type, form } }, index) => ({ name: `c${index}`, type, form })),
    sql: `select ${list.join(", ")} from (${table.sql})`,
    count: table.count,
    csvFile: plain && routes.length === table.columns.length ? table.csvFile : undefined,
  };
}
