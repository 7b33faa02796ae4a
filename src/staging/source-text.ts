import { quoteName } from "../common/quote.ts";
import { typeInfo } from "../types/logical.ts";
import { uniqueNames } from "../types/names.ts";
import { jsonOf, textOf } from "../types/text.ts";
import {
  type Column,
  type ColumnSpelling,
  metadataOf,
  selectList,
  storedColumns,
  type Table,
  transformed,
} from "./table.ts";

// A typed value does not say how its file wrote it. A table's `spellings` and `record` do, and these functions use them.

/** Which of the two a reader should keep. */
export interface SourceTextUse {
  spellings: boolean;
  record: boolean;
}

/** SQL for a value's exact text, in its column's notation. */
export function spelledText(expression: string, { type, notation }: Column): string {
  const info = typeInfo(type);
  if (notation === "spaced" && info.kind === "timestamp") return `cast(${expression} as VARCHAR)`;
  const text = textOf(expression, type);
  if (notation !== "unpadded") return text;
  if (info.kind === "decimal" && info.scale > 0) return `rtrim(rtrim(${text}, '0'), '.')`;
  return info.kind === "float"
    ? `case when ${expression} = trunc(${expression}) then regexp_replace(${text}, '\\.0$', '') else ${text} end`
    : text;
}

/**
 * SQL for the JSON text that a VARCHAR value stands for in a JSON column. A cell is that text already, and a string
 * never is. Any other text is if it starts an object or a list, since databases keep documents in text columns.
 */
export function jsonSource(reference: string, { text }: Column): string {
  const string = jsonOf(reference, "VARCHAR");
  if (text) return text === "cell" ? reference : string;
  return `(case when regexp_matches(${reference}, '^\\s*[\\[{]') then ${reference} else ${string} end)`;
}

export const spellingOf = ({ spellings }: Table, name: string): ColumnSpelling | undefined =>
  spellings?.find((spelling) => spelling.name === name && !spelling.stored);

/** Names for companions of these columns, which no column has. */
export function companionNames(columns: readonly Column[], subjects: readonly string[]): string[] {
  const names = [...columns.map(({ name }) => name), ...subjects.map((subject) => `kirke ${subject}`)];
  return uniqueNames(names).slice(columns.length);
}

/** SQL for the text that a column's value had in its file. */
export function writtenText(table: Table, column: Column): string {
  const printed = spelledText(quoteName(column.name), column);
  const companion = table.spellings?.find(({ name }) => name === column.name)?.companion;
  return companion ? `coalesce(${quoteName(companion)}, ${printed})` : printed;
}

/** SQL for a value as its database stored it, if its type does not tell that: `1.5` beside `1.25`, or a time's spelling. */
export const storedText = (table: Table, column: Column): string | undefined =>
  table.spellings?.some(({ name, stored }) => stored && name === column.name) ? writtenText(table, column) : undefined;

/** The table with those of these columns that have a spelling as the text that their file had. */
export function asWritten(given: Table, names: readonly string[]): Table {
  return transformed(given, (table) => {
    const chosen = table.columns.filter(({ name }) => names.includes(name) && spellingOf(table, name));
    if (chosen.length === 0) return table;
    const columns = table.columns.map(
      (column): Column =>
        chosen.includes(column)
          ? { name: column.name, key: column.key, type: "VARCHAR", certainty: "guessed", text: "cell" }
          : column,
    );
    const values = new Map(chosen.map((column) => [column.name, writtenText(table, column)]));
    return { ...withValues(table, columns, values), csvFile: table.csvFile };
  });
}

/**
 * The same rows with other columns. `values` has SQL for those that are new or changed, and the rest keep their
 * spellings. A record keeps only its keys.
 */
export function withValues(given: Table, columns: readonly Column[], values: ReadonlyMap<string, string>): Table {
  const table = withRecordKeys(given);
  const spellings = table.spellings?.filter(
    ({ name }) => !values.has(name) && columns.some((column) => column.name === name),
  );
  const metadata = { ...metadataOf(table), columns, spellings, definition: undefined };
  const list = selectList(storedColumns(metadata), (reference, { name }) => values.get(name) ?? reference);
  return { ...metadata, sql: `select ${list} from (${table.sql})`, count: table.count };
}

/** The table with a record. `texts` selects the JSON text of each row, in order. */
export function withRecord(table: Table, texts: string): Table {
  const [companion] = companionNames(table.columns, ["record"]) as [string];
  const metadata = { ...metadataOf(table), record: { companion, holds: "text" as const } };
  // With no rows, `texts` has no type.
  const typed = `select cast(text as VARCHAR) as ${quoteName(companion)} from (${texts}) as texts(text)`;
  const rows = `select ${selectList(storedColumns({ ...table, record: undefined }))} from (${table.sql})`;
  return { ...metadata, sql: `select * from (${rows}) positional join (${typed})`, count: table.count };
}

/** The table with a record that says only which keys each row has, for a step that changes values. */
export function withRecordKeys(table: Table): Table {
  if (table.record?.holds !== "text") return table;
  const companion = quoteName(table.record.companion);
  return {
    ...metadataOf(table),
    record: { ...table.record, holds: "keys" },
    sql: `select * replace (json_keys(${companion}) as ${companion}) from (${table.sql})`,
    count: table.count,
  };
}

/** SQL for a column or a companion as it is staged. A spelling is left NULL where the value's own text will do. */
export function stagedValue({ columns, spellings }: Table, { name }: Column): string {
  const spelling = spellings?.find(({ companion, local }) => companion === name && !local);
  const column = spelling && columns.find((one) => one.name === spelling.name);
  return column ? `nullif(${quoteName(name)}, ${spelledText(quoteName(column.name), column)})` : quoteName(name);
}
