import { KirkeError } from "../../../common/error.ts";
import { quoteName } from "../../../common/quote.ts";
import { suggest } from "../../../common/suggest.ts";
import type { Conversion } from "../../../graph/database-options.ts";
import type { Column } from "../../../staging/table.ts";
import { convert, isNumeral } from "../../../types/convert.ts";
import { isNumeric, TIMESTAMPTZ, typeInfo } from "../../../types/logical.ts";
import { textOf } from "../../../types/text.ts";
import { checked, type Fitted } from "../schema/fit.ts";
import type { NativeType } from "../schema/model.ts";
import { named, namesOf, unknownName } from "../schema/names.ts";
import { timeKind } from "../schema/time-types.ts";
import type { TableWrite } from "./table-write.ts";

// The `convert` option: which columns it names, and then the SQL that converts their values.

const tableNames = ({ input, target }: TableWrite): string[] => [
  ...new Set([input.like?.name ?? input.name, input.name, target.name]),
];

/** The write and the column that a key names. Names may hold dots, so the longest table that it starts with is meant. */
function splitKey(writes: readonly TableWrite[], key: string): [TableWrite, string] {
  const { session, part } = writes[0]!;
  const tables = writes.flatMap((write) => tableNames(write).map((name) => ({ name, write })));
  for (let dot = key.lastIndexOf("."); dot > 0; dot = key.lastIndexOf(".", dot - 1)) {
    const name = key.slice(0, dot);
    const table =
      named(tables, name) ??
      named(tables, name.replace(/^(public|main)\./, "")) ??
      named(tables, session.dialect.newTable(name).name);
    if (table) return [table.write, key.slice(dot + 1)];
  }
  if (part === undefined) return [writes[0]!, key];
  const name = key.slice(0, Math.max(0, key.lastIndexOf(".")));
  if (name === "") {
    const likely = writes.find(({ input }) => named(input.like?.columns ?? [], key)) ?? writes[0]!;
    throw new KirkeError("usage", `convert: "${key}" does not say which table it is a column of`, {
      hint: `Write it as "${likely.input.name}.${key}".`,
    });
  }
  throw unknownName(`convert: there is no table "${name}" among those that are written`, name, tables);
}

/** The conversions by the rows' own names for their columns. */
export function conversionsFor(write: TableWrite, columns: readonly { name: string }[]): Map<string, Conversion> {
  const found = new Map<string, Conversion>();
  // Rows of no known shape have nothing to convert.
  if (columns.length === 0) return found;
  for (const [name, conversion] of write.conversions ?? []) {
    const [table] = tableNames(write);
    const column = named(columns, name) ?? named(columns, `${table}.${name}`);
    if (!column) {
      const known = namesOf(columns).map((other) => (name.includes(".") ? `${table}.${other}` : other));
      throw new KirkeError("usage", `convert: "${table}" has no column "${name}"`, { hint: suggest(name, known) });
    }
    if (found.has(column.name)) throw twice(column.name);
    found.set(column.name, conversion);
  }
  return found;
}

const twice = (column: string): KirkeError => new KirkeError("usage", `convert names "${column}" twice`);

/** Gives each write its part of the `convert` option. */
export function assignConversions(writes: readonly TableWrite[]): void {
  for (const [key, conversion] of Object.entries(writes[0]?.options.convert ?? {})) {
    const [write, column] = splitKey(writes, key);
    if (write.conversions?.has(column)) throw twice(column);
    write.conversions = new Map(write.conversions).set(column, conversion);
    // A copy knows its columns already, and need not load other tables before it finds the mistake.
    if (write.input.like && !write.input.reshaped) conversionsFor(write, write.input.like.columns);
  }
}

/** The columns as a new table, or a new column, has to be made for them. */
export function convertedColumns(write: TableWrite, columns: readonly Column[]): readonly Column[] {
  const conversions = conversionsFor(write, columns);
  return columns.map((column) => {
    const { name, required } = column;
    const conversion = conversions.get(name);
    if (!conversion) return column;
    if (conversion === "microseconds")
      return { name, required, type: "INTERVAL", origin: write.session.types.duration };
    if (conversion !== "round") return { name, required, type: TIMESTAMPTZ };
    // A source that does not enforce its types may hold more places than a column declares.
    const { holds, printed } = column.origin ?? {};
    return holds?.startsWith("DECIMAL(") && !printed ? { ...column, type: holds } : column;
  });
}

/** The decimal places between each unit and a microsecond. */
const PLACES = { "epoch-s": 6, "epoch-ms": 3, microseconds: 0 };

/** The years 1 to 9999, in microseconds. A time outside them most likely has another unit than the user thinks. */
const CALENDAR = "between -62135596800000000 and 253402300799999999";

/** Numbers as instants or intervals. A source may hold times as text beside them, and those are read as they are. */
function counted({ name, type: from }: Column, to: string, places: number): Fitted {
  const reference = quoteName(name);
  const amount = convert(reference, from, places ? `DECIMAL(19,${places})` : "BIGINT", "declared");
  const whole = typeInfo(from).kind === "integer";
  const micros = `try(cast(${whole ? `cast(${reference} as BIGINT)` : amount.value} * ${10 ** places} as BIGINT))`;
  const within = to === TIMESTAMPTZ ? `${micros} ${CALENDAR}` : `${micros} is not null`;
  const value = `try(${to === TIMESTAMPTZ ? "make_timestamptz" : "to_microseconds"}(${micros}))`;
  const exact = `(${reference} is null or coalesce(${whole ? "" : `${amount.exact} and `}${within}, false))`;
  if (isNumeric(from)) return { value, exact, type: to };
  const spelled = convert(reference, from, to);
  const either = (number: string, other = "true"): string =>
    `(case when ${isNumeral(textOf(reference, from))} then ${number} else ${other} end)`;
  return { value: either(value, spelled.value), exact: either(exact, spelled.exact), type: to };
}

