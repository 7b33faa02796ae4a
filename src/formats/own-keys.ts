import { KirkeError } from "../common/error.ts";
import { parseJson } from "../common/json.ts";
import { orderedKeys, orderedObject } from "../common/key-order.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { readColumns, readRows } from "../staging/read-rows.ts";
import { recordsOf, withoutRecordColumn, withRecordColumn, withRecords } from "../staging/records.ts";
import type { Table } from "../staging/table.ts";
import { stageItems } from "../staging/table-writer.ts";
import type { FormatContext } from "./contract.ts";
import { type Places, withSchema } from "./declared.ts";
import { isRecord } from "./stage-rows.ts";

/** Finds out whether rows differ in their keys, or in the order of them. */
export class KeyCheck {
  differ = false;
  #first: string[] | undefined;

  add(row: unknown): void {
    if (this.differ || !isRecord(row)) return;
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
  if (table.scalar) return table;
  const staged = await stageItems(io.staging, texts);
  if (staged.count !== table.count) throw new KirkeError("io", `cannot read ${label}: it changed during the read`);
  return withoutRecordColumn(withRecordColumn(withRecords(table, staged.sql), !exact));
}

/** The table with only these columns, if its records say all the rest. Together the rows can have thousands of keys. */
export function narrowedTo(table: Table, names: readonly string[]): Table {
  const records = recordsOf(table);
  const columns = table.columns.filter(({ name }) => names.includes(name));
  if (!records?.column.exact || columns.length < names.length) return table;
  const { settle } = table;
  const narrow = withoutRecordColumn({ columns: [...columns, records.column], sql: records.sql, count: table.count });
  return { ...narrow, settle: settle && (async () => narrowedTo(await settle(), names)) };
}

/** As `withSchema`, for a table that may have records. */
export function withSchemaAndKeys(table: Table, options: ReadOptions, places: Places, io: FormatContext): Table {
  return options.schema ? withoutRecordColumn(withSchema(withRecordColumn(table, true), options, places, io)) : table;
}

/** A table's rows in batches, each without the keys that its record lacks, and under the keys that its file had. */
export async function* ownRows(table: Table, io: FormatContext): AsyncGenerator<unknown[]> {
  if (table.scalar || (!recordsOf(table) && table.columns.every(({ key }) => key === undefined))) {
    for await (const { rows } of readRows(io.staging, table)) yield rows;
    return;
  }
  if (recordsOf(table)?.column.exact) {
    for await (const { columns } of readColumns(io.staging, withRecordColumn(narrowedTo(table, []))))
      yield (columns[0] as string[]).map(parseJson);
    return;
  }
  const keys = table.columns.map(({ name, key }) => key ?? name);
  const indexes = new Map(keys.map((key, index) => [key, index]));
  for await (const { columns, count } of readColumns(io.staging, withRecordColumn(table))) {
    const records = columns[keys.length] as string[] | undefined;
    const rows = Array.from({ length: count }, (_, row) => {
      const own = records ? orderedKeys(parseJson(records[row]!) as object) : keys;
      return own
        .filter((key) => indexes.has(key))
        .map((key): [string, unknown] => [key, columns[indexes.get(key)!]![row]]);
    });
    // A column that the files do not have, such as a folder's.
    for (const [index, key] of records ? keys.entries() : []) {
      const values = columns[index]!;
      for (let row = 0; row < count; row++) if (values[row] !== null) rows[row]!.push([key, values[row]]);
    }
    yield rows.map(orderedObject);
  }
}
