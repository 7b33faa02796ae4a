import { closeSync, existsSync, openSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { KirkeError, messageOf } from "../common/error.ts";
import { makeStateFolder, statePath } from "./folder.ts";

/** Each step takes the file from the version of its index to the next. A released step never changes. */
const migrations = [
  `create table runs (
    id integer primary key autoincrement, pipeline text not null, started integer not null, pid integer not null,
    dry_run integer not null, status text, ms real, error text, tasks text
  );
  create index runs_by_pipeline on runs (pipeline, id);
  create table unfinished (pipeline text primary key, selection text not null) without rowid;
  create table checkpoints (
    pipeline text not null, task text not null, record text not null, value blob, primary key (pipeline, task)
  );
  create table memory (
    part integer primary key, scope text not null, pipeline text not null, task text not null, kind text not null,
    label text not null, count integer, saved integer not null, value blob not null
  );
  create index memory_by_scope on memory (scope);
  create table outlines (file text primary key, digest text not null, outline text not null) without rowid;`,
];

export const FORMAT_VERSION = migrations.length;

type Value = SQLInputValue | undefined;

const bound = (values: Value[]): SQLInputValue[] => values.map((value) => value ?? null);

/** The state file: everything that must outlast a run. It opens on first use, and reading never creates it. */
export class Store {
  readonly #path: string;
  readonly #statements = new Map<string, StatementSync>();
  #database: DatabaseSync | undefined;

  constructor(path = join(statePath(), "state.sqlite")) {
    this.#path = path;
  }

  #open(): DatabaseSync {
    if (this.#database) return this.#database;
    if (this.#path !== ":memory:" && !existsSync(this.#path)) {
      makeStateFolder();
      closeSync(openSync(this.#path, "a", 0o600));
    }
    const database = new DatabaseSync(this.#path, { timeout: 30_000 });
    const version = (): number => Number(database.prepare("pragma user_version").get()!.user_version);
    const found = version();
    if (found > FORMAT_VERSION) {
      database.close();
      const message = `${this.#path} has format ${found}, and this Kirke knows only up to ${FORMAT_VERSION}`;
      throw new KirkeError("usage", message, { hint: "Upgrade Kirke, or set KIRKE_STATE to another folder." });
    }
    // What is deleted is overwritten, since it may have turned out to be a secret.
    database.exec("pragma synchronous = normal; pragma secure_delete = on");
    this.#database = database;
    if (found < FORMAT_VERSION) {
      database.exec("pragma journal_mode = wal");
      this.transaction(() =>
        database.exec(`${migrations.slice(version()).join("\n")} pragma user_version = ${FORMAT_VERSION}`),
      );
    }
    return database;
  }

  #with<T>(use: (database: DatabaseSync) => T): T {
    try {
      return use(this.#open());
    } catch (cause) {
      if (cause instanceof KirkeError) throw cause;
      throw new KirkeError("io", `cannot use the state file ${this.#path}: ${messageOf(cause)}`, { cause });
    }
  }

  #statement(database: DatabaseSync, sql: string): StatementSync {
    if (!this.#statements.has(sql)) this.#statements.set(sql, database.prepare(sql));
    return this.#statements.get(sql)!;
  }

  all<R>(sql: string, ...values: Value[]): R[] {
    if (!this.#database && !existsSync(this.#path)) return [];
    return this.#with((database) => this.#statement(database, sql).all(...bound(values)) as R[]);
  }

  /** Runs a statement, and gives the id of the row that it inserted. */
  run(sql: string, ...values: Value[]): number {
    return this.#with((database) => Number(this.#statement(database, sql).run(...bound(values)).lastInsertRowid));
  }

  /** Any commit survives a killed process. A `durable` one waits for the disk, and so survives a power cut too. */
  transaction<T>(work: () => T, durable = false): T {
    return this.#with((database) => {
      if (database.isTransaction) return work();
      database.exec(`${durable ? "pragma synchronous = full;" : ""} begin immediate`);
      try {
        const result = work();
        database.exec("commit");
        return result;
      } finally {
        if (database.isTransaction) database.exec("rollback");
        if (durable) database.exec("pragma synchronous = normal");
      }
    });
  }

  /** Empties the write-ahead log, which holds earlier versions of rows. */
  clearLog(): void {
    this.#with((database) => database.exec("pragma wal_checkpoint(truncate)"));
  }

  close(): void {
    this.#statements.clear();
    this.#database?.close();
    this.#database = undefined;
  }
}

export function withStore<T>(use: (store: Store) => T): T {
  const store = new Store();
  try {
    return use(store);
  } finally {
    store.close();
  }
}
