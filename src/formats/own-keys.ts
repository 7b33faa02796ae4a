import { KirkeError } from "../common/error.ts";
import { parseJson } from "../common/json.ts";
import { orderedObject } from "../common/key-order.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import { readColumns, readRows } from "../staging/read-rows.ts";
import { withRecord, withRecordKeys } from "../staging/source-text.ts";
import { rowsFrom, storedColumns, type Table, transformed } from "../staging/table.ts";
import { stageItems } from "../staging/table-writer.ts";
import type { FormatContext } from "./contract.ts";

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
  texts: AsyncIterable<string[]>,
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

/** The table with only these columns, if its records say all the rest. Together the rows can have thousands of keys. */
export function narrowedTo(given: Table, names: readonly string[]): Table {
  return transformed(given, (table) => {
    const { record, count } = table;
    const columns = table.columns.filter(({ name }) => names.includes(name));
    if (record?.holds !== "text" || columns.length < names.length) return table;
    return { ...rowsFrom({ columns, record }, `(${table.sql})`), count };
  });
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
