import { quoteName, quotePath, quoteText } from "../common/quote.ts";
import { mapLeaves, TIMESTAMPTZ, typeInfo } from "../types/logical.ts";
import type { Staging } from "./staging.ts";
import {
  aliased,
  metadataOf,
  type StagedTable,
  selectList,
  storedColumns,
  type Table,
  type TableMetadata,
} from "./table.ts";

/** What a Parquet file cannot say about the table that it holds. */
export type TableOutline = TableMetadata & { count: number };

/** Whether a type comes back from Parquet as it was. */
function isNative(type: string): boolean {
  const info = typeInfo(type);
  if (info.kind === "integer") return info.digits <= 20;
  if (info.kind === "timestamp") return ["TIMESTAMP", "TIMESTAMP_NS", TIMESTAMPTZ].includes(type);
  return !["json", "enum", "other"].includes(info.kind);
}

const storedType = (type: string): string => mapLeaves(type, (leaf) => (isNative(leaf) ? leaf : "VARCHAR"));

/** Writes a proven table to Parquet for Kirke itself to read back. Types that Parquet would alter go as text. */
export async function saveTable(staging: Staging, table: Table, path: string): Promise<TableOutline> {
  const list = storedColumns(table).map(
    ({ name, type }, index) => `cast(${quoteName(name)} as ${storedType(type)}) as c${index}`,
  );
  const count = await staging.run(
    `copy (select ${list.join(", ") || selectList([])} from (${table.sql})) to ${quoteText(path)} (format parquet)`,
  );
  return { ...metadataOf(table), count };
}

/** The table that `saveTable` wrote, read in place. */
export function savedTable(outline: TableOutline, path: string): StagedTable {
  const columns = storedColumns(outline);
  const values = columns.map(({ type }, index) => `cast(c${index} as ${type})`);
  const sql = `select ${aliased(values, columns)} from read_parquet(${quotePath(path)}, hive_partitioning = false)`;
  return { ...metadataOf(outline), count: outline.count, sql };
}
