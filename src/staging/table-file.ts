import { mapLeaves, TIMESTAMPTZ, typeInfo } from "../types/logical.ts";
import { quoteName, quotePath, quoteText } from "./quote.ts";
import type { Staging } from "./staging.ts";
import { metadataOf, type StagedTable, selectList, storedColumns, type Table, type TableMetadata } from "./table.ts";

/** What a Parquet file cannot say about the table that it holds. */
export type TableOutline = TableMetadata & { count: number };

const native = new Set([
  "BOOLEAN",
  "FLOAT",
  "DOUBLE",
  "VARCHAR",
  "BLOB",
  "DATE",
  "TIME",
  "UUID",
  "TIMESTAMP",
  "TIMESTAMP_NS",
  TIMESTAMPTZ,
]);

function storedType(type: string): string {
  return mapLeaves(type, (leaf) => {
    const info = typeInfo(leaf);
    return native.has(leaf) || info.kind === "decimal" || (info.kind === "integer" && info.digits <= 20)
      ? leaf
      : "VARCHAR";
  });
}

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
  const list = storedColumns(outline).map(
    ({ name, type }, index) => `cast(c${index} as ${type}) as ${quoteName(name)}`,
  );
  return {
    ...metadataOf(outline),
    count: outline.count,
    sql: `select ${list.join(", ") || selectList([])} from read_parquet(${quotePath(path)}, hive_partitioning = false)`,
  };
}
