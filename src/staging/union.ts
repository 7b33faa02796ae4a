import { KirkeError } from "../common/error.ts";
import { commonType, type Part } from "../types/common-type.ts";
import { convert } from "../types/convert.ts";
import { quoteName } from "./quote.ts";
import type { Staging } from "./staging.ts";
import { type Column, selectList, type Table, uniqueNames } from "./table.ts";

/** A balanced tree, since DuckDB limits how deep a query nests. */
function unionAll(selects: readonly string[]): string {
  if (selects.length === 1) return selects[0]!;
  const half = selects.length >> 1;
  return `(${unionAll(selects.slice(0, half))}) union all (${unionAll(selects.slice(half))})`;
}

async function joinedColumn(staging: Staging, tables: readonly Table[], name: string, mixed: string): Promise<Column> {
  const found = tables.flatMap(({ columns, sql }) =>
    columns.filter((column) => column.name === name).map((column) => ({ column, sql })),
  );
  const first = found[0]!.column;
  const types = Map.groupBy(found, ({ column }) => column.type);
  if (types.size === 1)
    return { ...first, required: found.length === tables.length && found.every(({ column }) => column.required) };
  const expression = quoteName(name);
  const parts: Part[] = [];
  for (const [type, group] of types) {
    const from = `(${unionAll(group.map(({ sql }) => `select ${expression} from (${sql})`))})`;
    // A column of NULLs has no type of its own.
    if ((await staging.texts(`select 'value' from ${from} where ${expression} is not null limit 1`)).length > 0)
      parts.push({ from, expression, type });
  }
  const type = parts.length === 0 ? first.type : await commonType(staging, parts);
  if (!type)
    throw new KirkeError("data", `column "${name}" holds bytes in one input and other values in another`, {
      column: name,
    });
  return { name, type: type === "JSON" && !types.has("JSON") ? mixed : type };
}

/**
 * Tables end to end, joined by column name, each column in a type that holds all of its values. A column of numbers in
 * one table and text in another becomes `mixed`. The inputs are staged first.
 */
export async function unionByName(
  staging: Staging,
  inputs: readonly Table[],
  mixed: "JSON" | "VARCHAR" = "JSON",
): Promise<Table & { count: number }> {
  const tables: (Table & { count: number })[] = [];
  for (const input of inputs) tables.push(await staging.stage(input));
  if (tables.length === 1) return tables[0]!;
  const names = [...new Set(tables.flatMap(({ columns }) => columns.map(({ name }) => name)))];
  const joined: Column[] = [];
  for (const name of names) joined.push(await joinedColumn(staging, tables, name, mixed));
  const columns = uniqueNames(names).map((name, index) => ({ ...joined[index]!, name }));
  const selects = tables.map((table) => {
    const own = new Map(table.columns.map(({ name, type }) => [name, type]));
    const values = joined.map(({ name, type }, index) => {
      const value = own.has(name) ? convert(quoteName(name), own.get(name)!, type, "same").value : "null";
      return `cast(${value} as ${type}) as ${quoteName(columns[index]!.name)}`;
    });
    return `select ${values.join(", ") || selectList([])} from (${table.sql})`;
  });
  return {
    columns,
    sql: selects.length > 0 ? unionAll(selects) : `select ${selectList([])} where false`,
    count: tables.reduce((sum, { count }) => sum + count, 0),
    scalar: names.length === 1 && tables.every(({ scalar, count }) => scalar || count === 0),
  };
}
