import { quoteName } from "../../../../../common/quote.ts";
import { counted } from "../../../../../common/wording.ts";
import { companionNames } from "../../../../../staging/source-text.ts";
import { type Column, selectList, storedColumns, type Table } from "../../../../../staging/table.ts";
import { textOf } from "../../../../../types/text.ts";
import type { ConnectorContext } from "../../../../connector.ts";
import { isDated, standardParser } from "../../../read/printed.ts";
import { type KeyedColumn, refuseRows } from "../../../read/unreadable.ts";
import { logicalColumn } from "../../../schema/model.ts";
import { namesOf } from "../../../schema/names.ts";

// MySQL can store dates that are none: the zero date 0000-00-00, and others such as 2020-00-15. A column that has one
// is read as text at first.

const dateOf = (column: Column): string => standardParser.parse(quoteName(column.name), column.origin!.holds).value;
const isZero = ({ name }: Column): string => `regexp_full_match(${quoteName(name)}, '0000-00-00[ 0:.]*')`;
const isInvalid = (column: Column): string => `((${dateOf(column)} is null and not ${isZero(column)}) is true)`;

async function refuseInvalid(io: ConnectorContext, table: Table, dates: Column[], keyed: KeyedColumn[]): Promise<void> {
  const first = dates.map((column) => `when ${isInvalid(column)} then '${table.columns.indexOf(column)}'`).join(" ");
  const texts = selectList(table.columns, (value, { type }) => textOf(value, type));
  const refused = io.staging.tableName();
  const count = await io.staging.run(`create table ${refused} as
    from (select case ${first} end as kirke_place, (row_number() over ())::VARCHAR, ${texts} from (${table.sql}))
    where kirke_place is not null ${io.reject ? "" : "limit 1"}`);
  for (let offset = 0; offset < count; offset += 10_000) {
    const page = await io.staging.texts(`from ${refused} where rowid >= ${offset} and rowid < ${offset + 10_000}`);
    const rows = page.map(([place, row, ...values]) => {
      const at = Number(place);
      return { row: Number(row), values, at, reason: `${values[at]} is not a date` };
    });
    await refuseRows(io, keyed, rows, "Mend it in MySQL, or read it as text with a query that casts it to CHAR.");
  }
}

/**
 * A proven table with its columns of dates as dates. A zero date is NULL, and a companion column keeps it for a MySQL
 * target. A row with any other invalid date is refused. `about` names the rows in messages.
 */
export async function withValidDates(
  io: ConnectorContext,
  table: Table,
  keyed: KeyedColumn[],
  about: string,
): Promise<Table> {
  const dates = table.columns.filter((column) => column.origin!.printed && isDated(column.origin!.holds));
  if (dates.length === 0) return table;
  await refuseInvalid(io, table, dates, keyed);
  const valid = `(${table.sql}) where not (${dates.map(isInvalid).join(" or ")})`;
  const counts = dates.map((column) => `(count(*) filter (${isZero(column)}))::VARCHAR`);
  for (const [at, zeros] of (await io.staging.texts(`select ${counts} from ${valid}`))[0]!.entries()) {
    const what = `${counted(Number(zeros), "zero date")} in "${dates[at]!.name}"`;
    if (zeros !== "0") io.notice(`${about}: ${what} became NULL, except in a copy to a MySQL column of that type`);
  }
  const companions = companionNames(table.columns, namesOf(dates));
  const spellings = dates.map(({ name }, at) => ({ name, companion: companions[at]!, stored: true }));
  const values = selectList(storedColumns(table), (value, column) => (dates.includes(column) ? dateOf(column) : value));
  const texts = spellings.map(({ name, companion }) => `${quoteName(name)} as ${quoteName(companion)}`);
  const typed = (column: Column): Column =>
    logicalColumn({ name: column.name, type: { ...column.origin!, printed: undefined } });
  return {
    columns: table.columns.map((column) => (dates.includes(column) ? typed(column) : column)),
    spellings: [...(table.spellings ?? []), ...spellings],
    sql: `select ${values}, ${texts} from ${valid}`,
  };
}
