import { typeInfo, type ValueKind, valueKind } from "./logical.ts";

/** Some of a column's values, which have one type. */
export interface TypedPart {
  type: string;
  /** What the values are in JavaScript, where that is narrower than the type says. */
  kind?: ValueKind;
}

/** What the values of all the parts are in JavaScript. Undefined if bytes are mixed with others, which no type tells apart. */
export function commonKind(parts: readonly TypedPart[]): ValueKind | undefined {
  const kinds = new Set(parts.map(({ kind, type }) => kind ?? valueKind(type)));
  return kinds.size === 1 ? [...kinds][0] : kinds.has("bytes") ? undefined : "any";
}

/**
 * The types for parts that are joined, in the order in which to try them on the values. The last holds any.
 * `scale` is the most digits after the point, among parts whose type does not say.
 */
export function widerTypes(parts: readonly TypedPart[], scale = 0): string[] {
  const kind = commonKind(parts);
  const types = [...new Set(parts.map(({ type }) => type))].sort();
  if (types.length === 1 && types[0] !== "JSON") return types;
  if (kind === "nested") return [...types.filter((type) => type !== "JSON"), "JSON"];
  if (kind !== "number") return kind === "string" ? ["VARCHAR", "JSON"] : ["JSON"];
  const infos = types.map(typeInfo);
  const most = Math.max(scale, ...infos.map((info) => (info.kind === "decimal" ? info.scale : 0)));
  const decimals = [18, 38]
    .filter((precision) => most <= precision)
    .map((precision) => `DECIMAL(${precision},${most})`);
  const exact = most === 0 ? ["BIGINT", "DECIMAL(38,0)", "HUGEINT"] : decimals;
  return [...(infos.some(({ kind }) => kind === "float") ? ["DOUBLE"] : []), ...exact, "JSON"];
}
