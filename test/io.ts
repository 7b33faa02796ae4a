import { mkdirSync } from "node:fs";
import { Staging } from "../src/staging/staging.ts";

/** An `Io` for calling a connector or a format without the engine. It keeps what it is told in `seen`. */
export function testIo(
  staging,
  { skips = false, dryRun = false, signal = new AbortController().signal, position } = {},
) {
  const seen = { notices: [], rejects: [], progress: [], secrets: [], receipts: [], cleanups: [], position };
  const folder = staging.tempPath();
  return {
    seen,
    staging: new Staging(staging.database, { signal }),
    signal,
    dryRun,
    resumable: false,
    notice: (message) => seen.notices.push(message),
    progress: (progress) => seen.progress.push(progress),
    reject: skips ? async (rejects) => void seen.rejects.push(...rejects) : undefined,
    conceal: (secret) => seen.secrets.push(secret),
    defer: (cleanup) => seen.cleanups.push(cleanup),
    throttle: async () => {},
    beforeCommit: async (receipt) => void seen.receipts.push(receipt),
    resumeFolder() {
      mkdirSync(folder, { recursive: true });
      return folder;
    },
    position: () => position,
    advance(next) {
      seen.position = next;
    },
  };
}
