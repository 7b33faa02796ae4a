import type { SQLInputValue, StatementSync } from "node:sqlite";
import { readColumns } from "../../../../staging/read-rows.ts";
import type { Table } from "../../../../staging/table.ts";
import { namesOf } from "../../schema/names.ts";
import type { Load, LoadCounts } from "../contract/bulk.ts";
import { sqliteDialect } from "./dialect.ts";
import { bound, type SqliteDriver, sqliteError } from "./driver.ts";
import { untagged } from "./tagged.ts";

const beyondIntegers = (value: unknown): unknown =>
  typeof value === "bigint" && BigInt.asIntN(64, value) !== value ? Number(value) : value;

/** Binds many rows to each statement, since a call into SQLite costs more than a row does. */
export async function loadTable(driver: SqliteDriver, table: Table, load: Load): Promise<LoadCounts> {
  const insert = (values: string): string => sqliteDialect.insertSql(load.into, namesOf(load.columns), values);
  const width = table.columns.length;
  const prepare = (rows: number): StatementSync =>
    driver.prepare(insert(`values ${new Array(rows).fill(`(${new Array(width).fill("?")})`)}`));
  const size = 2 ** Math.floor(Math.log2(Math.max(1, Math.min(64, 2048 / width))));
  const one = prepare(1);
  let many: StatementSync | undefined;
  const args = new Array<SQLInputValue>(size * width);
  let [done, stored] = [0, 0];
  for await (const { columns: values, count } of readColumns(driver.context.io.staging, table)) {
    for (const [at, { type, origin }] of table.columns.entries()) {
      if (origin?.tagged) values[at] = values[at]!.map(untagged);
      else if (type === "JSON") values[at] = values[at]!.map(bound);
      else if (/^DECIMAL\((19|[23]\d)/.test(type)) values[at] = values[at]!.map(beyondIntegers);
    }
    let row = 0;
    try {
      for (; row + size <= count; row += size) {
        for (let column = 0; column < width; column++) {
          const from = values[column]!;
          for (let offset = 0; offset < size; offset++)
            args[offset * width + column] = from[row + offset] as SQLInputValue;
        }
        many ??= prepare(size);
        stored += Number(many.run(...args).changes);
      }
    } catch (error) {
      // The failed statement changed nothing, so its rows go in one by one to find the one at fault.
      if (sqliteError(error).code !== "data") throw sqliteError(error);
    }
    try {
      for (; row < count; row++)
        stored += Number(one.run(...values.map((column) => column[row] as SQLInputValue)).changes);
    } catch (cause) {
      const error = sqliteError(cause);
      if (error.code !== "data") throw error;
      error.row = done + row + 1;
      error.message = `row ${error.row}: ${error.message}`;
      throw error;
    }
    done += count;
    load.onRows(done);
  }
  return { stored, skipped: done - stored };
}
