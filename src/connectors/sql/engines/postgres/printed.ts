import type { Conversion } from "../../../../types/convert.ts";
import { TIMESTAMPTZ, typeInfo } from "../../../../types/logical.ts";
import { isDated, type Parser, standardParser, standardPrint } from "../../read/printed.ts";

const ARRAY_ITEM = `"(?:[^"\\\\]|\\\\.)*"|[^,{}"]+`;

/** SQL for the items of an array of any dimensions, as a list of text. */
export function arrayItems(text: string): string {
  const unquoted = `case when starts_with(x, '"') then regexp_replace(x[2:-2], '(?s)\\\\(.)', '\\1', 'g') else nullif(x, 'NULL') end`;
  return `list_transform(regexp_extract_all(${text}, '(?s)${ARRAY_ITEM}'), lambda x: ${unquoted})`;
}

function fromArray(text: string, item: string): Conversion {
  const items = arrayItems(text);
  const { value, exact } = parser.parse("y", item);
  const flat = `regexp_full_match(${text}, '(?s)\\{((${ARRAY_ITEM})(,(${ARRAY_ITEM}))*)?\\}')`;
  const each = exact ? ` and len(list_filter(${items}, lambda y: not (${exact}))) = 0` : "";
  return { value: `list_transform(${items}, lambda y: ${value})`, exact: `(${text} is null or (${flat}${each}))` };
}

export const parser: Parser = {
  ...standardParser,
  parse(text, type) {
    const info = typeInfo(type);
    if (info.kind === "list") return fromArray(text, info.item);
    if (!isDated(type)) return standardParser.parse(text, type);
    const { value } = standardParser.parse(`regexp_replace(${text}, '^([\\d-]+)(.*) BC$', '\\1 (BC)\\2')`, type);
    return { value, exact: `(${text} is null or ${value} is not null)` };
  },
};

function printArray(list: string, item: string): string {
  const text = `cast(${print("x", item)} as VARCHAR)`;
  const escaped = `coalesce('"' || replace(replace(${text}, '\\', '\\\\'), '"', '\\"') || '"', 'NULL')`;
  return `('{' || array_to_string(list_transform(${list}, lambda x: ${escaped}), ',') || '}')`;
}

export function print(value: string, type: string): string {
  const info = typeInfo(type);
  if (info.kind === "list") return printArray(value, info.item);
  const plain = standardPrint(value, type);
  if (!isDated(type)) return plain;
  const usual = `cast(${plain} as VARCHAR)${type === TIMESTAMPTZ ? " || '+00'" : ""}`;
  const rare = `regexp_replace(cast(${value} as VARCHAR), ' \\(BC\\)(.*)', '\\1 BC')`;
  return `(case when ${value} between '0001-01-01'::${type} and '9999-12-31'::${type} then ${usual} else ${rare} end)`;
}
