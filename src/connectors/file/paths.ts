import { existsSync, globSync, readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import { getSystemErrorMap } from "node:util";
import { KirkeError } from "../../common/error.ts";
import { suggest } from "../../common/suggest.ts";
import { dataFiles, findFormat, type LocalFile } from "../../formats/formats.ts";
import type { ConnectorContext } from "../connector.ts";
import type { Location } from "../location.ts";
import { statOf } from "./system.ts";

/** A failed system call as "cannot read x.csv: permission denied". Any other error is given back as it is. */
export function fileError(cause: unknown, action: "read" | "write", label: string): unknown {
  const { errno, syscall } = cause as NodeJS.ErrnoException;
  const why = syscall && errno !== undefined ? getSystemErrorMap().get(errno)?.[1] : undefined;
  return why ? new KirkeError("io", `cannot ${action} ${label}: ${why}`, { cause }) : cause;
}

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

/** Everything beneath a folder, through symbolic links too. */
const allBeneath = (folder: string): string[] => readdirSync(folder, { recursive: true, encoding: "utf8" });

/** The data files that a glob matches or a folder holds, in the order of their names. Undefined for any other location. */
export function matchesOf(location: Location, io?: ConnectorContext): LocalFile[] | undefined {
  const { address, label } = location;
  const glob = splitGlob(location);
  if (!glob && !statOf(address)?.isDirectory()) return undefined;
  const folder = glob?.folder ?? address;
  const found = (glob ? globSync(glob.pattern, { cwd: folder }) : allBeneath(folder))
    .map((name) => ({ path: join(folder, name), below: name.replaceAll(sep, "/"), key: sortKey(name) + name }))
    .filter(({ path }) => statOf(path)?.isFile())
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  const listing = { label, pattern: glob?.pattern.replaceAll(sep, "/"), notice: (text: string) => io?.notice(text) };
  return dataFiles(found, listing).map(({ path, below }) => ({
    path,
    label: isAbsolute(label) ? path : relative("", path),
    matched: true,
    below,
  }));
}

function missing({ address, label }: Location): KirkeError {
  const folder = dirname(address);
  const near = existsSync(folder) ? suggest(basename(address), readdirSync(folder)) : undefined;
  return new KirkeError("io", `cannot read ${label}: there is no such file`, {
    hint: near?.startsWith("Did") ? near : isAbsolute(label) ? undefined : `Relative paths start at ${process.cwd()}.`,
  });
}

/** A README or a manifest beside the data would otherwise give rows. */
function checkOneFormat(files: readonly LocalFile[], { label }: Location): void {
  const formatOf = (file: LocalFile): string | undefined => findFormat({ label: file.label })?.name;
  const other = files.find((file) => formatOf(file) !== formatOf(files[0]!));
  if (!other) return;
  const examples = `${files[0]!.below} and ${other.below}`;
  throw new KirkeError("usage", `cannot read ${label}: it holds files of several formats, such as ${examples}`, {
    hint: `Name the ones to read with a glob, such as "${join(label, "**", "*.csv")}".`,
  });
}

/** The files, pipes or devices that a location names. There is at least one. */
export function filesAt(location: Location, io?: ConnectorContext): LocalFile[] {
  const { address: path, label } = location;
  const matches = matchesOf(location, io);
  const stats = statOf(path);
  const lack = stats ? "the folder has no data files" : "no file matches it";
  if (matches?.length === 0) throw new KirkeError("io", `cannot read ${label}: ${lack}`);
  if (matches && stats) checkOneFormat(matches, location);
  if (!matches && !stats) throw missing(location);
  return matches ?? [{ path, label }];
}
