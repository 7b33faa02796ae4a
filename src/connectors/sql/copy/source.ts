import type { ConnectorContext, WriteResult } from "../../connector.ts";
import { isLocal, type Location } from "../../location.ts";
import { withSession } from "../engines/open.ts";
import type { Intent, Session } from "../engines/session.ts";
import type { TableDef, TableName } from "../schema/model.ts";

/** Tables with their foreign keys, as plain data that new tables can be planned from. */
export async function describeSources(
  { catalog, location }: Session,
  tables: readonly TableName[],
): Promise<TableDef[]> {
  const defs = await catalog.describe(tables);
  const keys = Map.groupBy(await catalog.foreignKeys(tables, false), ({ table }) => table.name);
  return defs.map((def) => ({ ...def, database: location.label, foreignKeys: keys.get(def.name) }));
}

/**
 * Opens a source for `begin`, and runs the write that it gives. A server stays open until the write ends. A file admits
 * one session at a time, and the write or the user's functions may want it, so it is closed first.
 */
export async function readThenWrite(
  from: Location,
  intent: Intent,
  io: ConnectorContext,
  begin: (source: Session) => Promise<() => Promise<WriteResult>>,
): Promise<WriteResult> {
  if (isLocal(from)) return (await withSession(from, intent, io, begin))();
  return withSession(from, intent, io, async (source) => (await begin(source))());
}
