import { messageOf } from "../../common/error.ts";
import { isEffect, Task } from "../../graph/task.ts";
import { errorPolicy } from "../../graph/task-options.ts";
import type { Trigger } from "../../graph/trigger.ts";
import { type Delegate, ExecutorError } from "../executor.ts";
import { isInterruption } from "../failure.ts";
import { stateKey } from "../incremental/identity.ts";
import { inputResult, type Job, namedTables } from "../job.ts";
import { computed, type Result } from "../result.ts";
import { sealState } from "../secrets/sealed-state.ts";
import { concealingTokens } from "../secrets/tokens.ts";
import { handle, needsOf } from "../tasks/context.ts";
import { locateCopy } from "../tasks/locate.ts";
import { leftToConsumer, perform, readForCopy } from "../tasks/perform.ts";
import { runTriggers, type Subjects } from "../tasks/triggers.ts";

const SKIPPED: Result = { kind: "skipped" };

/** The inputs that a task's input triggers see, and how they make one payload. */
async function inputSubjects(job: Job): Promise<Pick<Subjects, "keys" | "payload">> {
  const { node, options } = job.context;
  const { spec } = node.task;
  const oneOrAll = (values: unknown[]): unknown => (values.length > 1 ? values : values[0]);
  if (spec.kind === "run") {
    const keys = Object.values(spec.needs);
    return { keys, payload: () => (keys.length > 0 ? needsOf(job) : job.payload) };
  }
  const isSubject = (value: unknown): boolean => value instanceof Task && value.spec.kind !== "param";
  if (spec.kind === "sql") return { keys: spec.values.filter(isSubject), payload: oneOrAll };
  if (spec.kind === "concat") return { keys: spec.input, payload: (values) => values };
  if (spec.kind === "copy" && (options.triggers || options.once || options.schema)) {
    if (locateCopy(job).wholeDatabase) return { keys: [], payload: oneOrAll };
    job.results.set(spec, await readForCopy(job));
    return { keys: [spec], payload: oneOrAll };
  }
  const tables = spec.kind === "write" && !job.results.has(spec.input) ? namedTables(spec.input) : undefined;
  if (tables)
    return {
      keys: Object.values(tables),
      payload: (values) => Object.fromEntries(Object.keys(tables).map((name, at) => [name, values[at]])),
    };
  return { keys: "input" in spec ? [spec.input] : [], payload: oneOrAll };
}

async function performOrSkip(job: Job, executor?: Delegate): Promise<Result> {
  const { node, options, checkpoint, rejects, signal } = job.context;
  const { kind } = node.task.spec;
  const ownEffect = isEffect(node.task) && !["write", "copy", "execute"].includes(kind);
  if (ownEffect) await checkpoint.noteCommit({ accumulates: true });
  try {
    return await concealingTokens(job, () => executor?.perform(job, perform) ?? perform(job));
  } catch (error) {
    if (isInterruption(error) || signal.aborted || error instanceof ExecutorError) throw error;
    // A call that threw is taken not to have had its effect. The items before it are in the progress of their `each`.
    if (ownEffect) await checkpoint.noteCommit(undefined);
    // The tasks that have items apply `onError` to each.
    if (kind === "each" || kind === "read" || kind === "copy") throw error;
    await handle(job, error, undefined);
    if (!errorPolicy(options).skips) throw error;
    rejects.add([{ reason: messageOf(error), item: "null" }]);
    return SKIPPED;
  }
}

/** One task from start to end: its input triggers, its own work, its schema and its output triggers. */
export async function runTask(job: Job, alongside: Subjects["alongside"], executor?: Delegate): Promise<Result> {
  const { context, results } = job;
  const { run, node, options, checkpoint } = context;
  const { task } = node;
  const { kind } = task.spec;
  const stores = kind === "write" || kind === "copy";
  const { input = [], output = [] } = options.triggers ?? {};
  if (run.dryRun && isEffect(task) && !stores && kind !== "execute") {
    context.notice("left out of the dry run, as it has an effect");
    return SKIPPED;
  }

  const applySchema = async (key: unknown): Promise<void> => {
    const { applySchema } = await import("../validation/apply-schema.ts");
    results.set(key, await applySchema(job, inputResult(job, key), options.schema!, key));
  };
  // On a write, a validator of what goes out must have its say before the commit.
  const guards: Trigger[] = stores ? output.filter((trigger) => trigger.kind === "validator") : [];
  let rememberSent: (() => Promise<void>) | undefined;
  if (input.length > 0 || guards.length > 0 || options.once || (stores && options.schema)) {
    const subjects = await inputSubjects(job);
    for (const key of stores && options.schema ? subjects.keys : []) await applySchema(key);
    if (!(await runTriggers(job, [...input, ...guards], { ...subjects, side: "input", alongside }))) return SKIPPED;
    if (options.once && subjects.keys.length > 0) {
      const { unsent } = await import("../incremental/once.ts");
      const [key] = subjects.keys;
      const { rows, remember } = await unsent(context, inputResult(job, key), options.once, subjects.keys.length);
      results.set(key, rows);
      const before = context.rejects.count;
      // An item that an `each` rejects was not sent. Those of an incremental read are carried to the next run anyway.
      if (stores || job.fedIncrementally(key)) await remember();
      else rememberSent = () => remember(context.rejects.lines(before));
    }
  }

  let result = await performOrSkip(job, executor);
  if (result.kind === "skipped") return result;
  await rememberSent?.();
  const { written } = result;
  results.set(task, result);
  if (options.schema && !stores) await applySchema(task);
  const triggers = output.filter((trigger) => !guards.includes(trigger));
  if (!(await runTriggers(job, triggers, { side: "output", keys: [task], payload: ([value]) => value, alongside })))
    return SKIPPED;
  const incremental = result.incremental || (kind === "each" && options.once !== undefined);
  result = { ...results.get(task)!, written, incremental };

  if (context.state) checkpoint.remember({ ...stateKey(run, node, "state"), value: sealState(context.state) });
  if (result.kind !== "lazy") return result;
  return job.step.rows?.take === "inline" ? leftToConsumer(job, result) : computed(result, context.staging);
}
