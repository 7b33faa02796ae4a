import type { Connector, Io, ReadRequest, Source } from "../connectors/connector.ts";
import { connectorFor } from "../connectors/connectors.ts";
import { isDatabase, isLocal, type Location, parseLocation } from "../connectors/location.ts";
import { combineErrors } from "../graph/error.ts";
import type { ReadOptions } from "../graph/io-options.ts";
import { parseJson, stringifyJson } from "../graph/json.ts";
import { problemsOf } from "../graph/option-checks.ts";
import { Task } from "../graph/task.ts";
import { errorPolicy } from "../graph/task-options.ts";
import { allRows } from "../staging/read-rows.ts";
import { withAsWritten } from "../staging/table.ts";
import { type AttemptPolicy, withAttempts } from "./attempts.ts";
import { rejectRows } from "./context.ts";
import { memoryKey, placeOf, targetsOf } from "./identity.ts";
import type { Job } from "./job.ts";
import type { Result } from "./result.ts";
import type { Scope } from "./scope.ts";
import { conceal } from "./secrets.ts";
import { temporaryFolder } from "./standalone-io.ts";

/** Parses a location, and conceals its credentials before anything can print them. */
export function locate(given: unknown, options: { password?: unknown; bearer?: unknown } = {}): Location {
  const location = parseLocation(given);
  conceal([location.secrets, options.password, options.bearer]);
  return location;
}

/** How the task's `retries` and `timeout` apply to a connector's work. */
export function connectorPolicy(scope: Scope, connector: Connector, own?: Partial<AttemptPolicy>): AttemptPolicy {
  const left = connector.retriesItself ? { retries: undefined, timeout: undefined } : {};
  return scope.policy({ cooperative: true, throttle: undefined, ...own, ...left });
}

async function noteVersion(
  scope: Scope,
  connector: Connector,
  location: Location,
  options: ReadOptions,
  io: Io,
): Promise<void> {
  if (!scope.ledger.lasts || !isLocal(location) || location.address === "-") return;
  const version = await connector.version?.(location, options, io).catch(() => undefined);
  if (version !== undefined)
    scope.ledger.noteFile(`${location.kind === "file" ? "" : `${location.kind}:`}${location.address}`, version);
}

/**
 * Reads a location. With `lazy` its rows are left unopened, or unproven, for their one consumer. An incremental read
 * is always staged.
 */
export async function read(job: Job, given: unknown, options: ReadOptions, lazy: boolean): Promise<Result> {
  const { scope } = job;
  const { host, node, ledger } = scope;
  const location = locate(given, options);
  if (!isDatabase(location) || !lazy) await host.database.openEarly();
  const connector = await connectorFor(location);
  host.uses({ task: node.name, use: "read", location, options });
  const { table, query, params, sheet, rows, cursor: column } = options;
  const keyOf = (kind: "cursor" | "position") =>
    memoryKey(
      host,
      node,
      kind,
      [placeOf(location), { table, query, params, sheet, rows, column }, targetsOf(host, node)],
      [location.label, table, column].filter(Boolean).join(" "),
    );
  const cursor =
    column === undefined
      ? undefined
      : new (await import("./cursor.ts")).Cursor(scope, column, options.lookback, keyOf("cursor"));
  const [position] = connector.incremental ? await host.memory.load(keyOf("position").scope) : [];
  const request: ReadRequest = { ...options, since: await cursor?.since() };
  const incremental = cursor !== undefined || connector.incremental;

  const result = await withAttempts(connectorPolicy(scope, connector), async (signal): Promise<Result> => {
    scope.rejects.count = scope.rejects.bytes = 0;
    const io = scope.io(signal, {
      reject: errorPolicy(scope.options).skips ? (rejects) => rejectRows(job, rejects) : undefined,
      position: () => position && parseJson(position.value as string),
      advance: (next) => ledger.remember({ ...keyOf("position"), value: stringifyJson(next) }),
    });
    await noteVersion(scope, connector, location, options, io);
    const source = await connector.read(location, request, io);
    if (source.value !== undefined) return { kind: "value", value: source.value };
    if (lazy && !incremental && !io.reject) return { kind: "lazy", source, address: location.address };
    const table = await source.table();
    const staged = await io.staging.stage(table);
    scope.rejects.refuseAll(staged.count + scope.rejects.count, scope.rejects.count);
    if (lazy && !incremental) withAsWritten(staged, table.asWritten);
    return { kind: "table", table: staged, incremental };
  });
  return cursor && result.kind === "table" ? { ...result, table: await cursor.newRows(result.table) } : result;
}

async function itemsOf(source: Source, io: Io): Promise<unknown[]> {
  if (source.value !== undefined) return [source.value];
  return source.items ? source.items() : allRows(io.staging, await io.staging.stage(await source.table()));
}

const anyRead = new Task({ kind: "read", location: "" });

/** `ctx.read`: all the rows at a location, leaving nothing staged. */
export async function readItems(
  scope: Scope,
  outer: AbortSignal,
  given: unknown,
  options: ReadOptions,
): Promise<unknown[]> {
  const problems = problemsOf(anyRead, options);
  if (problems.length > 0) throw combineErrors(problems);
  const location = locate(given, options);
  const connector = await connectorFor(location);
  if (isLocal(location)) scope.host.uses({ task: scope.node.name, use: "read", location, options });
  return withAttempts(
    connectorPolicy(scope, connector, { signal: outer, retries: options.retries, timeout: options.timeout }),
    async (signal) => {
      const staging = scope.stagingFor(signal);
      // The task's own rate already paces the call that this read is part of.
      const throttle = scope.node.task.spec.kind === "each" ? async () => {} : async () => scope.throttle?.(signal);
      const io = scope.io(signal, { staging, throttle, progress() {}, resumeFolder: temporaryFolder(staging) });
      try {
        await noteVersion(scope, connector, location, options, io);
        return await itemsOf(await connector.read(location, options, io), io);
      } finally {
        await staging.dispose();
      }
    },
  );
}
