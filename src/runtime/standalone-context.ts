import { mkdirSync } from "node:fs";
import type { ConnectorContext } from "../connectors/connector.ts";
import { Database } from "../staging/database.ts";
import { Staging } from "../staging/staging.ts";
import { conceal } from "./secrets/secrets.ts";

/** Gives a function that makes one folder, which lasts only as long as the staging's other files. */
export function temporaryFolder(staging: Staging): () => string {
  let folder: string | undefined;
  return () => {
    folder ??= staging.tempPath();
    mkdirSync(folder, { recursive: true });
    return folder;
  };
}

/** Runs cleanups, last first. One that fails does not stop the others. */
export async function cleanUp(cleanups: (() => unknown)[]): Promise<void> {
  for (let cleanup = cleanups.pop(); cleanup; cleanup = cleanups.pop()) await Promise.try(cleanup).catch(() => {});
}

/** Lends `use` a `ConnectorContext` outside any run, with a DuckDB of its own. It keeps nothing. */
export async function withConnectorContext<T>(
  use: (io: ConnectorContext) => Promise<T>,
  options: Partial<Pick<ConnectorContext, "signal" | "notice">> = {},
): Promise<T> {
  const { signal = new AbortController().signal, notice = () => {} } = options;
  const database = new Database();
  const staging = new Staging(database, { signal });
  const cleanups: (() => unknown)[] = [() => database.close()];
  try {
    return await use({
      staging,
      signal,
      dryRun: false,
      resumable: false,
      notice,
      progress() {},
      conceal,
      defer: (cleanup) => void cleanups.push(cleanup),
      throttle: async () => {},
      beforeCommit: async () => {},
      resumeFolder: temporaryFolder(staging),
      position: () => undefined,
      advance() {},
    });
  } finally {
    await cleanUp(cleanups);
  }
}
