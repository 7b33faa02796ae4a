import { isNested, TIMESTAMPTZ } from "../../../../types/logical.ts";
import { decimalHolding, type NativeType } from "../../schema/model.ts";

/** The DuckDB types that built-in types travel in. */
export const HOLDS: Record<string, string> = {
  boolean: "BOOLEAN",
  smallint: "SMALLINT",
  integer: "INTEGER",
  bigint: "BIGINT",
  oid: "UINTEGER",
  real: "FLOAT",
  "double precision": "DOUBLE",
  money: "DECIMAL(19,2)",
  bytea: "BLOB",
  date: "DATE",
  uuid: "UUID",
  json: "JSON",
  jsonb: "JSON",
  "time without time zone": "TIME",
  "timestamp without time zone": "TIMESTAMP",
  "timestamp with time zone": TIMESTAMPTZ,
};

/** An array of `item`. One whose items DuckDB has no type for is a list of their text. */
export function arrayOf(type: string, item: NativeType): NativeType {
  const listed = !isNested(item.holds) && item.type !== "box";
  return {
    engine: "postgres",
    type,
    ...(listed ? { holds: `${item.holds}[]`, item } : { holds: "VARCHAR" }),
    needs: item.needs,
    ...(item.money && { money: true }),
  };
}

/** `money`, or the domain or array of it that `type` names, on a server whose currency has `scale` decimals. */
export function withMoneyScale(type: NativeType, scale: number): NativeType {
  if (!type.money) return type;
  const holds = type.holds.replace(/,\d+\)/, `,${scale})`);
  return { ...type, holds, ...(type.item && { item: withMoneyScale(type.item, scale) }) };
}

/** A built-in type as `format_type` spells it. Those that DuckDB lacks, such as interval and inet, travel as text. */
export function builtInType(type: string): NativeType {
  if (type.endsWith("[]")) return arrayOf(type, builtInType(type.slice(0, -2)));
  const [, first, second = "0"] = /\((\d+)(?:,(-?\d+))?\)/.exec(type) ?? [];
  const name = type.replace(/\(.*\)/, "");
  const size = first === undefined ? undefined : Number(first);
  const base = { engine: "postgres", type, holds: Object.hasOwn(HOLDS, name) ? HOLDS[name]! : "VARCHAR" } as const;
  if (name === "numeric") return { ...base, ...(size ? decimalHolding(size, Number(second)) : { numeral: {} }) };
  if (name === "character varying") return { ...base, length: size };
  if (name === "character") return { ...base, length: size, padded: true };
  if (name === "money") return { ...base, money: true };
  if (name === "name") return { ...base, bytes: 63 };
  return name.startsWith("time") && base.holds !== "VARCHAR" ? { ...base, digits: size } : base;
}
