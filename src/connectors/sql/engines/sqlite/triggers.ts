import type { TableName } from "../../schema/model.ts";
import { ALL_EVENTS, type TargetTrigger } from "../../schema/model.ts";
import type { LegacySession as Session } from "../legacy.ts";

/** SQLite has no switch for a trigger, so it is dropped and made again in the load's transaction. */
export async function sqliteTriggers(session: Session, tables: readonly TableName[]): Promise<TargetTrigger[]> {
  const byName = new Map(tables.map((table) => [table.name.toLowerCase(), table]));
  const rows = await session.texts(
    "select name, tbl_name, sql from sqlite_schema where type = 'trigger' order by rowid",
  );
  return rows.flatMap(([name, owner, sql]) => {
    const table = byName.get(owner!.toLowerCase());
    const off = `drop trigger ${session.quote(name!)}`;
    return table ? { what: `trigger ${name}`, table, events: ALL_EVENTS, switch: { off, on: sql! } } : [];
  });
}
