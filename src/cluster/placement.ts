import { isLocal } from "../connectors/location.ts";
import { planCopy } from "../engine/copy.ts";
import { inputResult, type Job, resolved } from "../engine/job.ts";
import { locate } from "../engine/read.ts";
import type { CopyOptions } from "../graph/io-options.ts";
import type { Task } from "../graph/task.ts";
import { errorPolicy } from "../graph/task-options.ts";
import { type Traits, traitsOf } from "./function-traits.ts";

const known = new WeakMap<Task<unknown>, Traits>();

/** The traits of a task's function together with those of its `onError` handler. */
export function taskTraits(task: Task<unknown>): Traits {
  if (!known.has(task)) {
    const { spec, options } = task;
    const { handler } = errorPolicy(options);
    const own =
      spec.kind === "run" || spec.kind === "each" ? traitsOf(spec.run, spec.kind === "run" ? 0 : 1) : undefined;
    const handling = handler && traitsOf(handler, 2);
    known.set(task, {
      startsTasks: Boolean(own?.startsTasks || handling?.startsTasks),
      keeps: own?.keeps ?? handling?.keeps,
    });
  }
  return known.get(task)!;
}

/**
 * Where a task's work belongs. A path means the coordinator's disk, so whatever reads or writes one stays `here`.
 * `by table` is a copy whose tables workers read, while the coordinator holds its snapshot and its one transaction.
 */
export function placementOf(job: Job): "here" | "worker" | "by table" {
  const { task } = job.scope.node;
  const { spec } = task;
  if (taskTraits(task).startsTasks) return "here";
  if ("location" in spec) return isLocal(locate(resolved(job, spec.location))) ? "here" : "worker";
  if (spec.kind === "pipe") {
    const input = inputResult(job, spec.input);
    return input.kind === "value" && input.secret ? "here" : "worker";
  }
  if (spec.kind !== "copy") return "worker";
  const options = job.scope.options as CopyOptions;
  const { from, to, wholeDatabase } = planCopy(resolved(job, spec.from), resolved(job, spec.to), options);
  if (wholeDatabase && from.kind === "postgres") return "by table";
  const reshapes = Object.values(options.tables ?? {}).some((table) => typeof table === "function");
  return isLocal(from) || isLocal(to) || reshapes || job.results.has(spec) ? "here" : "worker";
}
