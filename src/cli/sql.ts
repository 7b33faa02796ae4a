import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import { type LastRun, openLastRun } from "../runtime/last-run.ts";
import type { ExitCode } from "./flags.ts";
import { onInterrupt } from "./lifetime.ts";
import { missingTable, printTable, runQuery } from "./query.ts";

function explained(error: unknown, { tables, missing }: LastRun): unknown {
  const name = missingTable(error);
  if (name === undefined) return error;
  const why = [...missing].find(([task]) => task.toLowerCase() === name.toLowerCase())?.[1];
  if (why) return new KirkeError("usage", `the last run has no table for ${name}: ${why}`);
  const hint = tables.includes(name) ? `Write its name in double quotes: "${name}".` : suggest(name, tables);
  return new KirkeError("usage", `the last run has no table named ${name}`, { hint });
}

/** Queries the tables and rejects that the last run of a pipeline kept. */
export async function sqlCommand(file: string, query: string, { json }: { json?: boolean } = {}): Promise<ExitCode> {
  const stop = new AbortController();
  const lastRun = await openLastRun(file, stop.signal);
  using _signals = onInterrupt(() => stop.abort(new KirkeError("interrupted", "the query was cancelled")));
  try {
    const table = await runQuery(lastRun.staging, query);
    if (table) await printTable(lastRun.staging, table, json);
    return 0;
  } catch (error) {
    throw explained(error, lastRun);
  } finally {
    await lastRun.close();
  }
}
