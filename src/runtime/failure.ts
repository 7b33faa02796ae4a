import { type ErrorDetails, KirkeError, messageOf } from "../common/error.ts";
import { siteOfError } from "../common/site.ts";
import type { GraphNode } from "../graph/node.ts";
import { siteOf, type Task } from "../graph/task.ts";
import { portablePath } from "../state/folder.ts";

export const interruption = (): KirkeError => new KirkeError("interrupted", "the run was cancelled");

export const isInterruption = (error: unknown): boolean => error instanceof KirkeError && error.code === "interrupted";

/** What user code threw, with the line that threw it. */
export function userError(thrown: unknown, details: ErrorDetails = {}): KirkeError {
  if (thrown instanceof KirkeError) {
    if (thrown.code !== "interrupted" && thrown.task === undefined) {
      thrown.site ??= siteOfError(thrown);
      thrown.row ??= details.row;
    }
    return thrown;
  }
  const { name, cause } = thrown instanceof Error ? thrown : { name: "Error", cause: undefined };
  const message = `${name === "Error" ? "" : `${name}: `}${messageOf(thrown)}${cause instanceof Error ? `: ${messageOf(cause)}` : ""}`;
  return new KirkeError("task", message, { ...details, site: siteOfError(thrown), cause: thrown });
}

/** A task that has no name, as in "the write at sync.ts:12". */
export function describeTask(task: Task<unknown>): string {
  const site = siteOf(task);
  return `the ${task.spec.kind}${site ? ` at ${portablePath(site.file)}:${site.line}` : ""}`;
}

/** Names the task that an error belongs to, unless one that ran inside it has been named. */
export function blame<E>(error: E, { name, task }: GraphNode): E | KirkeError {
  const known =
    error instanceof Error && !(error instanceof KirkeError) && "syscall" in error
      ? new KirkeError("io", error.message, { cause: error })
      : error;
  if (known instanceof KirkeError && known.code !== "interrupted" && known.task === undefined) {
    known.task = name;
    known.site ??= siteOf(task);
  }
  return known;
}
