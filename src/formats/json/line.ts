import { stringifyJson } from "../../common/json.ts";
import { quoteName, quoteText } from "../../staging/quote.ts";
import { spelledText, withRecord } from "../../staging/source-text.ts";
import type { Column, Table } from "../../staging/table.ts";
import { stageItems } from "../../staging/table-writer.ts";
import { jsonOf } from "../../staging/text.ts";
import { typeInfo } from "../../types/logical.ts";
import type { FormatContext } from "../contract.ts";
import { ownRows } from "../own-keys.ts";

function member(column: Column): string {
  const reference = quoteName(column.name);
  const json = jsonOf(reference, column.type);
  if (column.notation !== "unpadded") return `coalesce(${json}, 'null')`;
  const spelled = spelledText(reference, column);
  const isFloat = typeInfo(column.type).kind === "float";
  return `coalesce(${isFloat ? `case when isfinite(${reference}) then ${spelled} else ${json} end` : spelled}, 'null')`;
}

/** SQL for a row of the table as one line of exact JSON, with no line ending. Select it from `(table.sql)`. */
export function jsonLine({ columns, scalar }: Pick<Table, "columns" | "scalar">): string {
  if (columns.length === 0) return "'{}'";
  if (scalar) return member(columns[0]!);
  const members = columns.map(
    (column, index) =>
      `${quoteText(`${index ? "," : "{"}${JSON.stringify(column.key ?? column.name)}:`)}, ${member(column)}`,
  );
  return `concat(${members.join(", ")}, '}')`;
}

/** As `jsonLine`, where a row that came of a file keeps its own keys. Select `line` and any column from `(from)`. */
export async function jsonLines(table: Table, io: FormatContext): Promise<{ line: string; from: string }> {
  if (!table.record) return { line: jsonLine(table), from: table.sql };
  async function* texts(): AsyncGenerator<string[]> {
    for await (const rows of ownRows(table, io)) yield rows.map((row) => stringifyJson(row));
  }
  const { record, sql } =
    table.record.holds === "text" ? table : withRecord(table, (await stageItems(io.staging, texts())).sql);
  const text = quoteName(record!.companion);
  const unindented = String.raw`regexp_replace(${text}, '("(?:[^"\\]|\\.)*")|\s+', '\1', 'g')`;
  return {
    line: `case when contains(${text}, chr(10)) or contains(${text}, chr(13)) then ${unindented} else ${text} end`,
    from: sql,
  };
}
