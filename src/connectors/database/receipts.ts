import { randomUUID } from "node:crypto";
import { Staging } from "../../staging/staging.ts";
import type { Io } from "../connector.ts";
import type { TableName } from "./model.ts";
import { withSession } from "./open.ts";
import type { Session } from "./session.ts";

/**
 * Where an engine has no way to ask about a past transaction, a write that must not happen twice marks a row of this
 * table in its own transaction. The row goes when the run ends, and the table with its last row.
 */
export const LOADS = "kirke_loads";

const KEPT_MS = 90 * 86_400_000;

/** A table that gets its name only after the commit, and the name that it has until then. */
export interface Rename {
  work: string;
  to: Pick<TableName, "name" | "sql">;
}

/** The mark of a load, the tables whose being there shows that it was committed, or Postgres's id for it. */
export type Receipt = { load: string; renames?: Rename[] } | { created: string[] } | { transaction: string };

const loadsSql = (session: Session): string => session.newTable(LOADS).sql;

export async function openLoad(session: Session): Promise<string> {
  const id = randomUUID();
  const table = loadsSql(session);
  if (!(await session.allNames()).includes(LOADS)) {
    await session.run(`create table if not exists ${table} (id char(36) primary key, at_ms bigint, done integer)`);
  }
  await session.run(`insert into ${table} values ('${id}', ${Date.now()}, 0)`);
  return id;
}

export async function markLoad(session: Session, id: string): Promise<void> {
  await session.run(`update ${loadsSql(session)} set done = 1 where id = '${id}'`);
}

/** Removes a load's mark when the run ends, by when its outcome is in the run's own state. */
export function forgetLater({ location, intent, io }: Session, id: string): void {
  const { username, password, tls } = intent;
  const { signal } = new AbortController();
  const patient: Io = { ...io, signal, staging: new Staging(io.staging.database), beforeCommit: async () => {} };
  const forget = async (session: Session): Promise<void> => {
    const table = loadsSql(session);
    await session.run(`delete from ${table} where id = ${session.literal(id)} or at_ms < ${Date.now() - KEPT_MS}`);
    // Another run may be about to add a row, and is not worth waiting for.
    const fence = ["commit", "set lock_wait_timeout = 1", `lock tables ${table} write`];
    for (const sql of session.engine === "mysql" ? fence : []) await session.run(sql);
    if ((await session.count(table)) === 0) await session.run(`drop table ${table}`);
    await session.commit();
  };
  // A mark that cannot be removed now is removed by a later run, once it is old.
  io.defer(() => withSession(location, { username, password, tls, use: "write" }, patient, forget).catch(() => {}));
}

/** Gives new tables their names in one statement, unless they have them. False if one of them is gone. */
export async function finishRenames(session: Session, renames: readonly Rename[]): Promise<boolean> {
  if (renames.length === 0) return true;
  await session.run("commit");
  const names = await session.allNames();
  const has = (name: string): boolean =>
    names.includes(name) || (session.foldsCase && names.includes(name.toLowerCase()));
  if (!renames.every(({ work }) => has(work))) return renames.every(({ to }) => has(to.name));
  if (!session.io.dryRun)
    await session.run(`rename table ${renames.map(({ work, to }) => `${work} to ${to.sql}`).join(", ")}`);
  return true;
}

export async function wasCommitted(session: Session, receipt: Receipt): Promise<boolean | undefined> {
  const names = await session.allNames();
  if ("created" in receipt) return receipt.created.every((name) => names.includes(name));
  if (!("load" in receipt)) return undefined;
  if (!names.includes(LOADS)) return false;
  // The locking read waits for a transaction that the server is still committing.
  const lock = session.engine === "mysql" ? " lock in share mode" : "";
  const [[done] = []] = await session.texts(
    `select done from ${loadsSql(session)} where id = ${session.literal(receipt.load)}${lock}`,
  );
  if (done === "1" && receipt.renames && !(await finishRenames(session, receipt.renames))) return undefined;
  if (!session.io.dryRun) forgetLater(session, receipt.load);
  return done === "1";
}
