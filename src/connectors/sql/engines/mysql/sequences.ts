import { messageOf } from "../../../../common/error.ts";
import type { ColumnDef, Extra, TableDef } from "../../schema/model.ts";
import { explaining } from "../../schema/names.ts";
import { namesIn } from "./definition.ts";
import type { MysqlSession } from "./session.ts";

// AUTO_INCREMENT counters and MariaDB's sequences. A value that the server has cached counts as used, as it does after a restart.

async function stateOf(session: MysqlSession, name: string): Promise<Record<"next" | "increment" | "options", string>> {
  const [[next, increment, start, least, most, cache, cycle] = []] = await explaining(
    `cannot read the sequence "${name}" from ${session.location.label}`,
    () =>
      session.texts(`select next_not_cached_value, increment, start_value, minimum_value, maximum_value, cache_size,
        cycle_option from ${session.quote(name)}`),
  );
  const options = `start with ${start} minvalue ${least} maxvalue ${most} increment by ${increment} cache ${cache}`;
  return { next: next!, increment: increment!, options: `${options} ${cycle === "1" ? "cycle" : "nocycle"}` };
}

/** Makes a column whose default is the next value of one of this database's sequences an identity column. */
export async function linkSequence(session: MysqlSession, column: ColumnDef): Promise<void> {
  const sql = column.default?.sql ?? "";
  const [database, name] = /^\(nextval\(`.*`\)\)$/s.test(sql) ? namesIn(sql) : [];
  if (database !== session.database || !name) return;
  column.identity = { sequence: session.quote(name) };
  // With its database's name, the copy would take numbers from the source's sequence.
  column.default = { sql: `(nextval(${session.quote(name)}))` };
  if (session.intent.use !== "read") return;
  const { next, increment } = await stateOf(session, name).catch(() => ({ next: undefined, increment: "1" }));
  Object.assign(column.identity, { next, unreadable: !next, increment: increment === "1" ? undefined : increment });
}

export async function sequenceObjects(session: MysqlSession, name: string): Promise<Extra[]> {
  const { next, options } = await stateOf(session, name);
  const [what, quoted] = [`sequence ${name}`, session.quote(name)];
  const update = `do setval(${quoted}, ${next}, false)`;
  return [
    { what, sql: [`create sequence if not exists ${quoted} ${options}`] },
    { what, sql: [update], update },
  ];
}

/** Runs a statement of `sequenceObjects` in the target, where that can be done. */
export async function changeSequence(session: MysqlSession, sql: string): Promise<void> {
  const [name, creates] = [namesIn(sql)[0]!, sql.startsWith("create")];
  if (!session.mariadb) return creates ? session.io.notice(`not carried: sequence ${name}`) : undefined;
  const exists = (await session.allNames()).includes(name);
  if (creates && !exists) session.tokens.undo.push(`drop sequence if exists ${session.quote(name)}`);
  if (creates || exists) await session.run(sql);
}

/** Moves a sequence past a table's ids, and up to the source's next one. SETVAL never moves it back. */
export async function advanceSequence(session: MysqlSession, table: TableDef, column: ColumnDef): Promise<void> {
  const { sequence, next } = column.identity!;
  const name = session.quote(column.name);
  const [[least, most] = []] = await session.texts(`select min(${name}), max(${name}) from ${table.sql}`);
  for (const id of [least, most]) if (/^-?\d+$/.test(id ?? "")) await session.run(`do setval(${sequence}, ${id})`);
  if (next) await session.run(`do setval(${sequence}, ${BigInt(next)}, false)`);
}

/** Raises a table's AUTO_INCREMENT. That commits, so it follows the write's commit, and a failure is only a notice. */
export async function raiseCounter(session: MysqlSession, table: TableDef, next: bigint): Promise<void> {
  try {
    const [[now] = []] = await session.texts(`select auto_increment from information_schema.tables
      where table_schema = database() and table_name = ${session.literal(table.name)}`);
    if (!now || BigInt(now) >= next) return;
    // While it waits for another transaction, an ALTER holds up everyone else who wants the table.
    await session.run("set lock_wait_timeout = 5");
    await session.run(`alter table ${table.sql} auto_increment = ${next}`);
  } catch (error) {
    session.io.notice(`not carried: the next id ${next} of "${table.name}" (${messageOf(error)})`);
  }
}
