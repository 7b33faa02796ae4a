import type { TaskOptions } from "../graph/task-options.ts";
import { foresee } from "../planner/location-uses.ts";
import { blame } from "../runtime/failure.ts";
import { portablePath } from "../state/folder.ts";
import { lastTick, saveTick } from "../state/ticks.ts";
import type { ServedPipeline } from "./served-pipeline.ts";
import { type Timetable, timetableOf } from "./timetable.ts";

export interface Tick {
  task: string;
  dueAt: number;
}

interface Entry {
  task: string;
  timetable: Timetable;
  /** The due time that is to fire next. It lies in the past while a tick waits. */
  next: number | undefined;
}

/** The `every` options of one pipeline, and which of them are due. */
export class Schedules {
  readonly entries: readonly Entry[];
  readonly #served: ServedPipeline;

  constructor(served: ServedPipeline, now: number) {
    this.#served = served;
    this.entries = served.nodes
      .filter(({ task }) => task.options.every !== undefined)
      .map((node) => {
        try {
          const every = foresee(node.task.options.every, served.params) as TaskOptions["every"];
          return this.#entry(node.name, timetableOf(every!), now);
        } catch (error) {
          throw blame(error, node);
        }
      });
  }

  #entry(task: string, timetable: Timetable, now: number): Entry {
    const last = lastTick(this.#served.file, task);
    if (last !== undefined) return { task, timetable, next: timetable.next(Math.min(last, now)) };
    if (timetable.startsAtOnce) return { task, timetable, next: timetable.latest(now) };
    // Noting the start lets a later process see that it missed even the first tick.
    this.save([{ task, dueAt: now }]);
    return { task, timetable, next: timetable.next(now) };
  }

  /** When the first schedule is due. */
  get next(): number {
    return Math.min(...this.entries.map(({ next }) => next ?? Infinity));
  }

  /** The ticks that are due and that no other process has claimed. However many a schedule missed, it gives one. */
  async take(now: number): Promise<Tick[]> {
    const { file, settings } = this.#served;
    const ticks: Tick[] = [];
    for (const entry of this.entries) {
      if (entry.next === undefined || entry.next > now) continue;
      const tick = { task: entry.task, dueAt: entry.timetable.latest(now) ?? entry.next };
      entry.next = entry.timetable.next(now);
      const key = `${portablePath(file)}:${tick.task}`;
      const ours = settings.dryRun || ((await settings.executor?.claimTick?.(key, tick.dueAt)) ?? true);
      if (ours) ticks.push(tick);
      else this.save([tick]);
    }
    return ticks;
  }

  save(ticks: readonly Tick[]): void {
    if (!this.#served.settings.dryRun) for (const { task, dueAt } of ticks) saveTick(this.#served.file, task, dueAt);
  }
}
