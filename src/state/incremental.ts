import { portablePath } from "./folder.ts";
import { type Store, withStore } from "./store.ts";

/** `seen` holds the rows at a cursor's edge, and `rejects` those of an incremental read that are tried again. */
export type StateKind = "cursor" | "seen" | "position" | "once" | "rejects" | "state" | "lastRun" | "tick";

/** One thing that a task remembers between runs. */
export interface StateEntry {
  /** What it belongs to. It holds no credentials. */
  scope: string;
  pipeline: string;
  task: string;
  kind: StateKind;
  /** For people: the source or target that it is about. */
  label: string;
  /** The number of keys or rows in `value`. */
  count?: number;
  /** JSON, or for keys a Parquet file. */
  value: string | Uint8Array;
}

/** An entry to store: in place of all that its scope has, or with `adds` beside it. */
export interface StateChange extends StateEntry {
  adds?: boolean;
}

/** Where cursors, `once` keys and `ctx.state` are kept: the state file, or a cluster's shared store. */
export interface IncrementalState {
  /** A scope's entries, oldest first. */
  load(scope: string): Promise<StateEntry[]>;
  /** A pipeline's entries of the kinds `state` and `lastRun`. */
  loadTaskState(pipeline: string): Promise<StateEntry[]>;
  /** All or nothing. */
  apply(changes: readonly StateChange[]): Promise<void>;
}

export function applyChanges(store: Store, changes: readonly StateChange[]): void {
  const durable = changes.some(({ kind }) => kind === "once" || kind === "cursor" || kind === "position");
  store.transaction(() => {
    for (const { scope, pipeline, task, kind, label, count, value, adds } of changes) {
      if (!adds) store.run("delete from memory where scope = ?", scope);
      const insert =
        "insert into memory (scope, pipeline, task, kind, label, count, saved, value) values (?, ?, ?, ?, ?, ?, ?, ?)";
      store.run(insert, scope, pipeline, task, kind, label, count, Date.now(), value);
    }
  }, durable);
}

export function localState(store: Store): IncrementalState {
  return {
    load: async (scope) => store.all("select * from memory where scope = ? order by part", scope),
    loadTaskState: async (pipeline) =>
      store.all("select * from memory where pipeline = ? and kind in ('state', 'lastRun')", pipeline),
    apply: async (changes) => applyChanges(store, changes),
  };
}

export interface StateItem extends Pick<StateEntry, "pipeline" | "task" | "kind" | "label"> {
  /** JSON, except for keys and rejects, which have a `count`. */
  value: string | null;
  count: number | null;
  /** Milliseconds since 1970. */
  saved: number;
}

/** What pipelines remember, for `kirke state`. `file` is a pipeline's path. */
export function listState(file?: string): StateItem[] {
  const sql = `select pipeline, task, kind, label, iif(count is null, value, null) as value, sum(count) as count, max(saved) as saved
    from memory where (?1 is null or pipeline = ?1) and kind <> 'seen' and count is not 0 group by scope order by pipeline, task, kind`;
  return withStore((store) => store.all<StateItem>(sql, file && portablePath(file)));
}

/** Forgets what a pipeline, or one of its tasks, remembers. Gives what was forgotten. */
export function resetState(file: string, task?: string): StateItem[] {
  const forgotten = listState(file).filter((item) => task === undefined || item.task === task);
  const sql = "delete from memory where pipeline = ?1 and (?2 is null or task = ?2)";
  if (forgotten.length > 0) withStore((store) => store.run(sql, portablePath(file), task));
  return forgotten;
}
