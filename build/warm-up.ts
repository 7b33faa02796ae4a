// Runs the bundle as the executable would, on this process's arguments, and then saves V8's code for it.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { boot } from "./boot.ts";
import { workFolder } from "./paths.ts";

function asset(name: string): ArrayBuffer | undefined {
  const path = join(workFolder, name);
  return existsSync(path) ? new Uint8Array(readFileSync(path)).buffer : undefined;
}

Object.assign(process.getBuiltinModule("node:sea"), { getRawAsset: asset });
const script = boot(asset);
process.on("exit", () => writeFileSync(join(workFolder, "code-cache"), script.createCachedData()));
