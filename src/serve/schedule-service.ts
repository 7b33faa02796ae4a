import type { RunSettings } from "../runtime/settings.ts";
import { unfinishedRun } from "../state/checkpoints.ts";
import { Schedules, type Tick } from "./schedules.ts";
import type { ServedPipeline } from "./served-pipeline.ts";
import { type Observer, Service, type Waiting } from "./service.ts";

/** A tick that cannot start, as when another process has the pipeline, tries again after a wait that doubles. */
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 300_000;

/** Runs what a pipeline's schedules and `watch` options call for. */
export class ScheduleService extends Service {
  readonly #schedules: Schedules;
  /** Ticks that are due and have not begun to run. */
  readonly #ticks = new Map<string, Tick>();
  #first = true;
  #refusals = 0;
  #retryAt = 0;

  constructor(served: ServedPipeline, observer: Observer) {
    super(served, observer, false);
    this.#schedules = new Schedules(served, Date.now());
    // What changed while nothing was watching is not known.
    for (const { name, task } of served.nodes)
      if ("watch" in task.options && task.options.watch) this.changed.add(name);
  }

  /** Whether the pipeline has no schedule and no watcher. */
  get isIdle(): boolean {
    return this.#schedules.entries.length === 0 && this.changed.size === 0;
  }

  override waiting(): Waiting[] {
    const scheduled = this.#schedules.entries.map(({ task, timetable, next }) => ({
      task,
      when: timetable.label,
      last: this.last.get(task),
      next,
    }));
    return [...scheduled, ...super.waiting()];
  }

  /** False if the run was refused. */
  async #run(settings: RunSettings, reasons: readonly string[], onStart?: () => void): Promise<boolean> {
    const { run, started } = await this.execute(settings, reasons, onStart);
    await run.close();
    return started;
  }

  async #fire(): Promise<void> {
    const from = [...new Set([...this.#ticks.keys(), ...this.changed])];
    const changed = [...this.changed];
    this.changed.clear();
    // This is a plain run. If the resume has failed again, it starts over on fresh data, which the engine refuses if
    // that would repeat a commit.
    const started = await this.#run({ from }, from, () => this.#schedules.save([...this.#ticks.values()]));
    if (started) this.#ticks.clear();
    else for (const task of changed) this.changed.add(task);
    this.#retryAt = started ? 0 : Date.now() + Math.min(FIRST_RETRY_MS * 2 ** this.#refusals, LONGEST_RETRY_MS);
    this.#refusals = started ? 0 : this.#refusals + 1;
  }

  protected override async step(): Promise<number> {
    const ticks = await this.#schedules.take(Date.now());
    for (const tick of ticks) this.#ticks.set(tick.task, tick);
    const isWaiting = (): boolean => this.#ticks.size + this.changed.size > 0;
    const isDue = ticks.length > 0 || (isWaiting() && Date.now() >= this.#retryAt);
    const unfinished = (isDue || this.#first) && !this.served.settings.dryRun ? unfinishedRun(this.file) : undefined;
    this.#first = false;
    // A tick that an earlier process left unfinished does not wait for the next one.
    if (unfinished && (isDue || unfinished.from)) {
      const { only, from } = unfinished;
      await this.#run({ start: "resume", only, from }, from ?? []);
    }
    if (isDue && !this.stopping) await this.#fire();
    return Math.min(this.#schedules.next, isWaiting() ? this.#retryAt : Infinity);
  }
}
