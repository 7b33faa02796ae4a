import type { ColumnDef, TableName } from "../../schema/model.ts";
import { fitNameToBytes, splitName } from "../../schema/names.ts";
import { type Dialect, standardDialect } from "../contract/dialect.ts";
import type { PostgresDriver } from "./driver.ts";

export const { quote, literal } = standardDialect;
export const quoteAll = (names: readonly string[]): string => standardDialect.list(names);
export const fitName = fitNameToBytes;

/** A table's names. With no schema, it is in the default one. */
export function tableNameOf({ server }: PostgresDriver, schema: string | undefined, table: string): TableName {
  const sql = `${quote(schema ?? server.schema)}.${quote(table)}`;
  const named = schema !== undefined && schema !== server.schema;
  return named ? { name: `${schema}.${table}`, schema, sql, kind: "table" } : { name: table, sql, kind: "table" };
}

/** Whether an identity column can number these rows. It is at most a bigint, and came with Postgres 10. */
export const takesIdentity = ({ version }: PostgresDriver, { type }: ColumnDef): boolean =>
  version >= 10 && !type.holds.startsWith("DECIMAL");

export const postgresDialect = (driver: PostgresDriver): Dialect => ({
  ...standardDialect,
  fitName,
  newTable(name, given) {
    const { schema, table } = splitName(name, given);
    return tableNameOf(driver, schema && fitName(schema), fitName(table));
  },
  // A column that cannot be an identity gets a sequence of its own in `advance`.
  identitySql(column) {
    const { always, options } = column.identity!;
    if (!takesIdentity(driver, column)) return "";
    return `generated ${always ? "always" : "by default"} as identity${options ? ` (${options})` : ""}`;
  },
  adaptKey(key) {
    const since = key.timing?.includes("NOT ENFORCED") ? 18 : key.onDelete.includes("(") ? 15 : 0;
    return driver.version >= since ? key : undefined;
  },
  // json and the geometric types have no equality, 1.0 equals 1.00, and -0 equals 0.
  differs: (a, b, { holds }) =>
    /INT|^(DATE|TIME|BOOLEAN|UUID|BLOB)/.test(holds)
      ? `${a} is distinct from ${b}`
      : `${a}::text collate "C" is distinct from ${b}::text`,
  exactText: (sql) => `(${sql}::text collate "C")`,
  insertSql: (table, columns, select) =>
    standardDialect.insertSql(table, columns, driver.since(10, "overriding system value ", "") + select),
});
