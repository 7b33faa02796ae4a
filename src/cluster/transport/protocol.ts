import type { ErrorReport } from "../../common/error.ts";
import type { Written } from "../../connectors/connector.ts";
import type { EventBody } from "../../runtime/events.ts";
import type { Column } from "../../staging/table.ts";
import type { Checkpoint, KeptTable, PendingChange } from "../../state/checkpoints.ts";

/** Encoded data: the key of an object in the store, or the bytes themselves in base64. */
export type Parcel = { key: string } | { inline: string };

/** A result on its way. The `file` of a table is its key in the store. */
export type Packed = { incremental?: boolean } & (
  | { kind: "value"; value: Parcel; like?: readonly Column[] }
  | { kind: "table"; table: KeptTable }
  | { kind: "skipped" }
);

/** One input of a task. `slot` is its place in `slotsOf`, which is the same wherever the task's code is. */
export type Input = { slot: number } & (
  | Packed
  /** The worker's own value of a param. `identity` is a digest of what it must have in common with the coordinator's. */
  | { kind: "param"; identity: string }
);

/** How far an `each` has come. Files are keys in the store. */
export type Advance = Pick<Checkpoint, "progress" | "rejects">;

/** What a worker is asked to do. */
export interface Assignment {
  /** The task's key in a `Catalog`. */
  task: string;
  /** `folder` is the run's prefix in the store. */
  run: { id: string; folder: string; pipeline: string; dryRun: boolean; concurrency: number };
  inputs: Input[];
  /** The slots whose rows come of an incremental read. */
  incremental: number[];
  targets?: string;
  lastRun?: string;
  /** Only these items of an `each`, which has `offset` others before them. */
  share?: { input: Packed; offset: number };
  /** Only the read of this table of a whole-database copy. */
  part?: { table: string; snapshot: string };
  /** What earlier deliveries and runs left. `lost`: the commit is that of a worker that was lost in this run. */
  earlier?: Advance & { commit?: Checkpoint["commit"]; lost?: boolean };
}

/** What a task leaves besides its result. */
export interface Remains {
  written?: Written[];
  /** Each change that has a `file` comes with that file's bytes. */
  pending: { change: PendingChange; bytes?: Uint8Array }[];
}

export interface Outcome {
  /** Absent if the task failed, or if its result cannot travel. */
  result?: Packed;
  error?: ErrorReport;
  /** The error is the cluster's, not the task's. */
  inExecutor?: boolean;
  remains?: Parcel;
  rejects?: Checkpoint["rejects"];
  /** Whether the function of an `each` returned anything. */
  returns?: boolean;
  /** The time that the work itself took. */
  ms: number;
}

/** What a worker asks about the order that it holds. */
export type Report =
  | { type: "events"; events: EventBody[]; advance?: Advance }
  | { type: "commit"; commit: Checkpoint["commit"] }
  | { type: "throttle" }
  | { type: "recall"; scope: string };

/** A message to a coordinator. `delivery` tells apart the times that one order has been handed to a worker. */
export type WorkerMessage = { order: string; delivery: string } & (
  | Report
  | { type: "begin"; worker: string; address: string }
  | { type: "end"; outcome: Outcome }
);

/** The answer to a worker that does not, or no longer, hold the order. */
export const REFUSED = "refused";

export type CoordinatorMessage = { type: "cancel"; delivery: string } | { type: "run-end"; run: string };

/** All that a BullMQ job holds. */
export interface Ticket {
  coordinator: string;
  order: string;
}
