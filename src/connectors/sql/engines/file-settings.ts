import { choiceOf, flagOf, queryPairs, settingsOf, type Vocabulary } from "../../location-settings.ts";

const sqlite: Vocabulary = {
  title: "SQLite",
  known: ["mode", "immutable"],
  ignored: [
    ...["cache", "uri", "timeout", "check_same_thread", "pool", "connection_limit", "pool_timeout", "socket_timeout"],
    ...["busy_timeout", "journal_mode", "journal", "synchronous", "cache_size", "foreign_keys", "fk", "txlock"],
  ],
  refused: Object.fromEntries(["key", "password", "cipher"].map((name) => [name, "Decrypt the file first."])),
};

const duckdb: Vocabulary = {
  title: "DuckDB",
  known: ["access_mode", "read_only"],
  aliases: { "duckdb.read_only": "read_only" },
  ignored: ["threads", "jdbc_stream_results"],
  refused: { memory_limit: "Use --memory." },
};

/** Checks the settings behind the `?` of a database file, and says whether they forbid a write. */
export function isReadOnly(kind: "sqlite" | "duckdb", query: string): boolean {
  const settings = settingsOf(queryPairs(query), kind === "sqlite" ? sqlite : duckdb);
  return [
    choiceOf(settings, "mode", ["ro", "rw", "rwc"]) === "ro",
    choiceOf(settings, "access_mode", ["read_only", "read_write", "automatic"]) === "read_only",
    flagOf(settings, "immutable"),
    flagOf(settings, "read_only"),
  ].includes(true);
}
