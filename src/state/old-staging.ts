import { rmSync } from "node:fs";
import { deleteCheckpoints } from "./checkpoints.ts";
import { pipelineFolder } from "./folder.ts";
import { lockPipeline } from "./lock.ts";
import type { Store } from "./store.ts";

const KEPT_FOR = 14 * 86_400_000;

/** Removes the staged tables of pipelines that last ran long ago. Those of a run that can be resumed stay. */
export function clearOldStaging(store: Store): void {
  const idle = store.all<{ pipeline: string }>(
    `select distinct pipeline from checkpoints c where pipeline not in (select pipeline from unfinished)
      and (select started from runs where pipeline = c.pipeline order by id desc limit 1) < ?`,
    Date.now() - KEPT_FOR,
  );
  for (const { pipeline } of idle) {
    const unlock = lockPipeline(pipeline);
    if (!unlock) continue;
    deleteCheckpoints(store, pipeline);
    rmSync(pipelineFolder(pipeline), { recursive: true, force: true });
    unlock();
  }
}
