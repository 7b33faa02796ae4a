import type { Table } from "../../../../staging/table.ts";
import { savedTable, saveTable } from "../../../../staging/table-file.ts";
import { typeInfo } from "../../../../types/logical.ts";
import type { RowSelection, TableDef } from "../../schema/model.ts";
import { namesOf } from "../../schema/names.ts";
import { type Bulk, batchSql, ORDINAL, standardBulk } from "../contract/bulk.ts";
import { countRows } from "../contract/driver.ts";
import { dialect, differsThoughEqual, duckdbType } from "./dialect.ts";
import type { DuckdbDriver } from "./driver.ts";

/** The rows go by way of a file, since a transaction may write to only one database. */
async function read(driver: DuckdbDriver, selection: RowSelection): Promise<Table> {
  const { io, part } = selection;
  let sql: string;
  if (selection.table) {
    const { table, since } = selection;
    const type = since?.column.type.type;
    const value = since && driver.io.staging.bind(since.value);
    const placeholder =
      typeof since?.value === "string" ? `cast(${value} as ${type === "DATE" ? "TIMESTAMP" : type})` : value!;
    const list = table.columns.map(({ name }) => dialect.quote(name));
    sql = dialect.selectSql(table.sql, list, since && { column: since.column, placeholder });
  } else sql = `${driver.bind(selection.query, selection.params)}\n`;
  const path = io.staging.tempPath(".parquet");
  const table = savedTable(await saveTable(driver.staging, await driver.staging.select(sql), path), path);
  io.progress({ part, rows: table.count });
  const columns = table.columns.map((column) =>
    column.type === "JSON" ? { ...column, origin: duckdbType("JSON") } : column,
  );
  return { ...table, columns };
}

/** An UPDATE leaves a value that equals the new one, so the rows that have such a change are deleted and inserted. */
async function replaceEqual(
  driver: DuckdbDriver,
  table: TableDef,
  batch: string,
  updated: readonly string[],
  on: string,
): Promise<number> {
  const changes = [];
  for (const { name, type } of table.columns.filter(({ name }) => updated.includes(name))) {
    const column = dialect.quote(name);
    const differs = differsThoughEqual(`t.${column}`, `s.${column}`, type);
    // Most columns of floats have no -0, and that is much quicker to see than what a join would find.
    const zeros = `(select ${column} from ${batch} union all select ${column} from ${table.sql}) where ${column} = 0 and signbit(${column})`;
    if (!differs || (typeInfo(type.holds).kind === "float" && (await countRows(driver, zeros)) === 0)) continue;
    // As a condition of the join, the equality would let DuckDB use either value for the other.
    changes.push(`case when t.${column} = s.${column} then ${differs} end`);
  }
  if (changes.length === 0) return 0;
  const names = namesOf(table.columns.filter(({ generated }) => !generated));
  const list = names.map((name) => `${updated.includes(name) ? "s" : "t"}.${dialect.quote(name)}`);
  const where = `${on} and (${changes.join(" or ")})`;
  await driver.run(`create or replace temporary table kirke_equal as select ${list} from ${table.sql} as t, ${batch} as s where ${where};
    delete from ${table.sql} as t using ${batch} as s where ${where}`);
  return driver.run(dialect.insertSql(table.sql, names, "from kirke_equal"));
}

export function duckdbBulk(driver: DuckdbDriver): Bulk {
  const standard = standardBulk(driver, dialect);
  const batches = new Set<string>();
  return {
    ...standard,
    update: async (table, batch, columns, on, where) =>
      (await replaceEqual(driver, table, batch, columns, on)) +
      (await standard.update(table, batch, columns, on, where)),
    read: (selection) => read(driver, selection),
    async load({ into, columns, feed }) {
      const { sql } = (feed as { table: Table }).table;
      const [names, list] = batches.has(into) ? [[ORDINAL], "row_number() over (), *"] : [[], "*"];
      const insert = dialect.insertSql(into, [...names, ...namesOf(columns)], `select ${list} from (${sql})`);
      return { stored: await driver.run(insert), skipped: 0 };
    },
    async createBatch(name, columns) {
      await driver.run(batchSql(dialect, name, "BIGINT", columns));
      batches.add(name);
    },
  };
}
