import { KirkeError } from "../../common/error.ts";
import { shortList } from "../../common/wording.ts";
import { connectorFor, isDatabase } from "../../connectors/location.ts";
import type { WriteOptions } from "../../graph/io-options.ts";
import { type GraphNode, reach } from "../../graph/node.ts";
import { isEffect } from "../../graph/task.ts";
import { foreseenUses, type Params, usesOf } from "../../planner/location-uses.ts";
import { accessesOf, changes, type LocationAccess } from "../../planner/races.ts";
import type { Checkpoint } from "../../state/checkpoints.ts";
import { withConnectorContext } from "../standalone-context.ts";
import { CommitProtocol } from "../tasks/commit-protocol.ts";
import type { CheckpointStore } from "./checkpoint-store.ts";

/** Whether running the task from its start would do something a second time, or might. */
export function wouldRepeat(record: Checkpoint, node: GraphNode | undefined): boolean {
  if (record.startedEffect) return true;
  if (record.status === "skipped") return false;
  return (
    record.commit?.accumulates === true || (node !== undefined && isEffect(node.task) && record.progress !== undefined)
  );
}

/** A write to a database with no `mode` wants an empty table, so a second one would refuse the rows of the first. */
export function wantsEmptyTable(node: GraphNode, params: Params): boolean {
  const target = usesOf([node], params).get(node)?.at(-1);
  const { mode, table } = (target ?? node.task).options as WriteOptions;
  return (
    mode === undefined && (target ? isDatabase(target.location) : table !== undefined || node.task.spec.kind === "copy")
  );
}

/** Whether a later task has added to what this one wrote. That will not happen again, so to write anew would lose it. */
export function wasAddedTo(node: GraphNode, records: ReadonlyMap<string, Checkpoint>, params: Params): boolean {
  const record = records.get(node.name);
  if (record?.status !== "done" || !record.commit) return false;
  const writeOf = (one: GraphNode): LocationAccess | undefined => accessesOf(one, usesOf([one], params)).at(-1);
  const own = writeOf(node);
  return [...reach(node.dependents, ({ dependents }) => dependents)].some((later) => {
    const added = records.get(later.name);
    if (added?.target === undefined || !wouldRepeat(added, later)) return false;
    const other = writeOf(later);
    return own && other ? changes(other, own) : added.target === record.target;
  });
}

/** Asks the targets about the commits that a crash left in doubt, wherever their locations are known before the run. */
export async function resolveUnknownCommits(
  checkpoints: CheckpointStore,
  nodes: readonly GraphNode[],
  params: Params,
): Promise<void> {
  for (const { name, task } of nodes) {
    const record = checkpoints.records.get(name);
    if (record?.status !== "started" || record.commit?.receipt === undefined) continue;
    const save = async (commit: Checkpoint["commit"]): Promise<void> => {
      record.commit = commit;
      checkpoints.save(name, true);
    };
    const ask = async (): Promise<unknown> => {
      const use = foreseenUses(task, params)?.at(-1);
      if (!use) return undefined;
      const target = { ...use, connector: await connectorFor(use.location) };
      return withConnectorContext((io) => new CommitProtocol(target, record.commit, save).resolve(io));
    };
    // A target that cannot be reached leaves the commit in doubt, and its task asks again.
    await ask().catch(() => {});
  }
}

/** Gives what a task had committed to the new task with the same target, if the old name is gone. */
export function followRenames(
  checkpoints: CheckpointStore,
  nodes: readonly GraphNode[],
  targetOf: (node: GraphNode) => string | undefined,
): void {
  const names = new Set(nodes.map(({ name }) => name));
  for (const [name, record] of [...checkpoints.records]) {
    if (names.has(name) || !record.commit?.accumulates || record.target === undefined) continue;
    const heir = nodes.find((node) => !checkpoints.records.has(node.name) && targetOf(node) === record.target);
    if (heir) checkpoints.rename(name, heir.name);
  }
}

/** Your own code has no target to be known by, so a new effect may be one that has run under a name that is gone. */
export function refuseRenamedEffects(
  checkpoints: CheckpointStore,
  nodes: readonly GraphNode[],
  earlier: readonly string[],
): void {
  const names = new Set(nodes.map(({ name }) => name));
  const [gone] =
    [...checkpoints.records].find(
      ([name, record]) =>
        !names.has(name) && record.target === undefined && (record.progress || wouldRepeat(record, undefined)),
    ) ?? [];
  const added = nodes.find(
    ({ name, task }) => task.options.effect && !earlier.includes(name) && !checkpoints.records.has(name),
  );
  if (!gone || !added) return;
  const message = `the last run did not finish: it ran ${gone}, which is gone, and ${added.name} is a new effect`;
  throw new KirkeError("usage", message, {
    hint: `If ${gone} was renamed, give it its name back until --resume has finished. If not, resume without ${added.name} first, or run with --fresh.`,
  });
}

export function repeatRefusal(names: readonly string[]): KirkeError {
  const message = `the last run did not finish, and starting over would repeat what it has already done: ${shortList(names)}`;
  return new KirkeError("usage", message, {
    hint: "Run with --resume to go on from where it stopped, or with --fresh to do everything again.",
  });
}

export function lostError(name: string): KirkeError {
  const message = `cannot resume: the result of ${name} was not stored, and making it again would repeat its effect`;
  return new KirkeError("usage", message, {
    hint: "Run with --fresh. An effect's result is stored if it is plain data without secrets. If the task only logs in, remove `effect` and resume.",
  });
}
