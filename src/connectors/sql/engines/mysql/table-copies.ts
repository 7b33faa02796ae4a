import { KirkeError } from "../../../../common/error.ts";
import { withFailpoints } from "../../../../common/failpoint.ts";
import type { TableDef, TableName } from "../../schema/model.ts";
import { namesOf, workName } from "../../schema/names.ts";
import type { MysqlDriver } from "./driver.ts";
import { isTooWide } from "./row-width.ts";

// A table that is too wide for InnoDB can only be in an engine that cannot roll back. A write goes to a copy of such a
// table, which takes the table's place after the commit.

export interface TableCopy {
  work: string;
  to: Pick<TableName, "name" | "sql">;
  /** The checksums of the table when it was copied, and of the copy when it was complete. */
  before: string;
  after?: string;
}

/** Makes the copy, and gives its name, if the table is such a one and this user may swap it. */
export async function standIn(driver: MysqlDriver, table: TableDef): Promise<string | undefined> {
  const { server, changes, dialect, context } = driver;
  // Only these servers can rename a table while they keep its writers off. A copy would not have the triggers.
  if (server.mariadb || server.version < 80_013 || table.triggers || !isTooWide(table.columns)) return undefined;
  for (const privilege of ["CREATE", "ALTER", "DROP", "TRIGGER", "LOCK TABLES"])
    if (!(await driver.hasPrivilege(privilege))) return undefined;
  if (context.io.dryRun) return table.sql;
  const [{ name, sql }, copy] = [table, changes.workName(table.name)];
  changes.undo.push(`drop table if exists ${copy}`);
  changes.pending.copies.push({ work: copy, to: { name, sql }, before: await driver.checksum(sql) });
  const list = dialect.list(namesOf(table.columns.filter(({ generated }) => !generated)));
  const next = table.columns.find(({ identity }) => identity)?.identity?.next;
  changes.fills.set(copy, `insert into ${copy} (${list}) select ${list} from ${sql}`);
  await driver.run(`create table ${copy} like ${sql}`);
  if (next) await driver.run(`alter table ${copy} auto_increment = ${BigInt(next)}`);
  await driver.run(changes.fills.get(copy)!);
  return copy;
}

/** The statements that would put a copy back as it is now: as it was made, or emptied by a replace. */
export async function undoOfCopy(driver: MysqlDriver, copy: string): Promise<string[]> {
  const rows = await driver.values(`select 1 from ${copy} limit 1`);
  return [`delete from ${copy}`, ...rows.map(() => driver.changes.fills.get(copy)!)];
}

/** Called just before the commit. */
export async function sealCopies(driver: MysqlDriver): Promise<void> {
  for (const copy of driver.changes.pending.copies) {
    if (copy.before !== (await driver.checksum(copy.to.sql)))
      throw new KirkeError("io", `"${copy.to.name}" changed during the write, and its engine has no transactions`);
    copy.after = await driver.checksum(copy.work);
  }
}

/** Puts a copy in its table's place, unless it is there. False if the table has changed in any other way. */
export async function swapIn(driver: MysqlDriver, { work, to, before, after }: TableCopy): Promise<boolean> {
  const [waiting, old] = [(await driver.allNames()).includes(work), workName(work)];
  if (waiting) await driver.run(`lock tables ${to.sql} write, ${work} write`);
  const expected = (await driver.checksum(to.sql)) === (waiting ? before : after);
  const swap = `rename table ${to.sql} to ${old}, ${work} to ${to.sql}`;
  if (waiting && expected && !driver.context.io.dryRun) await withFailpoints("mysql.swap", () => driver.run(swap));
  await driver.run("unlock tables");
  await driver.run(`drop table if exists ${old}`);
  return expected;
}
