import { copyFileSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { ExecutorError } from "../../runtime/executor.ts";
import type { StagedTable } from "../../runtime/rows.ts";
import type { TaskCheckpoint } from "../../runtime/run-context.ts";
import type { Checkpoint, EachProgress, KeptTable, PendingChange } from "../../state/checkpoints.ts";
import type { ArtifactStore } from "../transport/artifact-store.ts";
import type { Assignment, JobDetails } from "../transport/protocol.ts";
import type { Outbox } from "./outbox.ts";

export interface WorkerCheckpointSettings {
  /** A folder of this task's own. */
  folder: string;
  /** Whether the coordinator keeps the progress of an `each`. */
  lasts: boolean;
  artifacts: ArtifactStore;
  outbox: Outbox;
  /** Settles once the coordinator has it on disk, and only while this worker holds the job. */
  noteCommit(commit: Checkpoint["commit"]): Promise<void>;
}

/** A checkpoint whose notes go to the coordinator's checkpoint, and whose files go to the store. */
export class WorkerCheckpoint implements TaskCheckpoint {
  earlier: TaskCheckpoint["earlier"];
  readonly lasts: boolean;
  readonly #settings: WorkerCheckpointSettings;
  readonly #pending = new Map<string, PendingChange>();
  readonly #segments = new Map<string, StagedTable>();
  #rejects: Checkpoint["rejects"];
  /** A lost worker was about to add to the target, and the target has not said that it did not. */
  #inDoubt = false;

  constructor(settings: WorkerCheckpointSettings) {
    this.#settings = settings;
    this.lasts = settings.lasts;
  }

  /** Fetches what earlier workers left. */
  async resume(earlier: Assignment["earlier"] = {}): Promise<void> {
    const { artifacts } = this.#settings;
    const { commit, progress, rejects, lost } = earlier;
    if (progress?.state) {
      throw new ExecutorError(
        "usage",
        "cannot resume: an earlier release began this task, with ctx.state, on a worker",
        {
          hint: "Finish the run with that release, or run with --fresh.",
        },
      );
    }
    for (const segment of progress?.segments ?? []) this.#segments.set(segment.file, await artifacts.getTable(segment));
    if (rejects) copyFileSync(await artifacts.getFile(rejects.file), this.path(".rejects"));
    this.earlier = { commit, progress, rejects };
    this.#inDoubt = lost === true && commit?.accumulates === true;
  }

  path(suffix: string): string {
    return join(this.#settings.folder, `task${suffix}`);
  }

  /** A file on a worker's disk says nothing to the coordinator. */
  noteFile(): void {}

  async noteCommit(commit: Checkpoint["commit"]): Promise<void> {
    if (commit && !commit.confirmed && this.#inDoubt) {
      throw new ExecutorError("io", "a worker was lost as it wrote, and the target cannot say what arrived", {
        hint: "Look at the target. --resume does the write again, unless the target can tell by then that it is done.",
      });
    }
    this.#inDoubt = false;
    await this.#settings.noteCommit(commit);
  }

  /** Puts the first `bytes` of the rejects in the store. */
  async storeRejects({ count, bytes }: { count: number; bytes: number }): Promise<Checkpoint["rejects"]> {
    if (count === 0) return undefined;
    if (this.#rejects?.bytes !== bytes) {
      const path = this.path(".sent");
      copyFileSync(this.path(".rejects"), path);
      truncateSync(path, bytes);
      this.#rejects = { file: await this.#settings.artifacts.putFile(path, ".jsonl"), count, bytes };
    }
    return this.#rejects;
  }

  noteProgress(noted: EachProgress, { count, bytes }: { count: number; bytes: number }): void {
    const progress = { ...noted, segments: [...noted.segments] };
    this.#settings.outbox.advance(async () => ({ progress, rejects: await this.storeRejects({ count, bytes }) }));
  }

  remember(change: PendingChange): void {
    this.#pending.set(change.scope, change);
  }

  pending(): JobDetails["pending"] {
    const { folder } = this.#settings;
    return [...this.#pending.values()].map((change) => ({
      change,
      bytes: "file" in change ? readFileSync(join(folder, change.file)) : undefined,
    }));
  }

  keep(table: StagedTable): Promise<KeptTable> {
    return this.#settings.artifacts.putTable(table);
  }

  restore({ file }: KeptTable): StagedTable {
    return this.#segments.get(file)!;
  }
}
