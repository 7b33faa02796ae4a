import { inputsOf, sideInputs, tasksIn } from "../graph/nested-tasks.ts";
import { before, type GraphNode } from "../graph/node.ts";
import { isEffect, type Task } from "../graph/task.ts";
import { errorPolicy } from "../graph/task-options.ts";
import { isRule, type Trigger } from "../graph/trigger.ts";

const waits = (triggers: readonly Trigger[] = []): boolean => triggers.some(({ wait }) => wait);

/** A rule that fails the run can be checked in the same scan as the rows are used. Other triggers need them staged. */
export const checksInPassing = (trigger: Trigger): boolean =>
  trigger.kind === "validator" &&
  trigger.wait &&
  !trigger.skips &&
  trigger.payload === undefined &&
  isRule(trigger.rule);

function mayRepeatOrSkip({ options }: Task<unknown>): boolean {
  return (
    options.retries !== undefined ||
    options.timeout !== undefined ||
    (options.onError !== undefined && options.onError !== "fail")
  );
}

/**
 * The `each` tasks that take their items while the producer still runs, each with that producer. The producer may be
 * held back by such a consumer, so nothing else that the consumer waits for may be held back in turn.
 */
export function liveEdges(nodes: readonly GraphNode[]): Map<GraphNode, GraphNode> {
  const takes = (consumer: GraphNode, producer: GraphNode): boolean =>
    consumer.task.spec.kind === "each" && consumer.task.spec.input === producer.task;
  const streams = ({ task }: GraphNode): boolean => task.spec.kind === "each" || task.spec.kind === "run";
  const mayBeHeld = new Set<GraphNode>();
  const edges = new Map<GraphNode, GraphNode>();
  for (const node of nodes) {
    if (
      (streams(node) && node.dependents.some((other) => takes(other, node))) ||
      before(node).some((other) => mayBeHeld.has(other))
    )
      mayBeHeld.add(node);
    const producer = node.needs.find((other) => takes(node, other) && streams(other));
    if (!producer) continue;
    const { task } = producer;
    const mayTakeBack =
      task.options.schema ||
      waits(task.options.triggers?.output) ||
      (task.spec.kind === "run" && mayRepeatOrSkip(task)) ||
      (task.spec.kind === "each" && errorPolicy(task.options).skips && isEffect(task));
    const wantsAll =
      isEffect(node.task) ||
      node.task.options.triggers?.input?.length ||
      sideInputs(node.task).includes(task) ||
      node.task.options.after?.includes(task);
    if (!mayTakeBack && !wantsAll && !before(node).some((other) => other !== producer && mayBeHeld.has(other)))
      edges.set(node, producer);
  }
  return edges;
}

/** Whether a node's rows can be computed inside its one consumer instead of being staged first. */
export function runsInsideConsumer(node: GraphNode, running: ReadonlySet<GraphNode>): boolean {
  const { task } = node;
  if (node.exported || !["read", "sql", "convert"].includes(task.spec.kind) || mayRepeatOrSkip(task)) return false;
  // DuckDB runs a PIVOT as several statements, which cannot be part of another.
  if (task.spec.kind === "sql" && /\bpivot/i.test(task.spec.strings.join(" "))) return false;
  const [consumer, ...others] = node.dependents.filter((other) => running.has(other));
  if (!consumer || others.length > 0 || mayRepeatOrSkip(consumer.task)) return false;
  const { spec, options } = consumer.task;
  const scanned =
    spec.kind === "sql" ? spec.values : spec.kind === "convert" || spec.kind === "write" ? [spec.input] : [];
  // A query that can stop early would leave the rest of the rows unproven.
  const stopsEarly =
    spec.kind === "sql" && /\b(limit|fetch|sample|exists|describe|summarize|pivot)\b/i.test(spec.strings.join(" "));
  const triggers = [...(task.options.triggers?.output ?? []), ...(options.triggers?.input ?? [])];
  const usedOnce =
    inputsOf(consumer.task).filter((input) => input === task).length === 1 &&
    tasksIn(options.after).every((other) => other !== task);
  // A query's own filter would hide rows from a validator, so only a write checks them in passing.
  const checked = triggers.length === 0 || (spec.kind === "write" && triggers.every(checksInPassing));
  return scanned.includes(task) && usedOnce && !stopsEarly && checked;
}
