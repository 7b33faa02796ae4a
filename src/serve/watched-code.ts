import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { KirkeError } from "../common/error.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import type { UsedLocation } from "../runtime/run-context.ts";
import { pathProbe } from "./probes.ts";
import { Watcher } from "./watcher.ts";

/** Watches the files that a pipeline is loaded from. */
export class WatchedCode {
  readonly #watchers = new Map<string, Watcher>();
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  async #add(paths: readonly string[]): Promise<void> {
    for (const path of paths.filter((path) => !this.#watchers.has(path))) {
      const watcher = new Watcher({ probe: pathProbe(path), local: true, onChange: this.#onChange, onError() {} });
      this.#watchers.set(path, watcher);
      await watcher.start();
    }
  }

  follow({ file, sources = {} }: Pipeline): Promise<void> {
    const paths = [file!, ...Object.keys(sources).map((url) => fileURLToPath(url))];
    for (const [path, watcher] of this.#watchers) {
      if (paths.includes(path)) continue;
      watcher.stop();
      this.#watchers.delete(path);
    }
    return this.#add([...new Set(paths)]);
  }

  /** After a failed load, the mend may be in the file that the error names, or in one that is still to be made. */
  followError(error: unknown, file: string): Promise<void> {
    const named = (error as KirkeError | undefined)?.site?.file ?? file;
    return this.#add([...new Set([named, dirname(named), dirname(file)])]);
  }

  async hold(): Promise<void> {
    await Promise.all([...this.#watchers.values()].map((watcher) => watcher.hold()));
  }

  /** A pipeline can import a file that it also writes. */
  async release(used: readonly UsedLocation[]): Promise<void> {
    const written = new Set(used.filter(({ use }) => use === "write").map(({ location }) => location.address));
    for (const [path, watcher] of this.#watchers) {
      if (written.has(path)) await watcher.mark();
      else await watcher.release();
    }
  }

  stop(): void {
    for (const watcher of this.#watchers.values()) watcher.stop();
  }
}
