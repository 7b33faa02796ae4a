import type { TableOutline } from "../staging/table-file.ts";
import { portablePath } from "./folder.ts";
import type { StateChange } from "./incremental.ts";
import { type Store, withStore } from "./store.ts";

/** A table in the pipeline's folder. */
export interface KeptTable extends TableOutline {
  file: string;
  /** The markers that stand in the file for secrets. */
  markers?: string[];
}

/** A change to the incremental state that waits for effects to commit. Bytes lie in a `file` of the pipeline's folder. */
export type PendingChange = Omit<StateChange, "value"> & ({ value: string } | { file: string });

/** How far an `each` came. */
export interface EachProgress {
  /** The items that are finished, and a checksum of them. */
  items: number;
  checksum: number;
  /** What they gave. */
  segments: KeptTable[];
  /** Whether the function returned anything for them. */
  returns?: boolean;
  /** Later calls of an effect that have succeeded: a digest of the item, and what the call gave. */
  ahead?: [item: string, gave: string][];
  /** `ctx.state`, as JSON. */
  state?: string;
}

/** What a run knows of one task. */
export interface Checkpoint {
  /** Identifies this result, so that later tasks can tell whether theirs was made from it. */
  stamp: string;
  /** The stamps of its inputs. */
  inputs: string[];
  /** Digests of its own definition, of the modules less every task's function, and of its target. */
  definition?: string;
  code?: string;
  target?: string;
  /** A digest of all the code and params, which counts in the place of `code` once it has `startedTask`. */
  wholeCode?: string;
  startedTask?: boolean;
  /** The modules that functions had imported as they ran, with their modification times. */
  lateModules?: Record<string, number>;
  /** The local files that it read, each with the version that it had. */
  files?: [location: string, version: string][];
  /** When the task began, in milliseconds since 1970. */
  began: number;
  status: "started" | "done" | "skipped";
  /** A finished task with neither a table nor a value is made again if its result is needed. */
  table?: KeptTable;
  value?: Uint8Array;
  like?: TableOutline["columns"];
  /** The rows are only those that are new since the last run. */
  incremental?: boolean;
  rejects?: { file: string; count: number; bytes: number };
  progress?: EachProgress;
  /**
   * Set just before an effect commits. With the status `started`, whether it did is in doubt until it is `confirmed`.
   * `receipt` is the target's commit token, which stays until the target has forgotten it. `accumulates` says that the
   * effect is not idempotent.
   */
  commit?: { receipt?: unknown; accumulates: boolean; confirmed?: boolean };
  /** It has started, through `ctx.run`, an effect that must not happen twice. */
  startedEffect?: boolean;
  pending?: PendingChange[];
}

/** What a task's result depends on, as far as is known before it runs. */
export type CheckpointBasis = Pick<Checkpoint, "inputs" | "definition" | "code" | "wholeCode" | "target">;

export interface UnfinishedRun {
  only?: readonly string[];
  from?: readonly string[];
  /** Every task that the run had selected. */
  tasks: string[];
}

export function loadCheckpoints(store: Store, pipeline: string): Map<string, Checkpoint> {
  const rows = store.all<{ task: string; record: string; value: Uint8Array | null }>(
    "select task, record, value from checkpoints where pipeline = ?",
    pipeline,
  );
  return new Map(rows.map(({ task, record, value }) => [task, { ...JSON.parse(record), value: value ?? undefined }]));
}

export function saveCheckpoint(store: Store, pipeline: string, task: string, { value, ...record }: Checkpoint): void {
  store.run("insert or replace into checkpoints values (?, ?, ?, ?)", pipeline, task, JSON.stringify(record), value);
}

export function deleteCheckpoints(store: Store, pipeline: string, task?: string): void {
  store.run("delete from checkpoints where pipeline = ?1 and (?2 is null or task = ?2)", pipeline, task);
}

export function loadUnfinished(store: Store, pipeline: string): UnfinishedRun | undefined {
  const [row] = store.all<{ selection: string }>("select selection from unfinished where pipeline = ?", pipeline);
  return row && JSON.parse(row.selection);
}

export function saveUnfinished(store: Store, pipeline: string, run: UnfinishedRun | undefined): void {
  if (run) store.run("insert or replace into unfinished values (?, ?)", pipeline, JSON.stringify(run));
  else store.run("delete from unfinished where pipeline = ?", pipeline);
}

/** The last run of the pipeline at this path, if it did not finish. `start: "resume"` with no selection continues it. */
export function unfinishedRun(file: string): UnfinishedRun | undefined {
  return withStore((store) => loadUnfinished(store, portablePath(file)));
}
