import { KirkeError } from "../../common/error.ts";
import { connectorFor } from "../../connectors/location.ts";
import type { Source } from "../../formats/contract.ts";
import type { Rows } from "../../graph/context.ts";
import type { CopyOptions } from "../../graph/io-options.ts";
import { Task } from "../../graph/task.ts";
import type { CopySides } from "../../planner/copy-sides.ts";
import { userError } from "../failure.ts";
import type { Job } from "../job.ts";
import { type Result, sourceOf } from "../result.ts";
import { commit } from "./commit.ts";

export async function copyWholeDatabase(job: Job, { from, to, source, target }: CopySides): Promise<Result> {
  const { context } = job;
  const options = context.options as CopyOptions;
  const unusable =
    (options.once === undefined ? undefined : "once") ??
    (Object.values(options.triggers ?? {})
      .flat()
      .some((trigger) => trigger?.kind === "validator")
      ? "a validator"
      : undefined);
  if (unusable)
    throw new KirkeError("usage", `${unusable} applies to one table, not to a whole database`, {
      hint: "Name a `table`, or reshape one through `tables`.",
    });
  const { copyDatabase } = await import("../../connectors/sql/copy/copy-database.ts");
  const reshape = async (table: string, rows: Source): Promise<Source> => {
    const raw = new Task<Rows>({ kind: "run", needs: {}, run() {} }, { id: `${context.node.name}.${table}` });
    const staged: Result = { kind: "table", table: await context.staging.stage(await rows.table()) };
    const shaped = await (async () => (options.tables![table] as (rows: Task<Rows>) => unknown)(raw))().catch((error) =>
      Promise.reject(userError(error)),
    );
    if (!(shaped instanceof Task)) throw new KirkeError("usage", `tables.${table} must return a task`);
    const result = await job.waiting(context.run.call(shaped, context.node, undefined, new Map([[raw, staged]])));
    if (result.kind === "skipped")
      throw new KirkeError("task", `the task for tables.${table} was skipped, so the table has no rows to copy`);
    return sourceOf(result, context.staging);
  };
  context.run.uses({ task: context.node.name, use: "read", location: from, options: source });
  return commit(job, {
    connector: await connectorFor(to),
    location: to,
    options: target,
    accumulates: target.mode === "append",
    apply: (io) =>
      copyDatabase(from, to, { include: options.include, source, target, tables: options.tables }, io, {
        reshape,
        fetchTable: job.fetchTable,
      }),
  });
}
