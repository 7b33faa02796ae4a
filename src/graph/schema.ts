import type { Decimal } from "../common/decimal.ts";
import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";

type TextType = "text" | "string" | "date" | "time" | "timestamp" | "timestamptz" | "uuid";
type NumberType = "smallint" | "integer" | "int" | "double" | "float" | "number";

interface Scalars extends Record<TextType, string>, Record<NumberType, number> {
  bigint: bigint;
  boolean: boolean;
  // biome-ignore lint/suspicious/noExplicitAny: a JSON column is used without casts, as JSON.parse's result is
  json: any;
  blob: Uint8Array;
}

type Scalar = keyof Scalars | `decimal(${number},${number})` | `decimal(${number}, ${number})`;

/** A column's type. `[]` makes a list of it, and `?` allows NULL. */
export type SchemaType = `${Scalar}${"" | "[]"}${"" | "?"}`;
export type Schema = Readonly<Record<string, SchemaType>>;

type ShortPrecision = `${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11 | 12 | 13 | 14 | 15}`;

export type ValueOf<T> = T extends `${infer Required}?`
  ? ValueOf<Required> | null
  : T extends `${infer Item}[]`
    ? ValueOf<Item>[]
    : T extends `decimal(${infer Precision},${string})`
      ? Precision extends ShortPrecision
        ? number
        : Decimal
      : T extends keyof Scalars
        ? Scalars[T]
        : never;

export type RowOf<S> = { -readonly [K in keyof S]: ValueOf<S[K]> };

/** A schema type in DuckDB's terms. */
export interface DeclaredType {
  type: string;
  required: boolean;
  /** The one form that every value takes in TypeScript, where that is not `number`. */
  form?: "bigint" | "decimal";
}

const duckTypes: Record<keyof Scalars, string> = {
  text: "VARCHAR",
  string: "VARCHAR",
  smallint: "SMALLINT",
  integer: "INTEGER",
  int: "INTEGER",
  bigint: "BIGINT",
  double: "DOUBLE",
  float: "DOUBLE",
  number: "DOUBLE",
  boolean: "BOOLEAN",
  date: "DATE",
  time: "TIME",
  timestamp: "TIMESTAMP",
  timestamptz: "TIMESTAMP WITH TIME ZONE",
  uuid: "UUID",
  json: "JSON",
  blob: "BLOB",
};

export function parseSchemaType(text: string): DeclaredType {
  const [, name = "", list = "", optional] = /^(.*?)(\[\])?(\?)?$/s.exec(String(text).toLowerCase())!;
  const required = !optional;
  const decimal = /^decimal\((\d+), ?(\d+)\)$/.exec(name);
  if (decimal) {
    const [precision, scale] = [Number(decimal[1]), Number(decimal[2])];
    if (precision < 1 || precision > 38 || scale > precision) {
      throw new KirkeError("usage", `${text} is not a schema type: a decimal has 1 to 38 digits, its scale among them`);
    }
    return { type: `DECIMAL(${precision},${scale})${list}`, required, form: precision > 15 ? "decimal" : undefined };
  }
  if (!Object.hasOwn(duckTypes, name)) {
    const hint = suggest(name, [...Object.keys(duckTypes), "decimal(12,2)"]);
    throw new KirkeError("usage", `"${text}" is not a schema type`, { hint });
  }
  return { type: duckTypes[name as keyof Scalars] + list, required, form: name === "bigint" ? "bigint" : undefined };
}
