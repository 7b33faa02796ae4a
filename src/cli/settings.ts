import { KirkeError } from "../common/error.ts";
import type { RunSettings } from "../runtime/settings.ts";
import type { RunFlags } from "./flags.ts";

/** The cluster that the flags name. Undefined if they name none. */
export function clusterOf({ queue, store }: RunFlags, needed = false): { queue: string; store: string } | undefined {
  if (queue !== undefined && store !== undefined) return { queue, store };
  if (queue === undefined && store === undefined && !needed) return undefined;
  const [who, missing] = [needed ? "a worker" : "a cluster", queue ? "--store" : "--queue"];
  throw new KirkeError("usage", `${who} needs both --queue and --store: ${missing} is missing`);
}

/** What the flags ask of a run. */
export function runSettingsOf({
  params,
  only,
  print,
  dryRun,
  resume,
  fresh,
  concurrency,
  memory,
}: RunFlags): RunSettings {
  return {
    params,
    only: print === undefined ? only : [...(only ?? []), print],
    wanted: print === undefined ? undefined : [print],
    dryRun,
    start: resume ? "resume" : fresh ? "fresh" : undefined,
    concurrency,
    memory,
  };
}

/** Settings for any number of runs. With `--queue` they stay connected to the cluster until `cleanups` is disposed of. */
export async function openSettings(flags: RunFlags, cleanups: AsyncDisposableStack): Promise<RunSettings> {
  const cluster = clusterOf(flags);
  const executor = cluster && (await (await import("../cluster/coordinator/executor.ts")).connectCluster(cluster));
  cleanups.defer(() => executor?.close());
  return { ...runSettingsOf(flags), executor };
}
