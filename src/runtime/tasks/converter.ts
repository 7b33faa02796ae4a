import { KirkeError } from "../../common/error.ts";
import { orderedKeys, orderedObject } from "../../common/key-order.ts";
import { quoteName } from "../../common/quote.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import { readRows } from "../../staging/read-rows.ts";
import { withValues } from "../../staging/source-text.ts";
import type { Staging } from "../../staging/staging.ts";
import { metadataOf, rowsFrom, selectList, type Table } from "../../staging/table.ts";
import { stageItems } from "../../staging/table-writer.ts";
import { someLeaf, typeInfo, valueKind } from "../../types/logical.ts";
import { lambdaName } from "../../types/text.ts";

export interface Replacement {
  from: string;
  to: string;
}

export function replacement(from: unknown, to: unknown): Replacement {
  if (typeof from !== "string" || from === "" || typeof to !== "string") {
    throw new KirkeError("usage", "a converter needs `from` and `to` as text, and `from` cannot be empty");
  }
  return { from, to };
}

/** A value with the text replaced in each of its strings. Keys are left alone. */
export function replacedIn(value: unknown, change: Replacement): unknown {
  if (typeof value === "string") return value.split(change.from).join(change.to);
  if (Array.isArray(value)) return value.map((item) => replacedIn(item, change));
  return isPlainObject(value)
    ? orderedObject(orderedKeys(value).map((key) => [key, replacedIn(value[key], change)]))
    : value;
}

const isText = (type: string): boolean => ["text", "enum"].includes(typeInfo(type).kind);

function replacedSql(expression: string, type: string, replace: (text: string) => string): string {
  const info = typeInfo(type);
  const item = lambdaName(expression);
  if (!someLeaf(type, isText)) return expression;
  if (info.kind === "list")
    return `list_transform(${expression}, lambda ${item}: ${replacedSql(item, info.item, replace)})`;
  if (info.kind === "map")
    return `map_from_entries(list_transform(map_entries(${expression}), lambda ${item}: {key: ${item}.key, value: ${replacedSql(`${item}.value`, info.value, replace)}}))`;
  if (info.kind !== "struct") return replace(`cast(${expression} as VARCHAR)`);
  const fields = info.fields.map(
    ({ name, type }, at) =>
      `${quoteName(name)} := ${replacedSql(`struct_extract_at(${expression}, ${at + 1})`, type, replace)}`,
  );
  return `(case when ${expression} is not null then struct_pack(${fields.join(", ")}) end)`;
}

/** A table with the text replaced in each string value. Dates and other typed values are not text. */
export async function replacedTable(staging: Staging, table: Table, change: Replacement): Promise<Table> {
  const [from, to] = [staging.bind(change.from), staging.bind(change.to)];
  const irregular = table.columns.filter(({ type }) => someLeaf(type, (leaf) => valueKind(leaf) === "any"));
  const values = new Map<string, string>();
  for (const column of table.columns.filter((one) => someLeaf(one.type, isText) && !irregular.includes(one)))
    values.set(
      column.name,
      replacedSql(quoteName(column.name), column.type, (text) => `replace(${text}, ${from}, ${to})`),
    );
  const changed = withValues(table, table.columns, values);
  const { columns, sql } = await staging.select(changed.sql, table.columns);
  const { prove } = table;
  const regular: Table = {
    ...metadataOf(changed),
    columns: columns.slice(0, table.columns.length),
    sql,
    prove: prove && (async () => replacedTable(staging, await prove(), change)),
  };
  if (irregular.length === 0) return regular;
  // SQL cannot reach the strings inside JSON without rounding the numbers beside them.
  const staged = await staging.stage(regular);
  if (staged.count === 0 || (prove && staged.columns !== regular.columns)) return staged;
  async function* batches(): AsyncGenerator<unknown[]> {
    for await (const { rows } of readRows(staging, { columns: irregular, sql: staged.sql })) {
      for (const row of rows) for (const { name } of irregular) row[name] = replacedIn(row[name], change);
      yield rows;
    }
  }
  const replaced = await stageItems(staging, batches(), irregular);
  const others = `select * exclude (${selectList(irregular)}), 1 as "kirke one" from (${staged.sql})`;
  const all = staged.columns.map((column) => replaced.columns.find(({ name }) => name === column.name) ?? column);
  return {
    ...rowsFrom({ ...staged, columns: all }, `(${others}) positional join (${replaced.sql})`),
    count: staged.count,
  };
}
