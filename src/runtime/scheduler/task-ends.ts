import { KirkeError, reportOf } from "../../common/error.ts";
import type { GraphNode } from "../../graph/node.ts";
import type { TaskEnd, TaskStatus } from "../events.ts";
import type { Result } from "../result.ts";

export interface Ending {
  /** By `performance.now`, if it did. */
  began?: number;
  rejects?: number;
  result?: Result;
  error?: unknown;
}

/** Reports how tasks end. One that runs inside its consumer ends only when that does. */
export class TaskEnds {
  readonly all = new Map<GraphNode, TaskEnd>();
  readonly #held = new Map<GraphNode, Ending>();
  readonly #emit: (end: TaskEnd) => void;

  constructor(emit: (end: TaskEnd) => void) {
    this.#emit = emit;
  }

  hold(node: GraphNode, ending: Ending): void {
    this.#held.set(node, ending);
  }

  /** Ends the tasks whose consumers never did. */
  cancelHeld(): void {
    for (const node of this.#held.keys()) this.#release(node, "cancelled");
  }

  #release(node: GraphNode, status: TaskStatus, error?: unknown): void {
    const ending = this.#held.get(node)!;
    this.#held.delete(node);
    this.end(node, error instanceof KirkeError && error.task === node.name ? "failed" : status, { ...ending, error });
  }

  end(node: GraphNode, status: TaskStatus, { began, rejects, result, error }: Ending): void {
    for (const need of node.needs)
      if (this.#held.has(need)) this.#release(need, status === "failed" ? "cancelled" : status, error);
    const table = result?.kind === "table" ? result.table : undefined;
    const list = result?.kind === "value" && Array.isArray(result.value) ? result.value : undefined;
    const end: TaskEnd = {
      type: "task-end",
      task: node.name,
      status,
      ms: began === undefined ? 0 : performance.now() - began,
      rows: table?.count ?? list?.length,
      rejects: rejects || undefined,
      columns: table?.columns.map(({ name, type }) => ({ name, type })),
      written: result?.written,
      error: status === "failed" ? reportOf(error) : undefined,
    };
    this.all.set(node, end);
    this.#emit(end);
  }
}
