import { combineErrors, KirkeError } from "../../common/error.ts";
import { applicableOptions } from "../../connectors/applicable-options.ts";
import { connectorFor, isLocal } from "../../connectors/location.ts";
import type { Source } from "../../formats/contract.ts";
import type { ReadOptions } from "../../graph/io-options.ts";
import { problemsOf } from "../../graph/option-checks.ts";
import { Task } from "../../graph/task.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import { allRows } from "../../staging/read-rows.ts";
import { type Job, noteColumns } from "../job.ts";
import { stagedTableOf } from "../result.ts";
import { withAttempts } from "../scheduler/attempts.ts";
import { temporaryFolder } from "../standalone-context.ts";
import { TaskContext } from "../task-context.ts";
import { helpersFor, rejectRows } from "./context.ts";
import { locate } from "./locate.ts";
import { connectorPolicy, noteVersion } from "./read.ts";

const anyRead = new Task({ kind: "read", location: "" });

/** The options of `read` that need a task: a place in the graph, or something remembered between runs. */
const forTasks = [
  ...["cursor", "lookback", "cursorParam", "watch", "once"],
  ...["id", "version", "after", "concurrency", "triggers", "every", "effect"],
];

function checkOptions(options: ReadOptions): void {
  const [name] = Object.entries(options).find(([name, value]) => value !== undefined && forTasks.includes(name)) ?? [];
  if (name)
    throw new KirkeError("usage", `"${name}" does not apply to ctx.read`, { hint: "It is an option of a task." });
  const problems = problemsOf(anyRead, options);
  if (problems.length > 0) throw combineErrors(problems);
}

/** One attempt of a call as a job of its own, with the call's options. Its rejects wait in a temporary file. */
function jobFor(caller: Job, signal: AbortSignal, options: ReadOptions): Job {
  const { run, node, checkpoint } = caller.context;
  const { skips, handler } = errorPolicy(options);
  const onError: ReadOptions["onError"] = {
    action: skips ? "skip" : "fail",
    handler: handler && ((error, item) => handler(error, item, helpersFor(caller, signal))),
  };
  let path: string | undefined;
  const context: TaskContext = new TaskContext(
    Object.create(run, { emit: { value() {} } }),
    node,
    Object.create(checkpoint, { path: { value: () => (path ??= context.staging.tempPath()) } }),
    signal,
    { ...options, onError },
  );
  return { ...caller, context, fedIncrementally: () => false };
}

async function itemsOf(source: Source, job: Job, caller: Job): Promise<unknown[]> {
  const { staging, options, rejects } = job.context;
  if (source.value !== undefined) return [source.value];
  if (source.items && !options.schema) return source.items();
  let table = await staging.stage(await source.table());
  rejects.refuseAll(table.count + rejects.count, rejects.count);
  if (options.schema) {
    const { applySchema } = await import("../validation/apply-schema.ts");
    table = await stagedTableOf(await applySchema(job, { kind: "table", table }, options.schema, source), staging);
  }
  noteColumns(caller, table.columns);
  return allRows(staging, table);
}

/** `ctx.read`: all the rows at a location, leaving nothing staged. The rows that it sets aside join the task's rejects. */
export async function readForCode(
  job: Job,
  outer: AbortSignal,
  given: unknown,
  options: ReadOptions,
): Promise<unknown[]> {
  const { context } = job;
  const { run, node } = context;
  const location = locate(given, options);
  checkOptions(options);
  const check = (formats?: readonly string[]): unknown =>
    applicableOptions({ location, use: "read", options, formats }, (message) => context.notice(message));
  check();
  const connector = await connectorFor(location);
  if (isLocal(location)) run.uses({ task: node.name, use: "read", location, options });
  const throttle = context.throttleFor(options.rate);
  const { retries, timeout } = options;
  const policy = connectorPolicy(context, location, { signal: outer, retries, timeout });
  return withAttempts(policy, async (signal) => {
    const call = jobFor(job, signal, options);
    const { staging, rejects } = call.context;
    const io = context.io(signal, {
      staging,
      throttle: async () => throttle?.(signal),
      progress() {},
      sourceText: { spellings: false, record: false },
      resumeFolder: temporaryFolder(staging),
      reject: errorPolicy(options).skips ? (found) => rejectRows(call, found) : undefined,
    });
    try {
      await noteVersion(job, connector, location, options, io);
      const source = await connector.read(location, options, io);
      if (source.formats) check(source.formats);
      const items = await itemsOf(source, call, job);
      context.rejects.add(rejects.list().map((reject) => ({ ...reject, file: reject.file ?? location.label })));
      return items;
    } finally {
      call.context.end();
      await staging.dispose();
    }
  });
}
