import type { FieldPacket } from "mysql2";
import type { Column } from "../../../../staging/table.ts";
import { textOf } from "../../../../staging/text.ts";
import { isNested, TIMESTAMPTZ, typeInfo } from "../../../../types/logical.ts";
import { decimalType, type NativeType, originOf } from "../../schema/model.ts";
import { checked, type FitRules, type Fitted, fitValue } from "../../write/fit.ts";
import type { TypeHints } from "../contract/types.ts";
import { unescaped } from "./definition.ts";
import { printMysql } from "./printed.ts";

const integers: Record<string, string> = {
  tinyint: "TINYINT",
  smallint: "SMALLINT",
  mediumint: "INTEGER",
  int: "INTEGER",
  bigint: "BIGINT",
};
const capacities: Record<string, number> = { tiny: 2 ** 8 - 1, "": 2 ** 16 - 1, medium: 2 ** 24 - 1 };
const geometries = /^(geom|point|linestring|polygon|multi|vector)/;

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
      return decimalType(size ?? 10, scale);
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
      return {
        holds: "VARCHAR",
        members: [...inside.matchAll(/'((?:[^']|'')*)'/g)].map(([, label]) => unescaped(label!.replaceAll("''", "'"))),
      };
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
  const {
    columnType: code = 0,
    columnLength: length = 0,
    decimals,
    characterSet,
    extendedFormat,
    extendedTypeName,
  } = field;
  const unsigned = (Number(field.flags) & UNSIGNED) !== 0;
  const name = byCode[code];
  if (code === 1 && length === 1 && !unsigned && field.orgName) return parseType("tinyint(1)");
  if (name) return parseType(unsigned && integers[name] ? `${name} unsigned` : name);
  if (timesByCode[code]) return parseType(`${timesByCode[code]}(${Math.min(decimals, 6)})`);
  if (code === 16) return parseType(`bit(${length})`);
  if (code === 246)
    return parseType(
      `decimal(${Math.min(65, Math.max(1, decimals, length - Number(decimals > 0) - Number(!unsigned)))},${decimals})`,
    );
  if (extendedFormat === "json" || extendedTypeName === "uuid")
    return parseType(extendedFormat === "json" ? "json" : "uuid");
  return parseType(characterSet === BINARY_CHARSET && code !== 6 ? "longblob" : "longtext");
}

function spell(column: Column, origin: NativeType | undefined, { roomier, keyWidth, wideRow }: TypeHints): string {
  const info = typeInfo(column.type);
  // InnoDB's keys hold 3,072 bytes.
  const keyed = keyWidth && Math.floor((roomier ? 768 : Math.min(255 * keyWidth, 760)) / keyWidth);
  const text = keyed ? `varchar(${keyed})` : "longtext";
  const { precision = 66, scale = 0 } = origin?.numeral ?? {};
  if (precision <= 65 && scale >= 0 && scale <= Math.min(30, precision)) return `decimal(${precision},${scale})`;
  switch (info.kind) {
    case "integer": {
      const [name] = Object.entries(integers).findLast(([, type]) => type === column.type.replace(/^U/, "")) ?? [];
      return name ? name + (column.type.startsWith("U") ? " unsigned" : "") : roomier ? text : "decimal(65,0)";
    }
    case "decimal":
      return info.scale > 30 ? text : `decimal(${info.precision},${info.scale})`;
    case "boolean":
      return "tinyint(1)";
    case "timestamp":
      return `${info.zoned && !roomier ? "timestamp" : "datetime"}(${Math.min(origin?.digits ?? info.digits, 6)})`;
    case "time":
      return `time(${origin?.digits ?? 6})`;
    case "date":
      return "date";
    case "uuid":
      return "char(36)";
    case "blob":
      return keyed ? `varbinary(${keyed})` : "longblob";
    case "float":
      return roomier ? text : column.type.toLowerCase();
    default:
      if (info.kind === "json" || isNested(column.type)) return roomier || keyed ? text : "json";
      return origin?.length && origin.length <= (keyed ? 768 / keyWidth : wideRow ? 0 : 4000)
        ? `varchar(${origin.length})`
        : text;
  }
}

