import { holdsSecret, isDistinctive, mayHoldSecret, secretsOf } from "../../common/secrets.ts";
import { isCredentialName } from "../../graph/credential-names.ts";
import { consumersOf, type GraphNode, reach } from "../../graph/node.ts";
import { isEffect } from "../../graph/task.ts";
import type { Checkpoint } from "../../state/checkpoints.ts";
import { lostError } from "../resume/earlier-commits.ts";
import { type CredentialTasks, isSecretParam, needsSecret } from "./credential-tasks.ts";
import { sealJson, unsealJson } from "./markers.ts";
import { canUnseal } from "./sealed-table.ts";

// A result that holds a secret is not stored, and a resume makes it again. One that cannot be made again is sealed.

/** A table of up to this many rows is searched for secrets even if no task before it had one. */
const FEW_ROWS = 1000;

const sees = (node: GraphNode, test: (node: GraphNode) => boolean): boolean =>
  [...reach([node], ({ needs }) => needs)].some(test);

/** Whether a value that could be made again had better not be stored. `bytes` is its encoding. */
export function withholdsValue(tasks: CredentialTasks, node: GraphNode, value: unknown, bytes: Buffer): boolean {
  // Text that is made from a secret, such as a session token, is likely to be one.
  const isDerived = typeof value === "string" && needsSecret(node, tasks);
  if (isDerived || tasks.sources.has(node) || mayHoldSecret(bytes)) return true;
  return holdsSecret(bytes, secretsOf("short")) && sees(node, isSecretParam);
}

/** The secrets to search a node's rows for. Those that came with the data cannot be put back, so they are not `sealed`. */
export function secretsToSeek(tasks: CredentialTasks, node: GraphNode, rows: number, sealed: boolean): string[] {
  const declared = secretsOf("declared");
  if (declared.length + secretsOf("short").length === 0) return [];
  if (sees(node, isSecretParam))
    return sealed ? secretsOf("declared", "short") : secretsOf("declared", "used", "short");
  return rows <= FEW_ROWS || sees(node, (other) => tasks.holders.has(other)) ? declared.filter(isDistinctive) : [];
}

/** A record as it is stored: a path can come of a secret param. */
export function sealedRecord(record: Checkpoint): Checkpoint {
  const secrets = record.files ? secretsOf("declared") : [];
  return secrets.length > 0
    ? { ...record, files: JSON.parse(sealJson(JSON.stringify(record.files), secrets)) }
    : record;
}

const hasLostSegment = ({ progress }: Checkpoint): boolean =>
  progress?.segments.some(({ markers }) => !canUnseal(markers)) ?? false;

/** Puts secrets back in a stored record, and drops the rows that lack one, if the task can make them again. */
export function unsealRecord(tasks: CredentialTasks, record: Checkpoint, node: GraphNode): void {
  record.files &&= JSON.parse(unsealJson(JSON.stringify(record.files)));
  if (isEffect(node.task)) return;
  // A login that was marked as an effect can be repeated once the mark is gone.
  const isLogin = tasks.sources.has(node) || isCredentialName(node.name);
  if (isLogin && record.status === "done" && !record.value && !record.table) record.commit = undefined;
  if (hasLostSegment(record)) Object.assign(record, { progress: undefined, rejects: undefined });
  if (!record.incremental && !canUnseal(record.table?.markers)) record.table = undefined;
}

/** Throws if a resume needs rows that lack a secret. `runs` says which tasks it will run. */
export function refuseLostRows(
  record: Checkpoint,
  node: GraphNode,
  runs: (node: GraphNode) => boolean,
  wanted: boolean,
): void {
  const isLost = runs(node)
    ? hasLostSegment(record)
    : !canUnseal(record.table?.markers) && (wanted || consumersOf(node).some(runs));
  if (isLost) throw lostError(node.name);
}
