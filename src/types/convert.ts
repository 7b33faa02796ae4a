import { quoteName, quoteText } from "../common/quote.ts";
import { isNested, isNumeric, type TypeInfo, typeInfo, valueKind } from "./logical.ts";
import { jsonOf, lambdaName, textOf } from "./text.ts";

/**
 * How much a conversion may change a value's spelling. `same`: TypeScript must read back what it had. `target`: text
 * that plainly spells the value is taken, but `007` is a code and not 7. `declared`: the user named the type, so it is 7.
 */
export type Latitude = "same" | "target" | "declared";

export interface Conversion {
  /** SQL for the converted value. It never throws, and means nothing where `exact` is false. */
  value: string;
  /** SQL that is true where nothing is lost (so for NULL), and never NULL itself. Absent if that is every value. */
  exact?: string;
}

/** The one place that says whether a value survives a change of DuckDB type. */
export function convert(expression: string, from: string, to: string, latitude: Latitude = "target"): Conversion {
  if (from === to) return { value: expression };
  const { value, exact: fits } = conversion(expression, from, to, latitude);
  const exact = latitude === "same" ? all([sameKind(expression, from, to), fits]) : fits;
  const absent = from === "JSON" ? `nullif(cast(${expression} as VARCHAR), 'null')` : expression;
  return { value, exact: exact && `(${absent} is null or coalesce(${exact}, false))` };
}

const tryCast = (expression: string, type: string): string => `try_cast(${expression} as ${type})`;
export const matches = (text: string, pattern: string): string => `regexp_full_match(${text}, ${quoteText(pattern)})`;
const all = (conditions: (string | undefined)[]): string | undefined =>
  conditions.filter(Boolean).join(" and ") || undefined;

/** Whether TypeScript would still get a string for a string, a number for a number, and a date for a date. */
function sameKind(expression: string, from: string, to: string): string | undefined {
  const [source, target, kind] = [typeInfo(from), typeInfo(to), valueKind(to)];
  if (kind === "any") return undefined;
  if (valueKind(from) === "any") {
    const isString = `starts_with(${jsonOf(expression, from)}, '"')`;
    // JSON spells NaN and infinity as strings.
    if (target.kind === "float") return `(not ${isString} or not isfinite(${tryCast(textOf(expression, from), to)}))`;
    return kind === "string" ? isString : `not ${isString}`;
  }
  const zoneOf = (info: TypeInfo): unknown => (info.kind === "timestamp" ? info.zoned : info.kind);
  const bothTimes = [source, target].every((info) => info.kind === "date" || info.kind === "timestamp");
  return valueKind(from) !== kind || (bothTimes && zoneOf(source) !== zoneOf(target)) ? "false" : undefined;
}

function roundTrip(expression: string, from: string, to: string): Conversion {
  const value = `try(${tryCast(expression, to)})`;
  return { value, exact: `try(${tryCast(value, from)}) = ${expression}` };
}

function conversion(expression: string, from: string, to: string, latitude: Latitude): Conversion {
  const [source, target] = [typeInfo(from), typeInfo(to)];
  const kinds = [source.kind, target.kind];
  if (source.kind === "blob" && target.kind !== "json") {
    const text = `try(decode(${expression}))`;
    const { value, exact } = convert(text, "VARCHAR", to, latitude);
    return { value, exact: all([`${text} is not null`, exact]) };
  }
  // A whole number is a float only because of the values around it.
  if (target.kind === "text" && source.kind === "float")
    return { value: `regexp_replace(${textOf(expression, from)}, '\\.0$', '')` };
  if (target.kind === "text") return { value: textOf(expression, from) };
  if (source.kind === "text") return fromText(expression, to, latitude);
  if (target.kind === "json") return { value: `cast(${jsonOf(expression, from)} as JSON)` };
  if (isNumeric(from) && isNumeric(to)) return betweenNumbers(expression, from, to);
  if (kinds.every((kind) => kind === "date" || kind === "timestamp")) return roundTrip(expression, from, to);
  if (kinds.includes("boolean") && (isNumeric(from) || isNumeric(to))) return roundTrip(expression, from, to);
  if (source.kind === "list" && target.kind === "list")
    return eachItem(expression, source.item, to, target.item, latitude);
  if (isNested(to)) return nestedFromJson(`cast(${jsonOf(expression, from)} as JSON)`, to, latitude);
  return fromText(textOf(expression, from), to, latitude);
}

