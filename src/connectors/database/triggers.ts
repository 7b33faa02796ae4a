import { KirkeError } from "../../graph/error.ts";
import type { Mode } from "../../graph/io-options.ts";
import { change, type Job } from "./job.ts";
import type { TableName } from "./model.ts";

export type TriggerEvent = "insert" | "update" | "delete";

/** A trigger of a target's table that is in force. */
export interface TargetTrigger {
  /** For people, as in `trigger count_comments`. */
  what: string;
  table: TableName;
  events: readonly TriggerEvent[];
  /** The statements that turn it off and on again inside a transaction, or why there are none. */
  switch: { off: string; on: string } | { refusal: string };
}

export const ALL_EVENTS: readonly TriggerEvent[] = ["insert", "update", "delete"];

const eventsOf: Record<Mode, readonly TriggerEvent[]> = {
  append: ["insert"],
  replace: ["insert", "delete"],
  merge: ["insert", "update"],
};

export interface TriggerSwitch {
  off(): Promise<void>;
  on(): Promise<void>;
}

/** Finds the triggers that these writes to existing tables would fire. It throws if one cannot be turned off. */
export async function triggerSwitch(jobs: readonly Job[]): Promise<TriggerSwitch> {
  const byName = new Map(jobs.map((job) => [job.target.name, job]));
  const found = (await jobs[0]?.session.triggersOf(jobs.map(({ target }) => target))) ?? [];
  const triggers = found.flatMap(({ what, table, events, switch: how }) => {
    const job = byName.get(table.name)!;
    if (!eventsOf[job.mode].some((event) => events.includes(event))) return [];
    if ("off" in how) return [{ ...how, job, label: `${what} of "${table.name}"` }];
    throw new KirkeError("usage", `cannot turn off ${what} of "${table.name}" for the load: ${how.refusal}`, {
      hint: 'A trigger can change the rows that arrive. Drop it until the load is done, or let it run with targetTriggers: "fire" (--target-triggers fire).',
    });
  });
  return {
    async off() {
      for (const { job, off } of triggers) await change(job, off);
    },
    async on() {
      for (const { job, on } of triggers) await change(job, on);
      if (triggers.length === 0) return;
      const labels = [...new Set(triggers.map(({ label }) => label))];
      jobs[0]!.session.io.notice(`off during the load: ${labels.join(", ")}. targetTriggers: "fire" lets them run`);
    },
  };
}
