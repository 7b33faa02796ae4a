import type { ErrorReport } from "../../common/error.ts";
import type { Written } from "../../connectors/connector.ts";
import type { EventBody } from "../../runtime/events.ts";
import type { Column } from "../../staging/table.ts";
import type { Checkpoint, KeptTable, PendingChange } from "../../state/checkpoints.ts";

/** Encoded data: the key of an object in the store, or the bytes themselves in base64. */
export type Payload = { key: string } | { inline: string };

/** A result on its way. The `file` of a table is its key in the store. */
export type PackedResult = { incremental?: boolean } & (
  | { kind: "value"; value: Payload; like?: readonly Column[] }
  | { kind: "table"; table: KeptTable }
  | { kind: "skipped" }
);

/** One input of a task. `slot` is its place in `slotsOf`, which is the same wherever the task's code is. */
export type PackedInput = { slot: number } & (
  | PackedResult
  /** The worker's own value of a param. `identity` is a digest of what it must have in common with the coordinator's. */
  | { kind: "param"; identity: string }
);

/** How far an `each` has come. Files are keys in the store. */
export type BatchProgress = Pick<Checkpoint, "progress" | "rejects">;

/** What a worker is asked to do. */
export interface Assignment {
  /** The task's key: see `TaskKeys`. */
  task: string;
  /** `folder` is the run's prefix in the store. */
  run: { id: string; folder: string; pipeline: string; dryRun: boolean; concurrency: number };
  inputs: PackedInput[];
  /** The slots whose rows come of an incremental read. */
  incremental: number[];
  targets?: string;
  lastRun?: string;
  /** Only these items of an `each`, which has `offset` others before them. */
  share?: { input: PackedResult; offset: number };
  /** Only the read of this table of a whole-database copy. */
  part?: { table: string; snapshot: string };
  /** What earlier workers and runs left. `lost`: the commit is that of a worker that was lost in this run. */
  earlier?: BatchProgress & { commit?: Checkpoint["commit"]; lost?: boolean };
}

/** What a task leaves besides its result. */
export interface JobDetails {
  written?: Written[];
  /** Each change that has a `file` comes with that file's bytes. */
  pending: { change: PendingChange; bytes?: Uint8Array }[];
}

export interface JobOutcome {
  /** Absent if the task failed, or if its result cannot travel. */
  result?: PackedResult;
  error?: ErrorReport;
  /** The error is the cluster's, not the task's. */
  inExecutor?: boolean;
  details?: Payload;
  rejects?: Checkpoint["rejects"];
  /** Whether the function of an `each` returned anything. */
  returns?: boolean;
  /** The time that the work itself took. */
  ms: number;
}

/** What a worker asks about the request that it holds. */
export type Report =
  | { type: "events"; events: EventBody[]; advance?: BatchProgress }
  | { type: "commit"; commit: Checkpoint["commit"] }
  | { type: "throttle" }
  | { type: "recall"; scope: string };

/** A message to a coordinator. `leaseId` tells apart the times that one request has been handed to a worker. */
export type WorkerMessage = { request: string; leaseId: string } & (
  | Report
  | { type: "begin"; worker: string; address: string }
  | { type: "end"; outcome: JobOutcome }
);

/** The answer to a worker that does not, or no longer, hold the request. */
export const REFUSED = "refused";

export type CoordinatorMessage = { type: "cancel"; leaseId: string } | { type: "run-end"; run: string };

/** All that a BullMQ job holds. */
export interface QueuedJob {
  coordinator: string;
  request: string;
}
