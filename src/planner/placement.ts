import { isLocal } from "../connectors/location.ts";
import { parseLocation } from "../connectors/parse-location.ts";
import { isPlainObject } from "../graph/nested-tasks.ts";
import type { Task } from "../graph/task.ts";
import type { TaskOptions } from "../graph/task-options.ts";
import { planCopy } from "./copy-command.ts";

export interface Placement {
  /**
   * `split`: workers take batches of the items. `tables on workers`: they read the tables of a copy, while the
   * coordinator holds its snapshot and its transaction.
   */
  take: "coordinator" | "worker" | "split" | "tables on workers";
  why: string;
}

const coordinator = (why: string): Placement => ({ take: "coordinator", why });

const holdsFunction = (value: unknown): boolean =>
  typeof value === "function" || (isPlainObject(value) && Object.values(value).some(holdsFunction));

/**
 * Where a task's work runs on a cluster. Users' functions may share variables, so they all run on the coordinator,
 * except for those of a `parallel` task. `resolve` gives the value of a location, or undefined if that is not yet known.
 */
export function placementOf(
  { spec }: Task<unknown>,
  options: TaskOptions,
  resolve: (location: unknown) => unknown,
): Placement {
  if (options.parallel) return { take: "split", why: "it says `parallel`" };
  const given = spec.kind === "copy" ? [spec.from, spec.to] : "location" in spec ? [spec.location] : [];
  const values = given.map(resolve);
  const locations = values.includes(undefined) ? [] : values.map((value) => parseLocation(value));
  const shares = spec.kind === "copy" && locations[0]?.descriptor.capabilities.sharesSnapshot;
  if (shares && planCopy(values[0], values[1], options).wholeDatabase)
    return { take: "tables on workers", why: "its source can share a snapshot" };
  // Triggers and `once` surround the work, and always run on the coordinator.
  if ("run" in spec || holdsFunction({ ...options, triggers: undefined, once: undefined }))
    return coordinator("your functions share one process");
  if (locations.some(isLocal)) return coordinator("a path means the coordinator's disk");
  const target = spec.kind === "write" || spec.kind === "copy" ? locations.at(-1) : undefined;
  if (target && !target.descriptor.capabilities.atomic) return coordinator("it notes each row that it has sent");
  return { take: "worker", why: "it has no function and no path" };
}
