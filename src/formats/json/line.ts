import { quoteName, quoteText } from "../../staging/quote.ts";
import type { Column, Table } from "../../staging/table.ts";
import { jsonOf } from "../../staging/text.ts";
import { typeInfo } from "../../staging/types.ts";
import { isUnpadded, spelledText } from "../origin.ts";

function member(column: Column): string {
  const reference = quoteName(column.name);
  const json = jsonOf(reference, column.type);
  if (!isUnpadded(column)) return `coalesce(${json}, 'null')`;
  const spelled = spelledText(reference, column);
  const isFloat = typeInfo(column.type).kind === "float";
  return `coalesce(${isFloat ? `case when isfinite(${reference}) then ${spelled} else ${json} end` : spelled}, 'null')`;
}

/** SQL for a row of the table as one line of exact JSON, with no line ending. Select it from `(table.sql)`. */
export function jsonLine({ columns, scalar }: Pick<Table, "columns" | "scalar">): string {
  if (columns.length === 0) return "'{}'";
  if (scalar) return member(columns[0]!);
  const members = columns.map(
    (column, index) => `${quoteText(`${index ? "," : "{"}${JSON.stringify(column.name)}:`)}, ${member(column)}`,
  );
  return `concat(${members.join(", ")}, '}')`;
}
