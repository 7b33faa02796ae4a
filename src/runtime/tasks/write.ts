import { KirkeError } from "../../common/error.ts";
import { formatOf } from "../../connectors/applicable-options.ts";
import type { ConnectorSource } from "../../connectors/connector.ts";
import { isDatabase } from "../../connectors/location.ts";
import { formats } from "../../formats/catalog.ts";
import type { WriteRequest } from "../../formats/contract.ts";
import type { WriteOptions } from "../../graph/io-options.ts";
import { isPlainObject } from "../../graph/nested-tasks.ts";
import type { Step } from "../../planner/step.ts";
import { inputResult, type Job, namedTables } from "../job.ts";
import { computed, type Result, sourceOf } from "../result.ts";
import { commit } from "./commit.ts";
import type { Target } from "./commit-protocol.ts";

/** Rows that are only the new ones are added to their target, since replacing it would lose all the others. */
function incrementally(options: WriteOptions): WriteRequest {
  if (options.mode === "replace") {
    const message = 'mode "replace" would leave only the new rows of an incremental read or of `once` in the target';
    throw new KirkeError("usage", message, { hint: 'Use "append", or "merge" with a `key`.' });
  }
  return { ...options, mode: options.mode ?? (options.key !== undefined ? "merge" : "append"), incremental: true };
}

const isRows = (result: Result): boolean => result.kind !== "value" || Array.isArray(result.value);

/** The members of `{ users, orders }`, where the target takes each as a table. To any other it is one document. */
function tablesOf(job: Job, input: unknown, { location, options }: Target): Record<string, unknown> | undefined {
  const whole = job.results.get(input);
  if (isDatabase(location)) return options.table === undefined && !whole ? namedTables(input) : undefined;
  const named = whole ? whole.kind === "value" && whole.value : input;
  if (!isPlainObject(named)) return undefined;
  const format = formatOf({ location, use: "write", options });
  if (!formats.some(({ name, tabular }) => tabular && name === format)) return undefined;
  const members = Object.values(named);
  const isTable = (member: unknown): boolean => {
    const result = inputResult(job, member);
    return result.kind === "value"
      ? Array.isArray(result.value) && result.value.every(isPlainObject)
      : result.kind !== "skipped";
  };
  return members.length > 0 && members.every(isTable) ? named : undefined;
}

/** A source that offers its target no bulk path but the one that the plan allows. */
function onPlannedPath(source: ConnectorSource, { bulk }: Step): ConnectorSource {
  const allows = (path: string): boolean => bulk?.take === path || bulk?.take === "any";
  return {
    ...source,
    direct: allows("direct") ? source.direct : undefined,
    table: allows("file") ? source.table : async () => ({ ...(await source.table()), csvFile: undefined }),
  };
}

/** Writes `input`, which is a key of the job's results or a value with tasks inside. */
export async function performWrite(job: Job, input: unknown, target: Target): Promise<Result> {
  const { context } = job;
  const { connector, location, options } = target;
  const tables = tablesOf(job, input, target);
  const keys = tables ? Object.values(tables) : [input];
  const results: Result[] = [];
  for (const key of keys) {
    const result = inputResult(job, key);
    // Rows cannot stream out of a place while it is being changed. The planner sees that too, unless the place is computed.
    results.push(
      result.kind === "lazy" && result.address === location.address ? await computed(result, context.staging) : result,
    );
  }
  const incremental = results.some(
    (result, at) =>
      isRows(result) && (result.incremental || job.fedIncrementally(job.results.has(input) ? input : keys[at])),
  );
  const request = incremental ? incrementally(options) : options;
  const [first] = results;
  const nothing =
    first!.kind === "table"
      ? first!.table.count === 0 && first!.table.columns.length === 0
      : first!.kind === "value" && (first!.value as unknown[])?.length === 0;
  if (incremental && !tables && nothing && !options.returning)
    return { kind: "value", value: { rows: 0 }, written: [{ target: location.label, rows: 0 }] };
  const accumulates = connector.nonIdempotent?.(location, request) ?? request.mode === "append";
  const written = await commit(job, { ...target, options: request }, accumulates, (io) => {
    const sources = results.map((result) => onPlannedPath(sourceOf(result, io.staging), job.step));
    if (!tables) return connector.write(sources[0]!, location, request, io);
    const named = Object.fromEntries(Object.keys(tables).map((name, at) => [name, sources[at]!]));
    if (connector.writeTables) return connector.writeTables(named, location, request, io);
    return connector.write({ ...sources[0]!, tables: named }, location, request, io);
  });
  return { ...written, incremental: incremental && written.kind === "table" };
}

export async function performExecute(job: Job, statements: unknown, target: Target): Promise<Result> {
  const { connector, location, options } = target;
  const list = [statements].flat();
  if (!connector.execute) throw new KirkeError("usage", `execute needs a database, and ${location.label} is not one`);
  if (!list.every((statement) => typeof statement === "string"))
    throw new KirkeError("usage", "execute takes SQL as text, or an array of such");
  return commit(job, target, true, (io) => connector.execute!(location, list, options, io));
}
