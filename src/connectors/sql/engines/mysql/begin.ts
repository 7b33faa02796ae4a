import { KirkeError } from "../../../../common/error.ts";
import type { MysqlSession } from "./session.ts";
import { settingsFor } from "./settings.ts";

/** A version as MySQL's comments number it, so that 8.0.16 is 80016. */
function versionNumber(version: string): number {
  const [major = 0, minor = 0, patch = 0] = version.split(".").map((part) => Number.parseInt(part, 10));
  return major * 10_000 + minor * 100 + patch;
}

/** Learns what the server can do, and sets the session up for its use. */
export async function beginMysql(session: MysqlSession): Promise<void> {
  const { use } = session.intent;
  // `init_connect` may have chosen another database.
  await session.run(`use ${session.quote(session.connection.config.database!)}`);
  const [[database, version, local, folds, packet, serverMode, identity] = []] = await session.texts(
    `select database(), version(), @@local_infile + 0, @@lower_case_table_names, @@max_allowed_packet, @@sql_mode,
       concat_ws(':', @@hostname, @@port, database())`,
  );
  Object.assign(session, {
    database,
    identity,
    serverMode: serverMode ?? "",
    mariadb: /mariadb/i.test(version!),
    version: versionNumber(version!),
    localInfile: local === "1",
    foldsCase: folds !== "0",
    maxPacket: Number(packet),
  });
  if (session.version < (session.mariadb ? 100_304 : 50_708)) {
    throw new KirkeError("usage", `${session.location.label} runs version ${version}, which is too old`, {
      hint: "Kirke needs MySQL 5.7.8 or MariaDB 10.3.4, or a later version.",
    });
  }
  const { required, optional } = settingsFor(use, session.serverMode);
  await session.run(`set ${required}`);
  for (const setting of optional) await session.trySet(setting);
  if (use === "execute") return;
  // LOAD DATA reports a bad row only as a warning, and an INSERT as an error.
  session.listsWarnings = (await session.texts("select @@max_error_count"))[0]![0] !== "0";
  session.localInfile &&= session.listsWarnings;
  await session.run("set session transaction isolation level repeatable read");
  if (use === "read") {
    await session.useUtc();
    // The snapshot is taken by the first read of a table, and so after that table is locked.
    return void (await session.run("start transaction read only"));
  }
  // In its strict mode, InnoDB refuses a table whose rows merely could be too wide.
  session.strictRows = !(await session.trySet("innodb_strict_mode = 0"));
  await session.trySet("explicit_defaults_for_timestamp = 1");
  session.implicitTimestamps = (await session.texts("select @@explicit_defaults_for_timestamp + 0"))[0]![0] === "0";
  session.collations = new Set(
    (await session.texts("select collation_name from information_schema.collations")).flat() as string[],
  );
}
