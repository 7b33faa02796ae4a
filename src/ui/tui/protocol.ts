import type { ErrorReport } from "../../common/error.ts";
import type { RunEvent } from "../../runtime/events.ts";
import type { TextGrid } from "../grid.ts";
import type { Schedule } from "../view.ts";

/**
 * Who has the terminal, in one shared integer. The worker moves it from `free` to `taken`, and the main thread from
 * `taken` to `wanted`. Either may end it at `returned`, so the main thread can get the terminal back synchronously.
 */
export const TerminalLease = { free: 0, taken: 1, wanted: 2, returned: 3 } as const;

export interface TuiSettings {
  lease: Int32Array;
  lasting: boolean;
  canRerun: boolean;
}

/** A task's first rows, or why there are none. */
export type Sample = TextGrid | string;

export type ToWorker =
  | { type: "event"; run: number; event: RunEvent }
  | { type: "schedules"; schedules: readonly Schedule[] }
  | { type: "problem"; error: ErrorReport }
  /** Text that was written outside any task. */
  | { type: "output"; message: string }
  | { type: "sample"; run: number; task: string; sample: Sample }
  | { type: "stopping" }
  /** Only wakes the worker to look at the lease. */
  | { type: "wanted" };

export type FromWorker =
  | { type: "cancel" }
  | { type: "rerun" }
  | { type: "sample"; run: number; task: string }
  /** The worker has given the terminal back, or could not take it. */
  | { type: "returned" };
