import { quoteName, quoteText } from "../../common/quote.ts";
import { companionNames, withRecordKeys } from "../../staging/source-text.ts";
import type { Staging } from "../../staging/staging.ts";
import {
  type Column,
  type ColumnSpelling,
  numbered,
  ROW_NUMBER,
  rowsFrom,
  type StagedTable,
  selectList,
  type Table,
} from "../../staging/table.ts";
import { SOURCE_ROW } from "../../staging/table-writer.ts";

// A function sees values and not their source text. Each row that it gives is put beside the row that it was given.

const SOURCE = quoteName(SOURCE_ROW);

/** A query of these columns of the input, with a row for each of the output's. */
async function aligned(staging: Staging, input: StagedTable, output: StagedTable, columns: Column[]): Promise<string> {
  const sources = numbered(output);
  const inStep =
    input.count === output.count &&
    (await staging.run(`select count(*) from ${sources} where ${SOURCE} is distinct from ${ROW_NUMBER} - 1`)) === 0;
  if (inStep) return input.sql;
  const sql = `select ${selectList(columns, (reference) => `i.${reference}`)} from ${sources} as o
    left join ${numbered(input)} as i on o.${SOURCE} + 1 = i.${ROW_NUMBER} order by o.${ROW_NUMBER}`;
  return (await staging.stage({ columns, sql })).sql;
}

/** SQL for the keys of an output row: those of its input's `keys`, and the function's own. */
function keysOf(keys: string, input: Table, output: readonly Column[]): string {
  const list = (names: readonly string[]): string => `[${names.map(quoteText)}]::VARCHAR[]`;
  const names = output.map(({ name }) => name);
  const inherited = input.columns.flatMap(({ name, key }) => (key === undefined && names.includes(name) ? name : []));
  const start = names.indexOf(inherited[0]!);
  // Where the function has moved no column, a row also keeps the order of its keys.
  const own = inherited.every((name, at) => names[start + at] === name)
    ? `list_concat(${list(names.slice(0, Math.max(start, 0)))}, ${keys}, ${list(names.slice(Math.max(start, 0) + inherited.length))})`
    : `list_filter(${list(names)}, lambda k: list_contains(${keys}, k) or not list_contains(${list(inherited)}, k))`;
  return `case when ${keys} is not null then ${own} end`;
}

/** A function sees null for both JSON's null and NULL. SQL for a value, with the kind of null that it was `given` as. */
function withGivenNull(value: string, given: string, type: string): string {
  if (type !== "JSON")
    return `list_transform(${value}, lambda kirke_item, kirke_at: ${withGivenNull("kirke_item", `${given}[kirke_at]`, "JSON")})`;
  const bothNull = `coalesce(${value}::VARCHAR, 'null') = 'null' and coalesce(json_type(${given}), 'NULL') = 'NULL'`;
  return `case when ${bothNull} then ${given} else ${value} end`;
}

/**
 * The output of an `each` without its `SOURCE_ROW`. A value that comes back as it was given keeps its spelling, a
 * null its kind, and a key that a record lacked stays absent unless the function gives it a value.
 */
export async function withSourceText(
  staging: Staging,
  output: StagedTable,
  given: StagedTable | undefined,
): Promise<StagedTable> {
  const { count, scalar } = output;
  const columns = output.columns.filter(({ name }) => name !== SOURCE_ROW);
  const table = { ...rowsFrom({ columns, scalar }, `(${output.sql})`), count };
  if (!given || columns.length === output.columns.length) return table;
  const input = { ...withRecordKeys(given), count: given.count };
  const [recordName, ...textNames] = companionNames(columns, ["record", ...columns.map((_, at) => `text ${at}`)]);
  const wanted: Column[] = [];
  const values: string[] = [];
  const spellings = (input.spellings ?? []).flatMap((spelling): ColumnSpelling[] => {
    const column = input.columns.find(({ name }) => name === spelling.name)!;
    const at = columns.findIndex(({ name, type }) => name === column.name && type === column.type);
    if (at < 0 || !spelling.companion) return at < 0 ? [] : [spelling];
    // Only their text tells the two zeros of a DOUBLE apart.
    const value = (side: string): string =>
      `${side}.${quoteName(column.name)}${column.type === "DOUBLE" ? "::VARCHAR" : ""}`;
    wanted.push(column, { name: spelling.companion, type: "VARCHAR" });
    values.push(
      `case when ${value("i")} = ${value("o")} then i.${quoteName(spelling.companion)} end as ${quoteName(textNames[at]!)}`,
    );
    return [{ ...spelling, companion: textNames[at] }];
  });
  const record = input.record ? { ...input.record, companion: recordName! } : undefined;
  if (record) {
    wanted.push({ name: input.record!.companion, type: "VARCHAR[]" });
    values.push(
      `${keysOf(`i.${quoteName(input.record!.companion)}`, input, columns)} as ${quoteName(record.companion)}`,
    );
  }
  // JSON whose type was guessed comes of a file or a function, which have one null.
  const json = input.columns.filter(
    ({ name, type, certainty }) =>
      !certainty && /^JSON(\[\])?$/.test(type) && columns.some((own) => own.name === name && own.type === type),
  );
  wanted.push(...json.filter((column) => !wanted.includes(column)));
  const list = selectList(columns, (reference, { name, type }) =>
    json.some((column) => column.name === name)
      ? withGivenNull(`o.${reference}`, `i.${reference}`, type)
      : `o.${reference}`,
  );
  if (wanted.length === 0) return { ...table, spellings: spellings.length > 0 ? spellings : undefined };
  const sides = `(${table.sql}) as o positional join (${await aligned(staging, input, output, wanted)}) as i`;
  return { ...table, spellings, record, sql: `select ${[list, ...values].join(", ")} from ${sides}` };
}
