import { quoteName } from "../common/quote.ts";
import { excerpt } from "../common/wording.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { type DeclaredType, parseSchemaType, type Schema } from "../graph/schema.ts";
import { readColumns } from "../staging/read-rows.ts";
import { spelledText, withRecordKeys } from "../staging/source-text.ts";
import { aliased, type Column, metadataOf, storedColumns, stringsIf, type Table } from "../staging/table.ts";
import { type Conversion, convert } from "../types/convert.ts";
import { isNumeric } from "../types/logical.ts";
import type { FormatContext } from "./contract.ts";
import { type Fault, type RowPlace, refuseFaults } from "./refuse.ts";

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
  const columns = fields.map(({ column }) => column);
  return aliased([...fields.keys()].map(valueName).map(wrap), columns);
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

/** Goes through the files again, and gives the place of every row in order. It is only needed to report a bad one. */
export type Places = () => AsyncIterable<Iterable<RowPlace>>;

export function declaredType(schema: Schema | undefined, name: string): DeclaredType | undefined {
  return schema && Object.hasOwn(schema, name) ? parseSchemaType(schema[name]!) : undefined;
}

export function declaredField(name: string, declared: DeclaredType, raw: string, conversion: Conversion): CheckedField {
  const { type, required, form } = declared;
  const { value, exact } = conversion;
  const column = { name, type, required, ...(form && { form }) };
  if (!exact && !required) return { column, raw, value };
  return {
    column,
    raw,
    value,
    fits: (typed) => [exact, required && `${typed} is not null`].filter(Boolean).join(" and "),
  };
}

function describeMisfit({ column }: CheckedField, raw: string | null, schema: Schema): Pick<Fault, "reason" | "hint"> {
  const declared = schema[column.name]!;
  if (raw === null)
    return { reason: `column "${column.name}" has no value`, hint: `Declare it as "${declared}?" to allow that.` };
  const reason = `column "${column.name}" holds ${excerpt(raw)}, which does not fit ${declared.replace("?", "")}`;
  if (/^(DATE|TIMESTAMP)/.test(column.type))
    return { reason, hint: "In a CSV file, `dateFormat` says how dates are spelled." };
  const hasMark = isNumeric(column.type) && /\d[.,]\d/.test(raw);
  return { reason, hint: hasMark ? "In a CSV file, `decimal` sets the decimal mark." : undefined };
}

/** Refuses each row of `source` that does not fit the declared fields, naming its file, line and column. */
export async function refuseMisfits(
  source: string,
  fields: readonly CheckedField[],
  schema: Schema,
  places: Places,
  io: FormatContext,
): Promise<void> {
  const { from, tests } = withTests(`(select *, row_number() over () as kirke_row from ${source})`, fields);
  const cases = tests.flatMap((test, index) =>
    test ? `when not (${test}) then {field: ${index}, raw: ${fields[index]!.raw}}` : [],
  );
  if (cases.length === 0) return;
  const misfits = await io.staging.stage(
    await io.staging.select(`select kirke_row, misfit.field, misfit.raw
      from (select kirke_row, case ${cases.join(" ")} end as misfit from ${from})
      where misfit is not null order by kirke_row ${io.reject ? "" : "limit 1"}`),
  );
  if (misfits.count === 0) return;
  const batches = places()[Symbol.asyncIterator]();
  let batch: RowPlace[] = [];
  let before = 0;
  try {
    for await (const { columns } of readColumns(io.staging, misfits)) {
      const [rows, indexes, raws] = columns as [number[], number[], (string | null)[]];
      const faults: Fault[] = [];
      for (const [at, row] of rows.entries()) {
        while (row > before + batch.length) {
          before += batch.length;
          batch = [...(await batches.next()).value];
        }
        const field = fields[indexes[at]!]!;
        const place = batch[row - before - 1]!;
        faults.push({ ...place, ...describeMisfit(field, raws[at]!, schema), column: field.column.name, row });
      }
      await refuseFaults(faults, io);
    }
  } finally {
    await batches.return?.();
  }
}

/**
 * A table of typed values with its declared columns converted. A column that it lacks is left to the engine. In a `flat`
 * format, which has no nested values, text that is declared as JSON is parsed rather than taken for a JSON string.
 */
export function withSchema(
  given: Table,
  { schema }: ReadOptions,
  places: Places,
  io: FormatContext,
  flat = false,
): Table {
  if (!schema) return given;
  const table = withRecordKeys(given);
  const fields = storedColumns(table).map((column): CheckedField => {
    const reference = quoteName(column.name);
    const raw = spelledText(reference, column);
    const declared = declaredType(schema, column.name);
    if (!declared) return { column, raw, value: reference };
    const conversion =
      declared.type === "VARCHAR"
        ? { value: raw }
        : convert(reference, column.type, declared.type, declared.type === "JSON" && !flat ? "same" : "declared");
    const field = declaredField(column.name, declared, raw, conversion);
    return flat ? field : { ...field, column: { ...field.column, ...stringsIf(declared.type) } };
  });
  const metadata = { ...metadataOf(table), columns: fields.slice(0, table.columns.length).map(({ column }) => column) };
  const source = `(${table.sql})`;
  const prove = async (): Promise<Table> => {
    if (given.prove) return withSchema(await io.staging.stage(given), { schema }, places, io, flat);
    await refuseMisfits(source, fields, schema, places, io);
    return { ...metadata, sql: fitting(source, fields) };
  };
  return { ...metadata, sql: proving(source, fields), prove };
}
