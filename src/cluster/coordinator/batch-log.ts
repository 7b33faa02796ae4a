import { join } from "node:path";
import { isEffect } from "../../graph/task.ts";
import type { TaskContext } from "../../runtime/task-context.ts";
import type { EachProgress } from "../../state/checkpoints.ts";
import { DurableLog } from "../../state/log.ts";
import type { BatchProgress, JobOutcome } from "../transport/protocol.ts";

/** No checksum of items is negative, so a run without the cluster never takes this progress for its own. */
const IN_BATCHES = -1;

/** Some of the items of an `each`. */
export interface ItemBatch {
  from: number;
  count: number;
  /** Of its items. */
  fingerprint?: string;
  advance?: BatchProgress;
  /** Set once it has succeeded. */
  outcome?: JobOutcome;
}

export const isInBatches = ({ checksum }: EachProgress): boolean => checksum === IN_BATCHES;

/** The batches of an `each`, kept beside its checkpoint so that a resume does only what is left. */
export class BatchLog {
  readonly #context: TaskContext;
  readonly #log: DurableLog<ItemBatch> | undefined;
  #noted = false;

  constructor(context: TaskContext) {
    this.#context = context;
    if (context.checkpoint.lasts)
      this.#log = new DurableLog(join(context.io(context.signal).resumeFolder(), "batches.jsonl"));
  }

  /** The last record of each batch of the run being resumed, in order. */
  earlier(): ItemBatch[] {
    const records = (this.#context.checkpoint.earlier?.progress && this.#log?.replay()) ?? [];
    return [...new Map(records.map((batch) => [batch.from, batch])).values()].sort((a, b) => a.from - b.from);
  }

  /** Forgets all but these batches. */
  reset(kept: ItemBatch[] = []): void {
    this.#log?.replace(kept);
  }

  save(batch: ItemBatch): void {
    this.#log?.append(batch);
    if (batch.outcome && isEffect(this.#context.node.task)) this.#log?.flush();
    if (!this.#noted && (batch.advance || batch.outcome)) this.noteProgress();
  }

  /** Tells the checkpoint that some items are done, and what the rejects are so far. */
  noteProgress(): void {
    this.#noted = true;
    this.#context.checkpoint.noteProgress({ items: 0, checksum: IN_BATCHES, segments: [] }, this.#context.rejects);
  }
}
