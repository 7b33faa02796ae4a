import { cleanUp } from "../../runtime/standalone-context.ts";
import { Database } from "../../staging/database.ts";
import { ArtifactStore } from "../transport/artifact-store.ts";
import type { ObjectStore } from "../transport/object-store.ts";
import type { Assignment } from "../transport/protocol.ts";

/** A coordinator that dies never says that its run has ended. */
const IDLE_MS = 60_000;

/** What a worker keeps for one run: its DuckDB, and the files that it has fetched. */
export interface WorkerCache {
  database: Database;
  artifacts: ArtifactStore;
  cleanups: (() => unknown)[];
}

/** The caches of the runs that a worker has a part in. */
export class WorkerCaches {
  readonly #store: ObjectStore;
  readonly #memory: string | undefined;
  readonly #byRun = new Map<string, WorkerCache & { users: number; ended?: boolean; idle?: NodeJS.Timeout }>();

  constructor(store: ObjectStore, memory: string | undefined) {
    this.#store = store;
    this.#memory = memory;
  }

  async use<T>({ id, folder }: Assignment["run"], work: (cache: WorkerCache) => Promise<T>): Promise<T> {
    if (!this.#byRun.has(id)) {
      const database = new Database({ memory: this.#memory });
      const artifacts = new ArtifactStore(this.#store, folder, database);
      this.#byRun.set(id, { database, artifacts, cleanups: [() => database.close()], users: 0 });
    }
    const cache = this.#byRun.get(id)!;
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