function asTime(column: Column, conversion: keyof typeof PLACES, target: NativeType): Fitted | undefined {
  const kind = timeKind(target);
  const isText = !kind && target.holds === "VARCHAR" && !target.numeral;
  if (conversion === "microseconds" && kind !== "instant")
    return kind || isText ? counted(column, "INTERVAL", 0) : undefined;
  if (kind !== "instant" && !isText) return undefined;
  const instant = counted(column, TIMESTAMPTZ, PLACES[conversion]);
  if (isText) return instant;
  // An engine that does not enforce types would store a zone in a column that has none.
  const { value, exact } = convert(instant.value, TIMESTAMPTZ, target.holds);
  return checked({ value, exact: instant.exact, type: target.holds }, exact);
}

/** A time with `digits` of a second. */
function roundedTime(text: string, type: string, digits: number): Fitted {
  const { value: whole, exact } = convert(`regexp_replace(${text}, '(:\\d\\d)\\.\\d*', '\\1')`, "VARCHAR", type);
  const fraction = `try_cast('0.0' || regexp_extract(${text}, ':\\d\\d\\.(\\d*)', 1) as DECIMAL(18,${digits + 1}))`;
  const value = `try(${whole} + to_microseconds(cast(${fraction} * 10000000 as BIGINT)))`;
  // A time of day would wrap around at midnight.
  return checked({ value, exact, type }, `${value} >= ${whole}`);
}

/** SQL for whether text is a number and not a code such as `007`. */
const isPlain = (text: string): string =>
  `regexp_full_match(${text}, '-?((0|[1-9]\\d*)(\\.\\d*)?|\\.\\d+)([eE][-+]?\\d+)?')`;

/** Numbers with `scale` places. Any other value is left as it is, for the target's type to judge. */
function roundedNumber(reference: string, from: string, scale: number, precision = 38): Fitted {
  const text = textOf(reference, from);
  const source = typeInfo(from);
  if (scale >= 0 && source.kind === "integer") return { value: reference, type: from };
  if (scale >= 0 && source.kind === "decimal" && source.precision > source.scale) {
    const type = `DECIMAL(${source.precision},${Math.min(scale, source.scale)})`;
    return { value: `cast(${reference} as ${type})`, type };
  }
  if (from === "DOUBLE" && scale === 0) return { value: `round(${reference})`, type: from };
  // A double holds every decimal of 15 digits, and is much quicker to check than text.
  if (from === "DOUBLE" && precision <= 15)
    return { value: `coalesce(cast(try_cast(${text} as DECIMAL(18,${scale})) as DOUBLE), ${reference})`, type: from };
  const type = `DECIMAL(38,${Math.min(Math.max(scale, 0), 37)})`;
  const cast = `try_cast(${scale < 0 ? `regexp_replace(${text}, '\\.\\d*$', '')` : text} as ${type})`;
  const nearest = textOf(scale < 0 ? `round(${cast}, ${scale})` : cast, type);
  return { value: `coalesce(case when ${isPlain(text)} then ${nearest} end, ${text})`, type: "VARCHAR" };
}

/** Values rounded to what the target holds, halves away from zero. A float is rounded by the digits that it prints. */
function rounded(column: Column, target: NativeType): Fitted | undefined {
  const reference = quoteName(column.name);
  const text = textOf(reference, column.type);
  const [source, info] = [typeInfo(column.type), typeInfo(target.holds)];
  const unchanged = { value: reference, type: column.type };
  if ((info.kind === "timestamp" || info.kind === "time") && !isNumeric(column.type)) {
    const digits = target.digits ?? (info.kind === "timestamp" ? info.digits : 6);
    const type = info.kind === "time" ? "TIME" : target.holds === TIMESTAMPTZ ? TIMESTAMPTZ : "TIMESTAMP";
    return digits > 6 ? unchanged : roundedTime(text, type, digits);
  }
  if (source.kind === "boolean") return undefined;
  if (info.kind === "decimal") return roundedNumber(reference, column.type, info.scale, info.precision);
  const scale =
    info.kind === "float" ? /,(\d+)\)/.exec(target.type)?.[1] : info.kind === "integer" ? 0 : target.numeral?.scale;
  if (scale !== undefined) return roundedNumber(reference, column.type, Number(scale));
  if (info.kind === "float") {
    const { value, exact = "true" } = convert(text, "VARCHAR", target.holds);
    const near = `coalesce(${isPlain(text)} and isfinite(${value}), false)`;
    return { value, exact: `(${exact} or ${near})`, type: target.holds };
  }
  return target.numeral || isNumeric(column.type) || source.kind === "timestamp" ? unchanged : undefined;
}

/** A column's values after the conversion that the user asked for. `column` describes them, for the target's type to judge. */
export function convertValues(column: Column, target: NativeType, conversion: Conversion): Fitted & { column: Column } {
  const { name } = column;
  const rounds = conversion === "round";
  const made = rounds ? rounded(column, target) : asTime(column, conversion, target);
  if (!made) {
    const message = `convert: "${conversion}" does not suit "${name}", which is ${target.type} in the target`;
    const hint = !rounds && timeKind(target) ? 'An interval or a time of day takes "microseconds".' : undefined;
    throw new KirkeError("usage", message, { column: name, hint });
  }
  // The user has said that these are numbers, so a column of times that can store numbers may.
  const origin = rounds && isNumeric(made.type) ? target : undefined;
  return { ...made, column: { name, type: made.type, origin } };
}
