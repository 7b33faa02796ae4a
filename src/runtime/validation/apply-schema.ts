import { KirkeError } from "../../common/error.ts";
import { restoreKeyOrder } from "../../common/key-order.ts";
import { quoteName, quoteText } from "../../common/quote.ts";
import { suggest } from "../../common/suggest.ts";
import type { Schema } from "../../graph/schema.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import { withValues } from "../../staging/source-text.ts";
import type { Column, Table } from "../../staging/table.ts";
import { convert } from "../../types/convert.ts";
import type { Job } from "../job.ts";
import { asTable, type Result } from "../result.ts";
import { schemaColumns } from "./schema.ts";
import { type RowCheck, type RowValidator, shown, sqlValidator, validateRows } from "./validate-rows.ts";

/** A reader that was given the schema has already converted and checked these columns. */
function conforms({ columns }: Table, declared: readonly Column[]): boolean {
  return declared.every(({ name, type, required, form }) =>
    columns.some(
      (column) =>
        column.name === name && column.type === type && !column.required === !required && column.form === form,
    ),
  );
}

function checksFor(table: Table, declared: readonly Column[], schema: Schema): RowCheck[] {
  return declared.flatMap(({ name, type, required }) => {
    const own = table.columns.find((column) => column.name === name);
    const reference = quoteName(name);
    const { value, exact } = own ? convert(reference, own.type, type, "declared") : { value: "null", exact: undefined };
    const fits = exact && {
      holds: exact,
      reason: `${quoteText(`${name} is not of type ${schema[name]!.replace("?", "")}: `)} || ${shown(reference, own!.type)}`,
      column: name,
    };
    const present = required && {
      holds: `${value} is not null`,
      reason: quoteText(`${name} is required, but has no value`),
      column: name,
    };
    return [fits, present].filter((check) => typeof check === "object");
  });
}

/** Gives the declared columns their types, and checks every row. Other columns are kept as they are. */
export async function applySchema(job: Job, result: Result, schema: Schema, subject: unknown): Promise<Result> {
  const { staging, options } = job.context;
  const declared = schemaColumns(schema);
  const given = await asTable(
    result.kind === "value" ? { ...result, like: [...(result.like ?? []), ...declared] } : result,
    staging,
  );
  const { incremental } = result;
  if (result.kind === "lazy" && conforms(given, declared))
    return { kind: "lazy", source: { table: async () => given }, incremental };
  const staged = await staging.stage(given);
  if (conforms(staged, declared)) return { kind: "table", table: staged, incremental };
  const names = staged.columns.map(({ name }) => name);
  const { skips } = errorPolicy(options);
  for (const { name, required } of declared) {
    const otherCase = names.some((other) => other !== name && other.toLowerCase() === name.toLowerCase());
    if (otherCase || (required && !skips && staged.count > 0 && !names.includes(name))) {
      throw new KirkeError("data", `the schema has the column "${name}", but the rows do not`, {
        column: name,
        hint: suggest(name, names),
      });
    }
  }
  const validatorFor = (table: Table): RowValidator => sqlValidator(staging, table, checksFor(table, declared, schema));
  const passed = await validateRows(job, staged, validatorFor, { skips, subject, step: "schema" });
  const own = new Map(passed.columns.map((column) => [column.name, column]));
  const all = new Map(declared.map((column) => [column.name, column]));
  for (const column of passed.columns) {
    const typed = all.get(column.name);
    if (!typed) all.set(column.name, column);
    else if (column.type === typed.type) all.set(column.name, { ...typed, text: column.text });
  }
  const columns = restoreKeyOrder([...all.keys()], [...own.keys()]).map((name) => all.get(name)!);
  const values = declared.map(({ name, type }): [string, string] => [
    name,
    own.has(name) ? convert(quoteName(name), own.get(name)!.type, type, "declared").value : `cast(null as ${type})`,
  ]);
  const scalar = passed.scalar && columns.length === 1;
  const table = { ...withValues(passed, columns, new Map(values)), scalar, count: passed.count };
  return { kind: "table", table, incremental };
}
