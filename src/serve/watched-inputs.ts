import { matchesGlob } from "node:path";
import { stringifyJson } from "../common/json.ts";
import { parseDuration } from "../common/units.ts";
import { isDatabase, isLocal } from "../connectors/location.ts";
import { foreseenUses } from "../planner/location-uses.ts";
import type { UsedLocation } from "../runtime/run-context.ts";
import { readProbe } from "./probes.ts";
import type { ServedPipeline } from "./served-pipeline.ts";
import { Watcher } from "./watcher.ts";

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

export interface InputEvents {
  onChange(task: string): void;
  onError(error: unknown): void;
}

/** The watchers of one pipeline's reads: all of them, or only those with a `watch` option. */
export class WatchedInputs {
  readonly #watched = new Map<string, { read: UsedLocation; watcher: Watcher }>();
  readonly #all: boolean;
  readonly #events: InputEvents;

  constructor(all: boolean, events: InputEvents) {
    this.#all = all;
    this.#events = events;
  }

  get reads(): UsedLocation[] {
    return [...this.#watched.values()].map(({ read }) => read);
  }

  /** Makes `reads` all that is watched for the tasks that `replaces` picks. What was watched before keeps its state. */
  async #set(reads: readonly UsedLocation[], replaces: (task: string) => boolean): Promise<void> {
    const wanted = new Map(
      reads
        .filter(({ location, options }) => location.address !== "-" && (options.watch ?? this.#all))
        .map((read) => [keyOf(read), read]),
    );
    for (const [key, { read, watcher }] of this.#watched) {
      if (wanted.has(key) || !replaces(read.task)) continue;
      watcher.stop();
      this.#watched.delete(key);
    }
    const starting: Promise<void>[] = [];
    for (const [key, read] of wanted) {
      const known = this.#watched.get(key);
      // Options such as a token can be new, though the location is not.
      if (known) Object.assign(known.read, read);
      else {
        const { watch = true } = read.options;
        const watcher = new Watcher({
          probe: readProbe(read),
          local: isLocal(read.location),
          interval: typeof watch === "boolean" ? undefined : parseDuration(watch, "watch"),
          onChange: () => this.#events.onChange(read.task),
          onError: this.#events.onError,
        });
        this.#watched.set(key, { read, watcher });
        starting.push(watcher.start());
      }
    }
    await Promise.all(starting);
  }

  /** Starts on what is known before a run, so that a change during the first run is not missed. */
  follow(served: ServedPipeline): Promise<void> {
    const reads = foreseenReads(served);
    const foreseen = new Set(reads.map(({ task }) => task));
    const names = new Set(served.nodes.map(({ name }) => name));
    return this.#set(reads, (task) => foreseen.has(task) || !names.has(task));
  }

  /** Call before a run, whose own writes must not count as changes. */
  async hold(): Promise<void> {
    await Promise.all([...this.#watched.values()].map(({ watcher }) => watcher.hold()));
  }

  /** Call after a run, with the locations that it used. */
  async release(used: readonly UsedLocation[]): Promise<void> {
    const reads = used.filter(({ use }) => use === "read");
    const writes = used.filter(({ use }) => use === "write");
    const ran = new Set(reads.map(({ task }) => task));
    await this.#set(reads, (task) => ran.has(task));
    await Promise.all(
      [...this.#watched.values()].map(({ read, watcher }) =>
        writes.some((write) => feeds(write, read)) ? watcher.mark() : watcher.release(),
      ),
    );
  }

  stop(): void {
    for (const { watcher } of this.#watched.values()) watcher.stop();
  }
}
