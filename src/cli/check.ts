import { KirkeError, reportOf } from "../common/error.ts";
import { counted } from "../common/wording.ts";
import type { GraphNode } from "../graph/node.ts";
import { checkPipeline } from "../runtime/check.ts";
import { blame } from "../runtime/failure.ts";
import { errorLines } from "../ui/format-error.ts";
import { mark } from "../ui/marks.ts";
import { paintFor } from "../ui/paint.ts";
import { noticeLines } from "../ui/summary.ts";
import { visible } from "../ui/visible.ts";
import type { ExitCode, RunFlags } from "./flags.ts";
import type { LoadedPipeline } from "./pipeline-command.ts";

async function scheduleProblems(node: GraphNode): Promise<KirkeError[]> {
  const { task } = node;
  if (task.options.every === undefined) return [];
  const { timetableOf } = await import("../serve/timetable.ts");
  try {
    timetableOf(task.options.every);
    return [];
  } catch (error) {
    if (!(error instanceof KirkeError)) throw error;
    return [blame(error, node)];
  }
}

/** Reports every problem that needs no run, each with its place in the pipeline. */
export async function checkCommand(
  { file, pipeline, graph }: LoadedPipeline,
  { params, only }: RunFlags,
): Promise<ExitCode> {
  const { problems, warnings, tasks } = await checkPipeline(pipeline, { params, only });
  for (const node of graph.select({ only })) {
    if (!graph.problems.some(({ task }) => task === node.name)) problems.push(...(await scheduleProblems(node)));
  }
  const paint = paintFor(process.stderr);
  const found = problems.length === 0 ? "no problems" : counted(problems.length, "problem");
  const verdict = paint("bold", `${visible(file)}: ${found} in ${counted(tasks, "task")}`);
  const lines = [
    ...warnings.flatMap((message) => noticeLines({ message }, paint)),
    ...problems.flatMap((problem) => errorLines(reportOf(problem), paint)),
    `${mark(problems.length === 0 ? "done" : "failed", paint)} ${verdict}`,
  ];
  process.stderr.write(`${lines.join("\n")}\n`);
  return problems.length === 0 ? 0 : 2;
}
