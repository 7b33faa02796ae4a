import { randomUUID } from "node:crypto";
import { KirkeError } from "../../../../common/error.ts";
import { withFailpoints } from "../../../../common/failpoint.ts";
import type { TableName } from "../../schema/model.ts";
import { BUILDING, workName } from "../../schema/names.ts";
import { type Mark, Marks } from "../contract/commit-tokens.ts";
import { connect, errnoOf, sever } from "./connect.ts";
import type { MysqlSession } from "./session.ts";
import { DAY } from "./settings.ts";

/** A table that gets its name only after the commit, and the name that it has until then. */
interface Rename {
  work: string;
  to: Pick<TableName, "name" | "sql">;
}

/** `onlyNew`: the write changed no table that was there. `unmarked`: the user may not make the table of marks. */
type CommitToken = (Mark | { unmarked: true }) & { renames?: Rename[]; onlyNew?: boolean };

const DENIED = [1044, 1142];
const [NO_SUCH_TABLE, LOCK_TIMEOUT] = [1146, 1205];

/** Gives the server's number for an error that is one of these, and throws any other. */
function tolerated(error: Error, numbers: readonly number[]): number {
  const errno = errnoOf(error) ?? 0;
  if (numbers.includes(errno)) return errno;
  throw error;
}

/**
 * MySQL commits at every change of the schema. So a new table is built under a working name and renamed after the
 * commit, with all the others in one statement, and a failed write takes back by hand what it added.
 *
 * A session holds the server's named lock for each table that it writes, for each working name and for its mark. What a
 * killed run left is known by its lock being free.
 */
export class MysqlCommit extends Marks {
  /** The statements that take back what a rollback does not. */
  readonly undo: string[] = [];
  /** The server's default engine may be one that cannot roll a mark back. */
  protected override readonly tableOptions = "engine = InnoDB";
  readonly #session: MysqlSession;
  readonly #own = randomUUID();
  #tables: readonly string[] = [];
  #renames: Rename[] = [];
  #expected = false;

  constructor(session: MysqlSession) {
    super(session.driver, session.dialect, () => session.allNames());
    this.#session = session;
  }

