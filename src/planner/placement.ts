import type { LocationUse } from "../connectors/applicable-options.ts";
import { isDatabase, isLocal } from "../connectors/location.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import type { Task } from "../graph/task.ts";
import type { Step } from "./step.ts";

export type TaskPlacement = NonNullable<Step["place"]>;

const coordinator = (why: string): TaskPlacement => ({ take: "coordinator", why });

const holdsFunction = (value: unknown): boolean =>
  typeof value === "function" || (isPlainObject(value) && Object.values(value).some(holdsFunction));

/**
 * Where a task's work runs on a cluster. Users' functions may share variables, so they all run on the coordinator,
 * except for those of a `parallel` task. `uses` is undefined while a location is still to be computed.
 */
export function placementOf({ spec, options }: Task<unknown>, uses: readonly LocationUse[] | undefined): TaskPlacement {
  if (options.parallel) return { take: "split", why: "it says `parallel`" };
  const [source, target] = [uses?.find(({ use }) => use === "read"), uses?.find(({ use }) => use === "write")];
  const wholeDatabase =
    target && isDatabase(target.location) && (target.options.table ?? source?.options.query) === undefined;
  if (wholeDatabase && source?.location.descriptor.capabilities.sharesSnapshot)
    return { take: "tables on workers", why: "its source can share a snapshot" };
  // Triggers and `once` surround the work, and always run on the coordinator.
  if ("run" in spec || holdsFunction({ ...options, triggers: undefined, once: undefined }))
    return coordinator("your functions share one process");
  if (!uses) return { take: "worker", why: "it has no function", when: "a worker can use the computed location" };
  if (uses.some(({ location }) => isLocal(location))) return coordinator("a path means the coordinator's disk");
  if (target && !target.location.descriptor.capabilities.atomic)
    return coordinator("it notes each row that it has sent");
  return { take: "worker", why: "it has no function and no path" };
}
