import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { messageOf } from "../../common/error.ts";
import { foreseenUses } from "../../planner/location-uses.ts";
import { placementOf, type TaskPlacement } from "../../planner/placement.ts";
import type { Delegate, OpeningRun } from "../../runtime/executor.ts";
import { type Job, resolved } from "../../runtime/job.ts";
import { unfinishedRun } from "../../state/checkpoints.ts";
import { pipelineFolder } from "../../state/folder.ts";
import { type TaskKeys, taskKeysOf } from "../task-keys.ts";
import { ArtifactStore } from "../transport/artifact-store.ts";
import type { ObjectStore } from "../transport/object-store.ts";
import { isInBatches } from "./batch-log.ts";
import { dispatchTask, tableFetcher } from "./dispatch.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Coordination } from "./remote-task.ts";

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
export function clusterRun(
  { pipeline, graph, run, resumes }: OpeningRun,
  dispatcher: Dispatcher,
  store: ObjectStore,
): Delegate {
  const [id, workers] = [randomUUID(), new Set<string>()];
  let beginning: Promise<Begun> | undefined;

  // This waits for the first task, since only then is it certain that the last run's checkpoints are this one's.
  const begin = async (lasts: boolean): Promise<Begun> => {
    const marker = lasts ? `${pipelineFolder(run.pipeline)}.cluster` : undefined;
    const earlier = marker && existsSync(marker) ? readFileSync(marker, "utf8") : "";
    const folder = /^runs\/[\w-]+$/.test(earlier) ? earlier : `runs/${id}`;
    if (folder === earlier && !resumes) await store.clear(folder);
    if (marker) writeFileSync(marker, folder, { mode: 0o600 });
    const artifacts = new ArtifactStore(store, folder, run.database);
    const summary = { id, folder, pipeline: run.pipeline, dryRun: run.dryRun, concurrency: run.concurrency };
    return { dispatcher, artifacts, run: summary, workers, taskKeys: taskKeysOf(pipeline, graph), marker };
  };

  return {
    async perform(job, here) {
      beginning ??= begin(job.context.checkpoint.lasts);
      const begun = await beginning;
      const task = begun.taskKeys.get(job.context.node);
      const placement = placementNow(job);
      if (task === undefined || placement === "coordinator") return here(job);
      const remote = { ...begun, job, task, shown: new Set<string>() };
      if (placement === "tables on workers") return here({ ...job, fetchTable: await tableFetcher(remote) });
      return (await dispatchTask(remote)) ?? here(job);
    },
    async end(succeeded) {
      const begun = await beginning?.catch(() => undefined);
      for (const address of workers) void dispatcher.link.tell(address, { type: "run-end", run: id });
      try {
        if (!begun || (begun.marker && (!succeeded || unfinishedRun(pipeline.file!)))) return;
        await store.clear(begun.run.folder);
        if (begun.marker) rmSync(begun.marker, { force: true });
      } catch (error) {
        run.emit({ type: "notice", message: `the run's files are still in the store: ${messageOf(error)}` });
      }
    },
  };
}
