import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import { counted } from "../common/wording.ts";
import { type LastRun, openLastRun } from "../runtime/last-run.ts";
import type { Staging } from "../staging/staging.ts";
import { type StagedTable, selectList } from "../staging/table.ts";
import { typeInfo } from "../types/logical.ts";
import { textOf } from "../types/text.ts";
import { gridCell } from "../ui/grid.ts";
import { paintFor } from "../ui/paint.ts";
import { tableLines } from "../ui/table.ts";
import { visible } from "../ui/visible.ts";
import { onInterrupt } from "./lifetime.ts";
import { printResult, writeLines } from "./print.ts";

const MOST_ROWS = 100;
const LONGEST_CELL = 2000;
/** Stands in for SHOW TABLES, which would list Kirke's staged tables too. */
const LIST_VIEWS = "select view_name as name from duckdb_views() where not internal order by name";

/** Runs SQL that the user typed. A statement such as COPY has no table to give. */
export async function runQuery(staging: Staging, typed: string): Promise<StagedTable | undefined> {
  const query = typed
    .trim()
    .replace(/;$/, "")
    .replace(/^show tables$/i, LIST_VIEWS);
  if (query === "") throw new KirkeError("usage", "the query is empty");
  await staging.allowMoreMemory();
  if (/^(copy|create|drop|set|attach|insert|update|delete)\b/i.test(query)) return void (await staging.run(query));
  // A table can be made from all that gives rows, PIVOT and SUMMARIZE included.
  const name = staging.tableName();
  const count = await staging.run(`create table ${name} as from (\n${query}\n)`);
  return { ...(await staging.select(`select * from ${name}`)), count };
}

/** The name of the table that a query failed for want of. */
export function missingTable(error: unknown): string | undefined {
  if (!(error instanceof KirkeError)) return undefined;
  return /^Catalog Error: Table with name "?(.+?)"? does not exist/.exec(error.message)?.[1]?.replaceAll('"', "");
}

/** Prints the first rows as an aligned table on a terminal, and else every row as JSON Lines. */
export async function printTable(staging: Staging, table: StagedTable, json = false): Promise<void> {
  if (json || !process.stdout.isTTY) return printResult("query", { kind: "table", table, staging });
  const { columns, sql, count } = table;
  const texts = selectList(columns, (reference, { type }) => `cast(${textOf(reference, type)} as VARCHAR)`);
  const rows = columns.length > 0 ? await staging.texts(`select ${texts} from (${sql}) limit ${MOST_ROWS}`) : [];
  const grid = {
    columns: columns.map(({ name, type }) => ({
      name: visible(name),
      numeric: ["integer", "decimal", "float"].includes(typeInfo(type).kind),
    })),
    rows: rows.map((row) => row.map((text) => (text === null ? null : gridCell(text, LONGEST_CELL)))),
  };
  const paint = paintFor(process.stdout);
  const footer = counted(count, "row") + (count > rows.length ? `, of which the first ${rows.length} are shown` : "");
  const lines = columns.length > 0 ? tableLines(grid, process.stdout.columns || 80, paint) : [];
  await writeLines([...lines, paint("dim", footer)]);
}

function explained(error: unknown, { tables, missing }: LastRun): unknown {
  const name = missingTable(error);
  if (name === undefined) return error;
  const why = [...missing].find(([task]) => task.toLowerCase() === name.toLowerCase())?.[1];
  if (why) return new KirkeError("usage", `the last run has no table for ${name}: ${why}`);
  const hint = tables.includes(name) ? `Write its name in double quotes: "${name}".` : suggest(name, tables);
  return new KirkeError("usage", `the last run has no table named ${name}`, { hint });
}

/** Queries the tables and rejects that the last run of a pipeline kept. */
export async function sqlCommand(file: string, query: string, { json }: { json?: boolean } = {}): Promise<void> {
  const stop = new AbortController();
  await using lastRun = await openLastRun(file, stop.signal);
  using _signals = onInterrupt(() => stop.abort(new KirkeError("interrupted", "the query was cancelled")));
  try {
    const table = await runQuery(lastRun.staging, query);
    if (table) await printTable(lastRun.staging, table, json);
  } catch (error) {
    throw explained(error, lastRun);
  }
}
