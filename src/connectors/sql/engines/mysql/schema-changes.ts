import { randomUUID } from "node:crypto";
import { KirkeError, messageOf } from "../../../../common/error.ts";
import { withFailpoints } from "../../../../common/failpoint.ts";
import type { TableName } from "../../schema/model.ts";
import { BUILDING, workName } from "../../schema/names.ts";
import { DAY } from "./connect/settings.ts";
import { literal, quote } from "./dialect.ts";
import type { MysqlDriver } from "./driver.ts";
import { sealCopies, swapIn, type TableCopy } from "./table-copies.ts";

/** The changes that follow a write's commit. */
export interface Pending {
  /** The tables that get their names, and the names that they have until then. */
  renames: { work: string; to: Pick<TableName, "name" | "sql"> }[];
  copies: TableCopy[];
  /** The tables whose AUTO_INCREMENT is raised. */
  counters: { table: string; next: string }[];
}

/**
 * MySQL commits at every change of the schema. So a new table is built under a working name and renamed after the
 * commit, with all the others in one statement, and a failed write takes back by hand what it added.
 *
 * A session holds the server's named lock for each table that it writes, for each working name and for its `id`. What a
 * killed run left is known by its lock being free.
 */
export class SchemaChanges {
  readonly id: string = randomUUID();
  readonly pending: Pending = { renames: [], copies: [], counters: [] };
  /** The statements that take back what a rollback does not. */
  readonly undo: string[] = [];
  /** For each copy of a table, the statement that fills it with the table's rows. */
  readonly fills: Map<string, string> = new Map();
  readonly #driver: MysqlDriver;
  #tables: readonly string[] = [];

  constructor(driver: MysqlDriver) {
    this.#driver = driver;
  }

  workName(name: string): string {
    return workName(JSON.stringify([this.id, name]));
  }

  /** The locks of tables and working names, in the order in which every session takes them. */
  locksOf(tables: readonly string[], workNames: readonly string[]): string[] {
    const { database } = this.#driver.server;
    return [...tables.map((name) => workName(JSON.stringify([database, name]))).sort(), ...workNames];
  }

  async getLocks(names: readonly string[], seconds: number): Promise<boolean> {
    const calls = names.map((name) => `get_lock(${literal(name)}, ${seconds})`);
    return names.length === 0 || (await this.#driver.values(`select ${calls}`)).every((got) => got === "1");
  }

  /** Waits until no other Kirke is writing to these tables, and drops the tables that killed runs were building. */
  async lock(names: readonly string[]): Promise<void> {
    const driver = this.#driver;
    if (driver.context.io.dryRun || names.length === 0) return;
    this.#tables = names;
    const workNames = names.map((name) => this.workName(name));
    if (!(await this.getLocks(this.locksOf(names, workNames), DAY)))
      throw new KirkeError("io", "another run has been writing to the same table for a day");
    // MySQL 8 reads its catalog from the transaction's snapshot too, which must not be older than the locks.
    await driver.run("commit");
    for (const name of (await driver.allNames()).filter((name) => BUILDING.test(name))) {
      if (!(await this.getLocks([name], 0))) continue;
      await driver.run("set foreign_key_checks = 0");
      await withFailpoints("mysql.drop-leftover", () => driver.run(`drop table if exists ${name}`));
      await driver.run("set foreign_key_checks = 1");
      await driver.run(`do release_lock('${name}')`);
    }
  }

  /** The name that a new table is built under. */
  reserve({ name, sql }: TableName): string {
    const { renames } = this.pending;
    const work = this.workName(name);
    this.undo.push(`drop table if exists ${work}`);
    if (!renames.some((rename) => rename.work === work)) renames.push({ work, to: { name, sql } });
    return work;
  }

  /** Called just before the commit. Forgets the working names that no table got, and gives what is pending. */
  async seal(): Promise<Pending & { onlyNew: boolean }> {
    const { renames } = this.pending;
    const made = renames.length > 0 ? await this.#driver.allNames() : [];
    this.pending.renames = renames.filter(({ work }) => made.includes(work));
    await sealCopies(this.#driver);
    return { ...this.pending, onlyNew: renames.length > 0 && renames.length === this.#tables.length };
  }

  /** Makes those of a committed write's changes that are not yet made. False if its tables cannot get their names. */
  async apply({ renames = [], copies = [], counters = [] }: Partial<Pending>): Promise<boolean> {
    for (const copy of copies) if (!(await swapIn(this.#driver, copy))) return false;
    const renamed = renames.length === 0 || (await this.#rename(renames));
    await this.raise(counters);
    return renamed;
  }

  async #rename(renames: Pending["renames"]): Promise<boolean> {
    const driver = this.#driver;
    const names = await driver.allNames();
    const has = (name: string): boolean =>
      names.includes(name) || (driver.server.foldsCase && names.includes(name.toLowerCase()));
    if (!renames.every(({ work }) => has(work))) return renames.every(({ to }) => has(to.name));
    const sql = `rename table ${renames.map(({ work, to }) => `${work} to ${to.sql}`).join(", ")}`;
    if (!driver.context.io.dryRun) await withFailpoints("mysql.rename", () => driver.run(sql));
    return true;
  }

  /** The rows are in by now, so a failure is only a notice. */
  async raise(counters: Pending["counters"]): Promise<void> {
    const driver = this.#driver;
    const { io } = driver.context;
    for (const { table, next } of io.dryRun ? [] : counters) {
      try {
        const [now] = await driver.values(`select auto_increment from information_schema.tables
          where table_schema = database() and table_name = ${literal(table)}`);
        if (!now || BigInt(now) >= BigInt(next)) continue;
        // While it waits for another transaction, an ALTER holds up everyone else who wants the table.
        await driver.run("set lock_wait_timeout = 5");
        const sql = `alter table ${quote(table)} auto_increment = ${BigInt(next)}`;
        await withFailpoints("mysql.raise-counter", () => driver.run(sql));
      } catch (error) {
        io.notice(`not carried: the next id ${next} of "${table}" (${messageOf(error)})`);
      }
    }
  }

  /** Runs `undo`, once the connection that made the changes has ended. */
  async takeBack(): Promise<void> {
    await this.#driver.run("set foreign_key_checks = 0, lock_wait_timeout = 30");
    await this.getLocks([this.id, ...this.#tables.map((name) => this.workName(name))], 30);
    for (const sql of this.undo.toReversed()) await this.#driver.run(sql);
  }
}
