import type { WriteOptions } from "../graph/io-options.ts";
import type { SourceTextUse } from "../staging/source-text.ts";
import type { Staging } from "../staging/staging.ts";
import type { Reject, Table } from "../staging/table.ts";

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
