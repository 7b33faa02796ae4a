import { readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import type { ModuleSource } from "../graph/pipeline.ts";
import { importWithHooks, loadedSources } from "./hooks.ts";
import { loadError } from "./load-error.ts";

export interface UserModule {
  module: Record<string, unknown>;
  /** The module and every file of the user's that it imports, by URL. */
  sources: Record<string, ModuleSource>;
}

let generation = 0;
let hasImported = false;

/** Makes later imports read and run the user's files again. Installed packages stay as they are. */
export function forgetUserModules(): void {
  if (hasImported) generation++;
}

/** The real path of a file that must be there. */
export function existingFile(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) throw new KirkeError("usage", `cannot load ${path}: it is a folder`);
  if (stats) return realpathSync.native(path);
  const folder = statSync(dirname(path), { throwIfNoEntry: false })?.isDirectory() ? readdirSync(dirname(path)) : [];
  const pipelines = folder.filter((name) => /\.(m?[jt]s|edn|ya?ml)$/.test(name));
  throw new KirkeError("usage", `cannot load ${path}: no such file`, { hint: suggest(basename(path), pipelines) });
}

function sourcesFrom(entry: string): Record<string, ModuleSource> {
  const sources: Record<string, ModuleSource> = {};
  const urls = new Set([entry]);
  for (const url of urls) {
    const source = loadedSources.get(url);
    if (!source) continue;
    // A function that imports a module as it runs adds to the original.
    sources[url] = { ...source, imports: { ...source.imports } };
    for (const imported of Object.values(source.imports)) urls.add(imported);
  }
  return sources;
}

/** Imports one of the user's TypeScript or JavaScript files. Within one `loadPipeline`, a file runs only once. */
export async function importUserModule(path: string): Promise<UserModule> {
  const url = pathToFileURL(existingFile(path)).href + (generation > 0 ? `?load=${generation}` : "");
  hasImported = true;
  try {
    return { module: await importWithHooks(url), sources: sourcesFrom(url) };
  } catch (error) {
    const files = Object.keys(sourcesFrom(url)).map((source) => fileURLToPath(source));
    throw loadError(error, files);
  }
}
