import { hash, randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { open } from "node:fs/promises";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { KirkeError } from "../../common/error.ts";
import { withFailpoints } from "../../common/failpoint.ts";
import { isRunning } from "../../staging/scratch.ts";
import type { ConnectorContext } from "../connector.ts";
import { stampOf, tokenFor } from "./commit-token.ts";
import { removeEmptyFolders, statOf } from "./system.ts";

/** Throws if the file could not be written: it is a folder, it is read-only, or its folder is. */
export function checkWritable(path: string, label: string): void {
  const stats = statOf(path);
  if (stats?.isDirectory()) throw new KirkeError("usage", `cannot write ${label}: it is a folder`);
  if (stats) fs.accessSync(path, fs.constants.W_OK);
  let folder = dirname(path);
  while (!statOf(folder)) folder = dirname(folder);
  if (!stats || stats.isFile()) fs.accessSync(folder, fs.constants.W_OK);
}

const PREFIX = `.kirke-${hash("sha256", hostname()).slice(0, 8)}-`;
const swept = new Set<string>();

/** Removes what killed runs on this machine left in the folder. */
function sweep(folder: string): void {
  if (swept.has(folder)) return;
  swept.add(folder);
  try {
    for (const name of fs.readdirSync(folder)) {
      const isLeftover = name.startsWith(PREFIX) && !isRunning(Number.parseInt(name.slice(PREFIX.length), 10));
      if (isLeftover) fs.rmSync(join(folder, name), { recursive: true, force: true });
    }
  } catch {
    // A folder that cannot be listed, or another user's leftover.
  }
}

async function flush(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  await handle.sync().finally(() => handle.close());
}

function keepOwnerAndMode(path: string, { uid, gid, mode }: fs.Stats): void {
  for (const owner of [uid, -1]) {
    try {
      fs.chownSync(path, owner, gid);
      break;
    } catch {
      // Only root may give a file away, and only a member may give it to a group.
    }
  }
  fs.chmodSync(path, mode & 0o7777);
}

/**
 * Has `write` make a new file beside `path`, and renames it over that. If the new content `builds` on the old, a change
 * that another program made meanwhile is an error, since it would be lost.
 */
export async function replaceFile<T>(
  { path, label, builds }: { path: string; label: string; builds: boolean },
  write: (temporary: string) => Promise<T>,
  io: ConnectorContext,
): Promise<T> {
  const folder = dirname(path);
  const made = fs.mkdirSync(folder, { recursive: true });
  sweep(folder);
  // In a private folder, the content is never more widely readable than the file that it replaces.
  const work = join(folder, `${PREFIX}${process.pid}-${randomBytes(4).toString("hex")}`);
  const temporary = join(work, "new");
  const before = stampOf(path);
  let done = false;
  try {
    fs.mkdirSync(work, 0o700);
    const result = await write(temporary);
    await withFailpoints("file.flush", () => flush(temporary, "r+"));
    const old = statOf(path);
    if (old) keepOwnerAndMode(temporary, old);
    io.signal.throwIfAborted();
    await io.beforeCommit(tokenFor(path, before, temporary));
    if (builds && stampOf(path) !== before) {
      throw new KirkeError("io", `cannot write ${label}: another program changed it meanwhile`, {
        hint: "It is as that program left it. Run again.",
      });
    }
    await withFailpoints("file.rename", () => fs.renameSync(temporary, path));
    done = true;
    // Windows and some network file systems cannot flush a folder.
    await withFailpoints("file.flush-folder", () => flush(folder, "r").catch(() => {}));
    return result;
  } finally {
    fs.rmSync(work, { recursive: true, force: true });
    if (made && !done) removeEmptyFolders(folder, made);
  }
}
