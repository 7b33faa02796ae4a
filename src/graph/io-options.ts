import type { Duration } from "../common/units.ts";
import type { Rows } from "./context.ts";
import type { DatabaseOptions, DatabaseReadOptions, DatabaseWriteOptions } from "./database-options.ts";
import type { FileReadOptions, FileWriteOptions } from "./file-options.ts";
import type { ServiceReadOptions, ServiceWriteOptions } from "./service-options.ts";
import type { Task } from "./task.ts";
import type { TaskOptions } from "./task-options.ts";

export const MODES = ["replace", "append", "merge"] as const;
export type Mode = (typeof MODES)[number];

export interface ReadOptions extends TaskOptions, FileReadOptions, DatabaseReadOptions, ServiceReadOptions {
  /** Reads only the rows that earlier runs have not delivered, going by this ever-growing column. */
  cursor?: string;
  /** How far behind the cursor a late row may arrive: a duration, or a number for a numeric cursor. */
  lookback?: Duration;
  /** Watches the location without `--watch`. A duration sets how often a database or URL is polled. */
  watch?: boolean | Duration;
}

export interface WriteOptions extends TaskOptions, FileWriteOptions, DatabaseWriteOptions, ServiceWriteOptions {
  mode?: Mode;
  /** The columns that identify a row. */
  key?: string | readonly string[];
}

export interface CopyOptions extends ReadOptions, WriteOptions {
  /** The target's table, if its name is not the source's. */
  toTable?: string;
  /** In a whole-database copy: `false` leaves a table out, and a function reshapes its rows. */
  tables?: Readonly<Record<string, boolean | ((rows: Task<Rows>) => Task<unknown>)>>;
  /** In a whole-database copy: the only tables to copy. */
  include?: readonly string[];
  /** Options for one side only, where both sides would take them. */
  source?: ReadOptions;
  target?: WriteOptions;
}

export interface ExecuteOptions extends TaskOptions, DatabaseOptions {
  /** Values for the placeholders of a single statement. */
  params?: readonly unknown[];
}

/** The options that a connector or a format takes for each use. */
export interface OptionNames {
  read: readonly (keyof ReadOptions)[];
  write: readonly (keyof WriteOptions | "toTable")[];
  /** By default, those for a write. */
  execute?: readonly (keyof (ExecuteOptions & WriteOptions) | "toTable")[];
}

/** What a write did to one table, file or topic. */
export interface Counts {
  /** The rows that were sent, less those that a trigger of the target skipped. */
  rows: number;
  inserted?: number;
  updated?: number;
  deleted?: number;
  /** Rows of a merge that a later row with the same key overrode. */
  duplicates?: number;
}

/** The result of a write or a copy: the totals, and each table's own counts where there are several. */
export interface WriteCounts extends Counts {
  tables?: Record<string, Counts>;
}
