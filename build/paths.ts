import { join } from "node:path";

export const root = join(import.meta.dirname, "..");
export const outFolder = join(root, "build", "out");
/** What a build makes on the way, some of which the next build uses again. */
export const workFolder = join(outFolder, "work");
export const executable = join(outFolder, process.platform === "win32" ? "kirke.exe" : "kirke");
