import { KirkeError } from "../../../common/error.ts";
import type { TargetTrigger } from "../schema/model.ts";
import { changeSchema, type TableWrite } from "./table-write.ts";

export interface TriggerSwitch {
  off(): Promise<void>;
  on(): Promise<void>;
}

/** The triggers that these writes to existing tables would fire. */
async function triggersOf(writes: readonly TableWrite[]): Promise<(TargetTrigger & { write: TableWrite })[]> {
  const byName = new Map(writes.map((write) => [write.target.name, write]));
  const found = (await writes[0]?.session.catalog.triggers(writes.map(({ target }) => target))) ?? [];
  return found
    .map((trigger) => ({ ...trigger, write: byName.get(trigger.table.name)! }))
    .filter(({ write, events }) => write.mode.events.some((event) => events.includes(event)));
}

/** Tells each write of the triggers that it will fire. It throws for one that a write cannot work with. */
export async function allowTriggers(writes: readonly TableWrite[]): Promise<void> {
  if (!writes[0]?.session.capabilities.triggersSkipRows) return;
  for (const { what, table, unsupported, write } of await triggersOf(writes)) {
    write.triggers = [...new Set(write.triggers).add(what)];
    if (!unsupported) continue;
    const message = `cannot write to "${table.name}" with its ${what} in force: Kirke could not apply it to every row and count what was stored`;
    throw new KirkeError("usage", message, {
      hint: 'Write the rows to this table as they are with targetTriggers: "off" (--target-triggers off), or make the rule a trigger.',
    });
  }
}

/** Tells of the rows that a table's triggers did not let in. */
export function reportSkipped({ session, written, target, triggers, skipped }: TableWrite): void {
  if (!skipped) return;
  session.io.notice(
    `a trigger kept ${skipped} of ${written.rows + skipped} rows out of "${target.name}", or stored them itself, and the counts leave those out. The table has ${triggers?.join(", ")}`,
  );
}

/** Finds the triggers that are to be off during these writes. It throws if one cannot be turned off. */
export async function triggerSwitch(writes: readonly TableWrite[]): Promise<TriggerSwitch> {
  const switches = (await triggersOf(writes)).map(({ what, table, write, unsupported, switch: how }) => {
    if ("off" in how) return { ...how, write, unsupported, label: `${what} of "${table.name}"` };
    throw new KirkeError("usage", `cannot turn off ${what} of "${table.name}" for the load: ${how.refusal}`, {
      hint: 'A trigger can change the rows that arrive. Drop it until the load is done, or let it run with targetTriggers: "fire" (--target-triggers fire).',
    });
  });
  // A table's triggers are found again by way of its parent.
  const triggers = [...Map.groupBy(switches, ({ off }) => off).values()].map(([first]) => first!);
  return {
    async off() {
      for (const { write, off } of triggers) await changeSchema(write, off);
    },
    async on() {
      for (const { write, on } of triggers) await changeSchema(write, on);
      if (triggers.length === 0) return;
      const labels = [...new Set(triggers.map(({ label }) => label))];
      const advice = triggers.some(({ unsupported }) => unsupported) ? "" : '. targetTriggers: "fire" lets them run';
      writes[0]!.session.io.notice(`off during the load: ${labels.join(", ")}${advice}`);
    },
  };
}