function betweenNumbers(expression: string, from: string, to: string): Conversion {
  const [source, target] = [typeInfo(from), typeInfo(to)];
  if (source.kind !== "float" && target.kind !== "float") return roundTrip(expression, from, to);
  // A float stands for the digits that it prints. Up to 15 digits a cast agrees with that, and is much quicker.
  const printed = fromText(textOf(expression, from), to, "declared");
  if (from === "FLOAT" || to === "FLOAT") return printed;
  const fixed = source.kind === "float" ? target : source;
  const scale = fixed.kind === "decimal" ? fixed.scale : 0;
  const short = `abs(cast(${expression} as DOUBLE)) < 1e${15 - scale}`;
  const cast = tryCast(expression, to);
  return {
    value: `(case when ${short} then ${cast} else ${printed.value} end)`,
    exact: `(case when ${short} then ${to === "DOUBLE" ? "true" : `cast(${cast} as DOUBLE) = ${expression}`} else ${printed.exact} end)`,
  };
}

const day = "\\d{4,6}-\\d\\d-\\d\\d( \\(BC\\))?";
const clock = (digits: number): string => `\\d\\d:\\d\\d(:\\d\\d(\\.\\d{0,${digits}}0*)?)?`;
const significantDigits = (numeral: string): string =>
  `trim(regexp_replace(${numeral}, '[eE].*|[^0-9]', '', 'g'), '0')`;

/** SQL for whether text could be bytes as Kirke spells them in a file. */
export const isBase64 = (text: string): string =>
  matches(text, "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?");

const NUMERAL = "\\s*[-+]?(\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?\\s*";

/** SQL for whether text is a number and nothing else. */
export const isNumeral = (text: string): string => matches(text, NUMERAL);

/**
 * A timestamp as DuckDB reads it, from the ways that drivers spell one: a space before the offset, a zone's name after
 * it, Go's monotonic reading, or `t` and `z` in lower case.
 */
function usualTimestamp(text: string): string {
  const bare = `regexp_replace(upper(${text}), '( [-+]\\d{4}) (?:[A-Z]{3,5}|[-+]\\d{2,4})(?: M=[-+][\\d.]+)?$', '\\1')`;
  return `regexp_replace(regexp_replace(${bare}, '(:[\\d.]+) ?(?:UTC|GMT|Z)$', '\\1Z'), '(:[\\d.]+) ([-+])', '\\1\\2')`;
}

function fromText(text: string, to: string, latitude: Latitude): Conversion {
  const target = typeInfo(to);
  const value = tryCast(text, to);
  const spelled = (pattern: string): Conversion => ({
    value,
    exact: `${matches(text, pattern)} and ${value} is not null`,
  });
  if (isNumeric(to)) {
    const numeral = latitude === "declared" ? NUMERAL : "-?((0|[1-9]\\d*)\\.?\\d*?|\\.\\d+)([eE][-+]?\\d+)?";
    const padded = latitude === "declared" ? "" : `when ${matches(text, "-?0\\d.*")} then false`;
    const special = target.kind === "float" ? `when ${matches(text, "(?i)-?(nan|inf|infinity)")} then true` : "";
    const printed = `cast(${value} as VARCHAR)`;
    const sameDigits = `${matches(text, numeral)} and ${significantDigits(text)} = ${significantDigits(printed)}`;
    return { value, exact: `(case when ${printed} = ${text} then true ${padded} ${special} else ${sameDigits} end)` };
  }
  if (target.kind === "json")
    return latitude === "same" ? { value: `to_json(${text})` } : { value, exact: `json_valid(${text})` };
  if (target.kind === "blob")
    return latitude === "declared"
      ? { value: `try(from_base64(${text}))`, exact: isBase64(text) }
      : { value: `encode(${text})` };
  if (isNested(to)) return nestedFromJson(tryCast(text, "JSON"), to, latitude);
  if (latitude === "same") {
    const trimmed = `regexp_replace(${text}, '(:\\d\\d)(?:\\.0+|(\\.\\d*[1-9])0+)(Z?)$', '\\1\\2\\3')`;
    return {
      value,
      exact: `(case when ${textOf(value, to)} = ${text} then true else ${textOf(value, to)} = ${trimmed} end)`,
    };
  }
  if (target.kind === "date") return spelled(`${day}([T ]00:00(:00(\\.0+)?)?Z?)?|-?infinity`);
  if (target.kind === "time") return spelled(clock(6));
  if (target.kind === "timestamp") {
    // Without a zone in the target, only UTC can be dropped and the instant still be told.
    const zone = target.zoned ? "(Z|[-+]\\d\\d(:?\\d\\d){0,2})?" : "(Z|[-+]00(:?00)?)?";
    const pattern = `${day}([T ]${clock(target.digits)}${zone})?|-?infinity`;
    const usual = usualTimestamp(text);
    const either = `coalesce(${value}, ${tryCast(usual, to)})`;
    return {
      value: either,
      exact: `(case when ${matches(text, pattern)} then true else ${matches(usual, pattern)} end) and ${either} is not null`,
    };
  }
  // DuckDB would take a bare number for seconds, and cut a fraction short.
  if (to === "INTERVAL")
    return {
      value,
      exact: `${value} is not null and not ${isNumeral(text)} and not regexp_matches(${text}, '\\.\\d{6}0*[1-9]')`,
    };
  return { value, exact: `${value} is not null` };
}

