import { quoteName } from "../staging/quote.ts";
import { type Column, selectList } from "../staging/table.ts";

/** A column that is computed from raw values, each of which may disprove it. */
export interface CheckedField {
  column: Column;
  /** SQL for the raw value as text. */
  raw: string;
  /** SQL for the value. It never throws. */
  value: string;
  /** SQL that is true, and never NULL, where the raw value is what `value` says. It is given a name for that value. */
  fits?(value: string): string;
}

const valueName = (index: number): string => `kirke_v${index}`;

/** The rows of `from` with each field's value beside them, and the test of each field over those. */
export function withTests(
  from: string,
  fields: readonly CheckedField[],
): { from: string; tests: (string | undefined)[] } {
  const values = fields.map(({ value }, index) => `, ${value} as ${valueName(index)}`);
  return {
    from: `(select *${values.join("")} from ${from})`,
    tests: fields.map(({ fits }, index) => fits?.(valueName(index))),
  };
}

function fieldList(fields: readonly CheckedField[], wrap: (value: string) => string): string {
  const list = fields.map(({ column }, index) => `${wrap(valueName(index))} as ${quoteName(column.name)}`);
  return list.join(", ") || selectList([]);
}

/** A query for the fields whose scan fails on the first row that does not fit, or that `also` is false for. */
export function proving(source: string, fields: readonly CheckedField[], also?: string): string {
  const { from, tests } = withTests(source, fields);
  const all = [also, ...tests].filter(Boolean).join(" and ");
  if (!all) return fitting(source, fields);
  // A plain filter would not do: DuckDB runs a consumer's filters first, and they could drop the row that disproves a
  // type. No filter moves below a volatile expression that it refers to, so every column is made to refer to this one.
  const proof = `case when ${all} then true else error('a row does not fit the types of the rows before it') end`;
  const list = fieldList(fields, (value) => `case when kirke_ok then ${value} end`);
  return `select ${list} from (select *, ${proof} as kirke_ok from ${from}) where kirke_ok`;
}

/** A query for the fields of the rows that fit. */
export function fitting(source: string, fields: readonly CheckedField[]): string {
  const { from, tests } = withTests(source, fields);
  return `select ${fieldList(fields, String)} from ${from} where ${tests.filter(Boolean).join(" and ") || "true"}`;
}
