import { existsSync } from "node:fs";
import { join } from "node:path";
import { KirkeError } from "../common/error.ts";
import { quoteName } from "../common/quote.ts";
import { Database } from "../staging/database.ts";
import { Staging } from "../staging/staging.ts";
import { selectList, type Table } from "../staging/table.ts";
import { savedTable } from "../staging/table-file.ts";
import { stageValue } from "../staging/table-writer.ts";
import { loadCheckpoints } from "../state/checkpoints.ts";
import { pipelineFolder, portablePath } from "../state/folder.ts";
import { withStore } from "../state/store.ts";
import { decodeValue } from "./resume/stored-value.ts";
import { rejectsQuery } from "./validation/rejects.ts";

export interface LastRun extends AsyncDisposable {
  /** Has a view for each of `tables`. */
  staging: Staging;
  /** Task names, and `rejects`. */
  tables: string[];
  /** For each task without a view, why it has none. */
  missing: Map<string, string>;
}

/** Opens what the last run of the pipeline at `file` kept. */
export async function openLastRun(file: string, signal?: AbortSignal): Promise<LastRun> {
  const pipeline = portablePath(file);
  const records = withStore((store) => loadCheckpoints(store, pipeline));
  if (records.size === 0)
    throw new KirkeError("usage", `no run of ${pipeline} has left any tables here`, {
      hint: `Run it first: kirke ${pipeline}`,
    });
  const database = new Database();
  const staging = new Staging(database, { signal });
  const pathOf = (name: string): string => join(pipelineFolder(pipeline), name);
  const views = new Map<string, string>();
  const missing = new Map<string, string>();
  const rejectFiles = [...records.values()].flatMap(({ rejects }) =>
    rejects && existsSync(pathOf(rejects.file)) ? pathOf(rejects.file) : [],
  );
  try {
    for (const [name, { status, table, value, like }] of records) {
      let found: Table | undefined =
        table && existsSync(pathOf(table.file)) ? savedTable(table, pathOf(table.file)) : undefined;
      if (value) found = await stageValue(staging, decodeValue(value), like).catch(() => undefined);
      if (found) views.set(name, `select ${selectList(found.columns)} from (${found.sql})`);
      else if (status !== "done") missing.set(name, status === "skipped" ? "it was skipped" : "it did not finish");
      else missing.set(name, "its result was not kept; export the task to keep its rows, unless they hold a secret");
    }
    views.set("rejects", rejectsQuery(rejectFiles));
    await staging.run([...views].map(([name, sql]) => `create or replace view ${quoteName(name)} as ${sql}`).join(";"));
  } catch (error) {
    await database.close();
    throw error;
  }
  return { staging, tables: [...views.keys()], missing, [Symbol.asyncDispose]: () => database.close() };
}
