import type { TableName } from "../../schema/model.ts";
import { ALL_EVENTS, type TargetTrigger, type TriggerEvent } from "../../schema/model.ts";
import { hasPrivilege } from "./privileges.ts";
import type { MysqlSession } from "./session.ts";

/** Dropping a trigger would commit, and would stop it for every other client too. */
export async function mysqlTriggers(session: MysqlSession, tables: readonly TableName[]): Promise<TargetTrigger[]> {
  const byName = new Map(tables.map((table) => [table.name, table]));
  const rows = await session.texts(`select event_object_table, trigger_name, lower(event_manipulation)
    from information_schema.triggers where event_object_schema = database()`);
  const triggers = rows.flatMap<TargetTrigger>(([owner, name, event]) => {
    const table = byName.get(owner!);
    const refusal = "MySQL has no way to do that";
    return table ? { what: `trigger ${name}`, table, events: [event as TriggerEvent], switch: { refusal } } : [];
  });
  for (const table of tables) {
    if (await hasPrivilege(session, "TRIGGER", table.name)) continue;
    const refusal = "a user without the TRIGGER privilege cannot see whether there are any";
    triggers.push({ what: "the triggers", table, events: ALL_EVENTS, switch: { refusal } });
  }
  return triggers;
}
