import type { Intent } from "../session.ts";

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

/** The mode for the user's SQL: the server's dialect, less the parts of it that pad, cut or drop values. */
export function userMode(serverMode: string): string {
  const kept = serverMode.split(",").filter((mode) => !/^(|PAD_CHAR_TO_FULL_LENGTH|EMPTY_STRING_IS_NULL)$/.test(mode));
  return [...kept, "STRICT_ALL_TABLES"].join(",");
}

/** The settings for a use of the session, as assignments. `optional` ones are those that a server or a user may lack. */
export function settingsFor(use: Intent["use"], serverMode: string): { required: string[]; optional: string[] } {
  const required = ["autocommit = 0", `sql_mode = '${use === "execute" ? userMode(serverMode) : OWN_MODE}'`];
  if (use === "execute") return { required, optional: [] };
  const optional = ["max_error_count = 65535"];
  if (use === "read") return { required: [...required, `lock_wait_timeout = ${DAY}`], optional };
  required.push(
    "sql_notes = 1, foreign_key_checks = 1, unique_checks = 1, default_storage_engine = InnoDB",
    // A merge sorts its keys, and the server compares only this many bytes of each.
    `max_sort_length = 65535, ${atLeast("sort_buffer_size", 2 ** 23)}`,
  );
  optional.push(
    "sql_generate_invisible_primary_key = 0",
    "sql_require_primary_key = 0",
    "check_constraint_checks = 1",
    "alter_algorithm = 'DEFAULT'",
    "innodb_snapshot_isolation = 0",
  );
  return { required, optional };
}
