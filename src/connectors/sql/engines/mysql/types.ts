import { quoteText } from "../../../../common/quote.ts";
import type { Column } from "../../../../staging/table.ts";
import { isNested, typeInfo } from "../../../../types/logical.ts";
import { textOf } from "../../../../types/text.ts";
import { type Print, standardPrint } from "../../read/printed.ts";
import { checked, type FitRules, type Fitted, fitValue } from "../../schema/fit.ts";
import type { NativeType } from "../../schema/model.ts";
import { standardTypes, type TypeHints, type TypeMap } from "../contract/types.ts";
import type { Server } from "./connect/settings.ts";
import { hasBlank, integers, labelsOf, parseType } from "./native-types.ts";
import { fitStrictRow } from "./row-width.ts";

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

/** A collation by this server's name for it, if it has one. */
export function knownCollation(name: string, { collations }: Server): string | undefined {
  // MariaDB lists its newer collations without their character set.
  if (/^\w+?_uca1400/.test(name)) return collations?.has(name.replace(/^\w+?_/, "")) ? name : undefined;
  const alias = name.replace(/^utf8(mb3)?_/, (_, mb3) => (mb3 ? "utf8_" : "utf8mb3_"));
  return [name, alias].find((spelling) => collations?.has(spelling));
}

export function mysqlType(column: Column, hints: TypeHints, server: Server): NativeType {
  const { mariadb, version, collations } = server;
  // Text from elsewhere is compared as it was there: by letter case, accents and trailing spaces.
  const exact = ["utf8mb4_0900_bin", "utf8mb4_nopad_bin"].find((name) => collations?.has(name)) ?? "utf8mb4_bin";
  const { origin } = column;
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

export const printMysql: Print = (value, type) =>
  type === "BOOLEAN" ? `${value}::TINYINT` : type === "FLOAT" ? `${value}::DOUBLE` : standardPrint(value, type);

/** A TIME also holds lengths of time, of up to 838 hours. */
const rules: FitRules = {
  print: printMysql,
  beyond(reference, column, { holds, digits }) {
    if (holds !== "TIME" || typeInfo(column.type).kind === "time") return undefined;
    const [text, hours] = [textOf(reference, column.type), "-?([0-7]?\\d\\d|8[0-2]\\d|83[0-8])"];
    return { is: `regexp_full_match(${text}, '${hours}:[0-5]\\d:[0-5]\\d(\\.\\d{0,${digits}}0*)?')`, text };
  },
};

/** SQL for the text that a set makes of a value: each label once, in the type's order and letter case. */
const asSet = (value: string, { type }: NativeType): string =>
  `coalesce(array_to_string(list_filter([${labelsOf(type).map(quoteText)}],
    lambda kirke_label: list_contains(string_split(${value}, ','), kirke_label)), ','), '')`;

function fitMysql(reference: string, column: Column, type: NativeType, { mariadb }: Server): Fitted {
  // A tinyint(1) is a boolean only by custom.
  const numeric = type.type === "tinyint(1)" && typeInfo(column.type).kind === "integer";
  const { origin } = column;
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
  // Another engine's CHAR comes with its padding, which is no part of the value.
  const hasPadding = origin?.padded && origin.engine !== "mysql";
  return checked(
    fitted,
    float && `isfinite(${value})`,
    places && `round(${value}, ${places}) = ${value}`,
    type.padded && type.holds === "BLOB" && `octet_length(${value}) = ${type.bytes}`,
    type.padded && type.holds === "VARCHAR" && !hasPadding && `not ends_with(${value}, ' ')`,
    type.type.startsWith("set(") && `${value} = ${asSet(value, type)}`,
    type.collation?.startsWith("ascii") && type.holds === "VARCHAR" && `strlen(${value}) = length(${value})`,
    type.type === "json" &&
      !mariadb &&
      `not regexp_matches(regexp_replace(${value}::VARCHAR, '"(\\\\.|[^"\\\\])*"', '', 'g'), '${ROUNDED}')`,
  );
}

export const mysqlTypes = (server: Server): TypeMap => ({
  ...standardTypes,
  duration: parseType("time(6)"),
  typeFor: (column, hints) => mysqlType(column, hints, server),
  fitRow: server.strictRows ? fitStrictRow : standardTypes.fitRow,
  fit: (reference, column, type) => fitMysql(reference, column, type, server),
  unchecked(reference, { type, collation = "utf8mb4" }) {
    if (/^(inet|geom|point|line|poly|multi|vector)/.test(type)) return "true";
    return collation.startsWith("utf8mb4")
      ? undefined
      : `strlen(${reference}::VARCHAR) <> length(${reference}::VARCHAR)`;
  },
  // The other `_bin` collations ignore trailing spaces.
  comparesExactly: ({ type }) => !type.collation || /_(nopad|0900)_bin$/.test(type.collation),
});
