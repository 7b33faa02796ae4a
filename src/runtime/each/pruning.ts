import { KirkeError } from "../../common/error.ts";
import { isIndexKey } from "../../common/key-order.ts";
import { quoteName } from "../../common/quote.ts";
import { thresholds } from "../../common/thresholds.ts";
import { skip } from "../../graph/context.ts";
import { type RowUse, rowUse } from "../../planner/columns-used.ts";
import { decoderFor } from "../../staging/decode.ts";
import { type Column, rowsFrom, type StagedTable, traitsOf } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import { uniqueNames } from "../../types/names.ts";
import { inputResult, type Job } from "../job.ts";
import type { Result } from "../result.ts";
import { type EachSpec, eachResult, runEach } from "./each.ts";

/** True in each row that the function gets. A skipped row goes to the output without it, to line up with the input. */
const KEPT = "kirke kept";

/** The columns that a function must be given. Undefined if leaving out the others could change what it gives. */
function seenColumns({ columns }: StagedTable, { names, passes }: RowUse): Column[] | undefined {
  const keys = [...new Set([...columns.map(({ name, key }) => key ?? name), ...names])];
  // JavaScript moves an integer key, and a table renames a key that differs from another only in its case.
  if (keys.some(isIndexKey) || uniqueNames([...keys, KEPT]).some((name, at) => name !== (keys[at] ?? KEPT))) return;
  // Other types come back from JavaScript equal but not identical, as the JSON `2.50` does.
  const seen = columns.filter((column) => names.has(column.name) || (passes && !decoderFor(column).reusable));
  return seen.length < columns.length ? seen : undefined;
}

/** The input's columns that the function never saw, beside the ones that it gave for the same rows. */
function rejoined(input: StagedTable, seen: readonly Column[], output: StagedTable, { taken }: RowUse): StagedTable {
  const given = new Map(output.columns.map((column) => [column.name, column]));
  const inherited = input.columns
    .filter(({ name }) => !taken.has(name))
    .map((column) =>
      seen.includes(column) ? given.get(column.name)! : { name: column.name, type: column.type, ...traitsOf(column) },
    );
  const columns = [...new Set([...inherited, ...output.columns])];
  const list = columns.map(({ name }) => `${given.has(name) ? "given" : "unseen"}.${quoteName(name)}`);
  const sql = `select ${list.join(", ")} from (${input.sql}) unseen positional join (${output.sql}) given`;
  return { columns, sql, count: output.count };
}

/** Runs a function that may skip rows so that it gives one for each. */
function inStep(spec: EachSpec): EachSpec {
  return {
    ...spec,
    run(row, context) {
      const item = spec.run(row, context);
      if (item === skip) return {};
      if ((item as Record<string, unknown> | undefined)?.[KEPT]) return item;
      throw new KirkeError("task", "the function returned a `skip` that is not Kirke's", {
        hint: 'Import it from "kirke", or give that variable another name.',
      });
    },
  };
}

async function runPruned(job: Job, spec: EachSpec, input: StagedTable, seen: Column[], use: RowUse): Promise<Result> {
  const { staging } = job.context;
  if (!use.passes || !use.skips) {
    const output = await runEach({ ...job, items: { ...input, columns: seen } }, spec);
    return eachResult(job, spec, use.passes ? rejoined(input, seen, output, use) : output);
  }
  const columns = [...seen, { name: KEPT, type: "BOOLEAN" }];
  const items = { columns, sql: `select *, true as ${quoteName(KEPT)} from (${input.sql})`, count: input.count };
  const output = await runEach({ ...job, items }, inStep(spec));
  if (!output.columns.some(({ name }) => name === KEPT)) return { kind: "table", table: emptyTable() };
  const count = await staging.run(`select count(*) from (${output.sql}) where ${quoteName(KEPT)}`);
  const { table } = await eachResult(job, spec, rejoined(input, seen, output, use));
  const metadata = { ...table, columns: table.columns.filter(({ name }) => name !== KEPT) };
  return { kind: "table", table: { ...rowsFrom(metadata, `(${table.sql}) where ${quoteName(KEPT)}`), count } };
}

/** Runs an `each`, and leaves in DuckDB the columns of a large table that its function provably never looks at. */
export async function runNarrowly(job: Job, spec: EachSpec): Promise<Result> {
  const input = job.step.prune?.take && !job.feed && !job.share ? inputResult(job, spec.input) : undefined;
  const table = input?.kind === "table" && !input.table.scalar ? input.table : undefined;
  if (table && table.count > 0 && table.count * table.columns.length >= thresholds.prunedCells) {
    // A wrapper's own `toString` may give the source of the function inside it.
    const use = await rowUse(Function.prototype.toString.call(spec.run));
    const seen = use && seenColumns(table, use);
    if (seen) return runPruned(job, spec, table, seen, use);
  }
  const output = await runEach(job, spec);
  // The parts of a split `each` are put together first.
  return job.share ? { kind: "table", table: output } : eachResult(job, spec, output);
}
