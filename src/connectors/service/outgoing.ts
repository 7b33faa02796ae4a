import { KirkeError } from "../../common/error.ts";
import { parseJson } from "../../common/json.ts";
import { quoteName } from "../../common/quote.ts";
import { suggest } from "../../common/suggest.ts";
import { findFormat, formatFor, wantsGzip } from "../../formats/catalog.ts";
import type { WriteOptions } from "../../graph/io-options.ts";
import type { Staging } from "../../staging/staging.ts";
import type { Column, Table } from "../../staging/table.ts";
import { textOf } from "../../types/text.ts";
import type { ConnectorContext } from "../connector.ts";

export const PREVIEW_ROWS = 5;

/** The column that an option names. */
export function columnNamed({ columns }: Table, name: string, option: string): Column {
  const column = columns.find((candidate) => candidate.name === name);
  if (column) return column;
  const names = columns.map((candidate) => candidate.name);
  throw new KirkeError("usage", `${option} names no column: "${name}"`, { column: name, hint: suggest(name, names) });
}

/** SQL for the text of the column that an option names. */
export function columnText(table: Table, name: string, option: string): string {
  return textOf(quoteName(name), columnNamed(table, name, option).type);
}

/** The first few values of a query of JSON text, for a dry run. */
export async function sampleOf(staging: Staging, sql: string): Promise<unknown[]> {
  const rows = await staging.texts(`select * from (${sql}) limit ${PREVIEW_ROWS}`);
  return rows.map(([json]) => parseJson(json!));
}

/** Refuses what only a target that stores rows can do. */
export function checkSendOnly({ mode }: WriteOptions, label: string): void {
  if (mode === "replace") {
    throw new KirkeError("usage", `cannot replace ${label}: rows can only be sent to it`, { hint: "Leave out mode." });
  }
}

/** Fails the write, or with `onError: "skip"` sets the row aside. */
export async function refuseRow(
  { message, column, hint }: KirkeError,
  row: number,
  item: string,
  io: ConnectorContext,
): Promise<void> {
  if (!io.reject) throw new KirkeError("data", `a row cannot be sent: ${message}`, { row, column, hint });
  await io.reject([{ reason: message, item, line: row, column }]);
}

/** The media type of a file that is written with these options. */
export function contentTypeOf(label: string, options: WriteOptions): string {
  return wantsGzip({ format: options.format, label }) ? "application/gzip" : formatFor(label, options).mimeTypes[0]!;
}

/** Whether a write starts from what the file holds. A workbook keeps its other sheets whatever the mode. */
export const buildsOnExisting = (label: string, { mode = "replace", format }: WriteOptions): boolean =>
  mode !== "replace" || findFormat({ format, label })?.name === "xlsx";
