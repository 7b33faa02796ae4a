import type { TableName } from "../model.ts";
import type { Session } from "../session.ts";
import type { TargetTrigger, TriggerEvent } from "../triggers.ts";

/** Dropping a trigger would commit, and would stop it for every other client too. */
export async function mysqlTriggers(session: Session, tables: readonly TableName[]): Promise<TargetTrigger[]> {
  const byName = new Map(tables.map((table) => [table.name, table]));
  const rows = await session.texts(`select event_object_table, trigger_name, lower(event_manipulation)
    from information_schema.triggers where event_object_schema = database()`);
  return rows.flatMap(([owner, name, event]) => {
    const table = byName.get(owner!);
    const refusal = "MySQL has no way to do that";
    return table ? { what: `trigger ${name}`, table, events: [event as TriggerEvent], switch: { refusal } } : [];
  });
}
