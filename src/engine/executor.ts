import type { Memory } from "../state/memory.ts";
import type { Job } from "./job.ts";
import type { Result } from "./result.ts";

/**
 * Decides where a task's own work is done. All that surrounds the work stays with the scheduler: order, triggers,
 * schemas, cursors, `once` and checkpoints. With an executor, every result is whole before it is used.
 */
export interface Executor {
  /** Does what `perform` would, anywhere. `here` does it in this process. */
  perform(job: Job, here: (job: Job) => Promise<Result>): Promise<Result>;
  /** Takes the place of the state file's cursors, `once` keys and `ctx.state`. */
  readonly memory?: Memory;
  /** True for only one of the processes that ask about a schedule's tick. */
  claimTick?(key: string, dueAt: number): Promise<boolean>;
  close(): Promise<void>;
}
