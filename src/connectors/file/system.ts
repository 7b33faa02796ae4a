// What files and database files both need of the file system.
import { lstatSync, readlinkSync, realpathSync, rmdirSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

export const statOf = (path: string): Stats | undefined => statSync(path, { throwIfNoEntry: false });

/** The path that symbolic links lead to, whether or not a file is there yet. */
export function followLinks(path: string): string {
  if (statOf(path)) return realpathSync(path);
  const folder = dirname(path) === path ? path : followLinks(dirname(path));
  const here = join(folder, basename(path));
  const isLink = lstatSync(here, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? followLinks(resolve(folder, readlinkSync(here))) : here;
}

/** Removes `folder` and those above it up to `top`, for as long as they are empty. */
export function removeEmptyFolders(folder: string, top: string): void {
  try {
    for (; folder.length >= top.length; folder = dirname(folder)) rmdirSync(folder);
  } catch {
    // Something else has been written there.
  }
}
