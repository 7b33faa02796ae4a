import { convert } from "../types/convert.ts";
import { typeInfo, type ValueKind, valueKind } from "../types/logical.ts";
import { textOf } from "../types/text.ts";
import type { Staging } from "./staging.ts";

/** Some of a column's values: an expression over a query. */
export interface ColumnPart {
  from: string;
  expression: string;
  type: string;
  /** What the values are in JavaScript, where that is narrower than the type says. */
  kind?: ValueKind;
}

/** What the values of all the parts are in JavaScript. Undefined if bytes are mixed with others, which no type tells apart. */
function commonKind(parts: readonly ColumnPart[]): ValueKind | undefined {
  const kinds = new Set(parts.map(({ kind, type }) => kind ?? valueKind(type)));
  return kinds.size === 1 ? [...kinds][0] : kinds.has("bytes") ? undefined : "any";
}

/**
 * The types for parts that are joined, in the order in which to try them on the values. The last holds any.
 * `scale` is the most digits after the point, among parts whose type does not say.
 */
export function widerTypes(parts: readonly ColumnPart[], scale = 0): string[] {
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

async function fits(staging: Staging, parts: readonly ColumnPart[], to: string): Promise<boolean> {
  if (to === "JSON") return true;
  for (const { from, expression, type } of parts) {
    const { exact } = convert(expression, type, to, "same");
    if (exact && (await staging.exists(`${from} where not ${exact}`))) return false;
  }
  return true;
}

/** The most digits after the point, among the parts whose type does not say. */
async function scaleOf(staging: Staging, parts: readonly ColumnPart[]): Promise<number> {
  let most = 0;
  for (const { from, expression, type } of parts) {
    if (["decimal", "integer"].includes(typeInfo(type).kind)) continue;
    const text = textOf(expression, type);
    const exponent = `coalesce(try_cast(regexp_extract(${text}, '[eE](.*)', 1) as INTEGER), 0)`;
    const [[scale] = []] = await staging.texts(
      `select max(length(regexp_extract(${text}, '\\.(\\d*)', 1)) - ${exponent})::VARCHAR from ${from}`,
    );
    most = Math.max(most, Number(scale));
  }
  return most;
}

/**
 * The first type that holds every part exactly, so that TypeScript reads back the values that each had: one of
 * `preferred`, or else of `widerTypes`. Undefined if bytes are mixed with other values.
 */
export async function commonType(
  staging: Staging,
  parts: readonly ColumnPart[],
  preferred: readonly string[] = [],
): Promise<string | undefined> {
  const kind = commonKind(parts);
  if (!kind || kind === "bytes") return kind && "BLOB";
  const suitable = preferred.filter((type) => type === "JSON" || valueKind(type) === kind);
  // Finding the scale takes a scan, which a DOUBLE that holds every value makes needless.
  const unscaled = widerTypes(parts).filter((type) => kind !== "number" || typeInfo(type).kind === "float");
  for (const type of [...suitable, ...unscaled]) if (await fits(staging, parts, type)) return type;
  const scaled = widerTypes(parts, await scaleOf(staging, parts)).filter((type) => !unscaled.includes(type));
  for (const type of scaled) if (await fits(staging, parts, type)) return type;
  return undefined;
}
