import { createReadStream, writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { createInterface } from "node:readline";
import type { Progress } from "../../formats/contract.ts";
import type { EventBody } from "../../runtime/events.ts";
import { targetsOf } from "../../runtime/incremental/identity.ts";
import type { Job } from "../../runtime/job.ts";
import type { Result } from "../../runtime/result.ts";
import type { TaskContext } from "../../runtime/task-context.ts";
import type { Reject } from "../../staging/table.ts";
import { rebased, slotsOf } from "../task-keys.ts";
import type { ArtifactStore } from "../transport/artifact-store.ts";
import { errorFrom } from "../transport/link.ts";
import type { Assignment, JobDetails, JobOutcome, Report } from "../transport/protocol.ts";
import type { ItemBatch } from "./batch-log.ts";
import type { Dispatcher } from "./dispatcher.ts";

const REJECTS_AT_ONCE = 1000;

/** What the remote tasks of one run share. */
export interface Coordination {
  dispatcher: Dispatcher;
  artifacts: ArtifactStore;
  run: Assignment["run"];
  /** The addresses of the workers that have had a part in it. */
  workers: Set<string>;
}

/** What sets one unit of a task's work apart. */
export interface WorkUnit extends Pick<Assignment, "inputs" | "share" | "part"> {
  signal?: AbortSignal;
  /** Where an `each` stands. It is updated, and `onAdvance` is then called. */
  batch?: ItemBatch;
  onAdvance?(): void;
  onProgress?(progress: Progress): void;
}

/** The coordinator's side of one task that workers do, whole or in pieces. */
export interface RemoteTask extends Coordination {
  job: Job;
  /** Its key: see `TaskKeys`. */
  task: string;
  /** The names of the workers that the run's views have been told of. */
  shown: Set<string>;
}

function show({ context }: Job, event: EventBody, { onProgress }: WorkUnit): void {
  if (event.type === "notice") context.notice(event.message);
  else if (event.type !== "task-progress") context.run.emit(event);
  else if (onProgress) onProgress(event);
  else context.progress(event);
}

function assignmentOf({ job, task, run: summary }: RemoteTask, { inputs, share, part }: WorkUnit): Assignment {
  const { run, node } = job.context;
  const { kind } = node.task.spec;
  const incremental = slotsOf(node).flatMap((key, slot) => (job.fedIncrementally(key) ? slot : []));
  return {
    task,
    run: summary,
    inputs,
    incremental,
    targets: kind === "read" || kind === "copy" || incremental.length > 0 ? targetsOf(run, node) : undefined,
    lastRun: kind === "each" ? (run.recall(node, "lastRun")?.value as string | undefined) : undefined,
    share,
    part,
  };
}

/** Has a worker do a unit. A commit is noted in this process's checkpoint before the worker may make it. */
export async function sendUnit(remote: RemoteTask, unit: WorkUnit): Promise<JobOutcome> {
  const { job, task, shown, dispatcher, artifacts, workers } = remote;
  const { context } = job;
  const { run, node, checkpoint } = context;
  const { batch, signal = context.signal } = unit;
  const assignment = assignmentOf(remote, unit);
  let commit = checkpoint.earlier?.commit;
  let notedNow = false;
  const report = async (report: Report): Promise<unknown> => {
    switch (report.type) {
      case "throttle":
        return context.throttle?.(signal);
      case "recall": {
        const entries = await run.state.load(report.scope);
        return artifacts.wrap(entries, entries.length === 0);
      }
      case "commit":
        [commit, notedNow] = [report.commit, true];
        return checkpoint.noteCommit(commit);
      case "events":
        for (const event of report.events) show(job, event, unit);
        if (!batch || !report.advance) return undefined;
        batch.advance = report.advance;
        return unit.onAdvance?.();
    }
  };
  return dispatcher.run({
    name: node.name,
    task,
    signal,
    notice: (message) => context.notice(message),
    report,
    begin: ({ name, address }, again) => {
      workers.add(address);
      if (again) context.notice(`its worker was lost, so ${name} took over`);
      if (!shown.has(name)) run.emit({ type: "task-start", task: node.name, worker: name });
      shown.add(name);
      return { ...assignment, earlier: { ...batch?.advance, commit, lost: notedNow } };
    },
  });
}

async function addRejects({ rejects, options }: TaskContext, path: string): Promise<void> {
  const pending: Reject[] = [];
  for await (const line of createInterface(createReadStream(path))) {
    pending.push(JSON.parse(line));
    // The one that goes past the limit must come last, since the error names it.
    const excess = rejects.count + pending.length > (options.maxRejects ?? Number.POSITIVE_INFINITY);
    if (excess || pending.length >= REJECTS_AT_ONCE) rejects.add(pending.splice(0));
  }
  rejects.add(pending);
}

/** Makes an outcome the task's own, or throws its error. Undefined if the result could not travel. */
export async function acceptOutcome({ job, artifacts }: RemoteTask, outcome: JobOutcome): Promise<Result | undefined> {
  const { context } = job;
  const { result, error, inExecutor, details, rejects } = outcome;
  if (rejects) await addRejects(context, await artifacts.getFile(rejects.file));
  if (error) throw errorFrom(rebased(error, context.node.task, "in"), inExecutor);
  const { written, pending = [] } = details ? await artifacts.unwrap<JobDetails>(details) : {};
  for (const { change, bytes } of pending) {
    const path = "file" in change && context.checkpoint.path(extname(change.file));
    if (path) writeFileSync(path, bytes!);
    context.checkpoint.remember(path ? { ...change, file: basename(path) } : change);
  }
  return result && { ...(await artifacts.unpack(result)), written };
}
