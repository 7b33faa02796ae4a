import { KirkeError } from "../common/error.ts";
import type { RunSettings } from "../runtime/settings.ts";
import type { RunFlags } from "./flags.ts";

export interface OpenSettings {
  /** The caller adds `signal` and `onEvent`. They serve any number of runs. */
  settings: RunSettings;
  /** Disconnects from the cluster, if there is one. */
  close(): Promise<void>;
}

/** What the flags ask of a run. */
export function runSettingsOf(flags: RunFlags): RunSettings {
  const { params, only, print, dryRun, resume, fresh, concurrency, memory, queue, store } = flags;
  if ((queue === undefined) !== (store === undefined)) {
    throw new KirkeError(
      "usage",
      `a cluster needs both --queue and --store: ${queue ? "--store" : "--queue"} is missing`,
    );
  }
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

/** With `--queue` this connects to the cluster. */
export async function openSettings(flags: RunFlags): Promise<OpenSettings> {
  const [settings, { queue, store }] = [runSettingsOf(flags), flags];
  if (queue === undefined || store === undefined) return { settings, close: async () => {} };
  const executor = await (await import("../cluster/coordinator/executor.ts")).connectCluster({ queue, store });
  return { settings: { ...settings, executor }, close: () => executor.close() };
}
