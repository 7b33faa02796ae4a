import { KirkeError } from "../../../common/error.ts";
import type { Mode } from "../../../graph/io-options.ts";
import { countRows } from "../engines/contract/driver.ts";
import type { TargetTrigger, TriggerEvent } from "../schema/model.ts";
import { change, type Job } from "./table-write.ts";

const eventsOf: Record<Mode, readonly TriggerEvent[]> = {
  append: ["insert"],
  replace: ["insert", "delete"],
  merge: ["insert", "update"],
};

export interface TriggerSwitch {
  off(): Promise<void>;
  on(): Promise<void>;
}

/** The triggers that these writes to existing tables would fire. */
async function triggersOf(jobs: readonly Job[]): Promise<(TargetTrigger & { job: Job })[]> {
  const byName = new Map(jobs.map((job) => [job.target.name, job]));
  const found = (await jobs[0]?.session.catalog.triggers(jobs.map(({ target }) => target))) ?? [];
  return found
    .map((trigger) => ({ ...trigger, job: byName.get(trigger.table.name)! }))
    .filter(({ job, events }) => eventsOf[job.mode].some((event) => events.includes(event)));
}

/** Tells each job of the triggers that it will fire. It throws for one that a write cannot work with. */
export async function allowTriggers(jobs: readonly Job[]): Promise<void> {
  if (!jobs[0]?.session.capabilities.triggersSkipRows) return;
  for (const { what, table, unsupported, job } of await triggersOf(jobs)) {
    job.triggers = [...new Set(job.triggers).add(what)];
    if (!unsupported) continue;
    const message = `cannot write to "${table.name}" with its ${what} in force: Kirke could not apply it to every row and count what was stored`;
    throw new KirkeError("usage", message, {
      hint: 'Write the rows to this table as they are with targetTriggers: "off" (--target-triggers off), or make the rule a trigger.',
    });
  }
}

/** Takes the rows that a table's triggers did not let in off the count of rows written, and says so. */
export function reportSkipped({ session, written, target, triggers, skipped }: Job): void {
  if (!skipped) return;
  written.rows -= skipped;
  session.io.notice(
    `a trigger kept ${skipped} of ${written.rows + skipped} rows out of "${target.name}", or stored them itself, and the counts leave those out. The table has ${triggers?.join(", ")}`,
  );
}

/** Says so if a table that a replace has emptied still has rows. Those of a child that was left out are meant to stay. */
export async function reportUndeleted({ session, target, triggers }: Job, leftOut: readonly string[]): Promise<void> {
  if (!triggers || (leftOut.length > 0 && target.children)) return;
  const left = await countRows(session.driver, target.sql);
  if (left > 0)
    session.io.notice(`a trigger kept the replace from emptying "${target.name}": ${left} of its rows stayed`);
}

/** Finds the triggers that are to be off during these writes. It throws if one cannot be turned off. */
export async function triggerSwitch(jobs: readonly Job[]): Promise<TriggerSwitch> {
  const switches = (await triggersOf(jobs)).map(({ what, table, job, unsupported, switch: how }) => {
    if ("off" in how) return { ...how, job, unsupported, label: `${what} of "${table.name}"` };
    throw new KirkeError("usage", `cannot turn off ${what} of "${table.name}" for the load: ${how.refusal}`, {
      hint: 'A trigger can change the rows that arrive. Drop it until the load is done, or let it run with targetTriggers: "fire" (--target-triggers fire).',
    });
  });
  // A table's triggers are found again by way of its parent.
  const triggers = [...Map.groupBy(switches, ({ off }) => off).values()].map(([first]) => first!);
  return {
    async off() {
      for (const { job, off } of triggers) await change(job, off);
    },
    async on() {
      for (const { job, on } of triggers) await change(job, on);
      if (triggers.length === 0) return;
      const labels = [...new Set(triggers.map(({ label }) => label))];
      const advice = triggers.some(({ unsupported }) => unsupported) ? "" : '. targetTriggers: "fire" lets them run';
      jobs[0]!.session.io.notice(`off during the load: ${labels.join(", ")}${advice}`);
    },
  };
}
