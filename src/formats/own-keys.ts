import { KirkeError } from "../common/error.ts";
import { parseJson } from "../common/json.ts";
import { orderedObject } from "../common/key-order.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import { readColumns, readRows } from "../staging/read-rows.ts";
import { withRecord, withRecordKeys } from "../staging/source-text.ts";
import { storedColumns, type Table } from "../staging/table.ts";
import { type Batches, stageItems } from "../staging/table-writer.ts";
import type { FormatContext, Placement } from "./contract.ts";

/** Finds out whether rows differ in their keys, or in the order of them. */
export class KeyCheck {
  differ = false;
  #first: string[] | undefined;

  add(row: unknown): void {
    if (this.differ || !isPlainObject(row)) return;
    this.#first ??= Object.keys(row);
    let count = 0;
    for (const key in row) if (key !== this.#first[count++]) this.differ = true;
    this.differ ||= count !== this.#first.length;
  }
}

/** A staged table with its rows' JSON texts. They are not `exact` if some value, such as NaN, has no form in JSON. */
export async function withRecordTexts(
  table: Table,
  texts: Batches<string>,
  exact: boolean,
  label: string,
  io: FormatContext,
): Promise<Table> {
  if (table.scalar || io.sourceText?.record === false) return table;
  const staged = await stageItems(io.staging, texts);
  if (staged.count !== table.count) throw new KirkeError("io", `cannot read ${label}: it changed during the read`);
  const recorded = withRecord(table, staged.sql);
  return exact ? recorded : withRecordKeys(recorded);
}

/** A table's rows in batches, each without the keys that its record lacks, and under the keys that its file had. */
export async function* ownRows(table: Table, io: FormatContext): AsyncGenerator<unknown[]> {
  const { record, sql } = table;
  if (table.scalar || (!record && table.columns.every(({ key }) => key === undefined))) {
    for await (const { rows } of readRows(io.staging, table)) yield rows;
    return;
  }
  if (record?.holds === "text") {
    for await (const { columns } of readColumns(io.staging, { columns: storedColumns({ columns: [], record }), sql }))
      yield (columns[0] as string[]).map(parseJson);
    return;
  }
  const keys = table.columns.map(({ name, key }) => key ?? name);
  const indexes = new Map(keys.map((key, index) => [key, index]));
  const stored = { columns: storedColumns({ columns: table.columns, record }), sql };
  for await (const { columns, count } of readColumns(io.staging, stored)) {
    const records = columns[keys.length] as string[][] | undefined;
    yield Array.from({ length: count }, (_, row) => {
      const valueAt = (key: string): unknown => columns[indexes.get(key)!]![row];
      // A step may have given a value to a key that the record lacks, as a folder's name does.
      const own = new Set([...(records?.[row] ?? keys), ...keys.filter((_, at) => columns[at]![row] !== null)]);
      return orderedObject([...own].filter((key) => indexes.has(key)).map((key) => [key, valueAt(key)]));
    });
  }
}

export function notAList(label: string): KirkeError {
  return new KirkeError("data", `cannot add rows to ${label}: it holds a document, not a list`, {
    hint: "Read it, change it in a task and write the whole of it back.",
  });
}

/** A value for each new row that counts, with the number of the file's row that it updates. `sql` selects them as `value`. */
export async function* placedValues<T>(
  { type, sql }: { type: string; sql: string },
  { place }: Placement,
  io: FormatContext,
): AsyncGenerator<[value: T, row: number | null]> {
  for await (const { columns, count } of readColumns(io.staging, place({ columns: [{ name: "value", type }], sql })))
    for (let at = 0; at < count; at++) yield [columns[0]![at] as T, columns[1]![at] as number | null];
}

/** A piece of text, and the part of a whole that it is or that it replaces. */
export interface Span {
  text: string;
  start: number;
  end: number;
}

export function withEdits(whole: string, edits: readonly Span[]): string {
  let [edited, from] = ["", 0];
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start)) {
    edited += whole.slice(from, start) + text;
    from = end;
  }
  return edited + whole.slice(from);
}
