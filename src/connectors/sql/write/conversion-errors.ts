import { KirkeError } from "../../../common/error.ts";
import { quoteName } from "../../../common/quote.ts";
import { excerpt } from "../../../common/wording.ts";
import type { Conversion } from "../../../graph/database-options.ts";
import { ambiguityHint, ambiguityReason, hasAmbiguousSpelling } from "../../../staging/ambiguous.ts";
import { readRows } from "../../../staging/read-rows.ts";
import { rowJson } from "../../../staging/row-json.ts";
import type { Staging } from "../../../staging/staging.ts";
import { numbered, ROW_NUMBER, rowsFrom, type Table } from "../../../staging/table.ts";
import { isNumeric } from "../../../types/logical.ts";
import { textOf } from "../../../types/text.ts";
import type { ConnectorContext } from "../../connector.ts";
import { timeKind } from "../schema/time-types.ts";
import type { ColumnMapping } from "./mapping.ts";

/** The first value of a column that its target cannot hold. */
export interface ConversionError {
  mapping: ColumnMapping;
  row: number;
  /** Null if the value is. */
  text: string | null;
}

/**
 * Scans a proven table for the columns that do not fit, and gives them in the order of their first such row. With
 * `convertible`, it leaves out the values that their conversion refuses, which no other type of column would take.
 */
export async function findConversionErrors(
  staging: Staging,
  table: Table,
  mappings: readonly ColumnMapping[],
  convertible = false,
): Promise<ConversionError[]> {
  const doubtful = mappings.filter(({ accepts }) => accepts);
  if (doubtful.length === 0) return [];
  const list = doubtful.map((mapping) => {
    const filter = `filter (not (${mapping.accepts}) and ${(convertible && mapping.asked?.succeeds) || "true"})`;
    const text = `left(${textOf(quoteName(mapping.column.name), mapping.column.type)}, 200)`;
    return `(min(${ROW_NUMBER}) ${filter})::VARCHAR, arg_min_null(${text}, ${ROW_NUMBER}) ${filter}`;
  });
  const [found] = await staging.texts(`select ${list.join(", ")} from ${numbered(table)}`);
  return doubtful
    .map((mapping, index) => ({ mapping, row: Number(found![index * 2]), text: found![index * 2 + 1] ?? null }))
    .filter(({ row }) => row > 0)
    .sort((a, b) => a.row - b.row);
}

const isNumber = (text: string | null): boolean => Boolean(text?.trim()) && Number.isFinite(Number(text));

function reasonOf({ target: { type }, asked, ambiguity, fitted }: ColumnMapping, text: string | null): string {
  if (text === null) return "NULL is not allowed in it";
  if (ambiguity && hasAmbiguousSpelling(text, ambiguity)) return ambiguityReason(text, ambiguity);
  const own = fitted.reasonFor?.(text);
  if (own) return own;
  const shown = excerpt(text);
  const name = type.type || "the column";
  if (asked?.conversion === "round") return `${name} cannot hold ${shown}, even rounded`;
  if (asked) return `${name} cannot hold ${shown} exactly as ${asked.conversion}`;
  return timeKind(type) && isNumber(text)
    ? `${name} takes no bare number such as ${text}, unless \`convert\` says what it counts`
    : `${name} cannot hold ${shown} exactly`;
}

function hintFor({ mapping: { column, target, asked, ambiguity }, text }: ConversionError, table: string): string {
  if (ambiguity && text && hasAmbiguousSpelling(text, ambiguity)) return ambiguityHint(ambiguity);
  const { type } = target;
  const option = (conversion: Conversion): string =>
    `convert: { ${JSON.stringify(`${table}.${column.name}`)}: "${conversion}" } or --convert ${table}.${column.name}=${conversion}`;
  const usual = 'the value or the column, or set such rows aside with onError: "skip".';
  const kind = timeKind(type);
  if (asked?.conversion.startsWith("epoch") && isNumber(text))
    return `Check the unit: the time must be a whole microsecond in the years 1 to 9999. Or change ${usual}`;
  if (asked || text === null) return `Change ${usual}`;
  if (kind && isNumber(text)) {
    return kind === "instant"
      ? `Set ${option(Math.abs(Number(text)) < 1e11 ? "epoch-s" : "epoch-ms")}. The units are epoch-s, epoch-ms and microseconds.`
      : `If it counts microseconds, set ${option("microseconds")}. Otherwise give text such as "00:01:30".`;
  }
  if (type.holds === "BLOB" && column.type === "VARCHAR" && !column.origin)
    return `If the text is base64, as Kirke writes bytes, declare it on the read: schema: { ${JSON.stringify(column.name)}: "blob" }. Or change ${usual}`;
  if (type.holds === "JSON" && column.type === "VARCHAR" && column.text !== "string")
    return `A CSV field must be JSON itself, with quotes around a string, and so must other text that starts with { or [. Change ${usual}`;
  const rounds = kind ? type.digits !== undefined : isNumeric(type.holds) || type.numeral;
  return rounds && /\.\d*[1-9]/.test(text) ? `Round it with ${option("round")}. Or change ${usual}` : `Change ${usual}`;
}

export function errorFor(error: ConversionError, table: string): KirkeError {
  const { mapping, row, text } = error;
  const column = mapping.column.name;
  return new KirkeError("data", `row ${row}, column "${column}": ${reasonOf(mapping, text)}`, {
    row,
    column,
    hint: hintFor(error, table),
  });
}

/** Sends the rows that do not fit to the rejects, and gives the rest. */
export async function rejectUnfit(
  io: ConnectorContext,
  given: Table,
  mappings: readonly ColumnMapping[],
): Promise<Table> {
  const table = await io.staging.stage(given);
  const doubtful = mappings.filter(({ accepts }) => accepts);
  const first = doubtful.map((mapping, index) => `when not (${mapping.accepts}) then '${index}'`).join(" ");
  const texts = doubtful.map(({ column }) => textOf(quoteName(column.name), column.type));
  const unfit = {
    columns: ["line", "at", "text", "item"].map((name) => ({ name, type: "VARCHAR" })),
    sql: `select * from (select ${ROW_NUMBER}::VARCHAR, case ${first} end as kirke_at, [${texts.join(", ")}][kirke_at::INTEGER + 1],
      ${rowJson(table)} from ${numbered(table)} where kirke_at is not null) as unfit(line, "at", text, item)`,
  };
  let { count } = table;
  for await (const { rows } of readRows<Record<"line" | "at" | "text" | "item", string>>(io.staging, unfit)) {
    count -= rows.length;
    await io.reject!(
      rows.map(({ line, at, text, item }) => {
        const mapping = doubtful[Number(at)]!;
        return { reason: reasonOf(mapping, text), item, line: Number(line), column: mapping.column.name };
      }),
    );
  }
  const good = doubtful.map(({ accepts }) => accepts).join(" and ");
  return { ...rowsFrom(table, `(${table.sql}) where ${good}`), count };
}
