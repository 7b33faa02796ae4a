import { KirkeError } from "../common/error.ts";
import type { Graph } from "../graph/graph.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import type { IncrementalState } from "../state/incremental.ts";
import type { Job } from "./job.ts";
import type { Result } from "./result.ts";
import type { RunContext } from "./run-context.ts";

/** A run that is about to start. */
export interface OpeningRun {
  pipeline: Pipeline;
  graph: Graph;
  run: RunContext;
  /** It may go on from the last run's checkpoints. */
  resumes: boolean;
  signal?: AbortSignal;
}

/**
 * Decides where the tasks of one run do their own work. All that surrounds the work stays with the scheduler: order,
 * triggers, schemas, cursors, `once` and checkpoints. With a delegate, every result is whole before it is used.
 */
export interface Delegate {
  /** Does what `perform` would, anywhere. `here` does it in this process. */
  perform(job: Job, here: (job: Job) => Promise<Result>): Promise<Result>;
  /** Call it however the run ends, once what it remembers is stored. It never rejects. */
  end(succeeded: boolean): Promise<void>;
}

/** Runs tasks elsewhere, for any number of runs and pipelines. */
export interface Executor {
  /** Call it before the run reads anything from `state`. */
  open(run: OpeningRun): Promise<Delegate>;
  /** Takes the place of the state file's cursors, `once` keys and `ctx.state`. */
  readonly state?: IncrementalState;
  /** True for only one of the processes that ask about a schedule's tick. */
  claimTick?(key: string, dueAt: number): Promise<boolean>;
  close(): Promise<void>;
}

/** The executor failed, not the task: `onError` does not apply, and an effect may or may not have happened. */
export class ExecutorError extends KirkeError {}
