import type { Task } from "./task.ts";

/** A task with its name and its place in a pipeline. */
export interface GraphNode {
  readonly name: string;
  readonly task: Task<unknown>;
  readonly exported: boolean;
  /** The nodes whose results it uses. */
  readonly needs: readonly GraphNode[];
  /** The nodes that it only waits for. */
  readonly after: readonly GraphNode[];
  /** The nodes of the whole pipeline that need it or wait for it. */
  readonly dependents: GraphNode[];
}

export const before = ({ needs, after }: GraphNode): readonly GraphNode[] =>
  after.length > 0 ? [...needs, ...after] : needs;
export const consumersOf = (node: GraphNode): GraphNode[] =>
  node.dependents.filter(({ needs }) => needs.includes(node));

/** The start and all that `next` leads to from there. */
export function reach<T>(start: Iterable<T>, next: (item: T) => Iterable<T>): Set<T> {
  const reached = new Set(start);
  for (const item of reached) for (const other of next(item)) reached.add(other);
  return reached;
}
