import { KirkeError } from "../common/error.ts";
import { quoteName, quoteText } from "../common/quote.ts";
import { convert } from "../types/convert.ts";
import { uniqueNames } from "../types/names.ts";
import { type ColumnPart, commonType } from "./common-type.ts";
import { companionNames, spellingOf, withRecordKeys, writtenText } from "./source-text.ts";
import type { Staging } from "./staging.ts";
import { type Column, type ColumnSpelling, type StagedTable, selectList, type Table } from "./table.ts";

/** A balanced tree, since DuckDB limits how deep a query nests. */
function unionAll(selects: readonly string[]): string {
  if (selects.length === 1) return selects[0]!;
  const half = selects.length >> 1;
  return `(${unionAll(selects.slice(0, half))}) union all (${unionAll(selects.slice(half))})`;
}

async function joinedColumn(staging: Staging, tables: readonly Table[], name: string): Promise<Column> {
  const found = tables.flatMap(({ columns, sql }) =>
    columns.filter((column) => column.name === name).map((column) => ({ column, sql })),
  );
  const first = found[0]!.column;
  const types = Map.groupBy(found, ({ column }) => column.type);
  const ambiguity = found.find(({ column }) => column.ambiguity)?.column.ambiguity;
  if (types.size === 1) {
    const { column } = found.find(({ column }) => column.certainty !== "unknown") ?? found[0]!;
    const required = found.length === tables.length && found.every(({ column }) => column.required);
    return { ...column, required, ambiguity };
  }
  const expression = quoteName(name);
  const parts: ColumnPart[] = [];
  for (const [type, group] of types) {
    const from = `(${unionAll(group.map(({ sql }) => `select ${expression} from (${sql})`))})`;
    // A column of NULLs has no type of its own.
    if (await staging.exists(`${from} where ${expression} is not null`)) parts.push({ from, expression, type });
  }
  const type = parts.length === 0 ? first.type : await commonType(staging, parts);
  const mixed = `column "${name}" holds bytes in one input and other values in another`;
  if (!type) throw new KirkeError("data", mixed, { column: name });
  const certainty = parts.length === 0 ? "unknown" : "guessed";
  return { name, type, certainty, ...(type === "VARCHAR" && { ambiguity }) };
}

/** SQL for a table's spelling of a column of the union, unless the value's own text will do there. */
function spellingIn(table: Table, { name, type, notation }: Column): string | undefined {
  const spelling = spellingOf(table, name);
  const own = table.columns.find((column) => column.name === name)!;
  if (!spelling || (own.type === type && own.notation === notation))
    return spelling?.companion && quoteName(spelling.companion);
  return writtenText(table, own);
}

/** SQL for the keys of a table's rows. */
const keysIn = ({ record, columns }: Table): string =>
  record ? quoteName(record.companion) : `[${columns.map(({ name, key }) => quoteText(key ?? name))}]::VARCHAR[]`;

/** Tables end to end, joined by column name, each column in a type that holds all of its values. They are staged first. */
export async function unionByName(staging: Staging, inputs: readonly Table[]): Promise<StagedTable> {
  const staged: StagedTable[] = [];
  for (const input of inputs) staged.push(await staging.stage(input));
  if (staged.length === 1) return staged[0]!;
  const holds = staged.every(({ record }) => record?.holds === "text") ? "text" : "keys";
  const tables = holds === "text" ? staged : staged.map(withRecordKeys);
  const names = [...new Set(tables.flatMap(({ columns }) => columns.map(({ name }) => name)))];
  const joined: Column[] = [];
  for (const name of names) joined.push(await joinedColumn(staging, tables, name));
  const columns = uniqueNames(names).map((name, index) => ({ ...joined[index]!, name }));
  const [recordName, ...textNames] = companionNames(columns, ["record", ...columns.map((_, at) => `text ${at}`)]);
  const companions = tables.map((): string[] => []);
  const spellings = joined.flatMap((column, at): ColumnSpelling[] => {
    const found = tables.flatMap((table) => spellingOf(table, column.name) ?? []);
    if (found.length === 0 || ["VARCHAR", "JSON"].includes(column.type)) return [];
    const texts = tables.map((table) => spellingIn(table, column));
    const companion = texts.some(Boolean) ? textNames[at] : undefined;
    for (const [index, text = "null::VARCHAR"] of companion ? texts.entries() : [])
      companions[index]!.push(`${text} as ${quoteName(companion!)}`);
    return [{ name: columns[at]!.name, companion, local: found.find(({ local }) => local)?.local }];
  });
  const hasRecord = tables.some(({ record }) => record) && !tables.some(({ scalar }) => scalar);
  const selects = tables.map((table, at) => {
    const own = new Map(table.columns.map(({ name, type }) => [name, type]));
    const values = joined.map(({ name, type }, index) => {
      const value = own.has(name) ? convert(quoteName(name), own.get(name)!, type, "same").value : "null";
      return `cast(${value} as ${type}) as ${quoteName(columns[index]!.name)}`;
    });
    values.push(...companions[at]!, ...(hasRecord ? [`${keysIn(table)} as ${quoteName(recordName!)}`] : []));
    return `select ${values.join(", ") || selectList([])} from (${table.sql})`;
  });
  return {
    columns,
    spellings: spellings.length > 0 ? spellings : undefined,
    record: hasRecord ? { companion: recordName!, holds } : undefined,
    sql: selects.length > 0 ? unionAll(selects) : `select ${selectList([])} where false`,
    count: staged.reduce((sum, { count }) => sum + count, 0),
    scalar: names.length === 1 && tables.every(({ scalar, count }) => scalar || count === 0),
  };
}
