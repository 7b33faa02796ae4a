import { jsonSource } from "../../../../staging/source-text.ts";
import type { Column } from "../../../../staging/table.ts";
import { convert, isNumeral } from "../../../../types/convert.ts";
import { isNested, isNumeric, TIMESTAMPTZ, typeInfo } from "../../../../types/logical.ts";
import { jsonOf, textOf } from "../../../../types/text.ts";
import { checked, type Fitted, plainlyText } from "../../schema/fit.ts";
import type { NativeType } from "../../schema/model.ts";
import { timeKind } from "../../schema/time-types.ts";
import { standardTypes, type TypeMap } from "../contract/types.ts";

/** What SQLite does to a value on its way into a column: https://www.sqlite.org/datatype3.html#affname */
export function affinityOf(type: string): "integer" | "text" | "none" | "real" | "numeric" {
  if (/INT/i.test(type)) return "integer";
  if (/CHAR|CLOB|TEXT/i.test(type)) return "text";
  if (/BLOB|^ANY$|^$/i.test(type)) return "none";
  return /REAL|FLOA|DOUB/i.test(type) ? "real" : "numeric";
}

function meaningOf(type: string): string {
  const [, precision, scale = "0"] = /^(?:DEC|NUM|MONEY)\w*\s*\(\s*(\d+)\s*(?:,\s*(\d+))?\s*\)/i.exec(type) ?? [];
  if (precision && Number(precision) >= Math.max(1, Number(scale)) && Number(precision) <= 38)
    return `DECIMAL(${Number(precision)},${Number(scale)})`;
  const named: [RegExp, string][] = [
    [/^BOOL/i, "BOOLEAN"],
    [/^TIMESTAMP(TZ|.*WITH TIME)/i, TIMESTAMPTZ],
    [/^(DATETIME|TIMESTAMP)/i, "TIMESTAMP"],
    [/^DATE/i, "DATE"],
    [/^TIME/i, "TIME"],
    [/^JSON/i, "JSON"],
    [/^UUID/i, "UUID"],
    [/^DOUBLE_TEXT/i, "DOUBLE"],
    [/BLOB|BINARY/i, "BLOB"],
  ];
  const fallback = { integer: "BIGINT", real: "DOUBLE", text: "VARCHAR", none: "VARCHAR", numeric: "VARCHAR" };
  return named.find(([pattern]) => pattern.test(type))?.[1] ?? fallback[affinityOf(type)];
}

/** A declared type, with what its name suggests that it holds. SQLite enforces none of it, so a read checks. */
export function declaredType(type: string): NativeType {
  const length = Number(/CHAR.*\(\s*(\d+)\s*\)/i.exec(type)?.[1]) || undefined;
  return { engine: "sqlite", type, holds: meaningOf(type), length };
}

function spell({ type }: Column, origin: NativeType | undefined, roomier: boolean): string {
  const info = typeInfo(type);
  // A name with TEXT in it makes SQLite keep the digits as they are.
  const text = roomier ? "_TEXT" : "";
  if (info.kind === "integer") return roomier ? `DECIMAL_TEXT(${Math.min(info.digits, 38)},0)` : "INTEGER";
  if (info.kind === "decimal") return `DECIMAL${text}(${info.precision},${info.scale})`;
  if (info.kind === "float") return roomier ? "DOUBLE_TEXT" : "REAL";
  if (info.kind === "json" || isNested(type)) return `JSON${text}`;
  if (info.kind === "timestamp") return info.zoned ? "TIMESTAMPTZ" : "DATETIME";
  if (["boolean", "date", "time", "uuid", "blob"].includes(info.kind)) return type;
  return origin?.length ? `VARCHAR(${origin.length})` : "TEXT";
}

