import { KirkeError } from "../../../common/error.ts";
import { changeSchema, type TableWrite } from "./table-write.ts";

/**
 * Finds the triggers that these writes to existing tables would fire. It throws for one that can neither be turned off
 * nor, with `fire`, be worked with. It gives the steps that turn the triggers off and on again.
 */
export async function planTriggers(
  writes: readonly TableWrite[],
  fire: boolean,
): Promise<Record<"off" | "on", () => Promise<void>>> {
  const session = writes[0]?.session;
  const byName = new Map(writes.map((write) => [write.target.name, write]));
  const matters = session && (!fire || !session.capabilities.triggersKeepRows);
  const found = matters ? await session.catalog.triggers(writes.map(({ target }) => target)) : [];
  // By their statement, since a table's triggers are found again by way of its parent.
  const switches = new Map<string, { write: TableWrite; on: string; label: string; unsupported?: boolean }>();
  for (const { what, table, events, unsupported, switch: how } of found) {
    const write = byName.get(table.name)!;
    if (!write.mode.events.some((event) => events.includes(event))) continue;
    if (fire && unsupported) {
      const message = `cannot write to "${table.name}" with its ${what} in force: Kirke could not apply it to every row and count what was stored`;
      throw new KirkeError("usage", message, {
        hint: 'Write the rows to this table as they are with targetTriggers: "off" (--target-triggers off), or make the rule a trigger.',
      });
    }
    if (fire) write.triggers = [...new Set(write.triggers).add(what)];
    else if ("refusal" in how) {
      throw new KirkeError("usage", `cannot turn off ${what} of "${table.name}" for the load: ${how.refusal}`, {
        hint: 'A trigger can change the rows that arrive. Drop it until the load is done, or let it run with targetTriggers: "fire" (--target-triggers fire).',
      });
    } else if (!switches.has(how.off))
      switches.set(how.off, { write, on: how.on, label: `${what} of "${table.name}"`, unsupported });
  }
  const all = [...switches.values()];
  return {
    async off() {
      for (const [off, { write }] of switches) await changeSchema(write, off);
    },
    async on() {
      for (const { write, on } of all) await changeSchema(write, on);
      const labels = [...new Set(all.map(({ label }) => label))].join(", ");
      const advice = all.some(({ unsupported }) => unsupported) ? "" : '. targetTriggers: "fire" lets them run';
      if (labels) session!.io.notice(`off during the load: ${labels}${advice}`);
    },
  };
}
