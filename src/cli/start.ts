import { existsSync } from "node:fs";
import { KirkeError, messageOf } from "../common/error.ts";
import { cacheFolder } from "../load/cache-folder.ts";
import { exit, exitWithError, guardProcess } from "./lifetime.ts";
import { main } from "./main.ts";

function silenceNodeNotices(): void {
  const { emitWarning } = process;
  process.emitWarning = (warning, ...details: unknown[]): void => {
    const kinds = details.flatMap((detail) => (typeof detail === "object" ? Object.values(detail ?? {}) : detail));
    if (kinds.includes("ExperimentalWarning") || kinds.includes("MODULE_TYPELESS_PACKAGE_JSON")) return;
    Reflect.apply(emitWarning, process, [warning, ...details]);
  };
}

function readEnvFile(): void {
  try {
    // A Python project's `.env` is often a folder.
    if (existsSync(".env") && !existsSync(".env/")) process.loadEnvFile();
  } catch (cause) {
    throw new KirkeError("usage", `cannot read .env: ${messageOf(cause)}`, { cause });
  }
}

async function start(): Promise<number> {
  // Code is loaded from the cache, so the `.env` of some downloaded folder must not be able to choose it.
  cacheFolder();
  readEnvFile();
  // Each DuckDB query that is under way holds one of these threads, and Node starts only four.
  process.env.UV_THREADPOOL_SIZE ??= "16";
  silenceNodeNotices();
  guardProcess();
  return main(process.argv.slice(2));
}

start().then(exit, exitWithError);
