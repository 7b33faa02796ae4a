import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import { KirkeError } from "../common/error.ts";
import type { Site } from "../common/site.ts";
import { cacheFolder } from "./cache-folder.ts";
import { requireOwn } from "./own-packages.ts";

export interface Transformed {
  code: string;
  /** The source map's `mappings`. */
  mappings: string;
}

const CACHE_SLOTS = 4093;
const transformer = `${manifest.version} ${manifest.dependencies["oxc-transform"]}`;

/** The place in a file that comes after the text `before`. */
export function siteAfter(file: string, before: string): Site {
  return { file, line: before.split("\n").length, column: before.length - before.lastIndexOf("\n") };
}

function compile(path: string, source: string): Transformed {
  const { transformSync } = requireOwn("oxc-transform") as typeof import("oxc-transform");
  const { code, map, errors } = transformSync(path, source, {
    lang: /\.[jt]sx$/.test(path) ? "tsx" : /\.m?js$/.test(path) ? "js" : "ts",
    sourceType: path.endsWith(".cts") ? "commonjs" : "module",
    sourcemap: true,
  });
  const error = errors.find(({ severity }) => severity === "Error");
  if (!error) return { code, mappings: map!.mappings };
  const before = Buffer.from(source).toString("utf8", 0, error.labels[0]?.start ?? 0);
  throw new KirkeError("usage", `syntax error: ${error.message}`, {
    site: siteAfter(path, before),
    hint: error.helpMessage ?? undefined,
  });
}

/** Paths share a fixed number of slots, so that the cache never needs clearing. */
function slotOf(path: string): string {
  let hash = 0;
  for (let index = 0; index < path.length; index++) hash = (hash * 31 + path.charCodeAt(index)) % CACHE_SLOTS;
  return join(cacheFolder(), "transformed", `${hash}.json`);
}

/** TypeScript as JavaScript. A file that has not changed since the last run does not load the compiler. */
export function transform(path: string, source: string): Transformed {
  const input = `${transformer}\n${path}\n${source}`;
  try {
    const kept = JSON.parse(readFileSync(slotOf(path), "utf8")) as { input: string; output: Transformed };
    if (kept.input === input) return kept.output;
  } catch {
    // Not cached.
  }
  const output = compile(path, source);
  try {
    const slot = slotOf(path);
    mkdirSync(dirname(slot), { recursive: true, mode: 0o700 });
    writeFileSync(`${slot}.${process.pid}`, JSON.stringify({ input, output }), { mode: 0o600 });
    renameSync(`${slot}.${process.pid}`, slot);
  } catch {
    // A full or read-only disk only costs time.
  }
  return output;
}
