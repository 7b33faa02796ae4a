import type { Source } from "../connectors/connector.ts";
import { connectorFor } from "../connectors/connectors.ts";
import { isDatabase, type Location, type LocationKind } from "../connectors/location.ts";
import type { Rows } from "../graph/context.ts";
import { databaseCopyOptionNames } from "../graph/database-options.ts";
import { KirkeError } from "../graph/error.ts";
import {
  type CopyOptions,
  type ReadOptions,
  readOptionNames,
  type WriteOptions,
  writeOptionNames,
} from "../graph/io-options.ts";
import { stemOf } from "../graph/naming.ts";
import { Task } from "../graph/task.ts";
import { commit } from "./commit.ts";
import { userError } from "./failure.ts";
import type { Job } from "./job.ts";
import { locate } from "./read.ts";
import { type Result, sourceOf } from "./result.ts";

export interface CopyPlan {
  from: Location;
  to: Location;
  source: ReadOptions;
  target: WriteOptions;
  wholeDatabase: boolean;
}

const among =
  (...kinds: LocationKind[]) =>
  ({ kind }: Location): boolean =>
    kinds.includes(kind);
const logsIn = among("postgres", "mysql", "http", "kafka");

/** Options that either side could take, with the kinds of location that they are for. */
const takers: Record<string, (location: Location) => boolean> = {
  username: logsIn,
  password: logsIn,
  tls: logsIn,
  bearer: among("http", "kafka"),
  headers: among("http", "kafka"),
  method: among("http"),
  searchParams: among("http"),
  sasl: among("kafka"),
  registry: among("kafka"),
  sheet: ({ label }) => /\.xlsx$/i.test(label),
};

/** `format` is for the side that has no other way to tell it. A web server and a topic have one. */
function formatIsTargets(from: Location, to: Location, format: unknown): boolean {
  if (format === "avro") return from.kind !== "kafka";
  const unnamed = (location: Location): boolean =>
    !isDatabase(location) && location.kind !== "kafka" && !/\.\w+$/.test(location.label.replace(/[?#].*/, ""));
  return from.address !== "-" && (to.address === "-" || isDatabase(from) || (unnamed(to) && !unnamed(from)));
}

/** Shares a copy's options out between its two sides. */
export function planCopy(givenFrom: unknown, givenTo: unknown, options: CopyOptions): CopyPlan {
  const [from, to] = [
    locate(givenFrom, { ...options, ...options.source }),
    locate(givenTo, { ...options, ...options.target }),
  ];
  const [source, target]: Record<string, unknown>[] = [{}, {}];
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || name === "table") continue;
    const [reads, writes] = [readOptionNames.includes(name), writeOptionNames.includes(name)];
    if (reads && writes) {
      // Where both sides could take it, it goes to the source alone, so that a credential never reaches two servers.
      const takes = takers[name] ?? ((location: Location) => !isDatabase(location));
      const toTarget = name === "format" ? formatIsTargets(from, to, value) : takes(to) && !takes(from);
      (toTarget ? target : source)![name] = value;
      if (name === "format" && from.address === "-" && to.address === "-") target![name] = value;
    } else if (reads || name === "schema") source![name] = value;
    else if (writes) target![name] = value;
    else if (["retries", "timeout", "rate", "concurrency"].includes(name)) source![name] = target![name] = value;
  }
  if (isDatabase(from) && options.table !== undefined) source!.table = options.table;
  Object.assign(source!, options.source);
  const wholeDatabase =
    isDatabase(from) &&
    isDatabase(to) &&
    source!.table === undefined &&
    source!.query === undefined &&
    options.toTable === undefined;
  if (isDatabase(to) && !wholeDatabase)
    target!.table =
      options.toTable ??
      options.table ??
      source!.table ??
      options.sheet ??
      (isDatabase(from) ? undefined : stemOf(from.label).replace(/^-$|.*[*?[{].*/, "") || undefined);
  Object.assign(target!, options.target);
  if (!wholeDatabase && (options.tables || options.include)) {
    throw new KirkeError("usage", "`tables` and `include` are for copying one whole database to another");
  }
  return { from, to, source: source!, target: target!, wholeDatabase };
}

export async function copyWholeDatabase(job: Job, { from, to, source, target }: CopyPlan): Promise<Result> {
  const { scope } = job;
  const options = scope.options as CopyOptions;
  const unusable =
    (["cursor", "once", "schema"] as const).find((name) => options[name] !== undefined) ??
    (Object.values(options.triggers ?? {})
      .flat()
      .some((trigger) => trigger?.kind === "validator")
      ? "a validator"
      : undefined);
  if (unusable)
    throw new KirkeError("usage", `${unusable} applies to one table, not to a whole database`, {
      hint: "Name a `table`, or reshape one through `tables`.",
    });
  const { copyDatabase } = await import("../connectors/database/copy-database.ts");
  const own = Object.fromEntries(databaseCopyOptionNames.map((name) => [name, options[name]]));
  const reshape = async (table: string, rows: Source): Promise<Source> => {
    const raw = new Task<Rows>({ kind: "run", needs: {}, run() {} }, { id: `${scope.node.name}.${table}` });
    const staged: Result = { kind: "table", table: await scope.staging.stage(await rows.table()) };
    const shaped = await (async () => (options.tables![table] as (rows: Task<Rows>) => unknown)(raw))().catch((error) =>
      Promise.reject(userError(error)),
    );
    if (!(shaped instanceof Task)) throw new KirkeError("usage", `tables.${table} must return a task`);
    const result = await job.waiting(scope.host.call(shaped, scope.node, undefined, new Map([[raw, staged]])));
    if (result.kind === "skipped")
      throw new KirkeError("task", `the task for tables.${table} was skipped, so the table has no rows to copy`);
    return sourceOf(result, scope.staging);
  };
  scope.host.uses({ task: scope.node.name, use: "read", location: from, options: source });
  return commit(job, {
    connector: await connectorFor(to),
    location: to,
    options: target,
    accumulates: target.mode === "append",
    apply: (io) =>
      copyDatabase(from, to, { ...own, source, target, tables: options.tables }, io, {
        reshape,
        fetchTable: job.fetchTable,
      }),
  });
}
