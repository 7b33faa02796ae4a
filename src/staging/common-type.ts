import { convert } from "../types/convert.ts";
import { typeInfo, valueKind } from "../types/logical.ts";
import { textOf } from "../types/text.ts";
import { commonKind, type TypedPart, widerTypes } from "../types/widen.ts";
import type { Staging } from "./staging.ts";

/** Some of a column's values: an expression over a query. */
export interface ColumnPart extends TypedPart {
  from: string;
  expression: string;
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
