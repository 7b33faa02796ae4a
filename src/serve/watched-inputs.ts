import { matchesGlob } from "node:path";
import { stringifyJson } from "../common/json.ts";
import { parseDuration } from "../common/units.ts";
import { isDatabase, isLocal } from "../connectors/location.ts";
import { foreseenUses } from "../planner/location-uses.ts";
import type { UsedLocation } from "../runtime/run-context.ts";
import { readProbe } from "./probes.ts";
import type { ServedPipeline } from "./served-pipeline.ts";
import { Watchers } from "./watcher.ts";

/** The reads whose locations and options need nothing but params. */
function foreseenReads({ nodes, params }: ServedPipeline): UsedLocation[] {
  return nodes.flatMap(({ name, task }): UsedLocation[] => {
    const [first] = (task.spec.kind === "read" || task.spec.kind === "copy" ? foreseenUses(task, params) : []) ?? [];
    return first ? [{ ...first, task: name, use: "read" }] : [];
  });
}

/** Whether a write can change what a read gives. */
export function feeds(write: UsedLocation, read: Pick<UsedLocation, "location" | "options">): boolean {
  const [from, to] = [read.location, write.location];
  if (!isDatabase(from)) {
    const [pattern, path] = isLocal(from) ? [from.address, to.address] : [from.label, to.label];
    return path === pattern || path.startsWith(pattern.replace(/\/?$/, "/")) || matchesGlob(path, pattern);
  }
  if (isLocal(from) ? from.address !== to.address : from.label !== to.label) return false;
  const written = write.options.table?.split(".").at(-1)?.toLowerCase();
  const reading = (read.options.query ?? read.options.table)?.toLowerCase();
  return !written || !reading || new RegExp(`(?<!\\w)${RegExp.escape(written)}(?!\\w)`).test(reading);
}

const keyOf = ({ task, location, options }: UsedLocation): string =>
  stringifyJson([task, location.address, options.table, options.query, options.params, options.sheet, options.watch]);

/** The watchers of one pipeline's reads: all of them, or only those with a `watch` option. */
export class WatchedInputs extends Watchers<UsedLocation> {
  readonly #all: boolean;

  constructor(all: boolean, onChange: (task: string) => void, onError: (error: unknown) => void) {
    super((read) => {
      const { watch = true } = read.options;
      const interval = typeof watch === "boolean" ? undefined : parseDuration(watch, "watch");
      const local = isLocal(read.location);
      return { probe: readProbe(read), local, interval, onChange: () => onChange(read.task), onError };
    });
    this.#all = all;
  }

  get reads(): UsedLocation[] {
    return [...this.watched.values()].map(({ subject }) => subject);
  }

  /** Makes `reads` all that is watched for their own tasks, and stops watching for the tasks that are `gone`. */
  #follow(reads: readonly UsedLocation[], gone?: (task: string) => boolean): Promise<void> {
    const wanted = reads.filter(({ location, options }) => location.address !== "-" && (options.watch ?? this.#all));
    const tasks = new Set(reads.map(({ task }) => task));
    // Options such as a token can be new, though the location is not.
    for (const read of wanted) Object.assign(this.watched.get(keyOf(read))?.subject ?? {}, read);
    return this.set(
      new Map(wanted.map((read) => [keyOf(read), read])),
      ({ task }) => tasks.has(task) || !!gone?.(task),
    );
  }

  /** Starts on what is known before a run, so that a change during the first run is not missed. */
  follow(served: ServedPipeline): Promise<void> {
    return this.#follow(foreseenReads(served), (task) => !served.nodes.some(({ name }) => name === task));
  }

  /** Call after a run, with the locations that it used. */
  async update(used: readonly UsedLocation[]): Promise<void> {
    const { read: reads = [], write: writes = [] } = Object.groupBy(used, ({ use }) => use);
    await this.#follow(reads);
    await this.release((read) => writes.some((write) => feeds(write, read)));
  }
}
