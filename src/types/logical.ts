import { quoteName } from "../common/quote.ts";

export interface Field {
  name: string;
  type: string;
}

/** One level of a DuckDB type. Members stay in DESCRIBE's spelling. */
export type TypeInfo =
  | { kind: "integer"; digits: number }
  | { kind: "decimal"; precision: number; scale: number }
  | { kind: "list"; item: string }
  | { kind: "struct"; fields: Field[] }
  | { kind: "map"; key: string; value: string }
  | { kind: "timestamp"; zoned: boolean; digits: number }
  | { kind: "float" | "boolean" | "text" | "json" | "blob" | "date" | "time" | "uuid" | "enum" | "other" };

export const TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE";

const integerDigits = { TINYINT: 3, SMALLINT: 5, INTEGER: 10, BIGINT: 19, HUGEINT: 39 };

const known = new Map<string, TypeInfo>([
  ...Object.entries(integerDigits).flatMap(([name, digits]): [string, TypeInfo][] => [
    [name, { kind: "integer", digits }],
    [`U${name}`, { kind: "integer", digits: name === "BIGINT" ? 20 : digits }],
  ]),
  ["BIGNUM", { kind: "integer", digits: Number.POSITIVE_INFINITY }],
  ["FLOAT", { kind: "float" }],
  ["DOUBLE", { kind: "float" }],
  ["BOOLEAN", { kind: "boolean" }],
  ["VARCHAR", { kind: "text" }],
  ["JSON", { kind: "json" }],
  ["BLOB", { kind: "blob" }],
  ["DATE", { kind: "date" }],
  ["TIME", { kind: "time" }],
  ["UUID", { kind: "uuid" }],
  ["TIMESTAMP_S", { kind: "timestamp", zoned: false, digits: 0 }],
  ["TIMESTAMP_MS", { kind: "timestamp", zoned: false, digits: 3 }],
  ["TIMESTAMP", { kind: "timestamp", zoned: false, digits: 6 }],
  ["TIMESTAMP_NS", { kind: "timestamp", zoned: false, digits: 9 }],
  [TIMESTAMPTZ, { kind: "timestamp", zoned: true, digits: 6 }],
  ["TIMESTAMPTZ_NS", { kind: "timestamp", zoned: true, digits: 9 }],
]);

/** Splits at the commas that are outside quotes and parentheses. */
function members(text: string): string[] {
  const parts = [""];
  let depth = 0;
  for (const [token] of text.matchAll(/"[^"]*"|'[^']*'|[(),]|[^"'(),]+/g)) {
    depth += token === "(" ? 1 : token === ")" ? -1 : 0;
    if (token === "," && depth === 0) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim());
}

function field(text: string): Field {
  const [, quoted, bare, type] = /^(?:"((?:[^"]|"")*)"|(\S+)) (.*)$/s.exec(text)!;
  return { name: bare ?? quoted!.replaceAll('""', '"'), type: type! };
}

function parse(type: string): TypeInfo {
  if (type.endsWith("]")) return { kind: "list", item: type.slice(0, type.lastIndexOf("[")) };
  const [, name, inside = ""] = /^(\w+)\((.*)\)$/s.exec(type) ?? [];
  if (name === "ENUM") return { kind: "enum" };
  if (name === "STRUCT") return { kind: "struct", fields: inside ? members(inside).map(field) : [] };
  const [first = "", second = ""] = members(inside);
  if (name === "DECIMAL") return { kind: "decimal", precision: Number(first), scale: Number(second) };
  return name === "MAP" ? { kind: "map", key: first, value: second } : { kind: "other" };
}

export function typeInfo(type: string): TypeInfo {
  let info = known.get(type);
  if (!info) {
    info = parse(type);
    known.set(type, info);
  }
  return info;
}

export const isNumeric = (type: string): boolean => ["integer", "decimal", "float"].includes(typeInfo(type).kind);
export const isNested = (type: string): boolean => ["list", "struct", "map"].includes(typeInfo(type).kind);

/** The type that a map or a struct has for this key. */
export function memberType(info: TypeInfo, key: string): string | undefined {
  if (info.kind === "map") return info.value;
  return info.kind === "struct" ? info.fields.find(({ name }) => name === key)?.type : undefined;
}

export function structType(fields: readonly Field[]): string {
  return `STRUCT(${fields.map(({ name, type }) => `${quoteName(name)} ${type}`).join(", ")})`;
}

/** The type with each of its innermost types replaced. A type that is not nested is its own innermost. */
export function mapLeaves(type: string, replace: (leaf: string) => string): string {
  const info = typeInfo(type);
  if (info.kind === "list") return `${mapLeaves(info.item, replace)}[]`;
  if (info.kind === "map") return `MAP(${mapLeaves(info.key, replace)}, ${mapLeaves(info.value, replace)})`;
  if (info.kind !== "struct") return replace(type);
  return structType(info.fields.map(({ name, type }) => ({ name, type: mapLeaves(type, replace) })));
}

export function someLeaf(type: string, test: (leaf: string) => boolean): boolean {
  let found = false;
  mapLeaves(type, (leaf) => {
    found ||= test(leaf);
    return leaf;
  });
  return found;
}

/** What a type's values are in JavaScript. */
export type ValueKind = "number" | "string" | "boolean" | "bytes" | "nested" | "any";

export function valueKind(type: string): ValueKind {
  const { kind } = typeInfo(type);
  if (kind === "json" || (/^(VARIANT|UNION|TUPLE)\b/.test(type) && kind === "other")) return "any";
  if (kind === "boolean") return kind;
  if (kind === "blob") return "bytes";
  return isNumeric(type) ? "number" : isNested(type) ? "nested" : "string";
}
