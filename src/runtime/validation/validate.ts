import { isRule, type Rule, type StandardSchema, type Validator } from "../../graph/trigger.ts";
import { readRows } from "../../staging/read-rows.ts";
import type { Staging } from "../../staging/staging.ts";
import { numbered, type Reject, ROW_NUMBER, rowsFrom, type StagedTable, type Table } from "../../staging/table.ts";
import { blame, userError } from "../failure.ts";
import { type Job, resolved } from "../job.ts";
import { type Result, stagedTableOf } from "../result.ts";
import { itemText, rejectRows } from "../tasks/context.ts";
import { ruleCheck } from "./rule.ts";
import { type RowValidator, refusal, sqlValidator, validateRows } from "./validate-rows.ts";

type Verdict = Pick<Reject, "reason" | "column"> | undefined;
type Code = Exclude<Validator["rule"], Rule>;

function verdictOf(answer: unknown, standard: boolean): Verdict {
  if (!standard)
    return answer === true || answer === undefined
      ? undefined
      : { reason: typeof answer === "string" && answer ? answer : "the validator refused the row" };
  const issues = (answer as Awaited<ReturnType<StandardSchema["~standard"]["validate"]>>).issues?.map(
    ({ message, path = [] }) => ({
      message,
      path: path.map((step) => String(typeof step === "object" ? (step as { key: unknown }).key : step)).join("."),
    }),
  );
  return (
    issues && {
      reason: issues.map(({ message, path }) => (path ? `${path}: ${message}` : message)).join("; "),
      column: issues[0]?.path || undefined,
    }
  );
}

async function* codeFailures(
  code: Code,
  batches: AsyncIterable<{ rows: unknown[] }> | Iterable<{ rows: unknown[] }>,
  firstOnly: boolean,
): AsyncGenerator<Reject[]> {
  const standard = "~standard" in code;
  let line = 0;
  for await (const { rows } of batches) {
    const failures: Reject[] = [];
    for (const row of rows) {
      line++;
      let verdict: Verdict;
      try {
        const answer = standard ? code["~standard"].validate(row) : code(row);
        verdict = verdictOf(answer instanceof Promise ? await answer : answer, standard);
      } catch (error) {
        if (firstOnly) throw userError(error, { row: line });
        verdict = { reason: userError(error).message };
      }
      if (verdict) failures.push({ ...verdict, item: itemText(row), line });
      if (verdict && firstOnly) break;
    }
    if (failures.length > 0) yield failures;
  }
}

function codeValidator(staging: Staging, table: StagedTable, code: Code): RowValidator {
  const lines: number[] = [];
  return {
    async *failures(firstOnly) {
      for await (const failures of codeFailures(code, readRows(staging, table), firstOnly)) {
        for (const { line } of failures) lines.push(line!);
        yield failures;
      }
    },
    passing() {
      const others = `${ROW_NUMBER} not in (select unnest(${staging.bind(lines)}))`;
      return staging.stage(rowsFrom(table, `${numbered(table)} where ${others} order by ${ROW_NUMBER}`));
    },
  };
}

/** The same rows, with the rule checked by whatever scans them. Should it fail, `prove` finds the row. */
function checkedInPassing(
  job: Job,
  table: Table,
  rule: Rule,
  check: (table: StagedTable) => Promise<StagedTable>,
): Table {
  const { staging, node } = job.context;
  const { holds } = ruleCheck(staging, table, rule);
  return {
    ...rowsFrom(table, `(${table.sql}) where case when ${holds} then true else error('a row fails its validator') end`),
    csvFile: table.csvFile,
    prove: async () => check(await staging.stage(table)).catch((error) => Promise.reject(blame(error, node))),
  };
}

/** Checks a result. With `skips` it gives what passed, and a single value that did not skips the task. */
export async function validate(
  job: Job,
  validator: Validator,
  result: Result,
  subject: unknown,
  step: string,
): Promise<Result> {
  const { staging, rejects } = job.context;
  const { skips } = validator;
  const rule = isRule(validator.rule) ? (resolved(job, validator.rule) as Rule) : validator.rule;
  const validatorFor = (table: StagedTable): RowValidator =>
    isRule(rule)
      ? sqlValidator(staging, table, table.count === 0 ? [] : [ruleCheck(staging, table, rule)])
      : codeValidator(staging, table, rule);
  const check = (table: StagedTable): Promise<StagedTable> =>
    validateRows(job, table, validatorFor, { skips, subject, step });
  if (result.kind === "lazy" && isRule(rule) && !skips) {
    const table = await result.source.table();
    if (table.columns.length === 0) return { kind: "table", table: await check(await staging.stage(table)) };
    const checked = checkedInPassing(job, table, rule, check);
    return { kind: "lazy", source: { table: async () => checked }, incremental: result.incremental };
  }
  if (result.kind !== "value")
    return { ...result, kind: "table", table: await check(await stagedTableOf(result, staging)) };

  const items = Array.isArray(result.value) ? result.value : [result.value];
  const failures = isRule(rule)
    ? validatorFor(await stagedTableOf(result, staging)).failures(!skips)
    : codeFailures(rule, [{ rows: items }], !skips);
  const failed = new Set<number>();
  for await (const batch of failures) {
    if (!skips) throw refusal({ ...batch[0]!, line: items === result.value ? batch[0]!.line : undefined });
    for (const { line } of batch) failed.add(line! - 1);
    await rejectRows(job, batch);
  }
  if (items !== result.value) return failed.size > 0 ? { kind: "skipped" } : result;
  rejects.refuseAll(items.length, failed.size);
  return { ...result, value: items.filter((_, index) => !failed.has(index)) };
}
