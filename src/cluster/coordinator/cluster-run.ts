import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { messageOf } from "../../common/error.ts";
import { foreseenUses } from "../../planner/location-uses.ts";
import { placementOf, type TaskPlacement } from "../../planner/placement.ts";
import type { Delegate, OpeningRun } from "../../runtime/executor.ts";
import { type Job, resolved } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import { unfinishedRun } from "../../state/checkpoints.ts";
import { pipelineFolder } from "../../state/folder.ts";
import { type TaskKeys, taskKeysOf } from "../task-keys.ts";
import { ArtifactStore } from "../transport/artifact-store.ts";
import type { ObjectStore } from "../transport/object-store.ts";
import { isInBatches } from "./batch-log.ts";
import { dispatchTask, tableFetcher } from "./dispatch.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { type Coordination, RemoteTask } from "./remote-task.ts";

interface Begun extends Coordination {
  taskKeys: TaskKeys;
  /** The file that names the run's folder in the store, for as long as the run may be resumed. */
  marker?: string;
}

/** The planner's placement, unless what the run has done so far ties the task to one place. */
function placementNow(job: Job): TaskPlacement["take"] {
  const { run, node, checkpoint } = job.context;
  const progress = checkpoint.earlier?.progress;
  // An `each` that is resumed goes on where it began.
  if (progress) return isInBatches(progress) ? "split" : "coordinator";
  // The results have a copy's own rows once a trigger, a schema or `once` has read them.
  if (job.called || run.credentials.sources.has(node) || job.results.has(node.task.spec)) return "coordinator";
  const { take, when } = job.step.place!;
  if (!when) return take;
  const inputs = new Map(node.needs.map(({ task }) => [task, resolved(job, task)]));
  return placementOf(node.task, foreseenUses(node.task, inputs)).take;
}

/** Sends each task of one run to its place. */
export class ClusterRun implements Delegate {
  readonly #opening: OpeningRun;
  readonly #dispatcher: Dispatcher;
  readonly #store: ObjectStore;
  #begun: Promise<Begun> | undefined;

  constructor(opening: OpeningRun, dispatcher: Dispatcher, store: ObjectStore) {
    this.#opening = opening;
    this.#dispatcher = dispatcher;
    this.#store = store;
  }

  /** This waits for the first task, since only then is it certain that the last run's checkpoints are this one's. */
  async #begin(lasts: boolean): Promise<Begun> {
    const { pipeline, graph, run, resumes } = this.#opening;
    const marker = lasts ? `${pipelineFolder(run.pipeline)}.cluster` : undefined;
    const earlier = marker && existsSync(marker) ? readFileSync(marker, "utf8") : "";
    const id = randomUUID();
    const folder = /^runs\/[\w-]+$/.test(earlier) ? earlier : `runs/${id}`;
    if (folder === earlier && !resumes) await this.#store.clear(folder);
    if (marker) writeFileSync(marker, folder, { mode: 0o600 });
    const taskKeys = taskKeysOf(pipeline, graph);
    const artifacts = new ArtifactStore(this.#store, folder, run.database);
    const summary = { id, folder, pipeline: run.pipeline, dryRun: run.dryRun, concurrency: run.concurrency };
    return { dispatcher: this.#dispatcher, artifacts, run: summary, workers: new Set(), taskKeys, marker };
  }

  async perform(job: Job, here: (job: Job) => Promise<Result>): Promise<Result> {
    const { node, checkpoint } = job.context;
    this.#begun ??= this.#begin(checkpoint.lasts);
    const begun = await this.#begun;
    const task = begun.taskKeys.get(node);
    const placement = placementNow(job);
    if (task === undefined || placement === "coordinator") return here(job);
    const remote = new RemoteTask(job, task, begun);
    if (placement === "tables on workers") return here({ ...job, fetchTable: await tableFetcher(remote) });
    return (await dispatchTask(remote)) ?? here(job);
  }

  async end(succeeded: boolean): Promise<void> {
    const begun = await this.#begun?.catch(() => undefined);
    if (!begun) return;
    const { workers, marker } = begun;
    const { pipeline, run } = this.#opening;
    for (const address of workers) void this.#dispatcher.link.tell(address, { type: "run-end", run: begun.run.id });
    try {
      if (marker && (!succeeded || unfinishedRun(pipeline.file!))) return;
      await this.#store.clear(begun.run.folder);
      if (marker) rmSync(marker, { force: true });
    } catch (error) {
      run.emit({ type: "notice", message: `the run's files are still in the store: ${messageOf(error)}` });
    }
  }
}
