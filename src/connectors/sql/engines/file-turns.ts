import { existsSync, mkdirSync, realpathSync, rmdirSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { KirkeError } from "../../../common/error.ts";
import { Mutex } from "../../../common/limit.ts";
import type { ConnectorContext } from "../../connector.ts";
import type { Location } from "../../location.ts";
import type { Intent } from "./session.ts";

const sessions = new Mutex();

function realPath(path: string): string {
  return existsSync(path) || dirname(path) === path
    ? realpathSync(path)
    : join(realPath(dirname(path)), basename(path));
}

function removeEmptyFolders(folder: string, top: string): void {
  try {
    for (let at = folder; at.length >= top.length; at = dirname(at)) rmdirSync(at);
  } catch {
    // Something else has been put there.
  }
}

/**
 * Gives a database file to one session of this process at a time, so that none finds it locked by another. `use` gets
 * no path in a dry run of a file that is not there. A file that it made is removed if `isEmpty` then says so.
 */
export async function withFile<T>(
  location: Location,
  intent: Intent,
  io: ConnectorContext,
  use: (path: string | undefined) => Promise<T>,
  isEmpty: (path: string) => boolean,
): Promise<T> {
  const path = realPath(location.address);
  const open = async (): Promise<T> => {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory()) throw new KirkeError("io", `cannot open ${location.label}: it is a folder`);
    if (stats) return await use(path);
    if (intent.use === "read") throw new KirkeError("io", `cannot read ${location.label}: there is no such file`);
    if (io.dryRun) return await use(undefined);
    const top = mkdirSync(dirname(path), { recursive: true });
    try {
      return await use(path);
    } catch (error) {
      if (existsSync(path) && isEmpty(path)) for (const suffix of ["", ".wal"]) rmSync(path + suffix, { force: true });
      if (top) removeEmptyFolders(dirname(path), top);
      throw error;
    }
  };
  return sessions.run(open, path, io.signal);
}
