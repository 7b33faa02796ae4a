import { rmSync } from "node:fs";
import { tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import type { Connection, Database as Handle, PreparedStatement } from "@duckdb/node-bindings";
import { KirkeError, messageOf } from "../common/error.ts";
import { duckdb, loadDuckDb } from "./bindings.ts";
import { makeScratchFolder } from "./scratch.ts";

export interface DatabaseSettings {
  /** A fixed memory limit. Without one, staging spills past a small limit, which grows if a query cannot run in it. */
  memory?: string;
  /** Gives the folder under which temporary files go. */
  scratchParent?(): string;
}

const MEBIBYTE = 2 ** 20;
const STARTING_LIMIT = 480 * MEBIBYTE;

/** One run's in-memory DuckDB, with its connections, bound values and temporary files. It opens on first use. */
export class Database {
  readonly #settings: DatabaseSettings;
  readonly #idle: Connection[] = [];
  readonly #bound = new Map<string, string | Uint8Array>();
  #handle: Promise<Handle> | undefined;
  #folder: string | undefined;
  #limit = STARTING_LIMIT;
  #serial = 0;

  constructor(settings: DatabaseSettings = {}) {
    this.#settings = settings;
  }

  /** A name that nothing else in this database has. */
  newName(): string {
    return `kirke_${++this.#serial}`;
  }

  get folder(): string {
    this.#folder ??= makeScratchFolder(this.#settings.scratchParent?.() ?? tmpdir());
    return this.#folder;
  }

  bind(value: string | Uint8Array): string {
    const name = this.newName();
    this.#bound.set(name, value);
    return name;
  }

  unbind(name: string): void {
    this.#bound.delete(name);
  }

  async #open(): Promise<Handle> {
    const { memory = `${this.#limit}B` } = this.#settings;
    const config = duckdb.create_config();
    const options = {
      autoinstall_known_extensions: "false",
      autoload_known_extensions: "false",
      enable_external_file_cache: "false",
      // With background writers, DuckDB 2.0 can deadlock when a COPY to a file fails or is interrupted.
      async_threads: "0",
      temp_directory: join(this.folder, "spill"),
      memory_limit: memory,
    };
    try {
      for (const [name, value] of Object.entries(options)) duckdb.set_config(config, name, value);
    } catch (cause) {
      throw new KirkeError("usage", `--memory is not a size: ${memory}`, { hint: "Write it as 500MB or 4GB.", cause });
    }
    const handle = await duckdb.open(":memory:", config);
    const first = await duckdb.connect(handle);
    await duckdb.query(first, "set global TimeZone = 'UTC'; set global Calendar = 'gregorian'");
    duckdb.disconnect_sync(first);
    return handle;
  }

  /** Starts opening, which takes another thread some 20 ms, so that other work can go on meanwhile. */
  async openEarly(): Promise<void> {
    await loadDuckDb();
    this.#handle ??= this.#open();
    this.#handle.catch(() => {});
  }

  async connect(): Promise<Connection> {
    const idle = this.#idle.pop();
    if (idle) return idle;
    await this.openEarly();
    const handle = await this.#handle!;
    const connection = await duckdb.connect(handle);
    await duckdb.query(connection, "set enable_progress_bar_print = false; set enable_progress_bar = true");
    return connection;
  }

  release(connection: Connection): void {
    if (this.#handle) this.#idle.push(connection);
    else duckdb.disconnect_sync(connection);
  }

  /**
   * Prepares one statement, with the values that its placeholders from `bind` stand for, and adds it to `made`. Destroy
   * it after use: left to the garbage collector, it would block the main thread during the connection's next query.
   */
  async prepare(connection: Connection, sql: string, made: PreparedStatement[]): Promise<PreparedStatement> {
    const statement = await duckdb.prepare(connection, sql);
    made.push(statement);
    for (let index = duckdb.nparams(statement); index > 0; index--) {
      const value = this.#bound.get(duckdb.parameter_name(statement, index));
      if (typeof value === "string") duckdb.bind_value(statement, index, duckdb.create_varchar(value));
      else if (value) duckdb.bind_blob(statement, index, value);
    }
    return statement;
  }

  /** Raises the memory limit to `bytes`, or doubles it. False if the user fixed it or it cannot grow. */
  async grow(connection: Connection, bytes = this.#limit * 2): Promise<boolean> {
    const limit = Math.floor(Math.min(bytes, 0.8 * Math.min(totalmem(), process.constrainedMemory() || Infinity)));
    if (this.#settings.memory || limit <= this.#limit) return false;
    this.#limit = limit;
    await duckdb.query(connection, `set memory_limit = '${limit}B'`);
    return true;
  }

  async close(): Promise<void> {
    const handle = await this.#handle?.catch(() => undefined);
    this.#handle = undefined;
    for (const connection of this.#idle.splice(0)) duckdb.disconnect_sync(connection);
    if (handle) duckdb.close_sync(handle);
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }
}

/** DuckDB's error without its excerpt of the SQL, which is Kirke's as much as the user's. The original is the cause. */
export function databaseError(cause: unknown): KirkeError {
  if (cause instanceof KirkeError) return cause;
  const message = messageOf(cause)
    .replace(/\s*\n\s*LINE \d+:.*/s, "")
    .replace(/^Failed to (?:extract statements|prepare[^:]*): /, "");
  // A failed background write quotes its cause as JSON.
  const quoted = /^IO Error: Async write failed.*"exception_message":("(?:[^"\\]|\\.)*")/s.exec(message)?.[1];
  if (quoted) return new KirkeError("io", JSON.parse(quoted), { cause });
  if (message.startsWith("Out of Memory")) {
    return new KirkeError("io", message.split("\n")[0]!, { hint: "Allow more with --memory.", cause });
  }
  return new KirkeError(message.startsWith("IO Error") ? "io" : "task", message, { cause });
}
