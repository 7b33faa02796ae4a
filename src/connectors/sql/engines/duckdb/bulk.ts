import type { Table } from "../../../../staging/table.ts";
import { savedTable, saveTable } from "../../../../staging/table-file.ts";
import { selectSql } from "../../read/read-table.ts";
import type { Selection } from "../../schema/model.ts";
import { namesOf } from "../../schema/names.ts";
import { type Bulk, batchColumnsSql, ORDINAL, standardBulk } from "../contract/bulk.ts";
import { dialect } from "./dialect.ts";
import type { DuckdbDriver } from "./driver.ts";
import { typeOf } from "./types.ts";

/** The rows go by way of a file, since a transaction may write to only one database. */
async function read(driver: DuckdbDriver, selection: Selection, part?: string): Promise<Table> {
  let sql: string;
  if ("table" in selection) {
    const { table, since } = selection;
    const type = table.columns.find(({ name }) => name === since?.column)?.type.type;
    const value = since && driver.io.staging.bind(since.value);
    const placeholder =
      typeof since?.value === "string" ? `cast(${value} as ${type === "DATE" ? "TIMESTAMP" : type})` : value!;
    sql = selectSql(
      { dialect },
      table.sql,
      [dialect.list(namesOf(table.columns))],
      since && { column: since.column, placeholder },
    );
  } else sql = `${driver.bind(selection.query, selection.params)}\n`;
  const path = driver.io.staging.tempPath(".parquet");
  const table = savedTable(await saveTable(driver.staging, await driver.staging.select(sql), path), path);
  driver.io.progress({ part, rows: table.count });
  const columns = table.columns.map((column) =>
    column.type === "JSON" ? { ...column, origin: typeOf("JSON") } : column,
  );
  return { ...table, columns };
}

export function duckdbBulk(driver: DuckdbDriver): Bulk {
  const batches = new Set<string>();
  return {
    ...standardBulk(driver, dialect),
    read: (selection, part) => read(driver, selection, part),
    async load({ into, columns, feed }) {
      const { sql } = (feed as { table: Table }).table;
      const [names, list] = batches.has(into) ? [[ORDINAL], "row_number() over (), *"] : [[], "*"];
      const insert = dialect.insertSql(into, [...names, ...namesOf(columns)], `select ${list} from (${sql})`);
      return { stored: await driver.run(insert), skipped: 0 };
    },
    async createBatch(name, columns) {
      await driver.run(`create temporary table ${name} (${batchColumnsSql(dialect, "BIGINT", columns)})`);
      batches.add(name);
    },
  };
}
