import { availableParallelism } from "node:os";
import { KirkeError } from "../../../common/error.ts";
import { inParallel } from "../../../common/limit.ts";
import { thresholds } from "../../../common/thresholds.ts";
import { isLocal } from "../../location.ts";
import { withSession } from "../engines/open.ts";
import { commitWrite, type Session } from "../engines/session.ts";
import { tableInput } from "../read/read-table.ts";
import type { TableDef, TableInput, TableName } from "../schema/model.ts";
import { named, namesOf } from "../schema/names.ts";
import type { TableWrite } from "../write/table-write.ts";

/** How a copy's large tables can be read side by side. */
export interface ParallelReader {
  suits(input: TableInput): boolean;
  /** Lends the table as another connection to the same snapshot reads it, if the source allows one. */
  withInput(input: TableInput, signal: AbortSignal, use: (input: TableInput) => Promise<void>): Promise<void>;
}

/** Makes and loads a new table. With `side`, it does so on that session and under a working name. */
export type Build = (write: TableWrite, side?: Session, input?: TableInput) => Promise<void>;

const MOST = 4;

/** Undefined unless the source is a server with several large tables. */
export async function parallelReader(source: Session, defs: readonly TableDef[]): Promise<ParallelReader | undefined> {
  const large = new Set(namesOf(defs.filter(({ estimate = 0 }) => estimate >= thresholds.parallelLoadRows)));
  // A key's column may have to take the type of the one that it refers to, so those two are made one after the other.
  const holds = ({ name }: TableName, columns: string[]): string =>
    String(columns.map((column) => named(named(defs, name)?.columns ?? [], column)?.type.holds));
  const keys = large.size > 1 ? defs.flatMap(({ foreignKeys = [] }) => foreignKeys) : [];
  for (const { table, columns, parent, parentColumns } of keys) {
    if (holds(table, columns) !== holds(parent, parentColumns))
      for (const { name } of [table, parent]) large.delete(name);
  }
  if (large.size < 2 || isLocal(source.location)) return undefined;
  const snapshot = await source.driver.exportSnapshot?.();
  return {
    suits: ({ name, stream }) => large.has(name) && stream !== undefined,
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

/**
 * Builds new tables at the same time, each on a connection of its own and under a working name. The write's own
 * transaction then takes them over, so that they still appear together or not at all. It gives the writes that it did:
 * a server with no connections to spare leaves the rest to the caller.
 */
export async function buildInParallel(
  { location, intent, io, editor: { workTables } }: Session,
  writes: readonly TableWrite[],
  reader: ParallelReader,
  build: Build,
): Promise<TableWrite[]> {
  const large = writes.filter(({ input, target }) => workTables?.suits(target, input) && reader.suits(input));
  if (!workTables || large.length < 2 || io.dryRun) return [];
  large.sort((a, b) => b.input.like!.estimate! - a.input.like!.estimate!);
  const stop = new AbortController();
  const signal = AbortSignal.any([io.signal, stop.signal]);
  const built: TableWrite[] = [];
  await inParallel(large, Math.min(MOST, Math.max(2, availableParallelism())), async (write) => {
    let begun = false;
    try {
      await reader.withInput(write.input, signal, (input) =>
        withSession(location, intent, { ...io, signal, beforeCommit: async () => {} }, async (side) => {
          begun = true;
          await build(write, side, input);
          await commitWrite(side);
        }),
      );
      built.push(write);
    } catch (error) {
      if (begun || !(error instanceof KirkeError)) stop.abort(error);
    }
  });
  signal.throwIfAborted();
  for (const { def, target } of built) {
    await workTables.nameParts(def!);
    def!.sql = await workTables.adopt(def!, target);
  }
  return built;
}
