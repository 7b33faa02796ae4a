import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { TaskContext } from "../../runtime/task-context.ts";
import type { Progress } from "../../state/checkpoints.ts";
import type { Advance, Outcome } from "../transport/protocol.ts";

/** No checksum of items is negative, so a run without the cluster never takes this progress for its own. */
const IN_BATCHES = -1;

/** Some of the items of an `each`. */
export interface Batch {
  from: number;
  count: number;
  /** Of its items. */
  fingerprint?: string;
  advance?: Advance;
  /** Set once it has succeeded. */
  outcome?: Outcome;
}

export const isInBatches = ({ checksum }: Progress): boolean => checksum === IN_BATCHES;

/** The batches of an `each`, kept beside its checkpoint so that a resume does only what is left. */
export class BatchLog {
  /** Those of the run being resumed, in order. */
  earlier: Batch[] = [];
  readonly #context: TaskContext;
  readonly #path: string | undefined;
  #noted = false;

  constructor(context: TaskContext) {
    this.#context = context;
    if (!context.checkpoint.lasts) return;
    const folder = context.checkpoint.path(".resume");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.#path = join(folder, "batches.jsonl");
    if (!context.checkpoint.earlier?.progress || !existsSync(this.#path)) this.reset();
    else {
      // A record ends with a tab, so one that a crash cut short is seen.
      const lines = readFileSync(this.#path, "utf8").split("\n");
      const batches = lines.filter((line) => line.endsWith("\t")).map((line) => JSON.parse(line) as Batch);
      this.earlier = [...new Map(batches.map((batch) => [batch.from, batch])).values()].sort((a, b) => a.from - b.from);
    }
  }

  /** Forgets all but these batches. */
  reset(kept: Batch[] = []): void {
    this.earlier = kept;
    if (this.#path) rmSync(this.#path, { force: true });
    for (const batch of kept) this.save(batch);
  }

  save(batch: Batch): void {
    if (!this.#path) return;
    appendFileSync(this.#path, `\n${JSON.stringify(batch)}\t`, { mode: 0o600 });
    if (!this.#noted && (batch.advance || batch.outcome)) this.noteProgress();
  }

  /** Tells the checkpoint that some items are done, and what the rejects are so far. */
  noteProgress(): void {
    this.#noted = true;
    this.#context.checkpoint.noteProgress({ items: 0, checksum: IN_BATCHES, segments: [] }, this.#context.rejects);
  }
}
