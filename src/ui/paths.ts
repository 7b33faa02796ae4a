import { isAbsolute, relative } from "node:path";
import { visible } from "./visible.ts";

/** A path as the user would type it: relative if it lies under the working directory. */
export function shortPath(path: string): string {
  const short = isAbsolute(path) ? relative(process.cwd(), path) : path;
  return short && !short.startsWith("..") ? short : path;
}

/** A word as a POSIX shell reads it back, for a command that the user is shown. */
export const shellWord = (word: string): string =>
  visible(/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
