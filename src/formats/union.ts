import { recordsOf, withoutRecordColumn, withRecordColumn, withRecords } from "../staging/records.ts";
import type { Staging } from "../staging/staging.ts";
import type { Table } from "../staging/table.ts";
import { unionByName } from "../staging/union.ts";
import { jsonLine } from "./json/line.ts";

/** As `unionByName`. If the rows of some input differ in their keys, every row keeps its own. */
export async function unionWithOwnKeys(staging: Staging, inputs: readonly Table[]): Promise<Table> {
  const tables: Table[] = [];
  for (const input of inputs) tables.push(await staging.stage(input));
  const records = tables.flatMap((table) => recordsOf(table) ?? []);
  const isTaken = ({ columns }: Table): boolean => columns.some(({ name }) => /^kirke_record$/i.test(name));
  if (records.length === 0 || tables.some((table) => table.scalar || isTaken(table)))
    return unionByName(staging, tables);
  const changes = tables.some((table) => !recordsOf(table)?.column.exact);
  const withText = (table: Table): Table =>
    recordsOf(table) ? table : withRecords(table, `select ${jsonLine(table)} from (${table.sql})`);
  return withoutRecordColumn(
    await unionByName(
      staging,
      tables.map((table) => withRecordColumn(withText(table), changes)),
    ),
  );
}
