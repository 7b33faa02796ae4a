import { quoteName, quoteText } from "../../common/quote.ts";
import { asWritten, spelledText, spellingOf } from "../../staging/source-text.ts";
import { type Column, selectList, type Table } from "../../staging/table.ts";
import { convert } from "../../types/convert.ts";
import { isNumeric, typeInfo, valueKind } from "../../types/logical.ts";
import { textOf } from "../../types/text.ts";
import type { FormatContext, LocalFile } from "../contract.ts";
import { namesUtf8, writeLines } from "../encoding.ts";
import { passesForData } from "../layout/header.ts";
import { quotedField } from "./rows.ts";

export interface Style {
  delimiter: string;
  lineEnding: string;
  encoding?: string;
  decimal?: string;
  spreadsheet?: boolean;
  /** The file is read without the spaces around its fields. */
  padded?: boolean;
  /** By name, the ways of the columns that a file already has. */
  columns?: Map<string, ColumnStyle>;
}

export interface ColumnStyle {
  /** The strftime formats of its dates, where that is not ISO 8601, and of the times that follow those. */
  format?: string;
  clock?: string;
  /** Its times have a space, not a `T`, after their date. */
  spaced?: boolean;
  /** The number of decimals that zeros fill its numbers to, where they all follow one rule. */
  scale?: number;
}

const FORMULA = "^(?:\\s*[-=+@＝＋－＠]|[\\t\\r\\n])";

/** SQL for a number with zeros up to `scale` decimals, and none past that. No other digit changes. */
function scaled(reference: string, { type }: Column, scale: number): string {
  const [info, text] = [typeInfo(type), textOf(reference, type)];
  const own = info.kind === "integer" ? 0 : info.kind === "decimal" ? info.scale : Number.POSITIVE_INFINITY;
  if (own === scale) return text;
  if (own < scale) return `(${text} || '${own === 0 ? "." : ""}${"0".repeat(scale - own)}')`;
  const padded = `${text} || '${"0".repeat(scale)}'`;
  return `(case when contains(${text}, '.') and not contains(${text}, 'e')
    then rtrim(regexp_replace(${padded}, '(\\.\\d{${scale}}\\d*?)0*$', '\\1'), '.') else ${text} end)`;
}

function cellText(reference: string, column: Column, style: Style): string {
  // A database's JSON is written whole, so that "1234" is not read back as a number, nor null as NULL.
  const isJson = column.type === "JSON" && column.origin?.holds === "JSON";
  const text = isJson ? `cast(${reference} as VARCHAR)` : spelledText(reference, column);
  const info = typeInfo(column.type);
  const { format, clock, spaced, scale } = style.columns?.get(column.name) ?? {};
  if (isNumeric(column.type)) {
    const numeral = scale === undefined ? text : scaled(reference, column, scale);
    return style.decimal === "," ? `replace(${numeral}, '.', ',')` : numeral;
  }
  if (format && (info.kind === "date" || info.kind === "timestamp")) {
    const full = `' ' || substr(${text}, 12)`;
    // The file's own format is used for a time that it holds exactly.
    const unit = clock?.includes("%S") ? "second" : "minute";
    const time =
      clock && !clock.includes("%f")
        ? `if(date_trunc('${unit}', ${reference}) = ${reference} and ${full} not like '%Z', strftime(${reference}, ${quoteText(clock)}), ${full})`
        : full;
    return `(case when year(${reference}) between 1000 and 9999
      then strftime(${reference}, ${quoteText(format)}) ${info.kind === "date" ? "" : `|| ${time}`} else ${text} end)`;
  }
  if (spaced && info.kind === "timestamp" && !info.zoned) return `cast(${reference} as VARCHAR)`;
  const plain = guarded(text, column, style);
  if (info.kind !== "text" || !(spaced || format)) return plain;
  // JSON and TypeScript give a date or a timestamp as ISO text.
  const cases = ["DATE", "TIMESTAMP"].map((type) => {
    const { value, exact } = convert(reference, "VARCHAR", type, "same");
    return `when ${exact} then ${cellText(value, { name: column.name, type }, style)}`;
  });
  return `(case ${cases.join(" ")} else ${plain} end)`;
}

