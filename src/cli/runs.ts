import { existsSync } from "node:fs";
import { KirkeError } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { statePath } from "../state/folder.ts";
import { listRuns, type RunRecord } from "../state/history.ts";
import { historyLines } from "../ui/history.ts";
import { paintFor } from "../ui/paint.ts";
import { visible, visibleJson } from "../ui/visible.ts";
import { writeLines } from "./print.ts";

export interface RunsOptions {
  /** A pipeline's file, or the number of one run. */
  pipeline?: string;
  limit?: number;
  json?: boolean;
}

function findRuns({ pipeline, limit }: RunsOptions): RunRecord[] {
  const hasState = existsSync(statePath());
  if (!/^\d+$/.test(pipeline ?? "") || existsSync(pipeline!)) return hasState ? listRuns({ pipeline, limit }) : [];
  const run = hasState && listRuns({ limit: Number.MAX_SAFE_INTEGER }).find(({ id }) => id === Number(pipeline));
  if (run) return [run];
  throw new KirkeError("usage", `there is no run ${pipeline}`, { hint: "`kirke runs` lists the runs that are kept." });
}

/** Prints past runs, and the tasks of the newest among them. */
export async function runsCommand(options: RunsOptions): Promise<void> {
  const runs = findRuns(options);
  if (runs.length === 0 && !options.json)
    return console.error(`${options.pipeline ? `${visible(options.pipeline)} has not` : "Nothing has"} run here yet.`);
  const lines = options.json
    ? runs.map((run) => visibleJson(stringifyJson(run)))
    : historyLines(runs, process.stdout.columns || 1000, paintFor(process.stdout));
  await writeLines(lines);
}
