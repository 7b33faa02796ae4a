import { hash } from "node:crypto";
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { constants, zstdCompressSync } from "node:zlib";
import { declarationFiles } from "../src/cli/declarations.ts";
import type { Part } from "../src/load/parts.ts";
import { workerEntries } from "../src/ui/start-worker.ts";
import { type Files, packageFiles, workerFiles } from "./packages.ts";
import { workFolder } from "./paths.ts";

/** Packages that the loader asks for by name, where the bundler sees no import. */
const forPipelines = ["oxc-transform", "@duckdb/node-api", "@duckdb/node-bindings", "zx", "yaml"];

/** Writes the part's asset into the work folder, under its id. */
function pack(name: string, files: Files): Part {
  const buffers = Object.values(files).map((contents) => Buffer.from(contents));
  const listed = Object.keys(files).map((path, index): [string, number] => [path, buffers[index]!.length]);
  const contents = Buffer.concat(buffers);
  const digest = hash("sha256", hash("sha256", contents) + JSON.stringify(listed)).slice(0, 20);
  const id = `${name.replace(/^@/, "").replace(/\W/g, "-")}-${digest}`;
  const asset = join(workFolder, id);
  if (!existsSync(asset)) {
    writeFileSync(`${asset}.draft`, zstdCompressSync(contents, { params: { [constants.ZSTD_c_compressionLevel]: 7 } }));
    renameSync(`${asset}.draft`, asset);
  }
  return { id, files: listed };
}

/** Everything that the executable carries besides its bundle, by the name that `partFile` takes. */
export async function makeParts(imported: readonly string[]): Promise<Record<string, Part>> {
  const parts: Record<string, Part> = { declarations: pack("declarations", declarationFiles()) };
  for (const name of [...new Set([...forPipelines, ...imported])].sort())
    parts[name] = pack(name, await packageFiles(name));
  for (const [name, entry] of Object.entries(workerEntries)) {
    parts[`worker:${name}`] = pack(name, await workerFiles(entry));
  }
  return parts;
}
