import { cleanUp } from "../../runtime/standalone-context.ts";
import { Database } from "../../staging/database.ts";
import { ArtifactStore } from "../transport/artifact-store.ts";
import type { ObjectStore } from "../transport/object-store.ts";
import type { Assignment } from "../transport/protocol.ts";

/** A coordinator that dies never says that its run has ended. */
const IDLE_MS = 60_000;

/** What a worker keeps for one run: its DuckDB, and the files that it has fetched. */
export class WorkerCache {
  readonly database: Database;
  readonly artifacts: ArtifactStore;
  readonly cleanups: (() => unknown)[];
  users = 0;
  ended = false;
  idle: NodeJS.Timeout | undefined;

  constructor(store: ObjectStore, folder: string, memory: string | undefined) {
    this.database = new Database({ memory });
    this.artifacts = new ArtifactStore(store, folder, this.database);
    this.cleanups = [() => this.database.close()];
  }
}

/** The caches of the runs that a worker has a part in. */
export class WorkerCaches {
  readonly #store: ObjectStore;
  readonly #memory: string | undefined;
  readonly #byRun = new Map<string, WorkerCache>();

  constructor(store: ObjectStore, memory: string | undefined) {
    this.#store = store;
    this.#memory = memory;
  }

  async use<T>({ id, folder }: Assignment["run"], work: (cache: WorkerCache) => Promise<T>): Promise<T> {
    const cache = this.#byRun.get(id) ?? new WorkerCache(this.#store, folder, this.#memory);
    this.#byRun.set(id, cache);
    clearTimeout(cache.idle);
    cache.users++;
    try {
      return await work(cache);
    } finally {
      if (--cache.users === 0) cache.idle = setTimeout(() => this.end(id), cache.ended ? 0 : IDLE_MS);
    }
  }

  async end(run: string): Promise<void> {
    const cache = this.#byRun.get(run);
    if (!cache) return;
    cache.ended = true;
    if (cache.users > 0) return;
    clearTimeout(cache.idle);
    this.#byRun.delete(run);
    await cleanUp(cache.cleanups);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#byRun.keys()].map((run) => this.end(run)));
  }
}
