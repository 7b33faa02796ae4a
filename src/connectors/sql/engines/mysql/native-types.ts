import type { FieldPacket } from "mysql2";
import { TIMESTAMPTZ } from "../../../../types/logical.ts";
import { decimalHolding, type NativeType } from "../../schema/model.ts";
import { unescaped } from "./catalog/definition.ts";

export const integers: Record<string, string> = {
  tinyint: "TINYINT",
  smallint: "SMALLINT",
  mediumint: "INTEGER",
  int: "INTEGER",
  bigint: "BIGINT",
};
const capacities: Record<string, number> = { tiny: 2 ** 8 - 1, "": 2 ** 16 - 1, medium: 2 ** 24 - 1 };
const geometries = /^(geom|point|linestring|polygon|multi|vector)/;

/** The labels of an enum or a set. */
export const labelsOf = (type: string): string[] =>
  [...type.matchAll(/'((?:[^']|'')*)'/g)].map(([, label]) => unescaped(label!.replaceAll("''", "'")));

function traitsOf(type: string): Omit<NativeType, "engine" | "type"> {
  const [, name = "", inside = ""] = /^(\w+)(?:\((.*)\))?/s.exec(type) ?? [];
  const [size, scale = 0] = inside ? inside.split(",").map(Number) : [];
  const unsigned = /\bunsigned\b[^)]*$/.test(type);
  if (type === "tinyint(1)" || type === "bit(1)") return { holds: "BOOLEAN" };
  if (name === "mediumint") return { holds: "INTEGER", range: unsigned ? ["0", "16777215"] : ["-8388608", "8388607"] };
  if (integers[name]) return { holds: (unsigned ? "U" : "") + integers[name] };
  const [, prefix, large] = /^(tiny|medium|long|)(text|blob)$/.exec(name) ?? [];
  if (large) return { holds: large === "text" ? "VARCHAR" : "BLOB", bytes: capacities[prefix!] };
  switch (name) {
    case "decimal":
      return decimalHolding(size ?? 10, scale);
    case "float":
    case "double":
    case "json":
    case "uuid":
      return { holds: name.toUpperCase() };
    case "bit":
      return { holds: size! < 64 ? "BIGINT" : "UBIGINT", range: ["0", String(2n ** BigInt(size!) - 1n)] };
    case "year":
      return { holds: "SMALLINT" };
    case "date":
      return { holds: "DATE", range: ["0001-01-01", "9999-12-31"] };
    case "time":
      return { holds: "TIME", digits: size ?? 0 };
    case "datetime":
      return { holds: "TIMESTAMP", digits: size ?? 0, range: ["0001-01-01", "9999-12-31 23:59:59.999999"] };
    case "timestamp":
      return { holds: TIMESTAMPTZ, digits: size ?? 0, range: ["1970-01-01 00:00:01Z", "2038-01-19 03:14:07.999999Z"] };
    case "char":
    case "varchar":
      return { holds: "VARCHAR", length: size, padded: name === "char" };
    case "binary":
    case "varbinary":
      return { holds: "BLOB", bytes: size, padded: name === "binary" };
    case "enum":
      return { holds: "VARCHAR", members: labelsOf(inside) };
    default:
      return { holds: geometries.test(name) ? "BLOB" : "VARCHAR" };
  }
}

/** Besides its labels, an enum can hold '', which a lax server stores for a value that is none of them. */
export const hasBlank = ({ members }: NativeType): boolean => members !== undefined && !members.includes("");

/** A type as `information_schema.columns.column_type` spells it. */
export function parseType(type: string, collation?: string): NativeType {
  // Only MySQL 8 takes the shorter name, which it also prints.
  return { engine: "mysql", type: type.replace(/^geomcollection/, "geometrycollection"), ...traitsOf(type), collation };
}

// The protocol's numbers for the types of a result's columns.
const byCode: Record<number, string> = {
  1: "tinyint",
  2: "smallint",
  3: "int",
  4: "float",
  5: "double",
  8: "bigint",
  9: "mediumint",
  10: "date",
  13: "year",
  245: "json",
  255: "geometry",
};
const timesByCode: Record<number, string> = { 7: "timestamp", 11: "time", 12: "datetime" };
const [UNSIGNED, BINARY_CHARSET] = [32, 63];

/** The type of a query's column. */
export function fieldType(field: FieldPacket): NativeType {
  const { columnType: code = 0, columnLength: length = 0, decimals } = field;
  const unsigned = (Number(field.flags) & UNSIGNED) !== 0;
  const name = byCode[code];
  if (code === 1 && length === 1 && !unsigned && field.orgName) return parseType("tinyint(1)");
  if (name) return parseType(unsigned && integers[name] ? `${name} unsigned` : name);
  if (timesByCode[code]) return parseType(`${timesByCode[code]}(${Math.min(decimals, 6)})`);
  if (code === 16) return parseType(`bit(${length})`);
  // A decimal's length counts its point and its sign.
  const digits = length - Number(decimals > 0) - Number(!unsigned);
  if (code === 246) return parseType(`decimal(${Math.min(65, Math.max(1, decimals, digits))},${decimals})`);
  if (field.extendedFormat === "json") return parseType("json");
  if (field.extendedTypeName === "uuid") return parseType("uuid");
  return parseType(field.characterSet === BINARY_CHARSET && code !== 6 ? "longblob" : "longtext");
}
