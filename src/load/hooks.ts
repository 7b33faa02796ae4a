import { readFileSync, statSync } from "node:fs";
import {
  createRequire,
  type LoadFnOutput,
  type LoadHookSync,
  type ResolveHookSync,
  registerHooks,
  setSourceMapsSupport,
} from "node:module";
import { fileURLToPath } from "node:url";
import manifest from "../../package.json" with { type: "json" };
import { KirkeError, messageOf } from "../common/error.ts";
import type { ModuleSource } from "../graph/pipeline.ts";
import { virtualModules } from "./own-packages.ts";
import { packageAt, resolveSpecifier } from "./resolve.ts";
import { transform } from "./transform.ts";

const IMPORTER = "kirke:importer";
const ownFolder = new URL(".", import.meta.url).href.replace(/load\/$/, "");
const require = createRequire(import.meta.url);

/** The user's modules that have been loaded, by URL. */
export const loadedSources = new Map<string, ModuleSource>();

/** The path of each of those modules and its modification time, in the order in which they were loaded. */
export const loadedFiles: [path: string, modified: number][] = [];

const isUsers = (url: string): boolean =>
  url.startsWith("file:") && !url.startsWith(ownFolder) && !url.includes("/node_modules/");

const resolve: ResolveHookSync = (specifier, context, next) => {
  const { parentURL: parent = "", conditions } = context;
  if (specifier.startsWith("kirke:")) return { url: specifier, shortCircuit: true };
  if (parent.startsWith(ownFolder) || !parent.startsWith("file:")) return next(specifier, context);
  const importer = loadedSources.get(parent);
  // Code that calls `require` looks for Node's own error when it tries an optional package.
  const imported = !conditions.includes("require");
  const found = resolveSpecifier(specifier, (name) => next(name, context), importer && imported ? parent : undefined);
  if (!importer) return found;
  if (!isUsers(found.url)) {
    importer.imports[specifier] = found.url.startsWith("kirke:") ? `kirke@${manifest.version}` : packageAt(found.url);
    return found;
  }
  // Node never forgets a module, so each reload has a query of its own, which passes from file to file.
  const url = imported && !found.url.includes("?") ? found.url + new URL(parent).search : found.url;
  importer.imports[specifier] = url;
  return { ...found, url };
};

function record(url: string, code: string): void {
  if (!isUsers(url) && !entries.has(url)) return;
  loadedSources.set(url, { code, imports: {} });
  loadedFiles.push([fileURLToPath(url), statSync(new URL(url)).mtimeMs]);
}

const readText = (path: string): string => new TextDecoder().decode(readFileSync(path));

function loadScript(url: string, path: string): LoadFnOutput {
  const { code, mappings } = transform(path, readText(path));
  record(url, code);
  const map = btoa(JSON.stringify({ version: 3, sources: [url.replace(/\?.*/, "")], names: [], mappings }));
  return {
    format: path.endsWith(".cts") ? "commonjs" : "module",
    source: `${code}\n//# sourceMappingURL=data:application/json;base64,${map}`,
    shortCircuit: true,
  };
}

/** Unlike Node, this asks for no `with { type: "json" }`. */
function loadJson(url: string, path: string): LoadFnOutput {
  const text = readText(path);
  try {
    JSON.parse(text);
  } catch (cause) {
    throw new KirkeError("usage", `cannot import ${path}: ${messageOf(cause)}`, { cause });
  }
  const source = `export default JSON.parse(${JSON.stringify(text)});`;
  record(url, source);
  return { format: "module", source, shortCircuit: true };
}

/** The URLs that were asked for by path. They are modules whatever their extension and their folder's package.json. */
const entries = new Set<string>();

const load: LoadHookSync = (url, context, next) => {
  if (url === IMPORTER)
    return { format: "commonjs", source: "module.exports = (url) => import(url);", shortCircuit: true };
  if (url.startsWith("kirke:")) return { format: "module", source: virtualModules[url]!(), shortCircuit: true };
  if (!url.startsWith("file:") || (url.startsWith(ownFolder) && !entries.has(url))) return next(url, context);
  const path = fileURLToPath(url);
  if (path.endsWith(".json") && !context.conditions.includes("require")) return loadJson(url, path);
  if (/\.([cm]?ts|[jt]sx)$/.test(path) || (entries.has(url) && !path.endsWith(".cjs"))) return loadScript(url, path);
  if (!isUsers(url) || path.endsWith(".node")) return next(url, context);
  delete require.cache[path];
  const loaded = next(url, context);
  // The compiler gives a syntax error its line, which Node does not for a module.
  if (loaded.format === "module") return loadScript(url, path);
  record(url, `${path.endsWith(".json") ? "module.exports = " : ""}${readText(path)}`);
  return loaded;
};

let importer: ((url: string) => Promise<Record<string, unknown>>) | undefined;

/** Imports one of the user's files. From then on, Node can load TypeScript and Kirke's own packages. */
export function importWithHooks(url: string): Promise<Record<string, unknown>> {
  if (!importer) {
    setSourceMapsSupport(true);
    registerHooks({ resolve, load });
    // The executable's own code has no `import()`, and a test runner replaces it, so a module of Node's making lends one.
    importer = require(IMPORTER) as NonNullable<typeof importer>;
  }
  entries.add(url);
  return importer(url);
}
