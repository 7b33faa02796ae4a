import { KirkeError } from "../../../common/error.ts";
import { thresholds } from "../../../common/thresholds.ts";
import { shortList } from "../../../common/wording.ts";
import type { Source } from "../../../formats/contract.ts";
import type { ReadOptions, WriteOptions } from "../../../graph/io-options.ts";
import type { Table } from "../../../staging/table.ts";
import type { ConnectorContext, WriteResult } from "../../connector.ts";
import { isLocal, type Location } from "../../location.ts";
import { intentOf, withSession } from "../engines/open.ts";
import type { Session } from "../engines/session.ts";
import { detachedInputs, findTable, tableInput } from "../read/read-table.ts";
import type { Extra, ForeignKey, Input, TableDef, TableName } from "../schema/model.ts";
import { named, namesOf } from "../schema/names.ts";
import { checkMode, writeInputs } from "../write/write-inputs.ts";
import type { Plan } from "../write/write-tables.ts";
import { chooseTables, type TableOptions } from "./choose-tables.ts";
import type { Lanes } from "./parallel-load.ts";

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

/** The most objects of one kind that a notice names. */
const LISTED = 20;

function tellOfObjects(io: ConnectorContext, objects: readonly Extra[]): void {
  for (const [kind, group] of Map.groupBy(
    objects,
    ({ what }) => /^(materialized |foreign |unlogged |virtual )?\S+/.exec(what)![0],
  )) {
    const names = [...new Set(group.map(({ what }) => what.slice(kind.length + 1)))];
    io.notice(`not carried: ${kind}${names.length > 1 ? "s" : ""} ${shortList(names, LISTED)}`);
  }
}

/** One table as the session that exported `snapshot` sees it. */
export function readSnapshotTable(
  from: Location,
  source: ReadOptions,
  table: string,
  snapshot: string,
  io: ConnectorContext,
): Promise<Table> {
  return withSession(from, { ...intentOf(source, "read"), snapshot, whole: true }, io, async (session) => {
    const { tables } = await session.catalog.holdTables((all) => ({ tables: [findTable(session, all, table)] }));
    const [def] = await session.catalog.describe(tables);
    return io.staging.stage(await tableInput(session, def!, true).table());
  });
}

async function serverInputs(source: Session, defs: readonly TableDef[], { fetchTable }: CopyHooks): Promise<Input[]> {
  const snapshot = fetchTable && (await source.driver.exportSnapshot?.());
  if (!snapshot) return defs.map((def) => tableInput(source, def, true));
  return defs.map((def) => {
    const own = tableInput(source, def, true);
    // Only this session knows which of the tables that inherit from it are copied under their own names.
    if (def.descendants && !def.native?.partitions) return own;
    const rows = fetchTable(def.name, snapshot);
    rows.catch(() => {});
    // A worker cannot lock a table that an ALTER is queued for, but this session holds its lock already.
    const table = (): Promise<Table> =>
      rows.catch((error) => (error.code === "io" ? own.table() : Promise.reject(error)));
    return { name: def.name, like: def, table };
  });
}

async function lanesOf(
  source: Session,
  defs: readonly TableDef[],
  keys: readonly ForeignKey[],
): Promise<Lanes | undefined> {
  const large = new Set(
    defs.filter(({ estimate = 0 }) => estimate >= thresholds.parallelLoadRows).map(({ name }) => name),
  );
  // A key's column may have to take the type of the one that it refers to, so those two are made one after the other.
  const holds = ({ name }: TableName, columns: string[]): string =>
    String(columns.map((column) => named(named(defs, name)?.columns ?? [], column)?.type.holds));
  for (const { table, columns, parent, parentColumns } of large.size > 1 ? keys : []) {
    if (holds(table, columns) !== holds(parent, parentColumns))
      for (const { name } of [table, parent]) large.delete(name);
  }
  if (large.size < 2 || isLocal(source.location)) return undefined;
  const snapshot = await source.driver.exportSnapshot?.();
  return {
    suits: ({ name, stream, reshaped }) => large.has(name) && stream !== undefined && !reshaped,
    // Without a snapshot to share, the tables take turns on the one connection, and only the target's work overlaps.
    withInput: (input, signal, use) =>
      snapshot
        ? withSession(source.location, { ...source.intent, snapshot }, { ...source.io, signal }, async (own) => {
            await own.catalog.holdTables(() => ({ tables: [input.like!] }));
            await use(tableInput(own, input.like!, true));
          })
        : use(input),
  };
}

/** Copies every table of one snapshot, with keys and indexes, in one transaction of the target. */
export async function copyDatabase(
  from: Location,
  to: Location,
  options: CopyDatabaseOptions,
  io: ConnectorContext,
  hooks: CopyHooks,
): Promise<WriteResult> {
  checkMode(options.target);
  if (from.address === to.address) throw new KirkeError("usage", `cannot copy ${from.label} onto itself`);
  // The raw rows of a reshaped table go with this handle's files when the copy ends.
  const raw = io.staging.child();
  const reading = { ...io, staging: raw };
  try {
    const finish = await withSession(
      from,
      { ...intentOf(options.source, "read"), whole: true },
      reading,
      async (source) => {
        const { tables, leftOut, reshapers, notices } = await source.catalog.holdTables((all) =>
          chooseTables(source, all, options),
        );
        const objects = await source.catalog.otherObjects();
        const defs = await source.catalog.describe(tables);
        if (defs.length === 0) throw new KirkeError("usage", `${from.label} has no tables to copy`);
        const carried = objects.filter(({ sql }) => sql && from.kind === to.kind);
        const sourceKeys = await source.catalog.foreignKeys(defs, false);
        for (const { name, estimate } of defs) io.progress({ part: name, rows: 0, totalRows: estimate });
        const plan: Plan = {
          sourceKeys,
          lanes: await lanesOf(source, defs, sourceKeys),
          objects: carried,
          leftOut: namesOf(leftOut),
          async beforeChanging({ driver: { identity } }) {
            if (identity && identity === source.driver.identity)
              throw new KirkeError("usage", `cannot copy ${from.label} onto itself`);
          },
        };
        const inputs = isLocal(from)
          ? await detachedInputs(source, defs, true, to)
          : await serverInputs(source, defs, hooks);
        const finish = async (): Promise<WriteResult> => {
          for (const [at, input] of inputs.entries()) {
            if (reshapers[at] === undefined) continue;
            const rows = await io.staging.stage(
              await (await hooks.reshape(reshapers[at], { table: input.table })).table(),
            );
            inputs[at] = { name: input.name, like: input.like, reshaped: true, table: async () => rows };
          }
          const result = await writeInputs(to, inputs, options.target, io, plan);
          for (const notice of notices) io.notice(notice);
          tellOfObjects(
            io,
            objects.filter((object) => !carried.includes(object)),
          );
          return result;
        };
        if (!isLocal(from)) {
          const result = await finish();
          return async () => result;
        }
        // A file admits one session at a time, and the user's functions may want it, so it is let go first.
        return finish;
      },
    );
    return await finish();
  } finally {
    await raw.dispose();
  }
}
