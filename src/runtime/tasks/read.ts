import { KirkeError } from "../../common/error.ts";
import { parseJson, stringifyJson } from "../../common/json.ts";
import { withoutFetchedTokens } from "../../common/secrets.ts";
import type { Connector, ConnectorContext, ConnectorSource, ReadRequest } from "../../connectors/connector.ts";
import { connectorFor, isDatabase, isLocal, type Location } from "../../connectors/location.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import { usableOptions } from "../../planner/location-uses.ts";
import { locationIdentity, type StateKey, stateKey, targetsOf } from "../incremental/identity.ts";
import type { Job } from "../job.ts";
import type { Result } from "../result.ts";
import { type AttemptPolicy, withAttempts } from "../scheduler/attempts.ts";
import type { TaskContext } from "../task-context.ts";
import { rejectRows } from "./context.ts";

/** How the task's `retries` and `timeout` apply to a connector's work. */
export function connectorPolicy(
  context: TaskContext,
  { descriptor }: Location,
  own?: Partial<AttemptPolicy>,
): AttemptPolicy {
  const left = descriptor.capabilities.retriesItself ? { retries: undefined, timeout: undefined } : {};
  return context.policy({ cooperative: true, throttle: undefined, ...own, ...left });
}

export async function noteVersion(
  { context, called }: Job,
  connector: Connector,
  location: Location,
  options: ReadOptions,
  io: ConnectorContext,
): Promise<void> {
  // The files of a task that another has started go to that one's checkpoint.
  if (!(context.checkpoint.lasts || called) || !isLocal(location) || location.address === "-") return;
  const version = await connector.version?.(location, options, io).catch(() => undefined);
  if (version !== undefined)
    context.checkpoint.noteFile(`${location.kind === "file" ? "" : `${location.kind}:`}${location.address}`, version);
}

/** Reads a location. Rows that the plan computes inline are left unopened, or unproven, for their one consumer. */
export async function performRead(job: Job, location: Location, all: ReadOptions): Promise<Result> {
  const { context } = job;
  const { run, node, checkpoint } = context;
  const inline = job.step.rows?.take === "inline";
  const options = usableOptions(context, { location, use: "read", options: all });
  if (!isDatabase(location) || !inline) await run.database.openEarly();
  const connector = await connectorFor(location);
  run.uses({ task: node.name, use: "read", location, options });
  const { table, sheet, rows, cursor: column } = all;
  const { query, params } = all.template ?? all;
  const label = [location.label, table, column].filter(Boolean).join(" ");
  const keyAt = (place: string, kind: "cursor" | "position"): StateKey =>
    stateKey(run, node, kind, [place, { table, query, params, sheet, rows, column }, targetsOf(run, node)], label);
  // A new token must not start a new cursor. One that was stored under a lasting token stays where it is.
  const exact = locationIdentity(location);
  const general = column === undefined ? exact : withoutFetchedTokens(exact);
  const isStored = general !== exact && (await run.state.load(keyAt(exact, "cursor").scope)).length > 0;
  const keyOf = (kind: "cursor" | "position"): StateKey => keyAt(isStored ? exact : general, kind);
  const cursor =
    column === undefined
      ? undefined
      : await (await import("../incremental/cursor.ts")).openCursor(context, column, options.lookback, keyOf("cursor"));
  const [position] = location.descriptor.capabilities.incremental ? await run.state.load(keyOf("position").scope) : [];
  const request: ReadRequest = { ...options, since: cursor?.since };
  const incremental = cursor !== undefined || location.descriptor.capabilities.incremental;

  const policy = connectorPolicy(context, location, { retries: options.retries, timeout: options.timeout });
  const result = await withAttempts(policy, async (signal): Promise<Result> => {
    context.rejects.count = context.rejects.bytes = 0;
    const io = context.io(signal, {
      reject: errorPolicy(context.options).skips ? (rejects) => rejectRows(job, rejects) : undefined,
      sourceText: job.step.text!.take,
      position: () => position && parseJson(position.value as string),
      advance: (next) => checkpoint.remember({ ...keyOf("position"), value: stringifyJson(next) }),
    });
    await noteVersion(job, connector, location, options, io);
    const source: ConnectorSource =
      job.snapshot && connector.readTogether
        ? { table: () => job.snapshot!.read(node.name, { connector, location, options: request, io }, job.waiting) }
        : await connector.read(location, request, io);
    if (source.formats) usableOptions(context, { location, use: "read", options, formats: source.formats });
    if (source.value !== undefined && cursor)
      throw new KirkeError(
        "usage",
        `"cursor" does not apply to ${location.label}, which is read whole and not as rows`,
      );
    if (source.value !== undefined) return { kind: "value", value: source.value };
    // The planner cannot tell that a computed location is a topic.
    if (inline && !incremental) return { kind: "lazy", source, address: location.address };
    const staged = await io.staging.stage(await source.table());
    context.rejects.refuseAll(staged.count + context.rejects.count, context.rejects.count);
    return { kind: "table", table: staged, incremental };
  });
  return cursor && result.kind === "table" ? { ...result, table: await cursor.newRows(result.table) } : result;
}
