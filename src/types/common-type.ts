import type { Staging } from "../staging/staging.ts";
import { textOf } from "../staging/text.ts";
import { convert } from "./convert.ts";
import { typeInfo, type ValueKind, valueKind } from "./logical.ts";

/** Some of a column's values: an expression over a query. */
export interface Part {
  from: string;
  expression: string;
  type: string;
  /** What the values are in JavaScript, where that is narrower than the type says. */
  kind?: ValueKind;
}

async function fits(staging: Staging, parts: readonly Part[], to: string): Promise<boolean> {
  for (const { from, expression, type } of parts) {
    const { exact } = convert(expression, type, to, "same");
    if (exact && (await staging.texts(`select 'misfit' from ${from} where not ${exact} limit 1`)).length > 0)
      return false;
  }
  return true;
}

async function scaleOf(staging: Staging, { from, expression, type }: Part): Promise<number> {
  const info = typeInfo(type);
  if (info.kind === "decimal") return info.scale;
  if (info.kind === "integer") return 0;
  const text = textOf(expression, type);
  const exponent = `coalesce(try_cast(regexp_extract(${text}, '[eE](.*)', 1) as INTEGER), 0)`;
  const [[scale] = []] = await staging.texts(
    `select max(length(regexp_extract(${text}, '\\.(\\d*)', 1)) - ${exponent})::VARCHAR from ${from}`,
  );
  return Math.max(0, Number(scale));
}

async function* numberTypes(staging: Staging, parts: readonly Part[]): AsyncGenerator<string> {
  if (parts.some(({ type }) => typeInfo(type).kind === "float")) yield "DOUBLE";
  let scale = 0;
  for (const part of parts) scale = Math.max(scale, await scaleOf(staging, part));
  if (scale === 0) yield* ["BIGINT", "DECIMAL(38,0)", "HUGEINT"];
  else yield* [18, 38].filter((precision) => scale <= precision).map((precision) => `DECIMAL(${precision},${scale})`);
}

/**
 * The first type that holds every part exactly, so that TypeScript reads back the values that each had: one of
 * `preferred`, the parts' own, a wider one, or else JSON. Undefined if bytes are mixed with other values.
 */
export async function commonType(
  staging: Staging,
  parts: readonly Part[],
  preferred: readonly string[] = [],
): Promise<string | undefined> {
  const kinds = new Set(parts.map(({ kind, type }) => kind ?? valueKind(type)));
  const kind = kinds.size === 1 ? [...kinds][0] : "any";
  if (kinds.has("bytes")) return kind === "bytes" ? "BLOB" : undefined;
  for (const type of preferred) {
    if (type === "JSON" || (valueKind(type) === kind && (await fits(staging, parts, type)))) return type;
  }
  const types = new Set(parts.map(({ type }) => type));
  if (types.size === 1 && !types.has("JSON")) return parts[0]!.type;
  const wider = kind === "number" ? numberTypes(staging, parts) : kind === "nested" ? types : [];
  for await (const type of wider) if (type !== "JSON" && (await fits(staging, parts, type))) return type;
  return kind === "string" ? "VARCHAR" : "JSON";
}
