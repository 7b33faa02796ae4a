import type { ReadOptions, WriteOptions } from "../graph/io-options.ts";
import type { Ambiguity } from "../staging/ambiguous.ts";
import type { SourceTextUse } from "../staging/source-text.ts";
import type { Staging } from "../staging/staging.ts";
import type { Column, Reject, Table } from "../staging/table.ts";

export interface Progress {
  /** The table that this is about, in a task that moves several. */
  part?: string;
  rows?: number;
  totalRows?: number;
  bytes?: number;
  totalBytes?: number;
  /** From 0 to 1, where neither total is known. */
  fraction?: number;
  /** The part has ended. */
  done?: boolean;
}

/** What the runtime lends to a format for one task. */
export interface FormatContext {
  /** DuckDB and temporary files. Its queries stop when `signal` aborts. */
  readonly staging: Staging;
  /** On abort: stop soon, undo what is half done, and throw. The engine waits for that. */
  readonly signal: AbortSignal;
  /** A write must change nothing, and report its `preview`. */
  readonly dryRun: boolean;
  /** The source text that the consumers of a read can use. Where this is absent, a reader keeps all of it. */
  readonly sourceText?: SourceTextUse;
  /** Tells the user of a decision or of something left out. It appears in the summary. */
  notice(message: string): void;
  /** Totals so far. Cheap enough to call per batch. */
  progress(progress: Progress): void;
  /** Present with `onError: "skip"`. Throws once there are more rejects than the task allows. */
  readonly reject?: (rejects: readonly Reject[]) => Promise<void>;
}

/** The context for going through files again, once the first time has given the notices and the rejects. */
export const quietly = (io: FormatContext): FormatContext => ({
  ...io,
  notice() {},
  progress() {},
  reject: io.reject && (async () => {}),
});

/** Rows on their way from a read to their consumer. Nothing need be fetched until they are asked for. */
export interface Source {
  /** Call it once. The table may be unproven: see `Table.prove`. */
  table(): Promise<Table>;
  /** The whole value, where it is text or bytes rather than rows. */
  readonly value?: string | Uint8Array;
  /** The rows as JavaScript values, where the source has them without DuckDB. `ctx.read` prefers it to `table`. */
  items?(): Promise<unknown[]>;
  /** Where the value is `{ name: rows, … }` and the target is a file of rows: each member's own rows. */
  readonly tables?: Record<string, Source>;
  /** The formats that a glob, a prefix or a server turned out to have. */
  readonly formats?: readonly string[];
}

export interface WriteRequest extends WriteOptions {
  /** The rows are only those new since the last run, so the target must not lose any. `mode` is append or merge. */
  incremental?: boolean;
}

/** What a dry run found that a write would do. */
export interface Preview {
  statements: string[];
  samples: Partial<Record<"inserted" | "updated" | "deleted", unknown[]>>;
}

export interface LocalFile {
  path: string;
  /** What messages call the file. Its extension gives the format. */
  label: string;
  /** A glob found it, so it gives rows even if it is the only match. */
  matched?: boolean;
  /** Its path, with `/`, from the folder where the glob or the listing that found it starts. */
  below?: string;
}

/** Whether a file of text, of bytes or with one document stands for that value, rather than for a row among others. */
export const isOneValue = (files: readonly LocalFile[]): boolean => files.length === 1 && !files[0]!.matched;

/** The files in order, cut wherever their key changes. */
export function runsOf(files: readonly LocalFile[], keyOf: (file: LocalFile) => unknown): LocalFile[][] {
  const keys = files.map(keyOf);
  const starts = [...keys.keys()].filter((at) => at === 0 || keys[at] !== keys[at - 1]);
  return starts.map((start, at) => files.slice(start, starts[at + 1]));
}

export interface TargetFile extends LocalFile {
  /** The path of the content that the target has now, if it has any. It is only read. */
  existing?: string;
}

/** Where the new rows of a merge go. */
export interface Placement {
  key: readonly string[];
  /** The number of rows that match none of the file's. */
  inserted: number;
  /**
   * Takes a table that has a row for each new row, and gives those that count, in the file's order. Two more columns
   * follow its own: the number of the file's row that it updates, or else NULL, and the names of the columns that differ.
   */
  place(table: Table): Table;
  /** A file with `ownKeys` calls it for each row that it changes. */
  onUpdate?(row: () => unknown): void;
}

/** A file that rows are to be appended to or merged into. Its functions give the number of rows that they wrote. */
export interface ExistingFile {
  /** Present if the file fixes its columns, so that another one needs `addColumns`. */
  names?: readonly string[];
  /** The file has no header, so new rows are given its names in their order. */
  byOrder?: boolean;
  /** Each row has keys of its own. A merge then compares only the key columns, and `patch` finds what changes. */
  ownKeys?: boolean;
  table(): Promise<Table>;
  /** New rows with the text that their own file had, where this file can take it. */
  asWritten?(table: Table): Promise<Table>;
  /** Whether text that could be read in two ways may join a column as it is, in a file whose `table` is all text. */
  takesAmbiguous?(name: string, kind: Ambiguity, isKey: boolean): boolean;
  /** Whether the file has numbers in a column, where each value has its own type. It may look at only the last rows. */
  hasNumbers?(column: Column): boolean;
  /** New rows in the terms of `table`. */
  adapt?(table: Table): Table;
  /** SQL for a key's text in one spelling, where the file may have several. `key` is the column as the new rows had it. */
  plainKey?(text: string, key: Column): string;
  /** Writes the bytes that add these rows when they follow the file's own. */
  tail?(table: Table, path: string): Promise<number>;
  /** Writes the file with these rows after its own, where that is quicker than `patch`. */
  append?(table: Table, path: string): Promise<number>;
  /** Writes the file with these rows merged into its own, and all else as it is. It takes new columns. */
  patch?(table: Table, placement: Placement, path: string): Promise<void>;
  /** Writes the file with these rows in place of its own. A table without `patch` has it. */
  rewrite?(table: Table, path: string): Promise<number>;
}

/** Bytes to and from a table. A format never sees gzip, and its writers may be called again on the same path. */
export interface Format {
  /** The rows of one or more files, joined by column name. */
  read(files: readonly LocalFile[], options: ReadOptions, io: FormatContext): Promise<Table>;
  /** The number of rows in each file, in a format that records it. */
  counts?(files: readonly LocalFile[], io: FormatContext): Promise<number[]>;
  /** The whole of one file, in a format that is text or bytes rather than rows. */
  value?(file: LocalFile, options: ReadOptions, io: FormatContext): Promise<string | Uint8Array>;
  /** Gives the number of rows written. */
  write(table: Table, file: TargetFile, options: WriteRequest, io: FormatContext): Promise<number>;
  /** Undefined if the file holds nothing to keep that `write` would not keep. */
  open(file: LocalFile, options: WriteRequest, io: FormatContext): Promise<ExistingFile | undefined>;
}
