import { KirkeError } from "../../../common/error.ts";
import type { Conversion as How } from "../../../graph/database-options.ts";
import { quoteName } from "../../../staging/quote.ts";
import type { Column } from "../../../staging/table.ts";
import { textOf } from "../../../staging/text.ts";
import { type Conversion, convert, isNumeral } from "../../../types/convert.ts";
import { isNumeric, TIMESTAMPTZ, typeInfo } from "../../../types/logical.ts";
import type { Session } from "../engines/session.ts";
import type { NativeType } from "../schema/model.ts";
import { timeKind } from "../schema/time-types.ts";
import { checked, type Fitted, type Route } from "./fit.ts";

/** The decimal places between each unit and a microsecond. */
const PLACES = { "epoch-s": 6, "epoch-ms": 3, microseconds: 0 };

/** The years 1 to 9999, in microseconds. A time outside them most likely has another unit than the user thinks. */
const CALENDAR = "between -62135596800000000 and 253402300799999999";

/** Numbers as instants or intervals. SQLite can hold times as text beside them, and those are read as they are. */
function counted(reference: string, from: string, to: string, places: number): Fitted {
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

function asTime(reference: string, column: Column, how: keyof typeof PLACES, target: NativeType): Fitted | undefined {
  const kind = timeKind(target);
  const isText = !kind && target.holds === "VARCHAR" && !target.numeral;
  if (how === "microseconds" && kind !== "instant")
    return kind || isText ? counted(reference, column.type, "INTERVAL", 0) : undefined;
  if (kind !== "instant" && !isText) return undefined;
  const instant = counted(reference, column.type, TIMESTAMPTZ, PLACES[how]);
  // SQLite would store whatever it is given, and so a zone in a column that has none.
  return isText ? instant : followedBy(instant, convert(instant.value, TIMESTAMPTZ, target.holds), target.holds);
}

const followedBy = (first: Conversion, second: Conversion, type: string): Fitted =>
  checked({ value: second.value, exact: first.exact, type }, second.exact);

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
function roundedNumber(reference: string, from: string, scale: number, precision: number): Fitted {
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
function rounded(reference: string, column: Column, target: NativeType): Fitted | undefined {
  const text = textOf(reference, column.type);
  const [source, info] = [typeInfo(column.type), typeInfo(target.holds)];
  const unchanged = { value: reference, type: column.type };
  if ((info.kind === "timestamp" || info.kind === "time") && !isNumeric(column.type)) {
    const digits = target.digits ?? (info.kind === "timestamp" ? info.digits : 6);
    const type = info.kind === "time" ? "TIME" : target.holds === TIMESTAMPTZ ? TIMESTAMPTZ : "TIMESTAMP";
    return digits > 6 ? unchanged : roundedTime(text, type, digits);
  }
  const declared = info.kind === "float" ? /,(\d+)\)/.exec(target.type)?.[1] : undefined;
  const scale =
    info.kind === "decimal"
      ? info.scale
      : info.kind === "integer"
        ? 0
        : declared
          ? Number(declared)
          : target.numeral?.scale;
  if (source.kind === "boolean") return undefined;
  if (scale !== undefined)
    return roundedNumber(reference, column.type, scale, info.kind === "decimal" ? info.precision : 38);
  if (info.kind === "float") {
    const { value, exact = "true" } = convert(text, "VARCHAR", target.holds);
    return {
      value,
      exact: `(${exact} or coalesce(${isPlain(text)} and isfinite(${value}), false))`,
      type: target.holds,
    };
  }
  return target.numeral || isNumeric(column.type) || source.kind === "timestamp" ? unchanged : undefined;
}

/** A column's values after the conversion that the user asked for, as the target's type takes them. */
export function fitConverted(
  session: Session,
  column: Column,
  target: NativeType,
  how: How,
): Pick<Route, "fitted" | "conversion"> {
  const { name } = column;
  const reference = quoteName(name);
  const made = how === "round" ? rounded(reference, column, target) : asTime(reference, column, how, target);
  if (!made) {
    throw new KirkeError("usage", `convert: "${how}" does not suit "${name}", which is ${target.type} in the target`, {
      column: name,
      hint: how !== "round" && timeKind(target) ? 'An interval or a time of day takes "microseconds".' : undefined,
    });
  }
  // The user has said that these are numbers, so a column of times that can store numbers may.
  const origin = how === "round" && isNumeric(made.type) ? target : undefined;
  const fitted = session.types.fit(made.value, { name, type: made.type, origin }, target);
  return {
    fitted: { ...fitted, exact: [made.exact, fitted.exact].filter(Boolean).join(" and ") || undefined },
    conversion: { how, succeeds: made.exact ?? "true" },
  };
}
