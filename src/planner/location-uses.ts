import { applicableOptions, type LocationUse } from "../connectors/applicable-options.ts";
import { parseLocation } from "../connectors/parse-location.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import { replaceTasks, tasksIn } from "../graph/nested-tasks.ts";
import type { GraphNode } from "../graph/node.ts";
import type { Task } from "../graph/task.ts";
import { copySides } from "./copy-sides.ts";

export const locationsOf = ({ spec }: Task<unknown>): unknown[] =>
  spec.kind === "copy" ? [spec.from, spec.to] : "location" in spec ? [spec.location] : [];

/** The values of the params. */
export type Params = ReadonlyMap<Task<unknown>, unknown>;

/** Nodes, each with the locations that it uses, a source before a target, or with undefined if one is computed. */
export type Uses = ReadonlyMap<GraphNode, readonly LocationUse[] | undefined>;

/** A value with its params filled in. Undefined if it depends on any other task. */
export const foresee = (value: unknown, params: Params): unknown =>
  tasksIn(value).every((task) => params.has(task)) ? replaceTasks(value, (task) => params.get(task)) : undefined;

/** The locations that a task will use. Undefined if they or its options are known only once other tasks have run. */
export function foreseenUses(task: Task<unknown>, params: Params, own = task.options): LocationUse[] | undefined {
  const { kind } = task.spec;
  if (locationsOf(task).length === 0) return [];
  const { after: _after, triggers: _triggers, ...rest } = own;
  const known = foresee([locationsOf(task), rest], params) as [unknown[], CopyOptions] | undefined;
  if (!known) return undefined;
  const [[first, second], options] = known;
  if (kind !== "copy") return [{ location: parseLocation(first), use: kind as LocationUse["use"], options }];
  const { from, to, source, target } = copySides(first, second, options);
  return [
    { location: from, use: "read", options: source },
    { location: to, use: "write", options: target },
  ];
}

/** The options that say which rows a location stands for. */
const placing = ["table", "toTable", "query", "sheet", "include", "format", "delimiter", "source", "target"];

/** As `foreseenUses` for each node, less the computed options that have no bearing on a plan, such as a password. */
export function usesOf(nodes: readonly GraphNode[], params: Params): Uses {
  const placesOf = ({ task }: GraphNode): LocationUse[] | undefined => {
    const options = Object.entries(task.options).filter(
      ([name, value]) => placing.includes(name) || foresee(value, params) !== undefined,
    );
    try {
      return foreseenUses(task, params, Object.fromEntries(options));
    } catch {
      // A location that is no good fails its own task, which may be skipped before it gets that far.
      return undefined;
    }
  };
  return new Map(nodes.map((node) => [node, placesOf(node)]));
}

/** Whether a task is written for several kinds of place, as one is whose location or format is a param. */
function servesSeveral(task: Task<unknown>): boolean {
  const { format, source, target } = task.options as CopyOptions;
  const chosenLater = tasksIn([locationsOf(task), format, source?.format, target?.format]).length > 0;
  return chosenLater || ("shared" in task.spec && task.spec.shared === true);
}

/** A task's options for one of its locations. One that has no use there is refused, or left out with a notice. */
export function usableOptions(
  context: { node: GraphNode; notice(message: string): void },
  use: LocationUse,
): CopyOptions {
  return applicableOptions(use, (message) => context.notice(message), servesSeveral(context.node.task));
}
