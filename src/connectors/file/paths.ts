import { existsSync, globSync, readdirSync, type Stats, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import { getSystemErrorMap } from "node:util";
import type { LocalFile } from "../../formats/formats.ts";
import { KirkeError } from "../../graph/error.ts";
import { suggest } from "../../graph/suggest.ts";
import type { Location } from "../location.ts";

/** A failed system call as "cannot read x.csv: permission denied". Any other error is given back as it is. */
export function fileError(cause: unknown, action: "read" | "write", label: string): unknown {
  const { errno, syscall } = cause as NodeJS.ErrnoException;
  const why = syscall && errno !== undefined ? getSystemErrorMap().get(errno)?.[1] : undefined;
  return why ? new KirkeError("io", `cannot ${action} ${label}: ${why}`, { cause }) : cause;
}

export const statOf = (path: string): Stats | undefined => statSync(path, { throwIfNoEntry: false });

const wildcard = /[*?[{]/;

/** The part of a glob that the user wrote, and the folder that it starts in, whose own name may hold a `[`. */
function splitGlob({ address, label }: Location): { folder: string; pattern: string } | undefined {
  const written = label.split(/[/\\]/);
  const first = written.findIndex(
    (part, index) => wildcard.test(part) && !existsSync(written.slice(0, index + 1).join("/")),
  );
  if (first < 0 || existsSync(address)) return undefined;
  let folder = address;
  for (let up = written.length - first; up > 0; up--) folder = dirname(folder);
  return { folder, pattern: relative(folder, address) };
}

/** Pads numbers so that `page2` sorts before `page10`, whatever the locale. */
const sortKey = (path: string): string => path.replace(/\d+/g, (digits) => digits.padStart(20, "0"));

/** The files that a glob matches, in the order of their names. Undefined if the location is not a glob. */
export function matchesOf(location: Location): LocalFile[] | undefined {
  const glob = splitGlob(location);
  if (!glob) return undefined;
  return (
    globSync(glob.pattern, { cwd: glob.folder })
      .map((found) => ({ path: join(glob.folder, found), key: sortKey(found) + found }))
      // Excel leaves a `~$` file beside a workbook while it is open.
      .filter(({ path }) => statOf(path)?.isFile() && !basename(path).startsWith("~$"))
      .sort((a, b) => (a.key < b.key ? -1 : 1))
      .map(({ path }) => ({ path, label: isAbsolute(location.label) ? path : relative("", path), matched: true }))
  );
}

function missing({ address, label }: Location): KirkeError {
  const folder = dirname(address);
  const near = existsSync(folder) ? suggest(basename(address), readdirSync(folder)) : undefined;
  return new KirkeError("io", `cannot read ${label}: there is no such file`, {
    hint: near?.startsWith("Did") ? near : isAbsolute(label) ? undefined : `Relative paths start at ${process.cwd()}.`,
  });
}

/** The files, pipes or devices that a location names. There is at least one. */
export function filesAt(location: Location): LocalFile[] {
  const { address: path, label } = location;
  const matches = matchesOf(location);
  if (matches?.length === 0) throw new KirkeError("io", `cannot read ${label}: no file matches it`);
  if (matches) return matches;
  const stats = statOf(path);
  if (!stats) throw missing(location);
  if (!stats.isDirectory()) return [{ path, label }];
  throw new KirkeError("usage", `cannot read ${label}: it is a folder`, {
    hint: `Name its files with a glob, such as "${join(label, "*.csv")}".`,
  });
}
