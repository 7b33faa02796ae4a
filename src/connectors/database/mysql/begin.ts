import type { MysqlSession } from "./session.ts";

const WRITE_MODE = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION";
export const DAY = 86_400;

/** Learns what the server can do, and sets the session up for its use. */
export async function beginMysql(session: MysqlSession): Promise<void> {
  const { use } = session.intent;
  const [[database, version, local, folds, identity] = []] = await session.texts(
    "select database(), version(), @@local_infile + 0, @@lower_case_table_names, concat_ws(':', @@hostname, @@port, database())",
  );
  Object.assign(session, {
    database,
    identity,
    mariadb: /mariadb/i.test(version!),
    localInfile: local === "1",
    foldsCase: folds !== "0",
  });
  const modern = !session.mariadb && Number.parseInt(version!, 10) >= 8;
  const settings = [
    "autocommit = 0",
    `net_write_timeout = ${DAY}`,
    `net_read_timeout = ${DAY}`,
    `wait_timeout = ${DAY}`,
  ];
  if (modern) settings.push("information_schema_stats_expiry = 0");
  if (use === "write") settings.push(`sql_mode = '${WRITE_MODE}'`, "sql_notes = 1", "sql_safe_updates = 0");
  await session.run(`set ${settings}`);
  if (use === "execute") return;
  await session.run("set session transaction isolation level repeatable read");
  if (use === "read")
    return void (await Promise.all([
      session.useUtc(),
      session.run("start transaction with consistent snapshot, read only"),
    ]));
  // Not every server or user can set these. Without the last, InnoDB refuses a table whose rows merely could be too wide.
  for (const setting of [
    "explicit_defaults_for_timestamp = 1",
    "sql_generate_invisible_primary_key = 0",
    "innodb_strict_mode = 0",
  ]) {
    await session.run(`set ${setting}`).catch(() => {});
  }
  session.collations = new Set(
    (await session.texts("select collation_name from information_schema.collations")).flat() as string[],
  );
}
