import type { Conversion } from "../../../types/convert.ts";
import { isNested, TIMESTAMPTZ, typeInfo } from "../../../types/logical.ts";
import { jsonOf, textOf } from "../../../types/text.ts";

// How servers print values in their bulk formats, in both directions, as DuckDB SQL. Each engine adds its own ways.

export const isDated = (type: string): boolean => ["date", "timestamp"].includes(typeInfo(type).kind);

/** Reads what a database printed. */
export interface Parser {
  /** Whether DuckDB's CSV reader can parse the type itself. Until it is `proven`, it must fail on what it cannot hold. */
  isPlainCast(type: string, proven: boolean): boolean;
  parse(text: string, type: string): Conversion;
}

export const standardParser: Parser = {
  isPlainCast: (type, proven) => !["blob", "list", "json"].includes(typeInfo(type).kind) && !(proven && isDated(type)),
  parse(text, type) {
    const { kind } = typeInfo(type);
    if (kind === "text") return { value: text };
    if (kind === "blob")
      return { value: `(case when starts_with(${text}, '\\x') then unhex(${text}[3:]) else encode(${text}) end)` };
    const value = `try(try_cast(${text} as ${type}))`;
    return { value, exact: `(${text} is null or ${value} is not null)` };
  },
};

/** SQL for a value that DuckDB's CSV writer prints as a server reads it. */
export type Print = (value: string, type: string) => string;

/** An instant is printed in UTC, with no zone. */
export const standardPrint: Print = (value, type) => {
  const { kind } = typeInfo(type);
  if (kind === "blob") return `('\\x' || hex(${value}))`;
  if (kind === "json") return `cast(${value} as VARCHAR)`;
  if (isNested(type)) return jsonOf(value, type);
  // Printing an instant through a time zone is slow, and UTC needs none.
  if (type === TIMESTAMPTZ) return `make_timestamp(epoch_us(${value}))`;
  return kind === "other" ? textOf(value, type) : value;
};
