import { quoteName } from "../../../../staging/quote.ts";
import { isNested, typeInfo } from "../../../../types/logical.ts";
import type { TableName } from "../../schema/model.ts";
import { splitName } from "../../schema/names.ts";
import { type Dialect, signsDiffer, standardDialect } from "../contract/dialect.ts";

export function nameOf(schema: string, table: string, kind: TableName["kind"] = "table"): TableName {
  const sql = `${quoteName(schema)}.${quoteName(table)}`;
  return schema === "main"
    ? { name: table, sql: quoteName(table), kind }
    : { name: `${schema}.${table}`, schema, sql, kind };
}

export const dialect: Dialect = {
  ...standardDialect,
  inlineKeys: ["primary", "constraint"],
  newTable(name, given) {
    const { schema = "main", table } = splitName(name, given);
    return nameOf(schema, table);
  },
  // To DuckDB, -0 equals 0 and a day equals 24 hours, in a nested value too.
  differs(a, b, type) {
    const usual = standardDialect.differs(a, b, type);
    if (typeInfo(type.holds).kind === "float") return `(${usual} or ${signsDiffer(a, b)})`;
    const loose = type.holds === "INTERVAL" || (isNested(type.holds) && /FLOAT|DOUBLE|INTERVAL/.test(type.holds));
    return loose ? `(${usual} or ${a}::VARCHAR <> ${b}::VARCHAR)` : usual;
  },
};
