import { before, type GraphNode, reach } from "../graph/node.ts";

/** What waits for what in one run: the graph's own edges, and those that the planner adds. */
export class Order {
  readonly #added = new Map<GraphNode, Map<GraphNode, string>>();
  readonly #waiting = new Map<GraphNode, GraphNode[]>();

  /** The nodes that the planner makes `node` wait for, each with the reason. */
  added(node: GraphNode): ReadonlyMap<GraphNode, string> {
    return this.#added.get(node) ?? new Map();
  }

  ahead(node: GraphNode): readonly GraphNode[] {
    return [...before(node), ...this.added(node).keys()];
  }

  behind(node: GraphNode): readonly GraphNode[] {
    return [...node.dependents, ...(this.#waiting.get(node) ?? [])];
  }

  /** All that a node waits for, however indirectly, and the node itself. */
  upTo(node: GraphNode): Set<GraphNode> {
    return reach([node], (other) => this.ahead(other));
  }

  /** Whether one of two nodes ends before the other starts. */
  separates(a: GraphNode, b: GraphNode): boolean {
    return this.upTo(a).has(b) || this.upTo(b).has(a);
  }

  /** `first` must not wait for `node` already. */
  add(first: GraphNode, node: GraphNode, why: string): void {
    if (this.ahead(node).includes(first)) return;
    this.#added.set(node, new Map(this.added(node)).set(first, why));
    this.#waiting.set(first, [...(this.#waiting.get(first) ?? []), node]);
  }
}
