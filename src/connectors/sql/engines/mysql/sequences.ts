import type { ColumnDef, Extra, TableDef } from "../../schema/model.ts";
import { explaining } from "../../schema/names.ts";
import { namesIn } from "./catalog/definition.ts";
import { quote } from "./dialect.ts";
import type { MysqlDriver } from "./driver.ts";

// MariaDB's sequences. A value that the server has cached counts as used, as it does after a restart.

async function stateOf(driver: MysqlDriver, name: string): Promise<Record<"next" | "increment" | "options", string>> {
  const [[next, increment, start, least, most, cache, cycle] = []] = await explaining(
    `cannot read the sequence "${name}" from ${driver.context.location.label}`,
    () =>
      driver.texts(`select next_not_cached_value, increment, start_value, minimum_value, maximum_value, cache_size,
        cycle_option from ${quote(name)}`),
  );
  const options = `start with ${start} minvalue ${least} maxvalue ${most} increment by ${increment} cache ${cache}`;
  return { next: next!, increment: increment!, options: `${options} ${cycle === "1" ? "cycle" : "nocycle"}` };
}

/** Makes a column whose default is the next value of one of this database's sequences an identity column. */
export async function linkSequence(driver: MysqlDriver, column: ColumnDef): Promise<void> {
  const sql = column.default?.sql ?? "";
  const [database, name] = /^\(nextval\(`.*`\)\)$/s.test(sql) ? namesIn(sql) : [];
  if (database !== driver.server.database || !name) return;
  column.identity = { sequence: quote(name) };
  // With its database's name, the copy would take numbers from the source's sequence.
  column.default = { sql: `(nextval(${quote(name)}))` };
  if (driver.context.intent.use !== "read") return;
  const { next, increment } = await stateOf(driver, name).catch(() => ({ next: undefined, increment: "1" }));
  Object.assign(column.identity, { next, unreadable: !next, increment: increment === "1" ? undefined : increment });
}

export async function sequenceObjects(driver: MysqlDriver, name: string): Promise<Extra[]> {
  const { next, options } = await stateOf(driver, name);
  const [what, quoted] = [`sequence ${name}`, quote(name)];
  const update = `do setval(${quoted}, ${next}, false)`;
  return [
    { what, sql: [`create sequence if not exists ${quoted} ${options}`] },
    { what, sql: [update], update },
  ];
}

/** Runs a statement of `sequenceObjects` in the target, and gives a notice where that cannot be done. */
export async function changeSequence(driver: MysqlDriver, sql: string): Promise<void> {
  const [name, creates] = [namesIn(sql)[0]!, sql.startsWith("create")];
  if (!driver.server.mariadb) return creates ? driver.context.io.notice(`not carried: sequence ${name}`) : undefined;
  const exists = (await driver.allNames()).includes(name);
  if (creates && !exists) driver.changes.undo.push(`drop sequence if exists ${quote(name)}`);
  if (creates || exists) await driver.run(sql);
}

/** Moves a sequence past a table's ids, and up to the source's next one. SETVAL never moves it back. */
export async function advanceSequence(driver: MysqlDriver, table: TableDef, column: ColumnDef): Promise<void> {
  const { sequence, next } = column.identity!;
  const name = quote(column.name);
  const [[least, most] = []] = await driver.texts(`select min(${name}), max(${name}) from ${table.sql}`);
  for (const id of [least, most]) if (/^-?\d+$/.test(id ?? "")) await driver.run(`do setval(${sequence}, ${id})`);
  if (next) await driver.run(`do setval(${sequence}, ${BigInt(next)}, false)`);
}
