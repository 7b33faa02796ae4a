import { KirkeError } from "../../../common/error.ts";
import type { Source } from "../../../formats/contract.ts";
import type { ReadOptions, WriteOptions } from "../../../graph/io-options.ts";
import type { Table } from "../../../staging/table.ts";
import type { ConnectorContext, WriteResult } from "../../connector.ts";
import { isLocal, type Location } from "../../location.ts";
import { intentOf, withSession } from "../engines/open.ts";
import type { Session } from "../engines/session.ts";
import { detachedInputs, findTable, tableInput } from "../read/read-table.ts";
import { describeSources } from "../read/read-together.ts";
import type { TableDef, TableInput } from "../schema/model.ts";
import { namesOf } from "../schema/names.ts";
import { type SourceDatabase, writeTables } from "../write/write-tables.ts";
import { chooseTables, type TableOptions } from "./choose-tables.ts";
import { readThenWrite } from "./copy-table.ts";
import { noticeObjects } from "./not-carried.ts";
import { parallelReader } from "./parallel-load.ts";

export interface CopyDatabaseOptions extends TableOptions {
  source: ReadOptions;
  target: WriteOptions;
}

export interface CopyHooks {
  /** Runs the user's function for a table, which is named as it is in `tables`. */
  reshape(table: string, rows: Source): Promise<Source>;
  /** Has one table of an exported snapshot read elsewhere, with `readSnapshotTable`. */
  fetchTable?(table: string, snapshot: string): Promise<Table>;
}

/** One table as the session that exported `snapshot` sees it. */
export function readSnapshotTable(
  from: Location,
  source: ReadOptions,
  table: string,
  snapshot: string,
  io: ConnectorContext,
): Promise<Table> {
  const intent = { ...intentOf(source, "read"), snapshot, whole: true };
  return withSession(from, intent, { ...io, sourceText: { spellings: true, record: false } }, async (session) => {
    const { tables } = await session.catalog.holdTables((all) => ({ tables: [findTable(session, all, table)] }));
    const [def] = await session.catalog.describe(tables);
    return io.staging.stage(await tableInput(session, def!, true).table());
  });
}

async function serverInputs(
  source: Session,
  defs: readonly TableDef[],
  { fetchTable }: CopyHooks,
): Promise<TableInput[]> {
  const snapshot = fetchTable && (await source.driver.exportSnapshot?.());
  return defs.map((def) => {
    const own = tableInput(source, def, true);
    // Only this session knows which of the tables that inherit from it are copied under their own names.
    if (!snapshot || (def.descendants && !def.native?.partitions)) return own;
    const rows = fetchTable(def.name, snapshot);
    rows.catch(() => {});
    // A worker cannot lock a table that an ALTER is queued for, but this session holds its lock already.
    const table = (): Promise<Table> =>
      rows.catch((error) => (error.code === "io" ? own.table() : Promise.reject(error)));
    return { name: def.name, like: def, table };
  });
}

/** Copies every table of one snapshot, with keys and indexes, in one transaction of the target. */
export async function copyDatabase(
  from: Location,
  to: Location,
  options: CopyDatabaseOptions,
  io: ConnectorContext,
  hooks: CopyHooks,
): Promise<WriteResult> {
  const ontoItself = (): KirkeError => new KirkeError("usage", `cannot copy ${from.label} onto itself`);
  if (from.address === to.address) throw ontoItself();
  /** Takes the snapshot, and gives the step that writes it. */
  const begin = async (source: Session): Promise<() => Promise<WriteResult>> => {
    const { catalog, driver } = source;
    const { tables, leftOut, reshapers, notices } = await catalog.holdTables((all) =>
      chooseTables(source, all, options),
    );
    if (tables.length === 0) throw new KirkeError("usage", `${from.label} has no tables to copy`);
    const { objects = [], lost = [] } = Object.groupBy(await catalog.otherObjects(), ({ sql }) =>
      sql && from.kind === to.kind ? "objects" : "lost",
    );
    const defs = await describeSources(source, tables);
    for (const { name, estimate } of defs) io.progress({ part: name, rows: 0, totalRows: estimate });
    const database: SourceDatabase = {
      whole: { objects, leftOut: namesOf(leftOut), parallel: await parallelReader(source, defs) },
      async beforeChanging({ driver: { identity } }) {
        if (identity && identity === driver.identity) throw ontoItself();
      },
    };
    const inputs = isLocal(from)
      ? await detachedInputs(source, defs, true, to)
      : await serverInputs(source, defs, hooks);
    return async () => {
      for (const [at, { name, like, table }] of inputs.entries()) {
        if (reshapers[at] === undefined) continue;
        const rows = await io.staging.stage(await (await hooks.reshape(reshapers[at], { table })).table());
        inputs[at] = { name, like, reshaped: true, table: async () => rows };
      }
      const result = await writeTables(to, inputs, options.target, io, database);
      for (const notice of notices) io.notice(notice);
      noticeObjects(io, lost);
      return result;
    };
  };
  // The raw rows of a reshaped table go with this handle's files when the copy ends.
  const reading = { ...io, staging: io.staging.child() };
  try {
    return await readThenWrite(from, to, { ...intentOf(options.source, "read"), whole: true }, reading, begin);
  } finally {
    await reading.staging.dispose();
  }
}
