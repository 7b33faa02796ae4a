import { unlessAborted } from "../../common/abort.ts";
import { quoteName } from "../../common/quote.ts";
import { skip } from "../../graph/context.ts";
import type { Spec } from "../../graph/task.ts";
import { userError } from "../failure.ts";
import { expectedColumns, inputColumns, inputResult, type Job } from "../job.ts";
import { type Result, resultOfValue, userValue } from "../result.ts";
import { withAttempts } from "../scheduler/attempts.ts";
import { conceal } from "../secrets/secrets.ts";
import { contextFor } from "./context.ts";
import { isGenerator, Output, Pacer } from "./output.ts";

/** How long user code gets to wind down after its signal aborts. */
export const GRACE = 1000;

/** Adds all that a generator yields. A synchronous one costs no promise per item. */
export async function drain(
  items: Iterable<unknown> | AsyncIterable<unknown>,
  output: Output,
  signal: AbortSignal,
  { onBatch, source }: { onBatch?(): void; source?(index: number): number },
): Promise<void> {
  const pacer = new Pacer();
  let index = -1;
  const pause = async (full: boolean): Promise<void> => {
    signal.throwIfAborted();
    await (full ? output.flush() : output.breathe());
    onBatch?.();
  };
  if (Symbol.asyncIterator in items) {
    for await (const item of items) {
      index++;
      const full = item !== skip && output.add(item, source?.(index));
      if (full || signal.aborted || (pacer.due() && output.breathless)) await pause(full);
    }
  } else {
    for (const item of items) {
      index++;
      const full = item !== skip && output.add(item, source?.(index));
      if (full || (pacer.due() && output.breathless)) await pause(full);
    }
  }
}

async function stream(job: Job, items: Generator | AsyncGenerator, signal: AbortSignal): Promise<Result> {
  const output = new Output(job);
  try {
    await drain(items, output, signal, { onBatch: () => job.context.progress({ rows: output.count }) });
    return { kind: "table", table: await output.finish(expectedColumns(job)) };
  } finally {
    await output.abandon();
  }
}

/** JavaScript has one null, and nothing ties the rows that one call gives to the rows that it took, as in an `each`. */
async function noticeJsonNulls({ results, context }: Job): Promise<void> {
  for (const input of results.values()) {
    if (input.kind !== "table") continue;
    for (const { name, type, certainty } of input.table.columns) {
      const withNull = `(${input.table.sql}) where json_type(${quoteName(name)}) = 'NULL'`;
      if (type === "JSON" && !certainty && (await context.staging.exists(withNull)))
        context.notice(
          `JSON's null in "${name}" is NULL in the rows that this function gives. An \`each\` keeps the two apart.`,
        );
    }
  }
}

/** Runs a task that is one call of user code. */
export async function runOnce(job: Job, spec: Extract<Spec, { kind: "run" | "pipe" }>): Promise<Result> {
  const { context } = job;
  const input = spec.kind === "pipe" ? inputResult(job, spec.input) : undefined;
  const attempt = async (signal: AbortSignal): Promise<Result> => {
    try {
      const value = await spec.run(input ? userValue(input, context.staging) : contextFor(job, signal));
      if (value === skip) return { kind: "skipped" };
      if (isGenerator(value) || Array.isArray(value)) await noticeJsonNulls(job);
      return isGenerator(value) ? await stream(job, value, signal) : resultOfValue(value);
    } catch (error) {
      throw signal.aborted ? signal.reason : userError(error);
    }
  };
  const result = await unlessAborted(withAttempts(context.policy(), attempt), context.signal, GRACE);
  if (result.kind !== "value") return result;
  const secret = input?.kind === "value" && input.secret;
  if (secret) conceal(result.value);
  const like = inputColumns(job);
  return { ...result, secret, like: like.length > 0 ? like : undefined };
}