function fitNumber(reference: string, type: string, affinity: string): Fitted {
  const { kind } = typeInfo(type);
  const [whole, real] = [convert(reference, type, "BIGINT"), convert(reference, type, "DOUBLE")];
  if (kind === "float") return checked({ ...real, type: "DOUBLE" }, `not isnan(${reference})`);
  if (affinity === "real") return { ...real, type: "DOUBLE" };
  // A JavaScript number is bound as a REAL, which only a numeric affinity turns back into an integer.
  if (kind !== "decimal") return { ...whole, type: "BIGINT", form: affinity === "none" ? "bigint" : undefined };
  const short = (typeInfo(type) as { precision: number }).precision <= 15;
  return {
    value: reference,
    type,
    exact: short ? undefined : `(case when ${real.exact} then true else ${whole.exact} end)`,
  };
}

/** A column's values as SQLite stores them. */
function fitSqlite(reference: string, column: Column, target: NativeType): Fitted {
  const { type } = column;
  const { kind } = typeInfo(type);
  // JSON spells these in another way than SQLite does.
  if (
    target.holds === "JSON" &&
    ((type === "VARCHAR" && column.text === "string") || !(["text", "json", "blob"].includes(kind) || isNumeric(type)))
  )
    return fitByAffinity(`cast(${jsonOf(reference, type)} as JSON)`, { name: column.name, type: "JSON" }, target);
  const isText = target.holds === "JSON" && type === "VARCHAR" && column.origin?.holds !== "JSON";
  const fitted = fitByAffinity(isText ? jsonSource(reference, column) : reference, column, target);
  // A column of times may hold numbers in SQLite, and those stay as they are in another such column.
  const { origin } = column;
  if (!timeKind(target) || (origin?.engine === "sqlite" && timeKind(origin))) return fitted;
  return checked(
    fitted,
    (isNumeric(type) || kind === "text" || kind === "json") && `not ${isNumeral(textOf(reference, type))}`,
  );
}

/** Text that SQLite would turn into another number than it spells is refused. */
function fitByAffinity(reference: string, column: Column, target: NativeType): Fitted {
  const { type: declared } = target;
  const { type } = column;
  const info = typeInfo(type);
  const affinity = affinityOf(declared);
  if (info.kind === "blob") return { value: reference, type };
  if (info.kind === "boolean")
    return affinity === "text"
      ? { value: `${reference}::INTEGER::VARCHAR`, type: "VARCHAR" }
      : fitNumber(`${reference}::BIGINT`, "BIGINT", affinity);
  if (isNumeric(type) && affinity !== "text") return fitNumber(reference, type, affinity);
  if (info.kind === "float") return { ...convert(reference, type, "VARCHAR"), type: "VARCHAR" };
  const { origin } = column;
  if (info.kind === "timestamp" && !origin?.iso) {
    // The spelling of SQLite's own date functions, which also sorts as the times do.
    const plain = `cast(${reference} as VARCHAR)`;
    return { value: info.zoned ? `replace(${plain}, '+00', '+00:00')` : plain, type: "VARCHAR" };
  }
  // A column of no type that held both numbers and text was read as JSON, which tells 5 from "5".
  if (info.kind === "json" && affinity === "none" && origin?.engine === "sqlite") return { value: reference, type };
  const value = info.kind === "json" && /^JSON/i.test(declared) ? jsonOf(reference, type) : textOf(reference, type);
  const fitted = { value, type: "VARCHAR" };
  if (affinity === "text" || affinity === "none" || ["date", "time", "timestamp", "uuid"].includes(info.kind))
    return checked(fitted, plainlyText(reference, column, target));
  const numeric = isNumeral(value);
  const whole = affinity === "real" ? "false" : `try_cast(${value} as BIGINT)::VARCHAR = ${value}`;
  return checked(
    fitted,
    `(case when not ${numeric} then true when ${whole} then true else ${convert(value, "VARCHAR", "DOUBLE").exact} end)`,
  );
}

export const sqliteTypes: TypeMap = {
  ...standardTypes,
  typeFor(column, { roomier = false }) {
    const { origin } = column;
    return origin?.engine === "sqlite" ? origin : declaredType(spell(column, origin, roomier));
  },
  fit: fitSqlite,
  canNumber: ({ name, type }, primary) => /^integer$/i.test(type.type) && primary.length === 1 && primary[0] === name,
  // A column of any type can hold text.
  comparesExactly: ({ type, collated }) => /INT/.test(type.holds) || !collated,
};
