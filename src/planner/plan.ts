import type { LocationUse } from "../connectors/applicable-options.ts";
import type { Graph, Selection } from "../graph/graph.ts";
import { mainInput } from "../graph/nested-tasks.ts";
import { type GraphNode, reach } from "../graph/node.ts";
import { type Params, usesOf } from "./location-uses.ts";
import { Order } from "./order.ts";
import { placementOf } from "./placement.ts";
import { orderRaces } from "./races.ts";
import { chooseBulk, chooseCopyRows, chooseItems, choosePruning, chooseRows, producerOf, staged } from "./routes.ts";
import { groupSnapshots } from "./snapshots.ts";
import { sourceTextUse } from "./source-text-use.ts";
import type { Plan, Step } from "./step.ts";

export interface PlanOptions extends Selection {
  params: Params;
  /** The nodes besides the exports whose results will be asked for after the run. */
  wanted?: ReadonlySet<GraphNode>;
  /** The nodes whose results come from a checkpoint, and those that go on from where an earlier run stopped. */
  kept?: ReadonlySet<GraphNode>;
  resumed?: ReadonlySet<GraphNode>;
  concurrency?: number;
  cluster?: boolean;
  /** Every result is kept for the next run, as `--watch` needs. */
  keepsAll?: boolean;
}

const names = (nodes: readonly GraphNode[]): string[] => nodes.map(({ name }) => name);

const bareStep = ({ name, task, needs, after }: GraphNode, action: Step["action"]): Step => ({
  task: name,
  kind: task.spec.kind,
  action,
  needs: names(needs),
  after: names(after).map((task) => ({ task, why: "its `after` says so" })),
});

/** The step of a task with no regard to its neighbours, as it is when another task starts it or a worker is given it. */
export function planAlone(node: GraphNode, uses?: readonly LocationUse[]): Step {
  const step = bareStep(node, "run");
  const { kind } = step;
  if (kind === "each") step.prune = choosePruning(node, false);
  if (kind === "copy") step.rows = chooseCopyRows(node, uses?.[0]);
  if (kind === "read" || kind === "copy") step.text = { take: sourceTextUse(node), why: "its targets can use no more" };
  if (kind === "copy") step.bulk = chooseBulk(node, step, uses?.[0], uses?.[1]);
  return step;
}

/** Chooses the route of each task that the options select. It does no I/O, and changes nothing. */
export function plan(graph: Graph, options: PlanOptions): Plan {
  const { params, given, kept, wanted, resumed, cluster } = options;
  const nodes = graph.select(options);
  const actionOf = (node: GraphNode): Step["action"] =>
    node.task.spec.kind === "param" || given?.has(node.task) ? "given" : kept?.has(node) ? "kept" : "run";
  const runs = (node: GraphNode): boolean => uses.has(node);
  const running = nodes.filter((node) => actionOf(node) === "run");
  const uses = usesOf(running, params);
  const steps = new Map(
    nodes.map((node) => [node, runs(node) ? planAlone(node, uses.get(node)) : bareStep(node, actionOf(node))]),
  );
  const order = new Order();
  orderRaces(uses, order);
  const snapshots = groupSnapshots(uses, params, order);
  // A slow `each` could hold back the tasks that stream to one, and all that wait for those.
  const producers = running.flatMap((node) => producerOf(node) ?? []);
  const heldBack = reach(producers, (node) => order.behind(node));

  const itemsOf = (node: GraphNode): Step["items"] => {
    const producer = producerOf(node);
    if (!producer || !runs(producer)) return staged("no function of this run gives them");
    if (cluster) return staged("a cluster passes whole results");
    if (options.concurrency === 1) return staged("the run is serial");
    if (resumed?.has(node)) return staged("it goes on from an earlier run");
    const held = order.ahead(node).find((other) => other !== producer && heldBack.has(other));
    return chooseItems(node, producer, held);
  };
  const rowsOf = (node: GraphNode): Step["rows"] => {
    if (node.exported || wanted?.has(node)) return staged(node.exported ? "it is exported" : "its result is asked for");
    if (cluster) return staged("a cluster passes whole results");
    if (options.keepsAll) return staged("the next run may reuse them");
    if (snapshots.has(node)) return staged("it shares a snapshot");
    return chooseRows(node, node.dependents.filter(runs), (other) => uses.get(other)?.[0]);
  };
  const bulkOf = (node: GraphNode): Step["bulk"] => {
    const reader = node.needs.find(({ task }) => task === mainInput(node.task) && task.spec.kind === "read");
    if (!reader) return { take: "none", why: "its rows do not come straight from a read" };
    return chooseBulk(node, steps.get(reader)!, uses.get(reader)?.[0], uses.get(node)?.[0]);
  };
  const placeOf = (node: GraphNode): Step["place"] => {
    if (!cluster) return { take: "coordinator", why: "there is no cluster" };
    if (snapshots.has(node)) return { take: "coordinator", why: "it shares a snapshot" };
    return placementOf(node.task, uses.get(node));
  };

  for (const node of running) if (node.task.spec.kind === "each") steps.get(node)!.items = itemsOf(node);
  const isLive = (node: GraphNode): boolean => steps.get(node)?.items?.take === "live";
  for (const node of running) {
    const step = steps.get(node)!;
    const { kind } = step;
    for (const [{ name }, why] of order.added(node)) step.after.push({ task: name, why });
    const streams = isLive(node) || node.dependents.some((other) => isLive(other) && producerOf(other) === node);
    if (kind === "each" && streams) step.prune = choosePruning(node, true);
    if (kind === "read" || kind === "sql" || kind === "convert") step.rows = rowsOf(node);
    if (kind === "write") step.bulk = bulkOf(node);
    const group = snapshots.get(node);
    if (group) step.snapshot = { take: names(group), why: "no change to their database is ordered between them" };
    step.place = placeOf(node);
  }
  return { steps: [...steps.values()] };
}
