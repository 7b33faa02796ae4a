import { copyFileSync, mkdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { ExecutorError } from "../../runtime/executor.ts";
import type { TaskCheckpoint } from "../../runtime/run-context.ts";
import type { StagedTable } from "../../staging/table.ts";
import type { Checkpoint, PendingChange } from "../../state/checkpoints.ts";
import type { ArtifactStore } from "../transport/artifact-store.ts";
import type { Assignment, JobDetails } from "../transport/protocol.ts";
import type { Lease, Outbox } from "./outbox.ts";

/** A checkpoint whose notes go to the coordinator's checkpoint, and whose files go to the store. */
export interface WorkerCheckpoint extends TaskCheckpoint {
  /** Puts the first `bytes` of the rejects in the store. */
  storeRejects(rejects: { count: number; bytes: number }): Promise<Checkpoint["rejects"]>;
  pending(): JobDetails["pending"];
}

/** Fetches what earlier workers left into a new `folder`. `lasts` says whether an `each` reports its progress. */
export async function workerCheckpoint(
  { commit, progress, rejects, lost }: NonNullable<Assignment["earlier"]>,
  { folder, lasts, artifacts }: { folder: string; lasts: boolean; artifacts: ArtifactStore },
  lease: Lease,
  outbox: Outbox,
): Promise<WorkerCheckpoint> {
  if (progress?.state) {
    throw new ExecutorError("usage", "cannot resume: an earlier release ran this task's ctx.state on a worker", {
      hint: "Finish the run with that release, or run with --fresh.",
    });
  }
  mkdirSync(folder);
  const path = (suffix: string): string => join(folder, `task${suffix}`);
  const pending = new Map<string, PendingChange>();
  const segments = new Map<string, StagedTable>();
  for (const segment of progress?.segments ?? []) segments.set(segment.file, await artifacts.getTable(segment));
  if (rejects) copyFileSync(await artifacts.getFile(rejects.file), path(".rejects"));
  /** A lost worker was about to add to the target, and the target has not said that it did not. */
  let inDoubt = lost === true && commit?.accumulates === true;
  let stored: Checkpoint["rejects"];

  const storeRejects: WorkerCheckpoint["storeRejects"] = async ({ count, bytes }) => {
    if (count === 0) return undefined;
    if (stored?.bytes !== bytes) {
      copyFileSync(path(".rejects"), path(".sent"));
      truncateSync(path(".sent"), bytes);
      stored = { file: await artifacts.putFile(path(".sent"), ".jsonl"), count, bytes };
    }
    return stored;
  };

  return {
    earlier: { commit, progress, rejects },
    lasts,
    path,
    storeRejects,
    // A file on a worker's disk says nothing to the coordinator.
    noteFile() {},
    async noteCommit(commit) {
      if (commit && !commit.confirmed && inDoubt) {
        throw new ExecutorError("io", "a worker was lost as it wrote, and the target cannot say what arrived", {
          hint: "Look at the target. --resume does the write again, unless the target can tell by then that it is done.",
        });
      }
      inDoubt = false;
      // A worker may commit only while it holds the job, and once the coordinator has the note on disk.
      await lease.renew();
      await lease.ask({ type: "commit", commit });
    },
    noteProgress(noted, { count, bytes }) {
      const progress = { ...noted, segments: [...noted.segments] };
      outbox.advance(async () => ({ progress, rejects: await storeRejects({ count, bytes }) }));
    },
    remember: (change) => void pending.set(change.scope, change),
    pending: () =>
      [...pending.values()].map((change) => ({
        change,
        bytes: "file" in change ? readFileSync(join(folder, change.file)) : undefined,
      })),
    keep: (table) => artifacts.putTable(table),
    restore: ({ file }) => segments.get(file)!,
  };
}
