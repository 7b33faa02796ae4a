import { KirkeError } from "../common/error.ts";
import { applicableOptions, type LocationUse } from "../connectors/applicable-options.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import { replaceTasks, tasksIn } from "../graph/nested-tasks.ts";
import type { GraphNode } from "../graph/node.ts";
import { siteOf, type Task } from "../graph/task.ts";
import { mask } from "../runtime/secrets/secrets.ts";
import { locate } from "../runtime/tasks/locate.ts";
import { planCopy } from "./copy-command.ts";

const locationsOf = ({ spec }: Task<unknown>): unknown[] =>
  spec.kind === "copy" ? [spec.from, spec.to] : "location" in spec ? [spec.location] : [];

/** The locations that a task will use. Undefined if they are known only once other tasks have run. */
export function foreseenUses({ task }: GraphNode, params: ReadonlyMap<unknown, unknown>): LocationUse[] | undefined {
  const { kind } = task.spec;
  const { after: _after, triggers: _triggers, ...rest } = task.options;
  const given = [locationsOf(task), rest] as const;
  if (given[0].length === 0) return [];
  if (tasksIn(given).some((other) => !params.has(other))) return undefined;
  const [[first, second], options] = replaceTasks(given, (other) => params.get(other)) as [unknown[], CopyOptions];
  if (kind !== "copy") return [{ location: locate(first, options), use: kind as LocationUse["use"], options }];
  const { from, to, source, target } = planCopy(first, second, options);
  return [
    { location: from, use: "read", options: source },
    { location: to, use: "write", options: target },
  ];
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

/** The options that can be refused before anything runs. */
export function optionProblems(nodes: readonly GraphNode[], values: ReadonlyMap<GraphNode, unknown>): KirkeError[] {
  const params = new Map([...values].map(([{ task }, value]) => [task, value]));
  return nodes.flatMap((node) => {
    let uses: LocationUse[] | undefined;
    try {
      uses = foreseenUses(node, params);
      for (const use of uses ?? []) usableOptions({ node, notice() {} }, use);
      return [];
    } catch (error) {
      // A location that is no good fails its own task, which may be skipped before it gets that far.
      if (!uses || !(error instanceof KirkeError)) return [];
      return [Object.assign(error, { message: mask(error.message), task: node.name, site: siteOf(node.task) })];
    }
  });
}
