import { quoteName } from "../../../../common/quote.ts";
import { someLeaf, typeInfo } from "../../../../types/logical.ts";
import type { NativeType, TableName } from "../../schema/model.ts";
import { splitName } from "../../schema/names.ts";
import { type Dialect, signsDiffer, standardDialect } from "../contract/dialect.ts";

export const duckdbType = (type: string): NativeType => ({ engine: "duckdb", type, holds: type });

export function qualifiedName(schema: string, table: string, kind: TableName["kind"] = "table"): TableName {
  const sql = `${quoteName(schema)}.${quoteName(table)}`;
  return schema === "main"
    ? { name: table, sql: quoteName(table), kind }
    : { name: `${schema}.${table}`, schema, sql, kind };
}

/** SQL that tells equal values apart, for a type that has such: -0 equals 0, and a day 24 hours, in a nested value too. */
export function differsThoughEqual(a: string, b: string, { holds }: NativeType): string | undefined {
  if (typeInfo(holds).kind === "float") return signsDiffer(a, b);
  return someLeaf(holds, (leaf) => /^(FLOAT|DOUBLE|INTERVAL)$/.test(leaf))
    ? `${a}::VARCHAR <> ${b}::VARCHAR`
    : undefined;
}

export const dialect: Dialect = {
  ...standardDialect,
  inlineKeys: ["primary", "constraint"],
  newTable(name, given) {
    const { schema = "main", table } = splitName(name, given);
    return qualifiedName(schema, table);
  },
  differs(a, b, type) {
    const usual = standardDialect.differs(a, b, type);
    const subtly = differsThoughEqual(a, b, type);
    return subtly ? `(${usual} or ${subtly})` : usual;
  },
};
