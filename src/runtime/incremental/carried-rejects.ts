import { parseJson } from "../../common/json.ts";
import { secretsOf } from "../../common/secrets.ts";
import type { Reject } from "../../staging/table.ts";
import type { Job } from "../job.ts";
import { isSealed, sealJson, unsealJson } from "../secrets/markers.ts";
import { stateKey, targetsOf } from "./identity.ts";

/** The rejects of an incremental read, which no later run would otherwise see again. */
export interface Carried {
  /** Those of earlier runs, to be tried again ahead of the new rows. */
  items: unknown[];
  /** Keeps these for the next run. */
  keep(rejects: readonly Reject[]): void;
  /** Keeps those that the run being resumed had kept. Call it before `keep`. */
  resume(): void;
}

/** Undefined unless `input` comes of an incremental read. `step` tells apart the places where one task rejects rows. */
export async function carriedRejects(job: Job, input: unknown, step: string): Promise<Carried | undefined> {
  if (!job.fedIncrementally(input)) return undefined;
  const { run, node, checkpoint } = job.context;
  const key = stateKey(run, node, "rejects", [step, run.pipeline, targetsOf(run, node)]);
  const [stored] = await run.state.load(key.scope);
  const lines = (text: unknown): string[] => (text ? (text as string).split("\n") : []);
  const carried = lines(stored?.value).map(unsealJson);
  const sealed = (item: string): string => sealJson(item, secretsOf("declared", "short"));
  const waiting = carried.filter(isSealed).map(sealed);
  if (waiting.length > 0)
    job.context.notice(
      `${waiting.length} of the rows rejected earlier held a secret that this run lacks, and cannot be tried again`,
    );
  // The text grows by concatenation, since joining a list anew for each reject would take quadratic time.
  let [value, count] = ["", 0];
  const add = (items: readonly string[]): void => {
    for (const item of items) value += count++ > 0 ? `\n${item}` : item;
    checkpoint.remember({ ...key, value, count });
  };
  add(waiting);
  return {
    items: carried.filter((line) => !isSealed(line)).map(parseJson),
    keep: (rejects) => add(rejects.map(({ item }) => sealed(item))),
    resume() {
      const before = checkpoint.earlier?.pending?.find(({ scope }) => scope === key.scope);
      if (!before || !("value" in before)) return;
      [value, count] = ["", 0];
      add(lines(before.value));
    },
  };
}
