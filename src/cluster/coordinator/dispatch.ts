import { parseLocation } from "../../connectors/parse-location.ts";
import { consumersOf, type GraphNode } from "../../graph/node.ts";
import { isEffect } from "../../graph/task.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import type { EachSpec } from "../../runtime/each/each.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { inputResult, type Job } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import { canUnseal } from "../../runtime/secrets/sealed-table.ts";
import type { Table } from "../../staging/table.ts";
import { isToken, paramDigest, slotsOf } from "../task-keys.ts";
import type { ArtifactStore } from "../transport/artifact-store.ts";
import type { PackedInput } from "../transport/protocol.ts";
import { acceptOutcome, type RemoteTask, sendUnit } from "./remote-task.ts";
import { slicesOf } from "./slices.ts";
import { needsWholeInput, splitEach } from "./split-each.ts";

function hasCredentials(value: unknown): boolean {
  try {
    return parseLocation(value).secrets.length > 0;
  } catch {
    return false;
  }
}

/** Whether the result of `from` must not leave this process, though it may look like plain data. */
async function isPrivate(artifacts: ArtifactStore, from: GraphNode | undefined, result: Result): Promise<boolean> {
  if (result.kind === "table") return artifacts.holdsSecret(result.table);
  if (!from || result.kind !== "value") return false;
  return from.task.spec.kind === "param" ? hasCredentials(result.value) : isToken(from, result.value);
}

/** Says how a worker gets each of a task's inputs: from the store, or from its own params. Undefined if it cannot. */
async function packInputs({ job, artifacts }: RemoteTask, results = job.results): Promise<PackedInput[] | undefined> {
  const { node } = job.context;
  const slots = slotsOf(node);
  const pack = async ([key, result]: [unknown, Result]): Promise<PackedInput | undefined> => {
    const slot = slots.indexOf(key);
    if (slot < 0) return undefined;
    const from = node.needs[slot];
    const isParam = from?.task.spec.kind === "param";
    const packed = (await isPrivate(artifacts, from, result)) ? undefined : await artifacts.pack(result, isParam);
    if (packed) return { slot, ...packed };
    return isParam && result.kind === "value"
      ? { slot, kind: "param", identity: paramDigest(from.task, result.value) }
      : undefined;
  };
  const inputs = await Promise.all([...results].filter(([key]) => key !== node.task).map(pack));
  return inputs.every((input) => input !== undefined) ? inputs : undefined;
}

/** Has workers read the tables of a whole-database copy. */
export async function tableFetcher(remote: RemoteTask): Promise<Job["fetchTable"]> {
  const inputs = await packInputs(remote);
  if (!inputs) return undefined;
  return async (table, snapshot): Promise<Table> => {
    const result = await acceptOutcome(remote, await sendUnit(remote, { inputs, part: { table, snapshot } }));
    return (result as Extract<Result, { kind: "table" }>).table;
  };
}

async function inBatches(remote: RemoteTask, spec: EachSpec): Promise<Result | undefined> {
  const { job, artifacts } = remote;
  const { context } = job;
  const { node, options } = context;
  const stay = (why: string): undefined => void context.notice(`runs on the coordinator, since ${why}`);
  if (errorPolicy(options).skips && job.fedIncrementally(spec.input))
    return stay("it keeps the rejects of an incremental read for the next run");
  const input = inputResult(job, spec.input);
  const from = node.needs.find(({ task }) => task === spec.input);
  const others = new Map([...job.results].filter(([key]) => key !== spec.input || needsWholeInput(node.task)));
  const inputs = (await isPrivate(artifacts, from, input)) ? undefined : await packInputs(remote, others);
  await using cleanups = new AsyncDisposableStack();
  const staging = cleanups.adopt(context.staging.child(), (child) => child.dispose());
  const slices = inputs && (await slicesOf(input, staging));
  if (!slices) return stay("an input holds a secret or is not plain data");
  return slices.total > 0 ? await splitEach(remote, inputs, slices) : undefined;
}

async function whole(remote: RemoteTask): Promise<Result | undefined> {
  const { context } = remote.job;
  const { node, options } = context;
  const inputs = await packInputs(remote);
  if (!inputs) return undefined;
  const outcome = await sendUnit(remote, { inputs });
  // Rows with a token that only their worker knows have not really arrived.
  if (outcome.result?.kind === "table" && !canUnseal(outcome.result.table.markers)) outcome.result = undefined;
  const result = await acceptOutcome(remote, outcome);
  if (result || !isEffect(node.task)) return result;
  const message = "the effect has happened, but its result holds a secret and cannot leave its worker";
  if (consumersOf(node).length > 0 || options.triggers?.output?.length || options.schema)
    throw new ExecutorError("usage", message);
  context.notice("its result holds a secret, so it stayed on its worker");
  return { kind: "value", value: undefined };
}

/** Has workers do a task. Undefined if its inputs or its result cannot travel, so that the coordinator must do it. */
export function dispatchTask(remote: RemoteTask): Promise<Result | undefined> {
  const { spec } = remote.job.context.node.task;
  return spec.kind === "each" ? inBatches(remote, spec) : whole(remote);
}
