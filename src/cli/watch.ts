import type { Pipeline } from "../graph/pipeline.ts";
import type { Run } from "../runtime/run.ts";
import { prepareToServe } from "../serve/served-pipeline.ts";
import { WatchService } from "../serve/watch-service.ts";
import type { ExitCode, RunFlags } from "./flags.ts";
import { keepRunning } from "./keep-running.ts";
import { printResult } from "./print.ts";

/** Runs a pipeline, and again whenever it or its inputs change, until it is stopped. */
export function watchCommand(file: string, pipeline: Pipeline, flags: RunFlags): Promise<ExitCode> {
  const { print, watch: all = false } = flags;
  const onDone =
    print === undefined ? undefined : async (run: Run) => printResult(print, await run.results.shown(print));
  let service: WatchService | undefined;
  return keepRunning(
    flags,
    async (settings, observer) => {
      service = new WatchService(prepareToServe({ file, ...pipeline }, settings), observer, { all, onDone });
      return [service];
    },
    () => service?.rerun(),
  );
}
