import { lstatSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";

let chosen: string | undefined;

/** Code is loaded from the cache, so it must be this user's own folder, which nobody else can write to. */
function claim(locate: () => string): string | undefined {
  try {
    const folder = resolve(locate());
    if (!lstatSync(folder, { throwIfNoEntry: false })) mkdirSync(folder, { recursive: true, mode: 0o700 });
    const stats = lstatSync(folder);
    const isPrivate = !process.getuid || (stats.uid === process.getuid() && (stats.mode & 0o222) === 0o200);
    return stats.isDirectory() && isPrivate ? folder : undefined;
  } catch {
    return undefined;
  }
}

function throwAwayFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "kirke-cache-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Where transformed user files and the executable's libraries are kept. Deleting it loses nothing. */
export function cacheFolder(): string {
  const { KIRKE_CACHE, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  chosen ??=
    claim(() => KIRKE_CACHE || join(XDG_CACHE_HOME || LOCALAPPDATA || join(homedir(), ".cache"), "kirke")) ??
    claim(() => join(tmpdir(), `kirke-cache-${process.getuid?.() ?? "user"}`)) ??
    throwAwayFolder();
  return chosen;
}
