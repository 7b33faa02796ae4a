import { loadPipeline } from "../load/load.ts";
import type { Run } from "../runtime/run.ts";
import type { RunSettings } from "../runtime/settings.ts";
import { prepareToServe, type ServedPipeline } from "./served-pipeline.ts";
import { type Observer, Service, type Waiting } from "./service.ts";
import { WatchedCode } from "./watched-code.ts";

export interface WatchOptions {
  /** Watches every read, and not only those with a `watch` option. */
  all: boolean;
  /** Sees each run that succeeded. */
  onDone?(run: Run): Promise<void>;
}

/** Runs a pipeline, and then again whatever an edit or a changed input leads to. */
export class WatchService extends Service {
  readonly #options: WatchOptions;
  readonly #code = new WatchedCode(() => {
    this.#edited = true;
    this.wake();
  });
  /** `--resume` and `--fresh` are about the first run alone. */
  #start: RunSettings["start"];
  #edited = false;
  #broken = false;
  #due = true;
  /** The changes of a run that could not start. */
  #owed: string[] = [];
  /** The last run stays open, so that its rows can be browsed. */
  #open: Run | undefined;

  constructor(served: ServedPipeline, observer: Observer, options: WatchOptions) {
    super(served, observer, options.all);
    this.#options = options;
    this.#start = served.settings.start;
    this.rerun();
  }

  /** Runs everything again. */
  rerun(): void {
    for (const { name } of this.served.nodes) this.changed.add(name);
    this.#edited ||= this.#broken;
    this.wake();
  }

  override waiting(): Waiting[] {
    return [{ task: "", when: "watching for edits", last: this.lastOf("") }, ...super.waiting()];
  }

  override async serve(): Promise<void> {
    await this.#code.follow(this.served.pipeline);
    await super.serve();
  }

  async #reload(): Promise<void> {
    this.#edited = false;
    try {
      const pipeline = await loadPipeline(this.file);
      await this.#code.follow(pipeline);
      this.served = prepareToServe(pipeline, this.served.settings);
      await this.inputs.follow(this.served);
      [this.#broken, this.#due] = [false, true];
    } catch (error) {
      this.#broken = true;
      await this.#code.followError(error, this.file);
      this.observer.problem(error);
    }
  }

  protected override async step(): Promise<number> {
    if (this.#edited) await this.#reload();
    if (this.#broken || this.stopping || !(this.#due || this.changed.size > 0)) return Infinity;
    await this.#open?.close();
    const changed = this.served.nodes
      .map(({ name }) => name)
      .filter((name) => this.changed.has(name) || this.#owed.includes(name));
    this.changed.clear();
    this.#due = false;
    await this.#code.hold();
    const { run, status, started } = await this.execute({ start: this.#start ?? "watch", changed }, ["", ...changed]);
    this.#open = run;
    await this.#code.release(run.locations());
    if (started) this.#start = undefined;
    this.#owed = started ? [] : changed;
    if (status === "done") await this.#options.onDone?.(run);
    return Infinity;
  }

  protected override async close(): Promise<void> {
    this.#code.stop();
    await this.#open?.close();
  }
}
