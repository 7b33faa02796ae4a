import { KirkeError, reportOf } from "../common/error.ts";
import { counted } from "../common/wording.ts";
import { checkPipeline } from "../runtime/check.ts";
import { blame } from "../runtime/failure.ts";
import { errorLines } from "../ui/format-error.ts";
import { mark, paintFor } from "../ui/paint.ts";
import { noticeLines } from "../ui/summary.ts";
import { visible } from "../ui/visible.ts";
import type { ExitCode, RunFlags } from "./flags.ts";
import type { LoadedPipeline } from "./pipeline-command.ts";

/** Reports every problem that needs no run, each with its place in the pipeline. */
export async function checkCommand({ file, pipeline, graph }: LoadedPipeline, flags: RunFlags): Promise<ExitCode> {
  const nodes = graph.select(flags);
  const { problems, warnings } = await checkPipeline(graph, nodes, flags);
  for (const node of nodes) {
    const { every } = node.task.options;
    if (every === undefined || graph.problems.some(({ task }) => task === node.name)) continue;
    try {
      (await import("../serve/timetable.ts")).timetableOf(every);
    } catch (error) {
      if (!(error instanceof KirkeError)) throw error;
      problems.push(blame(error, node));
    }
  }
  const tasks = nodes.filter(({ task }) => task.spec.kind !== "param").length;
  const paint = paintFor(process.stderr);
  const found = problems.length === 0 ? "no problems" : counted(problems.length, "problem");
  const verdict = paint("bold", `${visible(file)}: ${found} in ${counted(tasks, "task")}`);
  const lines = [
    ...[...(pipeline.warnings ?? []), ...warnings].flatMap((message) => noticeLines({ message }, paint)),
    ...problems.flatMap((problem) => errorLines(reportOf(problem), paint)),
    `${mark(problems.length === 0 ? "done" : "failed", paint)} ${verdict}`,
  ];
  process.stderr.write(`${lines.join("\n")}\n`);
  return problems.length === 0 ? 0 : 2;
}
