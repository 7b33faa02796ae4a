import type { Column } from "../../../../staging/table.ts";
import { isNested, TIMESTAMPTZ, typeInfo } from "../../../../types/logical.ts";
import { decimalType, type NativeType, originOf } from "../../schema/model.ts";

const plain: Record<string, string> = {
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
export function parseType(type: string): NativeType {
  if (type.endsWith("[]")) return arrayOf(type, parseType(type.slice(0, -2)));
  const [, first, second = "0"] = /\((\d+)(?:,(-?\d+))?\)/.exec(type) ?? [];
  const name = type.replace(/\(.*\)/, "");
  const size = first === undefined ? undefined : Number(first);
  const base = { engine: "postgres", type, holds: Object.hasOwn(plain, name) ? plain[name]! : "VARCHAR" } as const;
  if (name === "numeric") return { ...base, ...(size ? decimalType(size, Number(second)) : { numeral: {} }) };
  if (name === "character varying") return { ...base, length: size };
  if (name === "character") return { ...base, length: size, padded: true };
  if (name === "money") return { ...base, money: true };
  if (name === "name") return { ...base, bytes: 63 };
  return name.startsWith("time") && base.holds !== "VARCHAR" ? { ...base, digits: size } : base;
}

const integers: Record<string, string> = {
  TINYINT: "smallint",
  UTINYINT: "smallint",
  USMALLINT: "integer",
  UINTEGER: "bigint",
  UBIGINT: "numeric(20,0)",
};

function spell(type: string, origin: NativeType | undefined): string {
  const info = typeInfo(type);
  const { precision, scale } = origin?.numeral ?? {};
  if (precision) return `numeric(${precision},${scale})`;
  if (info.kind === "text" && origin?.length) return `character varying(${origin.length})`;
  if (info.kind === "decimal") return `numeric(${info.precision},${info.scale})`;
  if (info.kind === "timestamp") return `timestamp ${info.zoned ? "with" : "without"} time zone`;
  if (info.kind === "list" && !isNested(info.item)) return `${spell(info.item, undefined)}[]`;
  if (info.kind === "json" || isNested(type)) return "jsonb";
  const known = integers[type] ?? Object.keys(plain).find((name) => plain[name] === type);
  return known ?? (info.kind === "integer" ? "numeric" : "text");
}

/** `has` says whether the database has a user-defined type or can be given it, where that is known. */
export function postgresType(column: Column, roomier: boolean, has: (type: string) => boolean | undefined): NativeType {
  const origin = originOf(column);
  if (origin?.engine === "postgres" && (origin.needs ?? []).every(({ name, sql }) => has(name) ?? sql)) return origin;
  // jsonb refuses \u0000, which json keeps.
  if (roomier && spell(column.type, undefined) === "jsonb") return parseType("json");
  if (roomier && typeInfo(column.type).kind === "timestamp") return parseType("text");
  return parseType(spell(column.type, origin));
}
