import { consumersOf } from "../../graph/node.ts";
import { isEffect } from "../../graph/task.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { inputResult, type Job } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import { canUnseal } from "../../runtime/secrets/sealed-table.ts";
import type { Table } from "../../staging/table.ts";
import { type Batch, BatchLog } from "./batch-log.ts";
import { lacking, PlacementFallback } from "./placement-fallback.ts";
import type { Piece, RemoteTask } from "./remote-task.ts";
import { slicesOf } from "./slices.ts";
import { type EachSpec, needsWholeInput, SplitEach } from "./split-each.ts";

/** Has workers read the tables of a whole-database copy. */
export async function tableFetcher(remote: RemoteTask): Promise<Job["fetchTable"]> {
  const { context, results } = remote.job;
  const inputs = await remote.coordination.shipping.ship(context.node, results);
  if (!inputs) return undefined;
  return async (table, snapshot): Promise<Table> => {
    const result = await remote.accept(await remote.send({ inputs, part: { table, snapshot } }));
    return (result as Extract<Result, { kind: "table" }>).table;
  };
}

/** Whether the items of an `each` can be done apart from one another. */
function canSplit({ job: { context, fedIncrementally }, coordination }: RemoteTask, spec: EachSpec): boolean {
  const { run, node, options } = context;
  if (options.concurrency === 1 || run.concurrency === 1) return false;
  // The rejects of earlier runs come first, and those of this run are kept together.
  if (errorPolicy(options).skips && fedIncrementally(spec.input)) return false;
  return !run.recall(node, "state") && !coordination.reader.ofTask(node.task).some(({ usesState }) => usesState);
}

/** Undefined if the items cannot be shared out. */
async function inBatches(remote: RemoteTask, log: BatchLog): Promise<Result | undefined> {
  const { job } = remote;
  const { node, staging } = job.context;
  const spec = node.task.spec as EachSpec;
  const [first] = log.earlier;
  if (first ? first.count === undefined : !canSplit(remote, spec)) return undefined;
  const input = inputResult(job, spec.input);
  const from = node.needs.find(({ task }) => task === spec.input);
  if (await remote.coordination.shipping.isPrivate(from, input)) return undefined;
  const others = [...job.results].filter(([key]) => key !== spec.input || needsWholeInput(node.task));
  const inputs = await remote.coordination.shipping.ship(node, new Map(others));
  const own = staging.child();
  try {
    const slices = inputs && (await slicesOf(input, own, first ? 0 : 2));
    return slices && (await new SplitEach(remote, inputs, slices, log).run());
  } finally {
    await own.dispose();
  }
}

/** Undefined if the task must run on the coordinator. */
async function whole(remote: RemoteTask, log?: BatchLog): Promise<Result | undefined> {
  const { context, results } = remote.job;
  const { node, options } = context;
  const inputs = await remote.coordination.shipping.ship(node, results);
  if (!inputs) return undefined;
  const batch: Batch = log?.earlier[0] ?? { from: 0 };
  const piece: Piece = log ? { inputs, tracks: true, batch, onAdvance: () => log.save(batch) } : { inputs };
  const outcome = await remote.send(piece);
  if (outcome.lacks) throw lacking(outcome.lacks);
  // Rows with a token that only their worker knows have not really arrived.
  if (outcome.result?.kind === "table" && !canUnseal(outcome.result.table.markers)) outcome.result = undefined;
  const result = await remote.accept(outcome);
  if (result) return result;
  remote.coordination.shipping.withheld.add(node);
  if (!isEffect(node.task)) return undefined;
  const why = "its result is secret or is not plain data";
  if (consumersOf(node).length > 0 || options.triggers?.output?.length || options.schema) {
    throw new ExecutorError("usage", `the effect has happened, but ${why}, and so cannot leave its worker`, {
      hint: "Return only data, and make a client or a token in a task of its own.",
    });
  }
  context.notice(`${why}, so it stayed on its worker`);
  return { kind: "value", value: undefined };
}

/** Has workers do a task. Undefined if it turns out that it must run on the coordinator. */
export async function dispatchTask(remote: RemoteTask, splits = true): Promise<Result | undefined> {
  const { context } = remote.job;
  const log = context.node.task.spec.kind === "each" ? new BatchLog(context) : undefined;
  if (!splits) log?.reset();
  try {
    const joined = log && splits ? await inBatches(remote, log) : undefined;
    return joined ?? (await whole(remote, log));
  } catch (error) {
    if (!(error instanceof PlacementFallback) || isEffect(context.node.task)) throw error;
    log?.reset();
    context.rejects.count = context.rejects.bytes = 0;
    context.state = undefined;
    return error.to === "one worker" ? dispatchTask(remote, false) : undefined;
  }
}
