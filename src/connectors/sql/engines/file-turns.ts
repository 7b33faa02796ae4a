import { existsSync, mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { KirkeError } from "../../../common/error.ts";
import { Mutex } from "../../../common/limit.ts";
import { followLinks, removeEmptyFolders, statOf } from "../../file/system.ts";
import type { SessionContext } from "./session.ts";

const sessions = new Mutex();

/**
 * Gives a database file to one session of this process at a time, so that none finds it locked by another. `use` gets
 * no path in a dry run of a file that is not there. A file that it made is removed if `isEmpty` then says so.
 */
export async function withFile<T>(
  { location, intent, io }: SessionContext,
  use: (path: string | undefined) => Promise<T>,
  isEmpty: (path: string) => boolean,
): Promise<T> {
  const path = followLinks(location.address);
  const open = async (): Promise<T> => {
    const stats = statOf(path);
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
