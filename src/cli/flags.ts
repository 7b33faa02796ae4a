/** The flags that every command that runs a pipeline takes, once parsed. */
export interface RunFlags {
  /** By param name, as text. */
  params: Record<string, string>;
  only?: string[];
  print?: string;
  dryRun?: boolean;
  explain?: boolean;
  resume?: boolean;
  fresh?: boolean;
  watch?: boolean;
  concurrency?: number;
  memory?: string;
  json?: boolean;
  queue?: string;
  store?: string;
}

/** 0 done, 1 the run failed or `diff` found a difference, 2 bad usage or an invalid pipeline, 130 interrupted. */
export type ExitCode = 0 | 1 | 2 | 130;
