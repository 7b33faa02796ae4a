import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire, enableCompileCache } from "node:module";
import { dirname, join } from "node:path";
import { KirkeError, messageOf } from "../common/error.ts";
import { cacheFolder } from "./cache-folder.ts";

/** A library, a worker or other files that the executable carries, and unpacks when they are first needed. */
export interface Part {
  /** The name of the asset, and of the folder that it unpacks to. It holds a hash of the contents. */
  id: string;
  /** Paths and sizes, in the order in which the files lie in the asset. The first is the entry. */
  files: [path: string, bytes: number][];
}

/** The build defines this, as JSON. */
declare const KIRKE_PARTS: string | undefined;

export const isExecutable: boolean = typeof KIRKE_PARTS === "string";

const STALE_AFTER_MS = 30 * 864e5;
let parts: Record<string, Part> | undefined;

function partsByName(): Record<string, Part> {
  parts ??= JSON.parse(KIRKE_PARTS!) as Record<string, Part>;
  return parts;
}

/** Removes what other releases and killed runs left behind. A release that is still in use unpacks its parts again. */
function removeStale(parent: string): void {
  const current = new Set(Object.values(partsByName()).map(({ id }) => id));
  for (const name of readdirSync(parent)) {
    const made = statSync(join(parent, name), { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (current.has(name) || Date.now() - made < STALE_AFTER_MS) continue;
    rmSync(join(parent, name), { recursive: true, force: true });
  }
}

function unpack({ id, files }: Part, folder: string): void {
  const asset = process.getBuiltinModule("node:sea").getRawAsset(id) as ArrayBuffer;
  const contents = process.getBuiltinModule("node:zlib").zstdDecompressSync(asset, { chunkSize: 2 ** 22 });
  mkdirSync(dirname(folder), { recursive: true, mode: 0o700 });
  removeStale(dirname(folder));
  const draft = mkdtempSync(`${folder}-`);
  try {
    let offset = 0;
    for (const [path, bytes] of files) {
      mkdirSync(dirname(join(draft, path)), { recursive: true });
      writeFileSync(join(draft, path), contents.subarray(offset, offset + bytes), { flush: true });
      offset += bytes;
    }
    if (!isWhole(files, folder)) rmSync(folder, { recursive: true, force: true });
    renameSync(draft, folder);
  } catch (error) {
    rmSync(draft, { recursive: true, force: true });
    // Another process may have unpacked it meanwhile.
    if (!isWhole(files, folder)) throw error;
  }
}

// Cleaners of temporary folders remove files one at a time.
const isWhole = (files: Part["files"], folder: string): boolean =>
  files.every(([path]) => existsSync(join(folder, path)));

/** The path of a part's entry file. It lies under `node_modules`, so that nothing takes it for the user's code. */
export function partFile(name: string): string {
  const part = partsByName()[name]!;
  const folder = join(cacheFolder(), "node_modules", part.id);
  try {
    if (!isWhole(part.files, folder)) unpack(part, folder);
  } catch (cause) {
    throw new KirkeError("io", `cannot unpack ${name}: ${messageOf(cause)}`, {
      hint: "Set KIRKE_CACHE to a folder of your own with 150 MB free.",
      cause,
    });
  }
  return join(folder, part.files[0]![0]);
}

/** What the build puts in the place of an import of a package. */
export function requirePart(name: string): unknown {
  const file = partFile(name);
  if (file.endsWith(".mjs")) enableCompileCache(join(cacheFolder(), "compiled"));
  return createRequire(file)(file);
}
