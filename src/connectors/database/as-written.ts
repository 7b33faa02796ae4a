import { quoteName, quotePath, quoteText } from "../../staging/quote.ts";
import type { Column, Table } from "../../staging/table.ts";
import { typeInfo } from "../../staging/types.ts";
import type { Route } from "./fit.ts";

const RESPELLED = ["decimal", "float", "boolean", "timestamp", "time"];

/** The columns that a text column would get in another spelling than a file has: `1.1` and `1.10` would both be `1.10`. */
export function respelled(routes: readonly Route[]): Column[] {
  return routes
    .filter(({ column, target, fitted }) => {
      const text = target.type.holds === "VARCHAR" && !target.type.numeral && fitted.type === "VARCHAR";
      return text && RESPELLED.includes(typeInfo(column.type).kind);
    })
    .map(({ column }) => column);
}

/** A proven table that has `verbatim`, with these columns as the file's own text. */
export function asWritten(table: Table, wanted: readonly Column[]): Table {
  const { path, delimiter, header } = table.verbatim!;
  const file = `read_csv(${quotePath(path)}, auto_detect = false, columns = {${table.columns.map((_, at) => `c${at}: 'VARCHAR'`)}},
    delim = ${quoteText(delimiter)}, header = ${header}, quote = '"', escape = '"', compression = 'none', hive_partitioning = false)`;
  const list = table.columns.map(
    (column, at) =>
      `${wanted.includes(column) ? `f.c${at}` : `t.${quoteName(column.name)}`} as ${quoteName(column.name)}`,
  );
  return {
    columns: table.columns.map((column) => (wanted.includes(column) ? { name: column.name, type: "VARCHAR" } : column)),
    sql: `select ${list} from (${table.sql}) t positional join ${file} f`,
    count: table.count,
  };
}
