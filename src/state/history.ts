import type { ErrorReport } from "../common/error.ts";
import type { Counts } from "../graph/io-options.ts";
import { isRunning } from "../staging/scratch.ts";
import { portablePath } from "./folder.ts";
import { type Store, withStore } from "./store.ts";

const RUNS_KEPT = 500;

export interface TaskRecord {
  task: string;
  status: string;
  ms: number;
  rows?: number;
  rejects?: number;
  written?: (Counts & { target: string })[];
}

export interface RunRecord {
  id: number;
  /** The pipeline's path from the working directory. */
  pipeline: string;
  /** Milliseconds since 1970. */
  started: number;
  pid: number;
  dryRun: boolean;
  /** `killed`: the process ended without saying how the run did. */
  status: "done" | "failed" | "interrupted" | "running" | "killed";
  ms?: number;
  error?: ErrorReport;
  tasks: TaskRecord[];
}

export function recordStart(store: Store, pipeline: string, dryRun: boolean): number {
  const insert = "insert into runs (pipeline, started, pid, dry_run) values (?, ?, ?, ?)";
  return store.run(insert, pipeline, Date.now(), process.pid, Number(dryRun));
}

export function recordEnd(
  store: Store,
  id: number,
  { pipeline, status, ms, error, tasks }: Pick<RunRecord, "pipeline" | "status" | "ms" | "error" | "tasks">,
): void {
  const update = "update runs set status = ?, ms = ?, error = ?, tasks = ? where id = ?";
  store.run(update, status, ms, JSON.stringify(error), JSON.stringify(tasks), id);
  const oldest = `select id from runs where pipeline = ?1 order by id desc limit 1 offset ${RUNS_KEPT}`;
  store.run(`delete from runs where pipeline = ?1 and id <= (${oldest})`, pipeline);
}

interface StoredRun extends Pick<RunRecord, "id" | "pipeline" | "started" | "pid"> {
  dry_run: number;
  status: RunRecord["status"] | null;
  ms: number | null;
  error: string | null;
  tasks: string | null;
}

/** Past runs, newest first. `pipeline` is the path of its file. */
export function listRuns({ pipeline, limit = 20 }: { pipeline?: string; limit?: number } = {}): RunRecord[] {
  const sql = "select * from runs where ?1 is null or pipeline = ?1 order by id desc limit ?2";
  const rows = withStore((store) => store.all<StoredRun>(sql, pipeline && portablePath(pipeline), limit));
  return rows.map(({ dry_run, status, ms, error, tasks, ...run }) => ({
    ...run,
    dryRun: dry_run === 1,
    status: status ?? (isRunning(run.pid) ? "running" : "killed"),
    ms: ms ?? undefined,
    error: error ? JSON.parse(error) : undefined,
    tasks: JSON.parse(tasks ?? "[]"),
  }));
}
