import { KirkeError } from "../common/error.ts";
import { quoteName } from "../common/quote.ts";
import { before, type GraphNode, reach } from "../graph/node.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { isEffect, Task } from "../graph/task.ts";
import { interruption } from "../runtime/failure.ts";
import { asTable, resultOfValue } from "../runtime/result.ts";
import { Run } from "../runtime/run.ts";
import type { RunSettings } from "../runtime/settings.ts";
import { type StagedTable, selectList } from "../staging/table.ts";
import { paintFor } from "../ui/paint.ts";
import { logLines } from "../ui/plain-lines.ts";
import { RunState } from "../ui/run-state.ts";
import { factLines } from "../ui/summary.ts";
import { missingTable, runQuery } from "./sql.ts";

const paint = paintFor(process.stderr);
const say = (lines: readonly string[]): void => void process.stderr.write(lines.map((line) => `${line}\n`).join(""));

/** A loaded pipeline whose tasks are called one at a time, with their results as SQL views. */
export class ConsoleRunner {
  readonly run: Run;
  readonly #settings: RunSettings;
  #stop = new AbortController();
  #state = new RunState();

  constructor(pipeline: Pipeline, settings: RunSettings) {
    this.#settings = {
      ...settings,
      signal: this.#stop.signal,
      onEvent: (event) => {
        if (event.type === "log") say(logLines(event.task, event.message, paint));
        else this.#state.apply(event);
      },
    };
    this.run = new Run(pipeline, this.#settings);
  }

  /** Stops what is under way. Later calls are not affected. */
  cancel(reason: KirkeError = interruption()): void {
    const stop = this.#stop;
    this.#stop = new AbortController();
    this.#settings.signal = this.#stop.signal;
    stop.abort(reason);
  }

  #nodeOf(task: unknown): GraphNode {
    if (task instanceof Task) return this.run.graph.nodeOf(task);
    const [node, ...others] = typeof task === "string" ? this.run.graph.named(task) : [];
    if (node && others.length === 0) return node;
    throw new KirkeError("usage", "call takes one task, or its name", { hint: ".tasks lists them." });
  }

  /** Runs a task and all that it needs, and tells what that wrote or rejected. */
  async call(task: unknown, payload?: unknown): Promise<unknown> {
    const node = this.#nodeOf(task);
    this.#state = Object.assign(new RunState(), { dryRun: this.#settings.dryRun === true });
    try {
      return await this.run.call(node.task, payload);
    } finally {
      say(factLines(this.#state, paint));
    }
  }

  /** The rows that a name stands for in SQL: a task's, the last call's rejects, or a variable's. */
  async #rowsNamed(name: string, variable: (name: string) => Promise<unknown>): Promise<unknown> {
    const node = this.run.graph.nodes.find((other) => other.name.toLowerCase() === name.toLowerCase());
    if (!node && name === "rejects") return this.run.results.rejects();
    const value = node ? node.task : await variable(name);
    if (typeof value === "object" && value !== null && !(value instanceof Task)) return value;
    const found = this.#nodeOf(value instanceof Task ? value : name);
    const effect = [...reach([found], before)].find(({ task }) => isEffect(task));
    if (!effect || this.#settings.dryRun) return this.call(found.task);
    throw new KirkeError("usage", `SQL does not run ${name}: ${effect.name} would change data`, {
      hint: `To run it, write: const result = await call(${JSON.stringify(found.name)})`,
    });
  }

  /** Runs SQL, and first each task that it names. */
  async query(sql: string, variable: (name: string) => Promise<unknown>): Promise<StagedTable | undefined> {
    const { staging } = this.run;
    const views = new Set<string>();
    await using cleanups = new AsyncDisposableStack();
    for (;;) {
      try {
        return await runQuery(staging, sql);
      } catch (error) {
        const name = missingTable(error);
        if (name === undefined || views.has(name)) throw error;
        const table = await asTable(resultOfValue(await this.#rowsNamed(name, variable)), staging);
        await staging.run(`create view ${quoteName(name)} as select ${selectList(table.columns)} from (${table.sql})`);
        views.add(name);
        cleanups.defer(async () => void (await this.run.staging.run(`drop view ${quoteName(name)}`)));
      }
    }
  }
}
