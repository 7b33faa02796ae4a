import type { RunEvent } from "../runtime/events.ts";
import type { Waiting } from "../serve/service.ts";

/** One line of what `kirke serve` or `--watch` is waiting for. */
export type Schedule = Waiting & { pipeline: string };

export interface ViewOptions {
  /** JSON Lines events instead of the TUI or plain lines. */
  json?: boolean;
  /** The command that started the run, less its secrets, from which the summary makes the command to go on. */
  command?: readonly string[];
  /** The view outlives each run, as in watch mode and `kirke serve`. */
  lasting?: boolean;
  /** The user asked to stop. */
  cancel(): void;
  /** The user asked for another run. Only in watch mode. */
  rerun?(): void;
}

/** Gives the first rows of a task's result, while its run is open. */
export type Sampler = (task: string) => Promise<unknown[] | undefined>;

/** Shows runs on standard error. */
export interface View {
  /** Gives the listener for one run's events. In a lasting view, several pipelines' runs can overlap. */
  follow(sample?: Sampler): (event: RunEvent) => void;
  /** Shows what a lasting view waits for between runs. */
  schedules(schedules: readonly Schedule[]): void;
  /** Shows something that happened outside any run, such as a pipeline that no longer loads. */
  problem(error: unknown): void;
  /** Restores the terminal and leaves the summary. */
  close(): Promise<void>;
}