function eachItem(list: string, from: string, listType: string, to: string, latitude: Latitude): Conversion {
  const item = lambdaName(list);
  const { value, exact } = convert(item, from, to, latitude);
  const converted = tryCast(`list_transform(${list}, lambda ${item}: ${value})`, listType);
  const eachExact = exact && `len(list_filter(${list}, lambda ${item}: not ${exact})) = 0`;
  return {
    value: converted,
    exact: all([eachExact, listType.endsWith("[]") ? undefined : `${converted} is not null`]),
  };
}

/** DuckDB reads each fraction as a DOUBLE when it takes JSON apart, so none may have more digits than that keeps. */
function survivesParsing(json: string): string {
  const numeral = lambdaName(json);
  const tokens = `regexp_extract_all(cast(${json} as VARCHAR), '"(?:[^"\\\\]|\\\\.)*"|([0-9.]{17,}(?:[eE][-+]?\\d+)?)', 1)`;
  const kept = significantDigits(`cast(${tryCast(numeral, "DOUBLE")} as VARCHAR)`);
  const rounded = `regexp_matches(${numeral}, '[.eE]') and ${significantDigits(numeral)} <> ${kept}`;
  return `(case when regexp_matches(cast(${json} as VARCHAR), '[0-9.]{17}') then len(list_filter(${tokens}, lambda ${numeral}: ${rounded})) = 0 else true end)`;
}

/** TypeScript sees a map's keys as text, whatever their type. */
function mapKey(text: string, to: string, latitude: Latitude): Conversion {
  const { value, exact } = convert(text, "VARCHAR", to);
  return { value, exact: latitude === "same" ? `${textOf(value, to)} is not distinct from ${text}` : exact };
}

function nestedFromJson(json: string, to: string, latitude: Latitude): Conversion {
  const target = typeInfo(to);
  const member = (expression: string, type: string): Conversion => {
    if (type !== "BLOB") return convert(expression, "JSON", type, latitude);
    const text = textOf(expression, "JSON");
    return { value: `try(from_base64(${text}))`, exact: `(${text} is null or try(from_base64(${text})) is not null)` };
  };
  const short = survivesParsing(json);
  const is = (kind: string): string => `json_type(${json}) = '${kind}'`;
  if (target.kind === "struct") {
    const members = target.fields.map(({ name, type }) => ({
      name,
      ...member(`json_extract(${json}, ${quoteText(`/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`)})`, type),
    }));
    const names = members.map(({ name }) => quoteText(name)).join(", ");
    return {
      value: `(case when ${is("OBJECT")} then struct_pack(${members.map(({ name, value }) => `${quoteName(name)} := ${value}`).join(", ")}) end)`,
      exact: all([
        is("OBJECT"),
        short,
        latitude === "same"
          ? `list_sort([${names}]) = list_sort(json_keys(${json}))`
          : `list_has_all([${names}], json_keys(${json}))`,
        ...members.map(({ exact }) => exact),
      ]),
    };
  }
  const item = lambdaName(json);
  const [items, parts] =
    target.kind === "map"
      ? [
          `map_entries(${tryCast(json, "MAP(VARCHAR, JSON)")})`,
          [mapKey(`${item}.key`, target.key, latitude), member(`${item}.value`, target.value)],
        ]
      : [tryCast(json, "JSON[]"), [member(item, (target as { item: string }).item)]];
  const transformed = `list_transform(${items}, lambda ${item}: ${target.kind === "map" ? `{key: ${parts[0]!.value}, value: ${parts[1]!.value}}` : parts[0]!.value})`;
  const value = target.kind === "map" ? `try(map_from_entries(${transformed}))` : tryCast(transformed, to);
  const exact = all(parts.map((part) => part.exact));
  return {
    value,
    exact: all([
      is(target.kind === "map" ? "OBJECT" : "ARRAY"),
      short,
      `${value} is not null`,
      exact && `len(list_filter(${items}, lambda ${item}: not (${exact}))) = 0`,
    ]),
  };
}
