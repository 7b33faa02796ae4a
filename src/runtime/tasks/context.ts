import { format } from "node:util";
import { KirkeError } from "../../common/error.ts";
import { parseJson, stringifyJson } from "../../common/json.ts";
import type { Helpers } from "../../graph/context.ts";
import { Task } from "../../graph/task.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import { allRows } from "../../staging/read-rows.ts";
import type { Reject } from "../../staging/table.ts";
import { userError } from "../failure.ts";
import { type Job, noteColumns, resolved } from "../job.ts";
import { resultOfValue, userValue } from "../result.ts";
import { unsealState } from "../secrets/sealed-state.ts";

/** The helpers of `ctx`. `signal` is that of one attempt. */
export function helpersFor(job: Job, signal: AbortSignal = job.context.signal): Helpers {
  const { context } = job;
  const refuseIfParallel = (helper: string): void => {
    if (!context.options.parallel) return;
    throw new KirkeError("usage", `the calls of a \`parallel\` task share nothing, so they cannot use ctx.${helper}`, {
      hint: "Remove `parallel: true`.",
    });
  };
  return {
    signal,
    dryRun: context.run.dryRun,
    payload: job.payload,
    log: (...values) => context.log(format(...values)),
    progress: (rows, totalRows) => context.progress({ rows, totalRows }),
    async query<R>(strings: TemplateStringsArray | string, ...values: unknown[]) {
      if (typeof strings === "string" && values.length > 0)
        throw new KirkeError("usage", "ctx.query binds values only as a template tag: write ctx.query`select …`");
      const { buildQuery } = await import("./query.ts");
      const staging = context.stagingFor(signal);
      try {
        const inputs = values.map((value) => ({ result: resultOfValue(value) }));
        const table = await buildQuery(staging, typeof strings === "string" ? [strings] : strings, inputs);
        noteColumns(job, table.columns);
        return await allRows<R>(staging, table);
      } finally {
        await staging.dispose();
      }
    },
    read: <R>(location: string, options = {}) => context.run.read(job, signal, location, options) as Promise<R[]>,
    async run<T>(task: Task<T>, ...payload: unknown[]) {
      refuseIfParallel("run");
      if (!(task instanceof Task)) throw new KirkeError("usage", "ctx.run needs a task");
      const result = await job.waiting(job.call(task, payload.length > 0 ? { value: payload[0] } : undefined));
      return userValue(result, context.staging) as T;
    },
    get lastRun() {
      const entry = context.run.recall(context.node, "lastRun");
      return entry && (parseJson(entry.value as string) as string);
    },
    get state() {
      refuseIfParallel("state");
      const stored = (): string => (context.run.recall(context.node, "state")?.value as string | undefined) ?? "{}";
      context.state ??= unsealState(stored(), (message) => context.notice(message));
      return context.state;
    },
  };
}

/** The results of a task's `needs`, by name. */
export function needsOf(job: Job): Record<string, unknown> {
  const { spec } = job.context.node.task;
  return "needs" in spec ? (resolved(job, spec.needs) as Record<string, unknown>) : {};
}

/** `ctx`: the helpers, with each need in place of any helper of its name. */
export function contextFor(job: Job, signal?: AbortSignal, needs = needsOf(job)): Helpers {
  const ctx = helpersFor(job, signal);
  for (const [name, value] of Object.entries(needs)) Object.defineProperty(ctx, name, { value, enumerable: true });
  return ctx;
}

/** An item as the `rejects` table holds it. */
export function itemText(item: unknown): string {
  try {
    return stringifyJson(item);
  } catch {
    return format(item);
  }
}

/** Shows an error to the task's `onError` handler, if it has one. */
export async function handle(job: Job, error: unknown, item: unknown): Promise<void> {
  const original =
    error instanceof KirkeError && error.code === "task" && error.cause instanceof Error ? error.cause : error;
  try {
    await errorPolicy(job.context.options).handler?.(original as Error, item, helpersFor(job));
  } catch (thrown) {
    throw thrown === original ? error : userError(thrown);
  }
}

/** Sets aside rows that a reader or a check refused. */
export async function rejectRows(job: Job, rejects: readonly Reject[]): Promise<void> {
  for (const { reason, item, line, column, file } of errorPolicy(job.context.options).handler ? rejects : []) {
    const error = new KirkeError("data", reason, { row: line, column });
    await handle(job, error, file === undefined ? parseJson(item) : item);
  }
  job.context.rejects.add(rejects);
}
