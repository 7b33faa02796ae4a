import type { Column } from "../staging/table.ts";
import { textOf } from "../staging/text.ts";
import { typeInfo } from "../types/logical.ts";

// A text file can spell one value in several ways. These let a column be written as it was read.

/** Numbers had no zeros at the end of their fraction: `4` and `4.6`, not `4.0`. */
export const UNPADDED = { engine: "text", type: "unpadded" };
/** Timestamps had a space, not a `T`, after the date. */
export const SPACED = { engine: "text", type: "spaced" };

const comesFrom = ({ origin }: Column, { engine, type }: typeof SPACED): boolean =>
  origin?.engine === engine && origin.type === type;

export const isUnpadded = (column: Column): boolean => comesFrom(column, UNPADDED);

/** SQL for a value's exact text, in the spelling that its file had. */
export function spelledText(expression: string, column: Column): string {
  const info = typeInfo(column.type);
  if (comesFrom(column, SPACED) && info.kind === "timestamp") return `cast(${expression} as VARCHAR)`;
  const text = textOf(expression, column.type);
  if (!isUnpadded(column)) return text;
  if (info.kind === "decimal" && info.scale > 0) return `rtrim(rtrim(${text}, '0'), '.')`;
  return info.kind === "float"
    ? `case when ${expression} = trunc(${expression}) then regexp_replace(${text}, '\\.0$', '') else ${text} end`
    : text;
}
