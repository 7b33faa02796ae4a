import type { Graph } from "../graph/graph.ts";
import type { GraphNode } from "../graph/node.ts";
import { allRows } from "../staging/read-rows.ts";
import type { Staging } from "../staging/staging.ts";
import type { Reject, StagedTable } from "../staging/table.ts";
import type { Scheduler } from "./scheduler/scheduler.ts";
import { masked } from "./secrets/secrets.ts";
import { rejectsQuery } from "./validation/rejects.ts";

/** A task's result for showing. A table can be read until the run is closed. */
export type ShownResult =
  { kind: "value"; value: unknown } | { kind: "table"; table: StagedTable; staging: Staging } | { kind: "skipped" };

const SAMPLE_ROWS = 50;

/** What a run's tasks have given so far. */
export class RunResults {
  readonly #graph: Graph;
  readonly #staging: Staging;
  readonly #scheduler: Scheduler | undefined;

  constructor(graph: Graph, staging: Staging, scheduler: Scheduler | undefined) {
    this.#graph = graph;
    this.#staging = staging;
    this.#scheduler = scheduler;
  }

  /** A task's value, or its rows as an array, with nothing masked. Undefined if it was skipped or ran inside its consumer. */
  async valueOf(node: GraphNode, limit?: number): Promise<unknown> {
    const result = this.#scheduler?.results.get(node);
    if (result?.kind !== "table") return result?.kind === "value" ? result.value : undefined;
    const { table } = result;
    const sql = limit === undefined ? table.sql : `select * from (${table.sql}) limit ${limit}`;
    return allRows(this.#staging, { ...table, sql });
  }

  async #maskedValue(node: GraphNode, limit?: number): Promise<unknown> {
    const result = this.#scheduler?.results.get(node);
    return result?.kind === "value" && result.secret ? "***" : masked(await this.valueOf(node, limit), new Set());
  }

  /** The result of a task that was exported or `wanted`. A name for several tasks gives a record of their values. */
  async shown(name: string): Promise<ShownResult> {
    const nodes = this.#graph.named(name);
    if (nodes.length !== 1) {
      const entries = nodes.map(async (node) => [node.name.replace(`${name}.`, ""), await this.#maskedValue(node)]);
      return { kind: "value", value: Object.fromEntries(await Promise.all(entries)) };
    }
    const result = this.#scheduler?.results.get(nodes[0]!);
    if (result?.kind === "table") return { kind: "table", table: result.table, staging: this.#staging };
    if (result?.kind !== "value") return { kind: "skipped" };
    return { kind: "value", value: await this.#maskedValue(nodes[0]!) };
  }

  /** The first rows of a task's result, if it has one. */
  async sample(name: string): Promise<unknown[] | undefined> {
    const node = this.#graph.nodes.find((other) => other.name === name);
    const value = node && (await this.#maskedValue(node, SAMPLE_ROWS));
    if (value === undefined) return undefined;
    return Array.isArray(value) ? value.slice(0, SAMPLE_ROWS) : [value];
  }

  /** The rows that the tasks set aside. */
  async rejects(): Promise<(Reject & { task: string })[]> {
    const files = this.#scheduler?.rejectFiles ?? [];
    return files.length > 0 ? this.#staging.all(rejectsQuery(files)) : [];
  }
}
