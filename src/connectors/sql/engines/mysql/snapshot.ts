import type { Connection } from "mysql2";
import { KirkeError } from "../../../../common/error.ts";
import type { TableChoice, TableName } from "../../schema/model.ts";
import { explaining, namesOf } from "../../schema/names.ts";
import { connect, errnoOf, sever } from "./connect.ts";
import type { MysqlSession } from "./session.ts";

const [NO_SUCH_TABLE, LOCK_TIMEOUT, DEADLOCK] = [1146, 1205, 1213];

/**
 * Holds tables as they are at one moment, until the session ends.
 *
 * A snapshot does not outlast ALTER, TRUNCATE or RENAME, so each table's metadata lock is taken first. A table without
 * transactions, such as MyISAM, is in no snapshot. A second connection keeps writers off it with LOCK TABLES, which in
 * the session itself would end the transaction. For a user who may not do that, checksums prove that it did not change.
 */
export class Snapshot {
  readonly #session: MysqlSession;
  readonly #checksums = new Map<string, string>();
  #locker: Connection | undefined;

  constructor(session: MysqlSession) {
    this.#session = session;
  }

  async take<T extends TableChoice>(choose: (all: TableName[]) => T): Promise<T> {
    const session = this.#session;
    for (let all = await session.tables(); ; ) {
      const choice = choose(all);
      try {
        await this.#lock(choice.tables);
        return choice;
      } catch (error) {
        if (![LOCK_TIMEOUT, DEADLOCK, NO_SUCH_TABLE].includes(errnoOf(error))) throw error;
        // Giving up every lock lets the statement through that was waiting for one of them.
        this.release();
        await session.run("rollback");
        const before = String(namesOf(all));
        all = await session.tables();
        if (errnoOf(error) === NO_SUCH_TABLE && String(namesOf(all)) === before) throw error;
      }
    }
  }

  async #lock(tables: readonly TableName[]): Promise<void> {
    const session = this.#session;
    const select = ({ name, sql }: TableName, rows: number): Promise<unknown> =>
      explaining(`cannot read "${name}" from ${session.location.label}`, () =>
        session.texts(`select 1 from ${sql} limit ${rows}`),
      );
    const engines = `select table_name from information_schema.tables join information_schema.engines using (engine)
      where table_schema = database() and transactions = 'NO'`;
    // One statement reads one table at one moment, whatever its engine.
    const names = new Set(tables.length > 1 ? (await session.texts(engines)).flat() : []);
    // MySQL 8 has taken a snapshot to read its catalog, which ends with its transaction.
    await session.run("rollback");
    for (const table of tables) await select(table, 0);
    const outside = tables.filter(({ name }) => names.has(name));
    if (outside.length > 0 && !(await this.#blockWriters(outside)))
      for (const table of outside) this.#checksums.set(table.name, await this.#checksum(table));
    const first = tables.find(({ name, kind }) => kind === "table" && !names.has(name));
    if (first && tables.length > 1) await select(first, 1);
  }

  /** False if the user may not lock tables, or have another connection. */
  async #blockWriters(tables: readonly TableName[]): Promise<boolean> {
    const session = this.#session;
    try {
      const locker = await connect(session.location, session.intent, session.io);
      this.#locker = locker;
      const names = tables.map(({ sql }) => `${session.quote(session.database)}.${sql} read`);
      // The server cannot see that the two connections wait for each other, so this one does not wait long.
      for (const sql of ["set lock_wait_timeout = 3", `lock tables ${names}`])
        await session.call((done) => locker.query(sql, done));
      return true;
    } catch (error) {
      if ([LOCK_TIMEOUT, DEADLOCK].includes(errnoOf(error))) throw error;
      this.release();
      return false;
    }
  }

  async #checksum({ sql }: TableName): Promise<string> {
    return String((await this.#session.texts(`checksum table ${sql}`))[0]![1]);
  }

  /** Called when a table has been read. Throws if its rows may be of another moment than the other tables' rows. */
  async verify(table: TableName): Promise<void> {
    const [locker, before] = [this.#locker, this.#checksums.get(table.name)];
    if (locker) await this.#session.call((done) => locker.query("do 0", done));
    if (before === undefined || before === (await this.#checksum(table))) return;
    throw new KirkeError("io", `"${table.name}" changed during the copy, and its engine has no snapshots`, {
      hint: "Grant this user LOCK TABLES, so that Kirke can hold its writers off, or copy while nothing writes to it.",
    });
  }

  release(): void {
    if (this.#locker) sever(this.#locker);
    this.#locker = undefined;
  }
}
