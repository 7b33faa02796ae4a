import { Decimal } from "../../../common/decimal.ts";
import { KirkeError } from "../../../common/error.ts";
import { stringifyJson } from "../../../common/json.ts";

/** A parameter in a form that every driver binds exactly: a date or a decimal as its text, and an object as JSON. */
export function plainParam(value: unknown): null | string | number | bigint | boolean | Uint8Array {
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Decimal) return value.digits;
  if (value === null || value instanceof Uint8Array) return value;
  return typeof value === "object" ? stringifyJson(value) : (value as string);
}

export function refuseParamCount(placeholders: number, { length }: readonly unknown[]): void {
  if (placeholders !== length)
    throw new KirkeError("usage", `the SQL has ${placeholders} ? placeholders, and params has ${length} values`);
}

/** The pieces of SQL in which a placeholder or a keyword is only text: strings, quoted names and comments. */
export const INERT =
  /'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|--[^\n]*|\/\*[\s\S]*?\*\/|\$(?<tag>[a-z_]\w*|)\$[\s\S]*?\$\k<tag>\$/gi;

/** Whether the user's SQL has a statement that starts with one of these words. */
export function hasStatement(sql: string, words: string): boolean {
  return new RegExp(`(^|;)\\s*(${words})\\b`, "i").test(sql.replace(INERT, " "));
}
