import { parseLocation } from "../../connectors/parse-location.ts";
import type { GraphNode } from "../../graph/node.ts";
import type { Job } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import { isToken, paramDigest, slotsOf } from "../task-keys.ts";
import type { ArtifactStore } from "../transport/artifact-store.ts";
import type { PackedInput } from "../transport/protocol.ts";

function hasCredentials(value: unknown): boolean {
  try {
    return parseLocation(value).secrets.length > 0;
  } catch {
    return false;
  }
}

/** Whether the result of `from` must not leave this process, though it may look like plain data. */
export async function isPrivate(
  artifacts: ArtifactStore,
  from: GraphNode | undefined,
  result: Result,
): Promise<boolean> {
  if (result.kind === "table") return artifacts.holdsSecret(result.table);
  if (!from || result.kind !== "value") return false;
  return from.task.spec.kind === "param" ? hasCredentials(result.value) : isToken(from, result.value);
}

/** Says how a worker gets each of a task's inputs: from the store, or from its own params. Undefined if it cannot. */
export async function packInputs(
  artifacts: ArtifactStore,
  node: GraphNode,
  results: Job["results"],
): Promise<PackedInput[] | undefined> {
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
