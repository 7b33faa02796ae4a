import { quoteName, quoteText } from "../common/quote.ts";
import { typeInfo } from "../types/logical.ts";
import { jsonOf } from "../types/text.ts";
import { spelledText } from "./source-text.ts";
import type { Column, TableMetadata } from "./table.ts";

function valueJson(column: Column): string {
  const reference = quoteName(column.name);
  const json = jsonOf(reference, column.type);
  if (column.notation !== "unpadded") return `coalesce(${json}, 'null')`;
  const spelled = spelledText(reference, column);
  const isFloat = typeInfo(column.type).kind === "float";
  return `coalesce(${isFloat ? `case when isfinite(${reference}) then ${spelled} else ${json} end` : spelled}, 'null')`;
}

const keyOf = ({ name, key }: Column): string => key ?? name;

/** The two arguments of `concat` that make a member of an object. */
const member = (column: Column, before = ""): string =>
  `${quoteText(`${before}${JSON.stringify(keyOf(column))}:`)}, ${valueJson(column)}`;

/** SQL for a row with all of its columns, as one line of exact JSON. Select it from `(table.sql)`. */
export function rowJson({ columns, scalar }: TableMetadata): string {
  if (columns.length === 0) return "'{}'";
  if (scalar) return valueJson(columns[0]!);
  return `concat(${columns.map((column, index) => member(column, index ? "," : "{"))}, '}')`;
}

/** As `rowJson`, where a row with a record has that one's keys in their order, and then any other that has a value. */
export function recordJson(table: TableMetadata): string {
  const { columns, record } = table;
  if (!record || columns.length === 0) return rowJson(table);
  const own = quoteName(record.companion);
  if (record.holds === "text") {
    const unindented = String.raw`regexp_replace(${own}, '("(?:[^"\\]|\\.)*")|\s+', '\1', 'g')`;
    return `case when contains(${own}, chr(10)) or contains(${own}, chr(13)) then ${unindented} else ${own} end`;
  }
  const keys = columns.map((column) => quoteText(keyOf(column)));
  const present = columns.map(({ name }, at) => `if(${quoteName(name)} is null, null, ${keys[at]})`);
  const added = `list_filter([${present}], lambda k: k is not null and not list_contains(${own}, k))`;
  const places = `list_filter(list_transform(list_concat(${own}, ${added}), lambda k: list_position([${keys}], k)), lambda n: n > 0)`;
  const members = `list_select([${columns.map((column) => `concat(${member(column)})`)}], ${places})`;
  return `case when ${own} is null then ${rowJson(table)} else concat('{', array_to_string(${members}, ','), '}') end`;
}
