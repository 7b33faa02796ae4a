import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { KirkeError } from "../common/error.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { loadPipeline } from "../load/load.ts";
import type { Run } from "../runtime/run.ts";
import type { RunSettings } from "../runtime/settings.ts";
import { pathProbe } from "./probes.ts";
import { prepareToServe, type ServedPipeline } from "./served-pipeline.ts";
import { type Observer, Service, type Waiting } from "./service.ts";
import { Watchers } from "./watcher.ts";

export interface WatchOptions {
  /** Watches every read, and not only those with a `watch` option. */
  all: boolean;
  /** Sees each run that succeeded. */
  onDone?(run: Run): Promise<void>;
}

const byPath = (...paths: string[]): Map<string, string> => new Map(paths.map((path) => [path, path]));

/** Runs a pipeline, and then again whatever an edit or a changed input leads to. */
export class WatchService extends Service {
  readonly #options: WatchOptions;
  /** The files that the pipeline is loaded from. */
  readonly #code = new Watchers<string>((path) => {
    const onChange = (): void => {
      this.#edited = true;
      this.wake();
    };
    return { probe: pathProbe(path), local: true, onChange, onError() {} };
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
    return [{ task: "", when: "watching for edits", last: this.last.get("") }, ...super.waiting()];
  }

  #followCode({ file, sources = {} }: Pipeline): Promise<void> {
    return this.#code.set(byPath(file!, ...Object.keys(sources).map((url) => fileURLToPath(url))), () => true);
  }

  override async serve(): Promise<void> {
    await this.#followCode(this.served.pipeline);
    await super.serve().finally(() => {
      this.#code.stop();
      return this.#open?.close();
    });
  }

  async #reload(): Promise<void> {
    this.#edited = false;
    try {
      const pipeline = await loadPipeline(this.file);
      await this.#followCode(pipeline);
      this.served = prepareToServe(pipeline, this.served.settings);
      await this.inputs.follow(this.served);
      [this.#broken, this.#due] = [false, true];
    } catch (error) {
      this.#broken = true;
      // The mend may be in the file that the error names, or in one that is still to be made.
      const named = (error as KirkeError | undefined)?.site?.file ?? this.file;
      await this.#code.set(byPath(named, dirname(named), dirname(this.file)), () => false);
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
    // A pipeline can import a file that it also writes.
    const writes = run.locations().filter(({ use }) => use === "write");
    await this.#code.release((path) => writes.some(({ location }) => location.address === path));
    if (started) this.#start = undefined;
    this.#owed = started ? [] : changed;
    if (status === "done") await this.#options.onDone?.(run);
    return Infinity;
  }
}
