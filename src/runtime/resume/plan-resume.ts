import { existsSync, statSync } from "node:fs";
import { connectorFor } from "../../connectors/location.ts";
import { parseLocation } from "../../connectors/parse-location.ts";
import { effectsFedBy } from "../../graph/graph.ts";
import { before, type GraphNode } from "../../graph/node.ts";
import type { Params } from "../../planner/location-uses.ts";
import type { Plan, Step } from "../../planner/step.ts";
import type { Checkpoint, CheckpointBasis } from "../../state/checkpoints.ts";
import { withConnectorContext } from "../standalone-context.ts";
import type { CheckpointStore } from "./checkpoint-store.ts";
import { lostError, wantsEmptyTable, wasAddedTo, wouldRepeat } from "./earlier-commits.ts";

const KEPT_ANYWAY =
  "kept although the pipeline or its input has changed: running it again would repeat what has been committed";

export type Basis = (node: GraphNode) => CheckpointBasis;

async function filesUnchanged({ files = [] }: Checkpoint): Promise<boolean> {
  if (files.length === 0) return true;
  return withConnectorContext(async (io) => {
    for (const [text, version] of files) {
      const location = parseLocation(text);
      if ((await (await connectorFor(location)).version?.(location, {}, io).catch(() => undefined)) !== version)
        return false;
    }
    return true;
  });
}

function sameModules(record: Checkpoint, basis: CheckpointBasis): boolean {
  const modified = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.mtimeMs;
  return (
    record.code !== undefined &&
    (record.startedTask ? record.wholeCode === basis.wholeCode : record.code === basis.code) &&
    Object.entries(record.lateModules ?? {}).every(([path, time]) => modified(path) === time)
  );
}

export interface ResumePlan {
  /** The nodes that need not run again. */
  kept: Set<GraphNode>;
  notices: [GraphNode, string][];
}

interface Planning {
  checkpoints: CheckpointStore;
  nodes: readonly GraphNode[];
  basis: Basis;
  params: Params;
  wanted: ReadonlySet<GraphNode>;
  /** Set for a watcher's rerun, which follows a finished run, may repeat effects, and knows which inputs have changed. */
  changed?: ReadonlySet<GraphNode>;
}

/** Decides which tasks keep their results, and forgets the records that no longer apply. */
export async function planKept(planning: Planning): Promise<ResumePlan> {
  const { checkpoints, nodes, basis: basisOf, params, wanted, changed } = planning;
  const valid = new Set<GraphNode>();
  /** The nodes that nothing has changed for, up to here, unless it is the code around the tasks. */
  const unedited = new Set<GraphNode>();
  const notices: ResumePlan["notices"] = [];
  const stale: string[] = [];
  const isUnrepeatable = (node: GraphNode): boolean => {
    const record = checkpoints.records.get(node.name);
    if (!record || record.target !== basisOf(node).target) return false;
    const filled = record.commit !== undefined && wantsEmptyTable(node, params);
    return filled || wouldRepeat(record, node) || wasAddedTo(node, checkpoints.records, params);
  };
  const committed = (node: GraphNode): boolean => !changed && isUnrepeatable(node);
  for (const node of nodes) {
    const record = checkpoints.records.get(node.name);
    if (node.task.spec.kind === "param") for (const set of [valid, unedited]) set.add(node);
    if (!record) continue;
    const basis = basisOf(node);
    const { inputs, definition } = basis;
    // Earlier releases stored no `definition`, and their `code` never matches.
    const sameDefinition = (record.definition ?? definition) === definition;
    const sameCode = sameDefinition && sameModules(record, basis);
    const sameInputs =
      !changed?.has(node) &&
      String(record.inputs) === String(inputs) &&
      (changed !== undefined || (await filesUnchanged(record)));
    const unchanged = sameCode && sameInputs && before(node).every((other) => valid.has(other));
    // A task that remembers something, such as a cursor, gives new rows when it runs again.
    if (sameDefinition && sameInputs && !record.pending && before(node).every((other) => unedited.has(other)))
      unedited.add(node);
    // An edit to the code around the tasks changes every digest, and is no reason for a watcher to repeat a commit.
    const stands = (!changed || unedited.has(node)) && isUnrepeatable(node);
    const intact = [record.table, ...(record.progress?.segments ?? [])].every(
      (table) => !table || existsSync(checkpoints.path(table.file)),
    );
    // Once an effect has had the rows of an incremental read, its cursor may only move past exactly those rows.
    const pinned =
      record.status === "done" &&
      record.pending !== undefined &&
      intact &&
      !changed &&
      (record.pending.length === 0 || effectsFedBy(node).some(committed));
    if (record.status === "started") {
      // An `each` checks for itself that its items are the same, whatever became of the tasks that give them.
      const sameSide =
        sameCode &&
        node.task.spec.kind === "each" &&
        before(node).every(
          (other, at) =>
            other.task === (node.task.spec as { input?: unknown }).input ||
            (valid.has(other) && record.inputs[at] === inputs[at]),
        );
      if (changed || !(stands || (intact && (unchanged || sameSide)))) stale.push(node.name);
    } else if ((unchanged && intact && (record.status === "done" || !record.rejects)) || pinned || stands) {
      valid.add(node);
      if (!unchanged) notices.push([node, KEPT_ANYWAY]);
    } else stale.push(node.name);
  }
  checkpoints.forget(stale);

  // A finished task whose result was not stored runs again if anything that runs needs it. An effect never does.
  const kept = new Set<GraphNode>();
  const selected = new Set(nodes);
  for (const node of nodes.toReversed()) {
    const record = checkpoints.records.get(node.name);
    if (!valid.has(node) || !record) continue;
    const needed =
      wanted.has(node) ||
      node.dependents.some((other) => selected.has(other) && !kept.has(other) && other.needs.includes(node));
    if (!needed || record.status === "skipped" || record.table || record.value) kept.add(node);
    else if (committed(node)) throw lostError(node.name);
    else Object.assign(record, { progress: undefined, rejects: undefined, commit: undefined });
  }
  return { kept, notices };
}

/** As `planKept`. The reads that share a snapshot in the `whole` run's plan are kept together, or read again together. */
export async function planResume(planning: Planning, whole: Plan): Promise<ResumePlan> {
  const resume = await planKept(planning);
  const kept = new Set([...resume.kept].map(({ name }) => name));
  const isApart = ({ task, snapshot }: Step): boolean =>
    kept.has(task) &&
    !planning.checkpoints.records.get(task)!.pending &&
    snapshot?.take.some((other) => !kept.has(other)) === true;
  const apart = whole.steps.filter(isApart).map(({ task }) => task);
  if (apart.length === 0) return resume;
  planning.checkpoints.forget(apart);
  return planResume(planning, whole);
}
