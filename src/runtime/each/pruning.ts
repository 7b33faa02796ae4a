import { isIndexKey } from "../../common/key-order.ts";
import { thresholds } from "../../common/thresholds.ts";
import { skip } from "../../graph/context.ts";
import { isEffect } from "../../graph/task.ts";
import { type RowUse, rowUse } from "../../planner/columns-used.ts";
import { quoteName } from "../../staging/quote.ts";
import type { Staging } from "../../staging/staging.ts";
import { type Column, selectList } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { uniqueNames } from "../../types/names.ts";
import { inputResult, type Job } from "../job.ts";
import type { Result } from "../result.ts";
import type { StagedTable } from "../rows.ts";
import { type EachSpec, runEach } from "./each.ts";

/** Stands in the output for a row that was skipped, so that the output lines up with the input. */
const SKIPPED = "kirke skipped";
const placeholder = { [SKIPPED]: true };

/** The input's columns that the function never saw, beside the ones that it gave for the same rows. */
async function rejoined(
  staging: Staging,
  input: StagedTable,
  output: StagedTable,
  { names, taken }: RowUse,
): Promise<StagedTable> {
  const skips = output.columns.some(({ name }) => name === SKIPPED);
  const count = skips
    ? await staging.run(`select count(*) from (${output.sql}) where ${quoteName(SKIPPED)} is null`)
    : output.count;
  if (count === 0) return emptyTable();
  const given = new Map(output.columns.filter(({ name }) => name !== SKIPPED).map((column) => [column.name, column]));
  const inherited = input.columns.filter(({ name }) => !taken.has(name));
  const added = [...given.values()].filter(({ name }) => !inherited.some((column) => column.name === name));
  const picked = [...inherited, ...added].map((column): [string, Column] =>
    names.has(column.name) || added.includes(column)
      ? ["given", given.get(column.name)!]
      : ["unseen", { ...column, required: undefined }],
  );
  const unique = uniqueNames(picked.map(([, { name }]) => name));
  const list = picked.map(([side, { name }], at) => `${side}.${quoteName(name)} as ${quoteName(unique[at]!)}`);
  return {
    columns: picked.map(([, column], at) => ({ ...column, name: unique[at]! })),
    sql: `select ${list.join(", ")} from (${input.sql}) unseen positional join (${output.sql}) given${skips ? ` where given.${quoteName(SKIPPED)} is null` : ""}`,
    count,
  };
}

/**
 * Runs an `each` on whole rows. A spread loses the place of integer keys, so where the function's source shows what the
 * order is, the columns are put in it, as they are when it runs narrowly.
 */
async function runWhole(job: Job, spec: EachSpec): Promise<Result> {
  const result = await runEach(job, spec);
  if (spec.batch || result.kind !== "table" || !result.table.columns.some(({ name }) => isIndexKey(name)))
    return result;
  const input = job.feed ? undefined : (job.share?.input ?? inputResult(job, spec.input));
  const known = input?.kind === "table" ? input.table.columns : await job.feed?.columns();
  const use = known && (await rowUse(spec.run));
  if (!use?.passes) return result;
  const inherited = known!.map(({ name }) => name).filter((name) => !use.taken.has(name));
  const place = ({ name }: Column): number => (inherited.includes(name) ? inherited.indexOf(name) : inherited.length);
  const columns = result.table.columns.toSorted((a, b) => place(a) - place(b));
  return {
    ...result,
    table: { ...result.table, columns, sql: `select ${selectList(columns)} from (${result.table.sql})` },
  };
}

/** Runs an `each`, and leaves in DuckDB the columns of a large table that its function provably never looks at. */
export async function runNarrowly(job: Job, spec: EachSpec): Promise<Result> {
  const { node, options, staging } = job.context;
  const input = job.feed || job.share ? undefined : inputResult(job, spec.input);
  const table = input?.kind === "table" ? input.table : undefined;
  // A reject or a handler gets the whole row, and so does a consumer that is live.
  const seenWhole =
    spec.batch ||
    (options.onError ?? "fail") !== "fail" ||
    isEffect(node.task) ||
    job.outlets?.some(({ closed }) => !closed);
  if (!table || table.scalar || table.count * table.columns.length < thresholds.prunedCells || seenWhole)
    return runWhole(job, spec);
  const use = await rowUse(spec.run);
  const columns = table.columns.filter(({ name }) => use?.names.has(name));
  if (
    !use ||
    columns.length === table.columns.length ||
    uniqueNames([...use.names]).some((name) => !use.names.has(name))
  )
    return runWhole(job, spec);

  const narrow: Job = { ...job, items: { ...table, columns } };
  if (!use.passes) return runEach(narrow, spec);
  const { run } = spec;
  const result = await runEach(narrow, {
    ...spec,
    run(row, ctx) {
      const item = run(row, ctx);
      return item === skip ? placeholder : item;
    },
  });
  const output = (result as Extract<Result, { kind: "table" }>).table;
  return output.columns.length === 0 && output.count === 0
    ? result
    : { kind: "table", table: await rejoined(staging, table, output, use) };
}
