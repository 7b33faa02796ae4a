import { Decimal, exactNumber } from "../common/decimal.ts";
import { KirkeError } from "../common/error.ts";
import { parseJson } from "../common/json.ts";
import { suggest } from "../common/suggest.ts";
import type { GraphNode } from "./node.ts";
import { parseSchemaType } from "./schema.ts";
import { type ParamSpec, siteOf } from "./task.ts";

/** A param's flag without its dashes: `sourceUrl` gives `source-url`. */
export function flagOf(name: string): string {
  return name
    .replace(/([\p{Ll}\d])(\p{Lu})/gu, "$1-$2")
    .replace(/[._\s]+/g, "-")
    .toLowerCase();
}

/** A param's schema type: its own, its default's, or text. */
export function typeOfParam({ type, default: fallback }: ParamSpec): string {
  const byDefault: Record<string, string> = { number: "number", bigint: "bigint", boolean: "boolean", object: "json" };
  return type ?? (fallback === null || fallback instanceof URL ? "text" : (byDefault[typeof fallback] ?? "text"));
}

const clock = String.raw`([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?`;
const timestamp = new RegExp(String.raw`^(\d{4}-\d\d-\d\d)([T ]${clock}(Z|[-+]\d\d(:?\d\d)?)?)?$`);

function isTime(text: string, type: string): boolean {
  if (type === "TIME") return new RegExp(`^${clock}$`).test(text);
  const [, date, time] = timestamp.exec(text) ?? [];
  // `Date` takes 30 February for a day in March.
  return date !== undefined && new Date(date).toJSON()?.startsWith(date) === true && !(time && type === "DATE");
}

/** The value that text spells, or undefined if it is not of that type. */
function parse(text: string, schemaType: string): unknown {
  const { type, form } = parseSchemaType(schemaType);
  if (type.endsWith("[]") && !text.startsWith("[")) {
    const items =
      text === "" ? [] : text.split(",").map((item) => parse(item.trim(), schemaType.replace(/\[\]\??$/, "")));
    return items.includes(undefined) ? undefined : items;
  }
  if (type === "JSON" || type.endsWith("[]")) {
    try {
      return parseJson(text);
    } catch {
      return undefined;
    }
  }
  if (type === "BOOLEAN")
    return /^(true|yes|on|1)$/i.test(text) ? true : /^(false|no|off|0)$/i.test(text) ? false : undefined;
  if (type.endsWith("INT") || type === "INTEGER") {
    if (!/^-?\d+$/.test(text)) return undefined;
    return form ? BigInt(text) : Number.isSafeInteger(Number(text)) ? Number(text) : undefined;
  }
  if (type === "DOUBLE" || type.startsWith("DECIMAL")) {
    if (!/^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) return undefined;
    return form ? new Decimal(text) : typeof exactNumber(text) === "number" ? Number(text) : undefined;
  }
  if (type === "DATE" || type.startsWith("TIME")) return isTime(text, type) ? text : undefined;
  if (type === "UUID") return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text) ? text : undefined;
  return type === "BLOB" ? new TextEncoder().encode(text) : text;
}

function paramValue({ name, task }: GraphNode, given: unknown): unknown {
  const spec = task.spec as ParamSpec;
  const type = typeOfParam(spec);
  const site = siteOf(task);
  // A variable that is set but empty, as CI leaves an unknown secret, counts as missing.
  const value = given ?? ((spec.env && process.env[spec.env]) || undefined);
  if (value === undefined) {
    if (spec.default !== undefined || type.endsWith("?")) return spec.default ?? null;
    const hint = `Pass --${flagOf(name)} <${type}>${spec.env ? ` or set ${spec.env}` : ""}.`;
    const about = spec.description ? ` (${spec.description})` : "";
    throw new KirkeError("usage", `the param ${name} is missing${about}`, { site, hint });
  }
  const parsed = typeof value === "string" ? parse(value, type) : value;
  if (parsed !== undefined) return parsed;
  const shown = spec.secret ? "" : `, but is ${JSON.stringify(value)}`;
  throw new KirkeError("usage", `--${flagOf(name)} must be of type ${type}${shown}`, { site });
}

/** The value of each param that has one, and what is wrong with those in `wanted` and with the names given. */
export function resolveParams(
  nodes: readonly GraphNode[],
  wanted: ReadonlySet<GraphNode>,
  given: Readonly<Record<string, unknown>> = {},
): { values: Map<GraphNode, unknown>; problems: KirkeError[] } {
  const params = nodes.filter(({ task }) => task.spec.kind === "param");
  const names = params.map(({ name }) => name);
  const byFlag = new Map(Object.entries(given).map(([name, value]) => [flagOf(name), value]));
  const problems = Object.keys(given)
    .filter((name) => !names.some((known) => flagOf(known) === flagOf(name)))
    .map((name) => new KirkeError("usage", `there is no param named "${name}"`, { hint: suggest(name, names) }));
  const values = new Map<GraphNode, unknown>();
  for (const node of params) {
    try {
      const value = Object.hasOwn(given, node.name) ? given[node.name] : byFlag.get(flagOf(node.name));
      values.set(node, paramValue(node, value));
    } catch (error) {
      if (wanted.has(node)) problems.push(error as KirkeError);
    }
  }
  return { values, problems };
}