function guarded(text: string, column: Column, style: Style): string {
  if (!style.spreadsheet || !["string", "any", "bytes"].includes(valueKind(column.type))) return text;
  return `(case when regexp_matches(${text}, '${FORMULA}') then '''' || ${text} else ${text} end)`;
}

/**
 * The rows of a CSV file with the text that they have there, except where the style changes it, it is local, or `typed`
 * names them. The columns that `texts` names keep their text in any case.
 */
export function withOwnText(
  table: Table,
  style: Style,
  typed: readonly string[] = [],
  texts: readonly string[] = [],
): Table {
  const restyled = ({ name, type }: Column): boolean =>
    isNumeric(type) ? style.decimal === "," || !!style.spreadsheet : !!style.columns?.get(name)?.format;
  const kept = table.columns.filter(
    (column) => !restyled(column) && !typed.includes(column.name) && !spellingOf(table, column.name)?.local,
  );
  return asWritten(table, [...kept.map(({ name }) => name), ...texts]);
}

/** The table with every value as the text of its CSV field. */
export function asText({ columns, sql }: Table, style: Style): Table {
  return {
    columns: columns.map(({ name }) => ({ name, type: "VARCHAR" })),
    sql: `select ${selectList(columns, (reference, column) => cellText(reference, column, style))} from (${sql})`,
  };
}

/** A header that reads back as these names, whichever delimiter the reader tries. */
export function headerLine(names: readonly string[], { delimiter, lineEnding, spreadsheet }: Style): string {
  const safe = spreadsheet ? names.map((name) => (new RegExp(FORMULA).test(name) ? `'${name}` : name)) : names;
  const needsQuotes = (name: string): boolean => /^\s|\s$|[",;|\t\r\n]|^sep=/i.test(name) || name.includes(delimiter);
  const all = passesForData(safe) || safe.some((name) => /^\s|\s$/.test(name));
  return safe.map((name) => (all || needsQuotes(name) ? quotedField(name) : name)).join(delimiter) + lineEnding;
}

/** Writes `before`, and then the rows of a table of text. */
export async function writeText(
  table: Table,
  before: string,
  file: LocalFile,
  style: Style,
  io: FormatContext,
): Promise<number> {
  const { delimiter, lineEnding, encoding } = style;
  const names = table.columns.map(({ name }) => name);
  // DuckDB writes the file in one go if its header would be the same, and otherwise the rows are copied after ours.
  const isPlain = before === names.join(delimiter) + lineEnding && !before.includes("#") && names.length > 1;
  const header = isPlain && namesUtf8(encoding);
  // With one column there is no delimiter for a reader to go by, so its text is quoted if it holds any other.
  const risks = [names.length === 1 && "[;|\\t]", style.padded && "^[\\s\\pZ]|[\\s\\pZ]$"].filter(Boolean).join("|");
  const risky = names.map((name) => `regexp_matches(${quoteName(name)}, '${risks}')`).join(" or ");
  const quotesAll = risks !== "" && (await io.staging.exists(`(${table.sql}) where ${risky}`));
  const fields = `header ${header}, delimiter ${quoteText(delimiter)}${quotesAll ? ", force_quote *" : ""}`;
  const sql = `select ${selectList(table.columns)} from (${table.sql})`;
  return writeLines(sql, file, { before: header ? "" : before, between: lineEnding, encoding, fields }, io);
}

/** The byte-order mark, if a reader would need one to know the encoding. */
export const markFor = ({ spreadsheet, encoding }: Style): string =>
  /^utf-?(16|32)/i.test(encoding ?? "") || (spreadsheet && namesUtf8(encoding)) ? "\uFEFF" : "";
