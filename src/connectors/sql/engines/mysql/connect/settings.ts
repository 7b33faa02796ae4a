import { KirkeError } from "../../../../../common/error.ts";
import type { SessionContext } from "../../session.ts";
import { quote } from "../dialect.ts";
import type { MysqlConnection } from "./connect.ts";

/** What a session has learned of its server. */
export interface Server {
  database: string;
  identity: string;
  mariadb: boolean;
  /** As MySQL's comments number it: 80016 is 8.0.16. */
  version: number;
  foldsCase: boolean;
  /** The `sql_mode` for the user's SQL: the server's dialect, less the parts of it that pad, cut or drop values. */
  userMode: string;
  maxPacket: number;
  /** Rows can be sent by LOAD DATA LOCAL. */
  localInfile: boolean;
  /** False where `max_error_count` is 0 and the user may not change it. */
  listsWarnings: boolean;
  /** In a write: InnoDB's strict mode could not be turned off, so it refuses a table whose rows could be too wide. */
  strictRows?: boolean;
  /** In a write: `explicit_defaults_for_timestamp` could not be turned on. */
  implicitTimestamps?: boolean;
  /** In a write: the names of its collations. */
  collations?: ReadonlySet<string>;
}

export const DAY = 86_400;

const atLeast = (name: string, value: number): string => `${name} = cast(greatest(@@${name}, ${value}) as unsigned)`;

/**
 * The first statement of every connection. It overrides what the server, the account or `init_connect` has set that
 * would change a value, leave out rows or cut a long copy short. Only MySQL runs a comment that starts with its
 * version, and only MariaDB one that starts with `M!`.
 */
export const CONNECTION_SETUP = `set names utf8mb4 collate utf8mb4_general_ci, lc_messages = 'en_US', completion_type = 0,
  sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, sql_auto_is_null = 0,
  sql_quote_show_create = 1, group_concat_max_len = 1073741824, ${atLeast("max_sort_length", 1024)},
  ${atLeast("div_precision_increment", 4)},
  net_write_timeout = ${DAY}, net_read_timeout = ${DAY}, wait_timeout = ${DAY}
  /*!50708 , max_execution_time = 0 */ /*!80003 , information_schema_stats_expiry = 0 */
  /*M!100304 , max_statement_time = 0, max_recursive_iterations = 4294967295, system_versioning_asof = default,
    idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0 */`;

/** The mode that Kirke's own SQL is written for. */
const OWN_MODE = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION";

// A merge sorts its keys, and the server compares only `max_sort_length` bytes of each.
const WRITE_SETTINGS = `sql_notes = 1, foreign_key_checks = 1, unique_checks = 1, default_storage_engine = InnoDB,
  max_sort_length = 65535, ${atLeast("sort_buffer_size", 2 ** 23)}`;

/** Those that a server may lack, or a user may not make. */
const OPTIONAL_WRITE_SETTINGS = [
  "sql_generate_invisible_primary_key = 0",
  "sql_require_primary_key = 0",
  "check_constraint_checks = 1",
  "alter_algorithm = 'DEFAULT'",
  "innodb_snapshot_isolation = 0",
  "explicit_defaults_for_timestamp = 1",
];

async function identify(connection: MysqlConnection, label: string): Promise<Server> {
  // `init_connect` may have chosen another database.
  await connection.run(`use ${quote(connection.client.config.database!)}`);
  const [database, identity, release, folds, mode, packet, local] = await connection.values(
    `select database(), concat_ws(':', @@hostname, @@port, database()), version(), @@lower_case_table_names,
       @@sql_mode, @@max_allowed_packet, @@local_infile + 0`,
  );
  const [major = 0, minor = 0, patch = 0] = release!.split(".").map((part) => Number.parseInt(part, 10));
  const [mariadb, version] = [/mariadb/i.test(release!), major * 10_000 + minor * 100 + patch];
  if (version < (mariadb ? 100_304 : 50_708)) {
    throw new KirkeError("usage", `${label} runs version ${release}, which is too old`, {
      hint: "Kirke needs MySQL 5.7.8 or MariaDB 10.3.4, or a later version.",
    });
  }
  const kept = (mode ?? "")
    .split(",")
    .filter((part) => !/^(|PAD_CHAR_TO_FULL_LENGTH|EMPTY_STRING_IS_NULL)$/.test(part));
  return {
    database: database!,
    identity: identity!,
    mariadb,
    version,
    foldsCase: folds !== "0",
    userMode: [...kept, "STRICT_ALL_TABLES"].join(","),
    maxPacket: Number(packet),
    localInfile: local === "1",
    listsWarnings: true,
  };
}

/** Sets a connection up for its use, and learns what the server can do. */
export async function setUp(connection: MysqlConnection, { location, intent }: SessionContext): Promise<Server> {
  const trySet = (assignment: string): Promise<boolean> =>
    connection.run(`set ${assignment}`).then(
      () => true,
      (error) => (error.code === "task" ? false : Promise.reject(error)),
    );
  const isOff = async (name: string): Promise<boolean> => (await connection.values(`select @@${name} + 0`))[0] === "0";
  const server = await identify(connection, location.label);
  if (intent.use === "execute") {
    await connection.run(`set autocommit = 0, sql_mode = '${server.userMode}'`);
    return server;
  }
  const own = intent.use === "read" ? `lock_wait_timeout = ${DAY}` : WRITE_SETTINGS;
  await connection.run(`set autocommit = 0, sql_mode = '${OWN_MODE}', ${own}`);
  server.listsWarnings = (await trySet("max_error_count = 65535")) || !(await isOff("max_error_count"));
  // LOAD DATA reports a bad row only as a warning, and an INSERT as an error.
  server.localInfile &&= server.listsWarnings;
  await connection.run("set session transaction isolation level repeatable read");
  if (intent.use === "read") {
    // The snapshot is taken by the first read of a table, and so after that table is locked.
    await connection.run("start transaction read only");
    return server;
  }
  for (const setting of OPTIONAL_WRITE_SETTINGS) await trySet(setting);
  return {
    ...server,
    strictRows: !(await trySet("innodb_strict_mode = 0")),
    implicitTimestamps: await isOff("explicit_defaults_for_timestamp"),
    collations: new Set(await connection.values("select collation_name from information_schema.collations")),
  };
}
