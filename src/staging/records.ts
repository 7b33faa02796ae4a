import { type Column, selectList, type Table, uniqueNames } from "./table.ts";

// A column cannot tell an absent key from null. So rows that differ in their keys also have their JSON text, the record.
// A step that filters or stores rows keeps it by working between `withRecordColumn` and `withoutRecordColumn`.

export interface RecordColumn extends Column {
  /** The record's values are the row's. If not, a step has converted or added some, and only its keys count. */
  exact: boolean;
}

export interface Records {
  /** The `sql` of the table that these belong to. A copy of it with other rows has no records. */
  of: string;
  column: RecordColumn;
  /** The table's `sql` with that one more column. */
  sql: string;
}

export const recordsOf = ({ records, sql }: Table): Records | undefined => (records?.of === sql ? records : undefined);

/** The table with records. `texts` selects them, in the order of the rows. */
export function withRecords<T extends Table>(table: T, texts: string): T {
  const name = uniqueNames([...table.columns.map(({ name }) => name), "kirke_record"]).at(-1)!;
  const column = { name, type: "VARCHAR", exact: true };
  // With no rows, `texts` has no type.
  const typed = `select cast(text as VARCHAR) as ${name} from (${texts}) as texts(text)`;
  const sql = `select ${selectList([...table.columns, column])} from (${table.sql}) positional join (${typed})`;
  return { ...table, records: { of: table.sql, column, sql } };
}

/** The table with its records, if it has any, as an ordinary column. `changes`: the next step changes values. */
export function withRecordColumn<T extends Table>(table: T, changes = false): T {
  const records = recordsOf(table);
  if (!records) return table;
  const { settle } = table;
  return {
    ...table,
    columns: [...table.columns, { ...records.column, exact: records.column.exact && !changes }],
    sql: records.sql,
    settle: settle && (async () => withRecordColumn(await settle(), changes)),
  };
}

export function withoutRecordColumn<T extends Table>(table: T): T {
  const column = table.columns.find((one): one is RecordColumn => "exact" in one);
  if (!column) return table;
  const { settle } = table;
  const columns = table.columns.filter((other) => other !== column);
  const sql = `select ${selectList(columns)} from (${table.sql})`;
  return {
    ...table,
    columns,
    sql,
    records: { of: sql, column, sql: table.sql },
    settle: settle && (async () => withoutRecordColumn(await settle())),
  };
}