export interface Server {
  mariadb: boolean;
  version: number;
  collations: ReadonlySet<string>;
}

/** A collation by this server's name for it, if it has one. */
export function knownCollation(name: string, { collations }: Server): string | undefined {
  // MariaDB lists its newer collations without their character set.
  if (/^\w+?_uca1400/.test(name)) return collations.has(name.replace(/^\w+?_/, "")) ? name : undefined;
  const alias = name.replace(/^utf8(mb3)?_/, (_, mb3) => (mb3 ? "utf8_" : "utf8mb3_"));
  return [name, alias].find((spelling) => collations.has(spelling));
}

export function mysqlType(column: Column, hints: TypeHints, server: Server): NativeType {
  const { mariadb, version, collations } = server;
  // Text from elsewhere is compared as it was there: by letter case, accents and trailing spaces.
  const exact = ["utf8mb4_0900_bin", "utf8mb4_nopad_bin"].find((name) => collations.has(name)) ?? "utf8mb4_bin";
  const origin = originOf(column);
  const own =
    origin?.engine === "mysql" &&
    (mariadb || !/^(uuid|inet)/.test(origin.type)) &&
    (!origin.type.startsWith("vector") || version >= (mariadb ? 110_700 : 90_000)) &&
    !(hints.keyWidth && /text|blob/.test(origin.type));
  const type = own ? origin.type : spell(column, origin, hints);
  const known = (origin?.engine === "mysql" && origin.collation && knownCollation(origin.collation, server)) || exact;
  return parseType(type, /^(\w*char|\w*text|enum|set)\b/.test(type) ? known : undefined);
}

/** The JSON numbers that MySQL may change: it keeps 64-bit integers and doubles, and parses the latter loosely. */
export const ROUNDED = [
  "\\d{20}|-9\\d{18}|\\d[eE][-+]?\\d\\d",
  ...Array.from({ length: 15 }, (_, at) => `\\d{${at + 1}}\\.\\d{${15 - at}}`),
].join("|");

/** A TIME also holds lengths of time, of up to 838 hours. */
const rules: FitRules = {
  print: printMysql,
  beyond(reference, column, { holds, digits }) {
    if (holds !== "TIME" || typeInfo(column.type).kind === "time") return undefined;
    const [text, hours] = [textOf(reference, column.type), "-?([0-7]?\\d\\d|8[0-2]\\d|83[0-8])"];
    return { is: `regexp_full_match(${text}, '${hours}:[0-5]\\d:[0-5]\\d(\\.\\d{0,${digits}}0*)?')`, text };
  },
};

export function fitMysql(reference: string, column: Column, type: NativeType, { mariadb }: Server): Fitted {
  // A tinyint(1) is a boolean only by custom.
  const numeric = type.type === "tinyint(1)" && typeInfo(column.type).kind === "integer";
  const origin = originOf(column);
  const blank = origin?.engine === "mysql" && hasBlank(origin) && hasBlank(type);
  const fitted = fitValue(
    reference,
    column,
    numeric ? parseType("tinyint") : blank ? { ...type, members: [...type.members!, ""] } : type,
    rules,
  );
  const { value } = fitted;
  if (type.type.startsWith("year")) {
    return checked(
      { ...fitted, value: `lpad(${value}::VARCHAR, 4, '0')`, type: "VARCHAR" },
      `(${value} = 0 or ${value} between 1901 and 2155)`,
    );
  }
  const float = typeInfo(fitted.type).kind === "float";
  const places = float && /,(\d+)\)/.exec(type.type)?.[1];
  return checked(
    fitted,
    float && `isfinite(${value})`,
    places && `round(${value}, ${places}) = ${value}`,
    type.padded && type.holds === "BLOB" && `octet_length(${value}) = ${type.bytes}`,
    type.padded && type.holds === "VARCHAR" && !origin?.padded && `not ends_with(${value}, ' ')`,
    type.collation?.startsWith("ascii") && type.holds === "VARCHAR" && `strlen(${value}) = length(${value})`,
    type.type === "json" &&
      !mariadb &&
      `not regexp_matches(regexp_replace(${value}::VARCHAR, '"(\\\\.|[^"\\\\])*"', '', 'g'), '${ROUNDED}')`,
  );
}
