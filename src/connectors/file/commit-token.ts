import { hash } from "node:crypto";
import * as fs from "node:fs";
import { readPart } from "../../formats/bytes.ts";

/** What tells, after a crash, whether a new file was renamed over `path`. */
export interface FileToken {
  path: string;
  /** The stamps of the old file and of the new, which keeps its own when it is renamed. */
  before: string | undefined;
  after: string;
  /** Where the new file was until then. State of format 1 may lack this field and the next. */
  temporary?: string;
  /** The new file's size, and a digest of its last bytes. They stay in place when more rows are added to it. */
  end?: { size: number; digest: string };
}

const END_BYTES = 65_536;

/** Changes when the file is replaced or written to. */
export function stampOf(path: string): string | undefined {
  const stats = fs.statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.ino} ${stats.size} ${stats.mtimeNs}`;
}

function digestBefore(path: string, position: number): string {
  const length = Math.min(position, END_BYTES);
  return hash("sha256", readPart(path, position - length, length).bytes);
}

export function tokenFor(path: string, before: string | undefined, temporary: string): FileToken {
  const { size } = fs.statSync(temporary);
  return { path, before, after: stampOf(temporary)!, temporary, end: { size, digest: digestBefore(temporary, size) } };
}

/** Undefined if the file has since been changed in a way that hides the answer. */
export function wasRenamed({ path, before, after, temporary, end }: FileToken): boolean | undefined {
  const now = stampOf(path);
  if (now === after) return true;
  if (now === before || (temporary && fs.existsSync(temporary))) return false;
  return (now && end && digestBefore(path, end.size) === end.digest) || undefined;
}
