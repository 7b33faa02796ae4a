import { jsonOf, textOf } from "../../../staging/text.ts";
import { type Conversion, convert } from "../../../types/convert.ts";
import { isNested, TIMESTAMPTZ, typeInfo } from "../../../types/logical.ts";
import type { Engine, NativeType } from "../schema/model.ts";

// How servers print values in their bulk formats, in both directions, as DuckDB SQL.

const timeKinds = ["date", "timestamp"];

/** Whether DuckDB's CSV reader can parse the type itself. Before a `proven` census it must fail on what it cannot hold. */
export function isPlainCast(type: string, { engine }: NativeType, proven: boolean): boolean {
  const { kind } = typeInfo(type);
  if (kind === "text") return true;
  if (["blob", "list", "json"].includes(kind)) return false;
  if (engine === "sqlite") return !proven || type === "BIGINT" || type === "DOUBLE";
  return !(proven && timeKinds.includes(kind));
}

const ARRAY_ITEM = `"(?:[^"\\\\]|\\\\.)*"|[^,{}"]+`;

/** SQL for the items of a Postgres array of any dimensions, as a list of text. */
export function arrayItems(text: string): string {
  const unquoted = `case when starts_with(x, '"') then regexp_replace(x[2:-2], '(?s)\\\\(.)', '\\1', 'g') else nullif(x, 'NULL') end`;
  return `list_transform(regexp_extract_all(${text}, '(?s)${ARRAY_ITEM}'), lambda x: ${unquoted})`;
}

function fromArray(text: string, item: string, origin: NativeType): Conversion {
  const items = arrayItems(text);
  const { value, exact } = fromPrinted("y", item, origin);
  const flat = `regexp_full_match(${text}, '(?s)\\{((${ARRAY_ITEM})(,(${ARRAY_ITEM}))*)?\\}')`;
  const each = exact ? ` and len(list_filter(${items}, lambda y: not (${exact}))) = 0` : "";
  return { value: `list_transform(${items}, lambda y: ${value})`, exact: `(${text} is null or (${flat}${each}))` };
}

/** The value that a database printed as `text`. */
export function fromPrinted(text: string, type: string, origin: NativeType): Conversion {
  const info = typeInfo(type);
  if (info.kind === "text") return { value: text };
  if (info.kind === "blob") {
    return { value: `(case when starts_with(${text}, '\\x') then unhex(${text}[3:]) else encode(${text}) end)` };
  }
  if (origin.engine === "sqlite") {
    const { value, exact } = convert(text, "VARCHAR", type);
    // SQLite's text has no type of its own, so nothing but the usual spelling is taken for one.
    const zoned = `regexp_matches(${text}, '(?i):\\d\\d(\\.\\d+)? ?(Z|UTC|GMT|[-+]\\d)')`;
    const spellings: Record<string, string> = {
      BOOLEAN: `${text} in ('0', '1')`,
      TIMESTAMP: `not ${zoned}`,
      [TIMESTAMPTZ]: zoned,
      UUID: `${value}::VARCHAR = ${text}`,
    };
    const spelled = spellings[type];
    return { value, exact: spelled ? `${exact} and coalesce(${spelled}, true)` : exact };
  }
  if (info.kind === "list") return fromArray(text, info.item, origin);
  const dated = timeKinds.includes(info.kind) && origin.engine === "postgres";
  const spelled = dated ? `regexp_replace(${text}, '^([\\d-]+)(.*) BC$', '\\1 (BC)\\2')` : text;
  const value = `try(try_cast(${spelled} as ${type}))`;
  return { value, exact: `(${text} is null or ${value} is not null)` };
}

function postgresArray(list: string, item: string): string {
  const text = `cast(${toPrinted("x", item, "postgres")} as VARCHAR)`;
  const escaped = `coalesce('"' || replace(replace(${text}, '\\', '\\\\'), '"', '\\"') || '"', 'NULL')`;
  return `('{' || array_to_string(list_transform(${list}, lambda x: ${escaped}), ',') || '}')`;
}

/** SQL for a value that DuckDB's CSV writer prints as the server reads it. */
export function toPrinted(value: string, type: string, engine: Engine): string {
  const info = typeInfo(type);
  if (info.kind === "blob") return `('\\x' || hex(${value}))`;
  if (info.kind === "json") return `cast(${value} as VARCHAR)`;
  if (engine === "postgres" && info.kind === "list") return postgresArray(value, info.item);
  if (isNested(type)) return jsonOf(value, type);
  if (engine === "mysql" && type === "BOOLEAN") return `${value}::TINYINT`;
  if (engine === "mysql" && type === "FLOAT") return `${value}::DOUBLE`;
  if (!timeKinds.includes(info.kind)) return info.kind === "other" ? textOf(value, type) : value;
  // Printing an instant through a time zone is slow, and UTC needs none.
  const plain = type === TIMESTAMPTZ ? `make_timestamp(epoch_us(${value}))` : value;
  if (engine === "mysql") return plain;
  const usual = `cast(${plain} as VARCHAR)${type === TIMESTAMPTZ ? " || '+00'" : ""}`;
  const rare = `regexp_replace(cast(${value} as VARCHAR), ' \\(BC\\)(.*)', '\\1 BC')`;
  return `(case when ${value} between '0001-01-01'::${type} and '9999-12-31'::${type} then ${usual} else ${rare} end)`;
}
