import { InvalidArgumentError, Option } from "commander";
import { KirkeError } from "../common/error.ts";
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

export const commaList = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(",").map((item) => item.trim()),
];

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

export function namedValue(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const split = text.indexOf("=");
  if (split < 1) throw new InvalidArgumentError("Write it as name=value.");
  return { ...earlier, [text.slice(0, split)]: text.slice(split + 1) };
}

function size(text: string): string {
  if (!/^\d+(\.\d+)? ?[KMGT]i?B$/i.test(text)) throw new InvalidArgumentError("Write it as 500MB or 4GB.");
  return text;
}

/** The flags that several commands share, by their name in `RunFlags`. */
const shared = {
  only: () => new Option("--only <tasks>", "run only these tasks and what they need").argParser(commaList),
  print: () => new Option("--print <task>", "run only this task and what it needs, and print its result"),
  dryRun: () => new Option("--dry-run", "show what would change, and write nothing"),
  explain: () => new Option("--explain", "print the plan, and run nothing").conflicts("resume"),
  resume: () => new Option("--resume", "continue the last failed run").conflicts("fresh"),
  fresh: () => new Option("--fresh", "forget the last failed run and start over"),
  watch: () => new Option("--watch", "run again when the pipeline or an input changes"),
  concurrency: () => new Option("--concurrency <n>", "the most tasks and calls at once").argParser(positiveInteger),
  memory: () => new Option("--memory <size>", "DuckDB's memory limit, such as 1GB").argParser(size),
  json: () => new Option("--json", "report progress as JSON Lines events"),
  param: () => new Option("--param <name=value>", "set a param by its name").argParser(namedValue),
  queue: () => new Option("--queue <url>", "the Redis server through which workers get tasks"),
  store: () => new Option("--store <location>", "the S3 prefix or folder that workers share"),
};

export type SharedFlag = keyof typeof shared;

export const allSharedFlags = Object.keys(shared) as SharedFlag[];

export const sharedOptions = (names: readonly SharedFlag[]): Option[] => names.map((name) => shared[name]());

/** The cluster that the flags name. Undefined if they name none. */
export function clusterOf({ queue, store }: RunFlags, needed = false): { queue: string; store: string } | undefined {
  if (queue !== undefined && store !== undefined) return { queue, store };
  if (queue === undefined && store === undefined && !needed) return undefined;
  const [who, missing] = [needed ? "a worker" : "a cluster", queue ? "--store" : "--queue"];
  throw new KirkeError("usage", `${who} needs both --queue and --store: ${missing} is missing`);
}

/** What the flags ask of a run. */
export function runSettingsOf(flags: RunFlags): RunSettings {
  const { params, only, print, dryRun, resume, fresh, concurrency, memory } = flags;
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
