import { quoteText } from "../common/quote.ts";
import { isNested, someLeaf, typeInfo, valueKind } from "./logical.ts";

/** The name for a lambda's variable that no enclosing lambda in `expression` has taken. */
export function lambdaName(expression: string): string {
  const depths = [...expression.matchAll(/kirke_x(\d+)/g)].map((match) => Number(match[1]));
  return `kirke_x${Math.max(0, ...depths) + 1}`;
}

/**
 * SQL for a value's exact text, as TypeScript shows it: ISO 8601 times, base64 for bytes, JSON for nested values,
 * and a JSON string without its quotes. NULL stays NULL.
 */
export function textOf(expression: string, type: string): string {
  const info = typeInfo(type);
  const plain = `cast(${expression} as VARCHAR)`;
  if (info.kind === "text") return expression;
  if (info.kind === "blob") return `to_base64(${expression})`;
  if (info.kind === "decimal" && info.precision === info.scale) return `regexp_replace(${plain}, '^(-?)\\.', '\\10.')`;
  if (info.kind === "timestamp") {
    const iso = `replace(replace(${plain}, ' ', 'T'), 'T(BC)', ' (BC)')`;
    return info.zoned ? `replace(${iso}, '+00', 'Z')` : iso;
  }
  if (valueKind(type) === "any") {
    const json = jsonOf(expression, type);
    return `(case when starts_with(${json}, '"') then (${json})::JSON ->> '$' else nullif(${json}, 'null') end)`;
  }
  return isNested(type) ? jsonOf(expression, type) : plain;
}

// DuckDB's own to_json rounds the numbers inside a JSON value and spells times, bytes and NaN in its own way.
const needsCare = (leaf: string): boolean =>
  !["text", "boolean", "uuid", "enum", "date"].includes(typeInfo(leaf).kind) &&
  !/^U?(TINY|SMALL|BIG)INT$|^U?INTEGER$/.test(leaf);

/** SQL for a value as exact JSON text on one line. NULL stays NULL. */
export function jsonOf(expression: string, type: string): string {
  const info = typeInfo(type);
  const orNull = (member: string, memberType: string): string => `coalesce(${jsonOf(member, memberType)}, 'null')`;
  const joined = (list: string, text: (item: string) => string): string => {
    const item = lambdaName(list);
    return `array_to_string(list_transform(${list}, lambda ${item}: ${text(item)}), ',')`;
  };
  if (info.kind === "json") return `trim(replace(replace(cast(${expression} as VARCHAR), chr(10), ' '), chr(13), ' '))`;
  if (["integer", "decimal", "boolean"].includes(info.kind)) return textOf(expression, type);
  if (!someLeaf(type, needsCare) || valueKind(type) === "any") return `cast(to_json(${expression}) as VARCHAR)`;
  switch (info.kind) {
    case "float":
      return `(case when isfinite(${expression}) then cast(${expression} as VARCHAR) when isnan(${expression}) then '"NaN"'
        when ${expression} > 0 then '"Infinity"' when ${expression} < 0 then '"-Infinity"' end)`;
    case "list":
      return `('[' || ${joined(expression, (item) => orNull(item, info.item))} || ']')`;
    case "map": {
      const entry = (item: string): string =>
        `${jsonOf(textOf(`${item}.key`, info.key), "VARCHAR")} || ':' || ${orNull(`${item}.value`, info.value)}`;
      return `('{' || ${joined(`map_entries(${expression})`, entry)} || '}')`;
    }
    case "struct": {
      const fields = info.fields.map(
        ({ name, type }, index) =>
          `${quoteText(`${index ? "," : "{"}${JSON.stringify(name)}:`)}, ${orNull(`struct_extract_at(${expression}, ${index + 1})`, type)}`,
      );
      return `(case when ${expression} is not null then concat(${fields.join(", ")}, '}') end)`;
    }
    default:
      return `cast(to_json(${textOf(expression, type)}) as VARCHAR)`;
  }
}
