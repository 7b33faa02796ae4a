import { withFailpoints } from "../../common/failpoint.ts";
import { effectsFedBy } from "../../graph/graph.ts";
import { type GraphNode, reach } from "../../graph/node.ts";
import { isEffect } from "../../graph/task.ts";
import type { Checkpoint } from "../../state/checkpoints.ts";
import type { StateChange } from "../../state/incremental.ts";
import type { CheckpointStore } from "../resume/checkpoint-store.ts";
import type { RunContext } from "../run-context.ts";
import type { Scheduler } from "../scheduler/scheduler.ts";
import { stateKey } from "./identity.ts";

/**
 * Stores what the run's tasks want remembered: cursors, `once` keys, `ctx.state` and the time of their last success.
 * A task's changes wait until every effect that it feeds, in the whole pipeline, has committed. Returns the effects that
 * have yet to get rows which another effect has appended. A new run would append those rows again, so the run stays
 * open for a resume.
 */
export async function advanceState(
  run: RunContext,
  scheduler: Scheduler,
  checkpoints: CheckpointStore,
  tracksLastRun: (node: GraphNode) => boolean,
): Promise<GraphNode[]> {
  const recordOf = ({ name }: GraphNode): Checkpoint | undefined => checkpoints.records.get(name);
  const finished = (node: GraphNode): boolean => recordOf(node)?.status === "done";
  const skipped = (node: GraphNode): boolean => recordOf(node)?.status === "skipped";
  // `skip` says that an effect is not wanted for these rows, where `onError` only puts it off.
  const declined = (effect: GraphNode): boolean =>
    skipped(effect) &&
    [...reach([effect], ({ needs }) => needs.filter(skipped))].every((node) => !recordOf(node)!.rejects);
  const wouldDouble = (effect: GraphNode): boolean =>
    finished(effect) &&
    recordOf(effect)!.commit?.accumulates === true &&
    !(effect.task.options.once && effectsFedBy(effect).every(finished));
  const holders = (effects: readonly GraphNode[]): GraphNode[] => {
    const sent = effects.some(wouldDouble);
    return effects.filter((effect) => !finished(effect) && !(sent && declined(effect)));
  };
  const ended = [...scheduler.ends.all.keys()];
  const hasEffects = ended.some(
    ({ task, dependents }) => isEffect(task) || dependents.some((other) => !scheduler.ends.all.has(other)),
  );
  const delivered = (node: GraphNode): boolean => {
    const effects = hasEffects ? effectsFedBy(node) : [];
    return effects.length > 0 ? holders(effects).length === 0 : scheduler.failure === undefined;
  };
  const ready = ended.filter(
    (node) => finished(node) && (recordOf(node)!.pending || tracksLastRun(node)) && delivered(node),
  );
  const changes: StateChange[] = ready.flatMap((node) => checkpoints.pendingOf(node.name));
  for (const node of ready.filter(tracksLastRun))
    changes.push({ ...stateKey(run, node, "lastRun"), value: JSON.stringify(new Date(recordOf(node)!.began)) });
  for (const [name, { status }] of scheduler.callCheckpoints.records)
    if (status === "done") changes.push(...scheduler.callCheckpoints.pendingOf(name));
  if (changes.length > 0) await withFailpoints("state.advance", () => run.state.apply(changes));
  for (const node of ready.filter((node) => recordOf(node)!.pending)) {
    // The empty list still marks the record as one that had something to remember.
    recordOf(node)!.pending = [];
    checkpoints.save(node.name);
  }
  const marksRows = ({ name }: GraphNode): boolean =>
    checkpoints.records.get(name)?.pending?.some(({ kind }) => kind !== "state" && kind !== "rejects") === true;
  const held = ended.filter((node) => finished(node) && marksRows(node)).map(effectsFedBy);
  return [...new Set(held.filter((effects) => effects.some(wouldDouble)).flatMap(holders))];
}
