import type { Location } from "../connectors/location.ts";
import type { ReadOptions, WriteOptions } from "../graph/io-options.ts";
import type { GraphNode } from "../graph/node.ts";
import type { Task } from "../graph/task.ts";
import type { Database } from "../staging/database.ts";
import type { StagedTable } from "../staging/table.ts";
import type { Checkpoint, EachProgress, KeptTable, PendingChange } from "../state/checkpoints.ts";
import type { IncrementalState, StateEntry } from "../state/incremental.ts";
import type { EventBody } from "./events.ts";
import type { Job } from "./job.ts";
import type { CredentialTasks } from "./secrets/credential-tasks.ts";

/** A location that a task used, with its tasks resolved. It may hold credentials. */
export interface UsedLocation {
  task: string;
  use: "read" | "write";
  location: Location;
  options: ReadOptions & WriteOptions;
}

/** What a run lends to each of its tasks. */
export interface RunContext {
  /** The pipeline's name in the state. */
  readonly pipeline: string;
  readonly database: Database;
  readonly state: IncrementalState;
  readonly credentials: CredentialTasks;
  readonly dryRun: boolean;
  /** The most calls that one task may have under way. */
  readonly concurrency: number;
  /** On a worker: what `targetsOf` gave the coordinator. */
  readonly targets?: string;
  emit(event: EventBody): void;
  defer(cleanup: () => unknown): void;
  uses(location: UsedLocation): void;
  /** The value of a param, if it has one. */
  param(task: Task<unknown>): unknown;
  /** What a task stored in `ctx.state`, or when it last succeeded. */
  recall(node: GraphNode, kind: "state" | "lastRun"): StateEntry | undefined;
  /** `ctx.read`. The run lends it, since it calls `onError` handlers, which get a `ctx` in turn. */
  read(job: Job, signal: AbortSignal, location: unknown, options: ReadOptions): Promise<unknown[]>;
}

/** Where one task notes what must survive a crash. */
export interface TaskCheckpoint {
  /** What the failed run that this one resumes left of the task, as far as it still applies. */
  readonly earlier?: Pick<Checkpoint, "commit" | "progress" | "rejects" | "pending">;
  /** Whether anything noted here outlasts the run. */
  readonly lasts: boolean;
  /** A path of this task's own, the same when it is resumed. */
  path(suffix: string): string;
  noteFile(location: string, version: string): void;
  /** On disk when it settles. Undefined says that the commit did not happen after all. */
  noteCommit(commit: Checkpoint["commit"]): Promise<void>;
  /** Notes how far an `each` is, with its rejects up to there. */
  noteProgress(progress: EachProgress, rejects: { count: number; bytes: number }): void;
  /** Queues a change to the incremental state, in place of an earlier one to the same scope. */
  remember(change: PendingChange): void;
  keep(table: StagedTable): Promise<KeptTable>;
  restore(table: KeptTable): StagedTable;
}