  #tableLock(name: string): string {
    return workName(JSON.stringify([this.#session.database, name]));
  }

  #workName(name: string): string {
    return workName(JSON.stringify([this.#own, name]));
  }

  async #getLocks(names: readonly string[], seconds: number): Promise<boolean> {
    const calls = names.map((name) => `get_lock(${this.#session.literal(name)}, ${seconds})`);
    return names.length === 0 || (await this.#session.texts(`select ${calls}`))[0]!.every((got) => got === "1");
  }

  /** Waits until no other Kirke is writing to these tables, and drops the tables that killed runs were building. */
  async lock(names: readonly string[]): Promise<void> {
    const session = this.#session;
    if (session.io.dryRun || names.length === 0) return;
    this.#tables = names;
    const locks = [...names.map((name) => this.#tableLock(name)).sort(), ...names.map((name) => this.#workName(name))];
    if (!(await this.#getLocks(locks, DAY)))
      throw new KirkeError("io", "another run has been writing to the same table for a day");
    // MySQL 8 reads its catalog from the transaction's snapshot too, which must not be older than the locks.
    await session.run("commit");
    for (const name of (await session.allNames()).filter((name) => BUILDING.test(name))) {
      if (!(await this.#getLocks([name], 0))) continue;
      await session.run("set foreign_key_checks = 0");
      await withFailpoints("mysql.drop-leftover", () => session.run(`drop table if exists ${name}`));
      await session.run("set foreign_key_checks = 1");
      await session.run(`do release_lock('${name}')`);
    }
  }

  /** The name that a new table is built under. */
  building({ name, sql }: TableName): string {
    const work = this.#workName(name);
    this.undo.push(`drop table if exists ${work}`);
    if (!this.#renames.some((rename) => rename.work === work)) this.#renames.push({ work, to: { name, sql } });
    return work;
  }

  override async expect(): Promise<void> {
    this.#expected = true;
    await this.#getLocks([this.#own], 0);
    while (!this.id) {
      const errno = await super.expect(this.#own).catch((error) => tolerated(error, [...DENIED, NO_SUCH_TABLE]));
      // A user who may not make the table of marks still gets the write, only with no answer after a crash. A table that
      // is missing was dropped just now, by a run that has ended.
      if (errno && errno !== NO_SUCH_TABLE) return;
      // MySQL 8 would go on seeing the dropped table in this transaction's snapshot.
      if (errno) await this.#session.run("rollback");
    }
  }

  /** The receipt names the new tables, so that the next run can rename them if this one ends right after the commit. */
  override async issue(): Promise<CommitToken | undefined> {
    const made = this.#renames.length > 0 ? await this.#session.allNames() : [];
    const onlyNew = this.#renames.length > 0 && this.#renames.length === this.#tables.length;
    this.#renames = this.#renames.filter(({ work }) => made.includes(work));
    if (!this.#expected) return undefined;
    const mark = (await super.issue()) as Mark | undefined;
    return { ...(mark ?? { unmarked: true }), renames: this.#renames, onlyNew };
  }

  /** Gives new tables their names in one statement, unless they have them. False if one of them is gone. */
  async rename(renames: readonly Rename[] = this.#renames): Promise<boolean> {
    const session = this.#session;
    if (renames.length === 0) return true;
    const names = await session.allNames();
    const has = (name: string): boolean =>
      names.includes(name) || (session.foldsCase && names.includes(name.toLowerCase()));
    if (!renames.every(({ work }) => has(work))) return renames.every(({ to }) => has(to.name));
    const pairs = renames.map(({ work, to }) => `${work} to ${to.sql}`);
    if (!session.io.dryRun) await withFailpoints("mysql.rename", () => session.run(`rename table ${pairs.join(", ")}`));
    return true;
  }

  override async committed(receipt: CommitToken): Promise<boolean | undefined> {
    if ("unmarked" in receipt) return undefined;
    const { renames = [], onlyNew } = receipt;
    // The server may still be at work for the writer, which holds these locks until it has ended.
    const tables = "created" in receipt ? receipt.created : renames.map(({ to }) => to.name);
    const locks = [...tables.map((name) => this.#tableLock(name)).sort(), ...renames.map(({ work }) => work)];
    if (!(await this.#getLocks("load" in receipt ? [receipt.load, ...locks] : locks, 10))) return undefined;
    await this.#session.run("commit");
    if (!(await super.committed(receipt))) return false;
    await this.#session.run("commit");
    return (await this.rename(renames)) || (onlyNew ? false : undefined);
  }

  override async forget(receipt: CommitToken): Promise<void> {
    if (!("unmarked" in receipt)) await super.forget(receipt).catch((error) => tolerated(error, [NO_SUCH_TABLE]));
  }

  /** A change of the schema commits a mark early, so a killed run can leave one that is not done. */
  protected override staleSql(): string {
    return `${super.staleSql()} or (done = 0 and is_free_lock(id))`;
  }

  protected override async dropIfEmpty(): Promise<void> {
    // Another run may be about to add a mark, and is not worth waiting for.
    await this.#session.run("commit");
    await this.#session.run("set lock_wait_timeout = 1");
    await this.#session
      .run(`lock tables ${this.table} write`)
      .then(() => super.dropIfEmpty())
      .catch((error) => tolerated(error, [LOCK_TIMEOUT, NO_SUCH_TABLE]));
  }

  /** Takes back what a rollback does not, on a new connection, since the session's may be in the middle of anything. */
  async abandon(): Promise<void> {
    const session = this.#session;
    if (session.committing) return;
    const { threadId } = session.connection;
    sever(session.connection);
    if (this.undo.length === 0 && !this.id && !session.io.signal.aborted) return;
    const signal = AbortSignal.timeout(5000);
    session.connection = await connect(session.location, session.intent, { signal, conceal() {} });
    await session.run(`kill ${threadId}`).catch(() => {});
    await session.run("set foreign_key_checks = 0, lock_wait_timeout = 30");
    await this.#getLocks([this.#own, ...this.#renames.map(({ work }) => work)], 30);
    for (const sql of this.undo.toReversed()) await session.run(sql);
    if (this.id) await this.forget({ load: this.id });
  }
}
