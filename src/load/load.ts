import { Mutex } from "../common/limit.ts";
import type { Pipeline } from "../graph/pipeline.ts";
import { collectEffects } from "../graph/task.ts";
import { loadedFiles } from "./hooks.ts";
import { existingFile, forgetUserModules, importUserModule } from "./user-module.ts";

export { importUserModule, type UserModule } from "./user-module.ts";

const turns = new Mutex();
const preloaded = new Map<string, Pipeline>();

async function loadNow(given: string): Promise<Pipeline> {
  const file = existingFile(given);
  forgetUserModules();
  if (/\.(edn|ya?ml)$/i.test(file)) return (await import("./declarative/load.ts")).loadDeclarative(file);
  const { loaded, effects } = await collectEffects(() => importUserModule(file));
  return { file, exports: loaded.module, effects, sources: loaded.sources };
}

/**
 * Loads a TypeScript, EDN or YAML pipeline. Each call runs the user's files afresh, so it also reloads an edited one.
 * Calls take turns, so that each pipeline gets its own effects.
 */
export function loadPipeline(file: string): Promise<Pipeline> {
  const ready = preloaded.get(file);
  preloaded.delete(file);
  if (ready) return Promise.resolve(ready);
  return turns.run(async (): Promise<Pipeline> => {
    const pipeline = await loadNow(file);
    const loaded = loadedFiles.length;
    return { ...pipeline, lateModules: () => Object.fromEntries(loadedFiles.slice(loaded)) };
  });
}

/** Loads a pipeline and keeps it for the next `loadPipeline`, so that a look at its params does not run it twice. */
export async function preloadPipeline(file: string): Promise<Pipeline> {
  const pipeline = await loadPipeline(file);
  preloaded.set(file, pipeline);
  return pipeline;
}
