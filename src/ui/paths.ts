import { isAbsolute, relative } from "node:path";

/** A path as the user would type it: relative if it lies under the working directory. */
export function shortPath(path: string): string {
  const short = isAbsolute(path) ? relative(process.cwd(), path) : path;
  return short && !short.startsWith("..") ? short : path;
}
