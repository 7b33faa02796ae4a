import { unlessAborted } from "../../common/abort.ts";
import { KirkeError, messageOf } from "../../common/error.ts";
import type { Trigger } from "../../graph/trigger.ts";
import { checksInPassing } from "../../planner/routes.ts";
import { isInterruption, userError } from "../failure.ts";
import { inputResult, type Job } from "../job.ts";
import { computed, type Result, userValue } from "../result.ts";
import { helpersFor } from "./context.ts";
import { GRACE } from "./user-code.ts";

/** What a task's triggers look at. */
export interface Subjects {
  side: "input" | "output";
  /** Keys of `job.results`. A validator that skips rows replaces their entries. */
  keys: readonly unknown[];
  /** Makes one payload of the keys' values. */
  payload(values: unknown[]): unknown;
  /** Takes a trigger that does not wait, and starts it. One on the output starts when the result is there for others. */
  alongside(start: () => Promise<void>, side: "input" | "output"): void;
}

async function fire(job: Job, trigger: Trigger, { side, keys, payload }: Subjects, index: number): Promise<void> {
  const { results, context } = job;
  const own = trigger.payload === undefined ? undefined : inputResult(job, trigger.payload);
  if (trigger.kind === "custom") {
    const seen = own
      ? userValue(own, context.staging)
      : payload(keys.map((key) => userValue(results.get(key)!, context.staging)));
    const running = Promise.try(() => trigger.run(seen, helpersFor(job))).catch((error) =>
      Promise.reject(context.signal.aborted ? context.signal.reason : userError(error)),
    );
    await unlessAborted(running, context.signal, GRACE);
    return;
  }
  const { validate } = await import("../validation/validate.ts");
  if (own) await validate(job, trigger, own, undefined, "");
  // Among several inputs, a validator is about the rows and records, not the settings beside them.
  const holdsData = (result: Result): boolean =>
    keys.length === 1 || result.kind !== "value" || typeof result.value === "object";
  for (const [at, key] of own ? [] : keys.entries()) {
    const result = results.get(key)!;
    if (result.kind === "skipped" || !holdsData(result)) continue;
    const passed = await validate(job, trigger, result, key, `${side} ${index} ${at}`);
    if (trigger.wait) results.set(key, passed);
  }
}

/** Runs the triggers that wait, in order, and hands the others over. False if a validator dropped a single value. */
export async function runTriggers(job: Job, triggers: readonly Trigger[], subjects: Subjects): Promise<boolean> {
  if (triggers.length === 0) return true;
  const { results, context } = job;
  for (const key of subjects.keys) {
    const result = inputResult(job, key);
    results.set(key, triggers.every(checksInPassing) ? result : await computed(result, context.staging));
  }
  for (const [index, trigger] of triggers.entries()) {
    if (trigger.wait) await fire(job, trigger, subjects, index);
    else {
      const snapshot: Job = { ...job, results: new Map(results), waiting: (other) => other };
      const report = (error: unknown): void => {
        const where = error instanceof KirkeError && error.row ? ` at row ${error.row}` : "";
        if (!isInterruption(error)) context.notice(`an ${subjects.side} trigger failed${where}: ${messageOf(error)}`);
      };
      subjects.alongside(() => fire(snapshot, trigger, subjects, index).catch(report), subjects.side);
    }
    if (subjects.keys.some((key) => results.get(key)!.kind === "skipped")) return false;
  }
  return true;
}
