import { Decimal } from "../../common/decimal.ts";
import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { doubleText, padded, parseDecimal, plainText } from "../../common/numerals.ts";
import type { QuerySyntax } from "../../connectors/sql/engines/contract/query-syntax.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { typeOfParam } from "../../graph/params.ts";
import { type ParamSpec, Task } from "../../graph/task.ts";
import type { ValueType } from "./value-types.ts";

function doubleLiteral(double: number, syntax: QuerySyntax): string {
  if (syntax.casts) return `CAST('${doubleText(double)}' AS DOUBLE PRECISION)`;
  if (!Number.isFinite(double)) throw new KirkeError("usage", `a query for this database cannot hold ${double}`);
  // A JDBC driver that binds no value also writes a double into the statement as Java prints it.
  return doubleText(double);
}

function numberLiteral(value: number | bigint | Decimal, type: ValueType | undefined, syntax: QuerySyntax): string {
  const decimal = (type?.kind === "decimal" || value instanceof Decimal) && parseDecimal(String(value));
  if (decimal) {
    const digits = plainText(padded(decimal, type?.kind === "decimal" ? type.scale : 0));
    return syntax.needsTypes && !digits.includes(".") ? `CAST(${digits} AS NUMERIC)` : digits;
  }
  const isWhole = type?.kind !== "double" && (typeof value === "bigint" || Number.isSafeInteger(value));
  return isWhole ? String(value) : doubleLiteral(Number(value), syntax);
}

/** An `#inst`, which is in UTC unless it has an offset. */
function instantLiteral(text: string, syntax: QuerySyntax): string {
  if (!syntax.instant) return syntax.text(text);
  const [, start, fraction = "", offset = "Z"] = /^([-\d]+(?:[T ][:\d]+)?)(\.\d+)?(Z|[-+]\d\d:\d\d)?$/.exec(text) ?? [];
  const date = new Date(start?.replace(" ", "T") + "0000-01-01T00:00:00".slice(start?.length) + offset);
  if (Number.isNaN(date.getTime())) throw new KirkeError("usage", `"${text}" is not an instant`);
  return syntax.instant(date.toISOString().slice(0, 19).replace("T", " ") + fraction);
}

export const schemaTypeOf = (param: Task<unknown>): string => typeOfParam(param.spec as ParamSpec).replace("?", "");

/** Whether a param can hold a list. */
export const holdsList = (param: Task<unknown>): boolean => /^json$|\[\]$/.test(schemaTypeOf(param));

/** A collection is bound, and so is a param unless it is a number or a flag, so that no secret is in a statement. */
function isBound(value: unknown): boolean {
  if (!(value instanceof Task)) return Array.isArray(value) || isPlainObject(value);
  return holdsList(value) || /^(text|string|date|time\w*|uuid|blob)$/.test(schemaTypeOf(value));
}

/**
 * Writes the values of one statement. A driver binds a number with no type, so that the database would take `2.0` for
 * an integer or `10` for text. A constant is therefore written as a literal of the type that JDBC gives it.
 */
export class Constants {
  readonly syntax: QuerySyntax;
  /** The values for the placeholders that were written, the same in every dialect. */
  readonly params: unknown[] = [];
  /** Gives the value of a param. Without it the statement is a template, which has a placeholder for every value. */
  readonly #resolve: ((value: unknown) => unknown) | undefined;

  constructor(syntax: QuerySyntax, resolve?: (value: unknown) => unknown) {
    this.syntax = syntax;
    this.#resolve = resolve;
  }

  get isTemplate(): boolean {
    return !this.#resolve;
  }

  bind(value: unknown): string {
    this.params.push(value);
    return this.syntax.placeholder(this.params.length);
  }

  /** With `inline`, even a param that holds text is written out. */
  write(given: unknown, type?: ValueType, inline = false): string {
    const { syntax } = this;
    if (!this.#resolve) return this.bind(given);
    if (isBound(given) && !inline) {
      const declared = given instanceof Task ? schemaTypeOf(given) : "";
      // Beside a date, these would cut an untyped timestamp to its day.
      const casts = /^timestamp\w*$/.test(declared) && syntax.casts;
      return casts ? `CAST(${this.bind(given)} AS ${declared})` : this.bind(given);
    }
    const value = this.#resolve(given);
    if (value === null || typeof value === "boolean") return String(value).toUpperCase();
    if (typeof value === "string") return type?.kind === "instant" ? instantLiteral(value, syntax) : syntax.text(value);
    if (typeof value === "number" || typeof value === "bigint" || value instanceof Decimal)
      return numberLiteral(value, type, syntax).replace(/^-.*/, "($&)");
    return syntax.text(stringifyJson(value));
  }

  /** Each item of a param's list. An item that is a list itself is a row. */
  items(param: Task<unknown>, type?: ValueType): string[] {
    const item = (value: unknown): string =>
      Array.isArray(value) ? `(${value.map(item).join(", ")})` : this.write(value, type, true);
    return [this.#resolve!(param)].flat().map(item);
  }
}
