import { KirkeError } from "../../../../common/error.ts";
import type { TableChoice, TableName } from "../../schema/model.ts";
import { explaining, namesOf } from "../../schema/names.ts";
import { connect, type MysqlConnection } from "./connect/connect.ts";
import { kindAmong } from "./connect/errors.ts";
import { quote } from "./dialect.ts";
import type { MysqlDriver } from "./driver.ts";

/**
 * Holds tables as they are at one moment, until the session ends.
 *
 * A snapshot does not outlast ALTER, TRUNCATE or RENAME, so each table's metadata lock is taken first. A table without
 * transactions, such as MyISAM, is in no snapshot. A second connection keeps writers off it with LOCK TABLES, which in
 * the session itself would end the transaction. For a user who may not do that, checksums prove that it did not change.
 */
export class Snapshot {
  readonly #driver: MysqlDriver;
  readonly #checksums = new Map<string, string>();
  #locker: MysqlConnection | undefined;

  constructor(driver: MysqlDriver) {
    this.#driver = driver;
  }

  async take<T extends TableChoice>(list: () => Promise<TableName[]>, choose: (all: TableName[]) => T): Promise<T> {
    for (let all = await list(); ; ) {
      const choice = choose(all);
      try {
        await this.#lock(choice.tables);
        return choice;
      } catch (error) {
        const kind = kindAmong(["lockTimeout", "deadlock", "noSuchTable"], error);
        if (!kind) throw error;
        // Giving up every lock lets the statement through that was waiting for one of them.
        this.release();
        await this.#driver.run("rollback");
        const before = String(namesOf(all));
        all = await list();
        if (kind === "noSuchTable" && String(namesOf(all)) === before) throw error;
      }
    }
  }

  async #lock(tables: readonly TableName[]): Promise<void> {
    const driver = this.#driver;
    const select = ({ name, sql }: TableName, rows: number): Promise<unknown> =>
      explaining(`cannot read "${name}" from ${driver.context.location.label}`, () =>
        driver.texts(`select 1 from ${sql} limit ${rows}`),
      );
    const engines = `select table_name from information_schema.tables join information_schema.engines using (engine)
      where table_schema = database() and transactions = 'NO'`;
    // One statement reads one table at one moment, whatever its engine.
    const names = new Set(tables.length > 1 ? await driver.values(engines) : []);
    // MySQL 8 has taken a snapshot to read its catalog, which ends with its transaction.
    await driver.run("rollback");
    for (const table of tables) await select(table, 0);
    const outside = tables.filter(({ name }) => names.has(name));
    if (outside.length > 0 && !(await this.#blockWriters(outside)))
      for (const table of outside) this.#checksums.set(table.name, await driver.checksum(table.sql));
    const first = tables.find(({ name, kind }) => kind === "table" && !names.has(name));
    if (first && tables.length > 1) await select(first, 1);
  }

  /** False if the user may not lock tables, or have another connection. */
  async #blockWriters(tables: readonly TableName[]): Promise<boolean> {
    const driver = this.#driver;
    try {
      this.#locker = await connect(driver.context, async (locker) => locker);
      const names = tables.map(({ sql }) => `${quote(driver.server.database)}.${sql} read`);
      // The server cannot see that the two connections wait for each other, so this one does not wait long.
      await this.#locker.run("set lock_wait_timeout = 3");
      await this.#locker.run(`lock tables ${names}`);
      return true;
    } catch (error) {
      if (kindAmong(["lockTimeout", "deadlock"], error)) throw error;
      this.release();
      return false;
    }
  }

  /** Called when a table has been read. Throws if its rows may be of another moment than the other tables' rows. */
  async verify(table: TableName): Promise<void> {
    const before = this.#checksums.get(table.name);
    await this.#locker?.run("do 0");
    if (before === undefined || before === (await this.#driver.checksum(table.sql))) return;
    throw new KirkeError("io", `"${table.name}" changed during the copy, and its engine has no snapshots`, {
      hint: "Grant this user LOCK TABLES, so that Kirke can hold its writers off, or copy while nothing writes to it.",
    });
  }

  release(): void {
    this.#locker?.sever();
    this.#locker = undefined;
  }
}
