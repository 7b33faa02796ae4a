import type { WriteRequest } from "../../../formats/contract.ts";
import type { ConnectorContext, TableRead, WriteResult } from "../../connector.ts";
import { isLocal, type Location } from "../../location.ts";
import { intentOf, withSession } from "../engines/open.ts";
import type { Intent, Session } from "../engines/session.ts";
import { detachedInputs, tableInput } from "../read/read-table.ts";
import { describeSources, holdReads } from "../read/read-together.ts";
import type { TableDef, TableName } from "../schema/model.ts";
import { type SourceDatabase, writeTables } from "../write/write-tables.ts";

/**
 * Opens a source for `begin`, and runs the write that it gives. A server stays open until the write ends. A file admits
 * one session at a time, and the write or the user's functions may want it, so it is closed first.
 */
export async function readThenWrite(
  from: Location,
  to: Location,
  intent: Intent,
  given: ConnectorContext,
  begin: (source: Session) => Promise<() => Promise<WriteResult>>,
): Promise<WriteResult> {
  // Only the source's own engine takes a value as it was stored.
  const io = { ...given, sourceText: { spellings: from.kind === to.kind, record: false } };
  if (isLocal(from)) return (await withSession(from, intent, io, begin))();
  return withSession(from, intent, io, async (source) => (await begin(source))());
}

/** Copies one table with no staging, if the two engines allow that. */
export function copyTable(
  from: TableRead,
  to: Location,
  options: WriteRequest,
  io: ConnectorContext,
): Promise<WriteResult> {
  return readThenWrite(from.location, to, intentOf(from.options, "read"), from.io, async (source) => {
    const [table] = (await describeSources(source, (await holdReads(source, [from])) as TableName[])) as [TableDef];
    const local = isLocal(from.location);
    const input = local ? (await detachedInputs(source, [table], false, to))[0]! : tableInput(source, table, false);
    input.name = options.table ?? input.name;
    // The open read holds locks that a change to the same tables would wait on for ever.
    const beforeChanging: SourceDatabase["beforeChanging"] = async ({ driver }, defs, keys) => {
      const apart =
        keys.length === 0 && [table, ...defs].every(({ kind }) => kind === "table") && defs[0]!.name !== table.name;
      if (local || driver.identity !== source.driver.identity || apart) return;
      await input.table();
      input.stream = undefined;
      await source.driver.run("rollback");
    };
    return () => writeTables(to, [input], options, io, { beforeChanging });
  });
}
