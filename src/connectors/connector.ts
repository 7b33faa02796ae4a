import type { FormatContext, Preview, Source, WriteRequest } from "../formats/contract.ts";
import type { CopyOptions, Counts, ExecuteOptions, ReadOptions, WriteOptions } from "../graph/io-options.ts";
import type { Table } from "../staging/table.ts";
import type { Location } from "./location.ts";

/** What the runtime lends to a connector for one task. */
export interface ConnectorContext extends FormatContext {
  /** A later run can go on from this one, and may then ask about its commits. */
  readonly resumable: boolean;
  /** Keeps a password or a token out of all output and state. */
  conceal(secret: string): void;
  /** Runs when the run ends, however it ends. */
  defer(cleanup: () => unknown): void;
  /** Waits for the task's `rate`. Call it before each request. */
  throttle(): Promise<void>;
  /**
   * Call just before the step that makes an effect permanent, with the JSON that `Connector.committed` needs to find
   * out whether it did. It is on disk when this returns.
   */
  beforeCommit(token?: unknown): Promise<void>;
  /** A folder whose files are there again when this task is resumed or retried, and gone on a fresh run. */
  resumeFolder(): string;
  /** The JSON last given to `advance` by a run that delivered everything it read, such as a topic's offsets. */
  position(): unknown;
  advance(position: unknown): void;
}

export interface ReadRequest extends ReadOptions {
  /**
   * On an incremental read: only rows whose `column` is at least `value` (a number, or ISO text for a time) or NULL
   * are wanted. Push it down where the source can. The runtime filters again, so more rows do no harm.
   */
  since?: { column: string; value: unknown };
}

/** A read of one whole table that has not begun. */
export interface TableRead {
  location: Location;
  options: ReadRequest;
  io: ConnectorContext;
}

export interface ConnectorSource extends Source {
  /** Lets a target that is a database open the source itself, and take its rows in bulk with no staging. */
  readonly direct?: TableRead;
}

/** What was done to one table, file or topic. */
export interface Written extends Counts {
  /** For people, and so without credentials: a path, or a location and its table. */
  target: string;
  table?: string;
  preview?: Preview;
}

export interface WriteResult {
  written: Written[];
  /** The stored rows, if `returning` asked for them. */
  returned?: Table;
}

/**
 * Reads and writes one kind of location. Options arrive with their tasks resolved, and failures are `KirkeError`s.
 * A `Token` is the JSON by which the connector recognises one of its commits.
 */
export interface Connector<Token = unknown> {
  read(location: Location, options: ReadRequest, io: ConnectorContext): Promise<ConnectorSource>;
  /** Reads from one snapshot, into tables that outlast the session. An error of one read passes through its `fail`. */
  readTogether?(
    location: Location,
    reads: readonly { options: ReadRequest; io: ConnectorContext; fail(error: unknown): unknown }[],
  ): Promise<Table[]>;
  /** All or nothing, wherever the target allows it. */
  write(source: ConnectorSource, location: Location, options: WriteRequest, io: ConnectorContext): Promise<WriteResult>;
  /** Related tables by name, in one transaction. */
  writeTables?(
    sources: Record<string, ConnectorSource>,
    location: Location,
    options: WriteRequest,
    io: ConnectorContext,
  ): Promise<WriteResult>;
  execute?(
    location: Location,
    statements: readonly string[],
    options: ExecuteOptions,
    io: ConnectorContext,
  ): Promise<WriteResult>;
  /**
   * After a crash or a lost connection: did the commit with this token happen? Undefined if it cannot be known.
   * Asking again must give the same answer, until `forget`.
   */
  committed?(
    location: Location,
    token: Token,
    options: WriteOptions,
    io: ConnectorContext,
  ): Promise<boolean | undefined>;
  /** Removes what the target holds for a token, once its outcome is on disk. It can be called twice. */
  forget?(location: Location, token: Token, options: WriteOptions, io: ConnectorContext): Promise<void>;
  /** Whether doing this write a second time would add to the first. By default, only an append does. */
  nonIdempotent?(location: Location, options: WriteOptions): boolean;
  /** For `kirke check`: throws if the location cannot be reached or, for a read, lacks what is asked for. Changes nothing. */
  check(location: Location, use: "read" | "write", options: CopyOptions, io: ConnectorContext): Promise<void>;
  /** A cheap token that changes when the content does, for `--resume` and watching. Undefined if there is none. */
  version?(location: Location, options: ReadOptions, io: ConnectorContext): Promise<string | undefined>;
}

/** How long a request that is under way may go on after an abort. Its answer spares a resume from sending it again. */
export const ABORT_DELAY = 3000;
