import { KirkeError } from "../../common/error.ts";
import { quoteText } from "../../common/quote.ts";
import { readRows } from "../../staging/read-rows.ts";
import { rowJson } from "../../staging/row-json.ts";
import type { Staging } from "../../staging/staging.ts";
import { numbered, type Reject, ROW_NUMBER, rowsFrom, type StagedTable, type Table } from "../../staging/table.ts";
import { stageItems } from "../../staging/table-writer.ts";
import { unionByName } from "../../staging/union.ts";
import { jsonOf } from "../../types/text.ts";
import { carriedRejects } from "../incremental/carried-rejects.ts";
import type { Job } from "../job.ts";
import { rejectRows } from "../tasks/context.ts";

/** Something that every row must pass. */
export interface RowCheck {
  /** SQL that is true for a row that passes, and never NULL. */
  holds: string;
  /** SQL for the reason why a row does not. */
  reason: string;
  column?: string;
}

/** How to find the rows of a table that fail, and the table without them. */
export interface RowValidator {
  /** In order, with 1-based row numbers. With `firstOnly`, one is enough. */
  failures(firstOnly: boolean): AsyncIterable<Reject[]> | Iterable<Reject[]>;
  /** Called after `failures`. */
  passing(): Promise<Table> | Table;
}

/** SQL for a value as it is shown in a message. */
export const shown = (reference: string, type: string): string =>
  `coalesce(left(${jsonOf(reference, type)}, 80), 'null')`;

export function sqlValidator(staging: Staging, table: Table, checks: readonly RowCheck[]): RowValidator {
  const all = checks.map(({ holds }) => `(${holds})`).join(" and ") || "true";
  const first = (pick: (check: RowCheck) => string): string =>
    `case ${checks.map((check) => `when not (${check.holds}) then ${pick(check)}`).join(" ")} end`;
  return {
    async *failures(firstOnly) {
      // Numbering the rows takes one thread, so it is left until there is something to find.
      if (checks.length === 0 || !(await staging.exists(`(${table.sql}) where not (${all})`))) return;
      const found =
        await staging.select(`select ${first(({ reason }) => reason)} as reason, ${rowJson(table)} as item, ${ROW_NUMBER} as line,
        cast(${first(({ column }) => (column === undefined ? "null" : quoteText(column)))} as VARCHAR) as "column"
        from ${numbered(table)} where not (${all})${firstOnly ? " limit 1" : ""}`);
      for await (const { rows } of readRows<Reject>(staging, found))
        yield rows.map((row) => ({ ...row, column: row.column ?? undefined }));
    },
    passing: () => rowsFrom(table, `(${table.sql}) where ${all}`),
  };
}

export function refusal({ reason, line, column }: Reject): KirkeError {
  return new KirkeError("data", reason, {
    row: line,
    column,
    hint: 'Mend the row, or set such rows aside with onError: "skip".',
  });
}

export interface ValidationOptions {
  skips: boolean;
  /** The input that the table is, or the task itself, and a name for this check among the task's others. */
  subject: unknown;
  step: string;
}

/** Throws for the first row that fails or, with `skips`, gives the table less those rows, which become rejects. */
export async function validateRows(
  job: Job,
  given: StagedTable,
  validatorFor: (table: StagedTable) => RowValidator,
  { skips, subject, step }: ValidationOptions,
): Promise<StagedTable> {
  const { staging, rejects } = job.context;
  const carried = skips ? await carriedRejects(job, subject, step) : undefined;
  const table = carried?.items.length
    ? await unionByName(staging, [await stageItems(staging, [carried.items], given.columns), given])
    : given;
  const validator = validatorFor(table);
  let failed = 0;
  for await (const failures of validator.failures(!skips)) {
    if (!skips) throw refusal(failures[0]!);
    failed += failures.length;
    carried?.keep(failures);
    await rejectRows(job, failures);
  }
  if (given.count > 0) rejects.refuseAll(table.count, failed);
  return failed === 0 ? table : { ...(await validator.passing()), count: table.count - failed };
}
