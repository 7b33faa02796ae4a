import { parseJson } from "../../common/json.ts";
import { secretsOf } from "../../common/secrets.ts";
import type { Reject } from "../../staging/table.ts";
import type { Job } from "../job.ts";
import { isSealed, sealJson, unsealJson } from "../secrets/markers.ts";
import { memoryKey, targetsOf } from "./identity.ts";

/** The rejects of an incremental read, which no later run would otherwise see again. */
export interface Carried {
  /** Those of earlier runs, to be tried again ahead of the new rows. */
  items: unknown[];
  /** Keeps these for the next run. */
  keep(rejects: readonly Reject[]): void;
  /** Keeps those that the run being resumed had kept. */
  resume(): void;
}

/** Undefined unless `input` comes of an incremental read. `step` tells apart the places where one task rejects rows. */
export async function carriedRejects(job: Job, input: unknown, step: string): Promise<Carried | undefined> {
  if (!job.fedIncrementally(input)) return undefined;
  const { run, node, checkpoint } = job.context;
  const key = memoryKey(run, node, "rejects", [step, run.pipeline, targetsOf(run, node)]);
  const [stored] = await run.memory.load(key.scope);
  const lines = (text: unknown): string[] => (text ? (text as string).split("\n") : []);
  const carried = lines(stored?.value).map(unsealJson);
  const sealed = (item: string): string => sealJson(item, secretsOf("declared", "short"));
  const waiting = carried.filter(isSealed).map(sealed);
  if (waiting.length > 0)
    job.context.notice(
      `${waiting.length} of the rows rejected earlier held a secret that this run lacks, and cannot be tried again`,
    );
  let kept = [...waiting];
  const change = {
    ...key,
    get count() {
      return kept.length;
    },
    get value() {
      return kept.join("\n");
    },
  };
  const before = checkpoint.earlier?.pending?.find(({ scope }) => scope === key.scope);
  checkpoint.remember(change);
  return {
    items: carried.filter((line) => !isSealed(line)).map(parseJson),
    keep(rejects) {
      for (const { item } of rejects) kept.push(sealed(item));
    },
    resume() {
      if (before && "value" in before) kept = [...lines(before.value), ...kept.slice(waiting.length)];
    },
  };
}
