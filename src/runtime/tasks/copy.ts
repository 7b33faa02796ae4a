import { KirkeError } from "../../common/error.ts";
import type { Source } from "../../formats/contract.ts";
import type { Rows } from "../../graph/context.ts";
import type { CopyOptions } from "../../graph/io-options.ts";
import { Task } from "../../graph/task.ts";
import type { CopySides } from "../../planner/copy-sides.ts";
import { userError } from "../failure.ts";
import type { Job } from "../job.ts";
import { type Result, sourceOf } from "../result.ts";
import { commit } from "./commit.ts";
import type { Target } from "./commit-protocol.ts";

export async function copyWholeDatabase(job: Job, { from, source }: CopySides, destination: Target): Promise<Result> {
  const { context } = job;
  const options = context.options as CopyOptions;
  const { location: to, options: target } = destination;
  const { copyDatabase } = await import("../../connectors/sql/copy/copy-database.ts");
  const reshape = async (table: string, rows: Source): Promise<Source> => {
    const raw = new Task<Rows>({ kind: "run", needs: {}, run() {} }, { id: `${context.node.name}.${table}` });
    const staged: Result = { kind: "table", table: await context.staging.stage(await rows.table()) };
    const shape = options.tables![table] as (rows: Task<Rows>) => unknown;
    const shaped = await Promise.try(shape, raw).catch((error) => Promise.reject(userError(error)));
    if (!(shaped instanceof Task)) throw new KirkeError("usage", `tables.${table} must return a task`);
    const result = await job.waiting(job.call(shaped, undefined, new Map([[raw, staged]])));
    if (result.kind === "skipped")
      throw new KirkeError("task", `the task for tables.${table} was skipped, so the table has no rows to copy`);
    return sourceOf(result, context.staging);
  };
  context.run.uses({ task: context.node.name, use: "read", location: from, options: source });
  const request = { include: options.include, source, target, tables: options.tables };
  return commit(job, destination, target.mode === "append", (io) =>
    copyDatabase(from, to, request, io, { reshape, fetchTable: job.fetchTable }),
  );
}
