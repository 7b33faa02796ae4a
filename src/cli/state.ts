import { KirkeError } from "../common/error.ts";
import { parseJson, stringifyJson } from "../common/json.ts";
import { suggest } from "../common/suggest.ts";
import { counted } from "../common/wording.ts";
import { portablePath } from "../state/folder.ts";
import { listState, resetState, type StateItem } from "../state/incremental.ts";
import { lockPipeline } from "../state/lock.ts";
import { formatMoment } from "../ui/figures.ts";
import { visible } from "../ui/visible.ts";
import { writeLines } from "./print.ts";

function describe({ pipeline, task, kind, label, value, count, saved }: StateItem): string {
  const held = count === null ? value : counted(count, kind === "once" ? "key" : "row");
  return visible(`${pipeline}  ${task}  ${kind}${label ? ` (${label})` : ""}: ${held}, saved ${formatMoment(saved)}`);
}

const asJson = (item: StateItem): string =>
  stringifyJson({
    ...item,
    value: item.value === null ? undefined : parseJson(item.value),
    count: item.count ?? undefined,
  });

function reset(file: string | undefined, task: string | undefined): StateItem[] {
  if (file === undefined) {
    throw new KirkeError("usage", "--reset needs a pipeline", {
      hint: "Write `kirke state <pipeline> --reset [task]`.",
    });
  }
  const tasks = [...new Set(listState(file).map((item) => item.task))];
  if (task !== undefined && !tasks.includes(task)) {
    throw new KirkeError("usage", `nothing is remembered for a task named "${task}"`, { hint: suggest(task, tasks) });
  }
  if (tasks.length === 0) return [];
  const unlock = lockPipeline(portablePath(file));
  if (!unlock) throw new KirkeError("usage", `cannot reset ${file}: it is running`);
  try {
    return resetState(file, task);
  } finally {
    unlock();
  }
}

/** Lists what pipelines remember between runs, or forgets it. */
export async function stateCommand(
  file: string | undefined,
  flags: { reset?: string | true; json?: boolean },
): Promise<void> {
  const resets = flags.reset !== undefined;
  const items = resets ? reset(file, flags.reset === true ? undefined : flags.reset) : listState(file);
  if (items.length === 0 && !flags.json) console.error(`Nothing is remembered${file ? ` for ${visible(file)}` : ""}.`);
  const lines = items.map((item) => (flags.json ? asJson(item) : `${resets ? "Forgot " : ""}${describe(item)}`));
  await writeLines(lines);
}
