import { writeFileSync } from "node:fs";
import { basename } from "node:path";
import { KirkeError } from "../../common/error.ts";
import { quoteName, quotePath, quoteText } from "../../common/quote.ts";
import { suggest } from "../../common/suggest.ts";
import type { Column } from "../../staging/table.ts";
import { typeInfo } from "../../types/logical.ts";
import { textOf } from "../../types/text.ts";
import type { TaskContext } from "../task-context.ts";
import type { StateKey } from "./identity.ts";

/** The column that an option names. `problem` is the message if there is none. */
export function optionColumn(columns: readonly Column[], name: string, problem: string): Column {
  const names = columns.map((column) => column.name);
  if (!names.includes(name)) throw new KirkeError("usage", problem, { hint: suggest(name, names) });
  return columns[names.indexOf(name)]!;
}

/** SQL for a value's text, spelled the same whichever type its column has in a given run. */
export function stableText({ name, type }: Column): string {
  const text = textOf(quoteName(name), type);
  return ["decimal", "float"].includes(typeInfo(type).kind)
    ? `regexp_replace(${text}, '\\.0*$|(\\.\\d*[1-9])0+$', '\\1')`
    : text;
}

/** The remembered keys of a scope as a query, and the number of files that they lie in. Undefined if there are none. */
export async function loadKeys(
  { run, staging }: TaskContext,
  { scope }: StateKey,
): Promise<{ sql: string; parts: number } | undefined> {
  const paths = (await run.state.load(scope)).map(({ value }) => {
    const path = staging.tempPath(".parquet");
    writeFileSync(path, value);
    return quotePath(path);
  });
  return paths.length > 0
    ? { sql: `select * from read_parquet([${paths.join(", ")}], hive_partitioning = false)`, parts: paths.length }
    : undefined;
}

/** Queues a query's rows to be remembered, beside the scope's keys or in their place. */
export async function rememberKeys(
  { checkpoint, staging }: TaskContext,
  key: StateKey,
  sql: string,
  adds: boolean,
): Promise<void> {
  const path = checkpoint.path(`.${key.kind}`);
  const count = await staging.run(`copy (${sql}) to ${quoteText(path)} (format parquet)`);
  if (count > 0 || !adds) checkpoint.remember({ ...key, file: basename(path), count, adds });
}
