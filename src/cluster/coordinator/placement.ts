import { isLocal, type Location } from "../../connectors/location.ts";
import type { CopyOptions } from "../../graph/io-options.ts";
import { planCopy } from "../../planner/copy-command.ts";
import { inputResult, type Job, resolved } from "../../runtime/job.ts";
import { isCredentialSource } from "../../runtime/secrets/credential-tasks.ts";
import { locate } from "../../runtime/tasks/locate.ts";
import type { FunctionReader } from "../function-traits.ts";

/** A write that sends row by row notes each in the coordinator's checkpoint, from which a resume goes on. */
const writesHere = (location: Location): boolean => isLocal(location) || ["http", "kafka"].includes(location.kind);

/**
 * Where a task's work belongs. A path means the coordinator's disk, so whatever reads or writes one stays `here`.
 * `by table` is a copy whose tables workers read, while the coordinator holds its snapshot and its one transaction.
 */
export function placementOf(job: Job, reader: FunctionReader): "here" | "worker" | "by table" {
  const { task } = job.context.node;
  const { spec } = task;
  const variable = reader.sharedVariable(task);
  if (variable)
    job.context.notice(`runs on the coordinator, since it uses \`${variable}\`, which the pipeline changes as it runs`);
  if (variable || reader.startsTasks(task) || isCredentialSource(job.context.node)) return "here";
  if ("location" in spec) {
    const stays = spec.kind === "write" ? writesHere : isLocal;
    return stays(locate(resolved(job, spec.location))) ? "here" : "worker";
  }
  if (spec.kind === "pipe") {
    const input = inputResult(job, spec.input);
    return input.kind === "value" && input.secret ? "here" : "worker";
  }
  if (spec.kind !== "copy") return "worker";
  const options = job.context.options as CopyOptions;
  const { from, to, wholeDatabase } = planCopy(resolved(job, spec.from), resolved(job, spec.to), options);
  if (wholeDatabase && from.kind === "postgres") return "by table";
  const reshapes = Object.values(options.tables ?? {}).some((table) => typeof table === "function");
  return isLocal(from) || writesHere(to) || reshapes || job.results.has(spec) ? "here" : "worker";
}
