import { excerpt } from "../common/wording.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { type DeclaredType, parseSchemaType, type Schema } from "../graph/schema.ts";
import { quoteName } from "../staging/quote.ts";
import { readColumns } from "../staging/read-rows.ts";
import { spelledText, withRecordKeys } from "../staging/source-text.ts";
import { metadataOf, storedColumns, stringsIf, type Table } from "../staging/table.ts";
import { type Conversion, convert } from "../types/convert.ts";
import { isNumeric } from "../types/logical.ts";
import type { FormatContext } from "./contract.ts";
import { type CheckedField, fitting, proving, withTests } from "./proof.ts";
import { type Fault, type RowPlace, refuseFaults } from "./refuse.ts";

/** Goes through the files again, and gives the place of every row in order. It is only needed to report a bad one. */
export type Places = () => AsyncIterable<Iterable<RowPlace>>;

export function declaredType(schema: Schema | undefined, name: string): DeclaredType | undefined {
  return schema && Object.hasOwn(schema, name) ? parseSchemaType(schema[name]!) : undefined;
}

export function declaredField(
  name: string,
  declared: DeclaredType,
  raw: string,
  { value, exact }: Conversion,
): CheckedField {
  const { type, required, form } = declared;
  const fits = (converted: string): string =>
    [exact, required && `${converted} is not null`].filter(Boolean).join(" and ");
  return {
    column: { name, type, required, ...(form && { form }) },
    raw,
    value,
    fits: exact || required ? fits : undefined,
  };
}

function describeMisfit({ column }: CheckedField, raw: string | null, schema: Schema): Pick<Fault, "reason" | "hint"> {
  const declared = schema[column.name]!;
  if (raw === null)
    return { reason: `column "${column.name}" has no value`, hint: `Declare it as "${declared}?" to allow that.` };
  const isDate = /^(DATE|TIMESTAMP)/.test(column.type);
  return {
    reason: `column "${column.name}" holds ${excerpt(raw)}, which does not fit ${declared.replace("?", "")}`,
    hint: isDate
      ? "In a CSV file, `dateFormat` says how dates are spelled."
      : isNumeric(column.type) && /\d[.,]\d/.test(raw)
        ? "In a CSV file, `decimal` sets the decimal mark."
        : undefined,
  };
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
