import type { RunSettings } from "../runtime/settings.ts";

/** The flags that every command that runs a pipeline takes, once parsed. */
export interface RunFlags extends Pick<RunSettings, "only" | "dryRun" | "concurrency" | "memory"> {
  /** By param name, as text. */
  params: Record<string, string>;
  print?: string;
  explain?: boolean;
  resume?: boolean;
  fresh?: boolean;
  watch?: boolean;
  json?: boolean;
  queue?: string;
  store?: string;
}

/** 0 done, 1 the run failed or `diff` found a difference, 2 bad usage or an invalid pipeline, 130 interrupted. */
export type ExitCode = 0 | 1 | 2 | 130;
