import { KirkeError } from "../../../../../common/error.ts";
import { unquoted } from "../../../../../graph/credentials.ts";
import type { Location } from "../../../../location.ts";
import {
  choiceSetting,
  flagSetting,
  type Pairs,
  parseSettings,
  type Vocabulary,
} from "../../../../location-settings.ts";
import { tlsMode } from "../../../../tls.ts";
import { urlPairs } from "../../server-address.ts";
import { servicePairs } from "./files.ts";

/** libpq's settings whose variable is `PG` and their name, in capitals and without underscores. */
const regular = [
  ...["host", "hostaddr", "port", "user", "password", "passfile", "service", "servicefile", "options"],
  ...["target_session_attrs", "load_balance_hosts", "channel_binding", "require_auth", "requirepeer", "gssencmode"],
  ...["sslmode", "sslrootcert", "sslcert", "sslkey", "sslcrl", "sslcrldir", "sslcertmode", "sslsni", "sslnegotiation"],
  ...["ssl_min_protocol_version", "ssl_max_protocol_version", "min_protocol_version", "datestyle"],
];

const variables: Record<string, string> = {
  ...Object.fromEntries(regular.map((name) => [name, `PG${name.replaceAll("_", "").toUpperCase()}`])),
  dbname: "PGDATABASE",
  application_name: "PGAPPNAME",
  connect_timeout: "PGCONNECT_TIMEOUT",
  timezone: "PGTZ",
};

const otherLogins = [
  ...["oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope"],
  ...["scram_client_key", "scram_server_key"],
];

const vocabulary: Vocabulary = {
  title: "Postgres",
  known: [
    ...Object.keys(variables),
    ...["sslpassword", "fallback_application_name", "keepalives", "keepalives_idle", "replication", "requiressl"],
    // JDBC and Prisma
    ...["currentSchema", "ssl", "sslfactory", "sslaccept", "targetServerType", "readOnly"],
  ],
  aliases: { database: "dbname", username: "user", schema: "currentSchema", search_path: "currentSchema" },
  ignored: [
    // libpq
    ...["client_encoding", "sslcompression", "sslkeylogfile", "max_protocol_version", "tcp_user_timeout"],
    ...["keepalives_interval", "keepalives_count", "krbsrvname", "gsslib", "gssdelegation"],
    // JDBC
    ...["prepareThreshold", "preparedStatementCacheQueries", "reWriteBatchedInserts", "stringtype", "tcpKeepAlive"],
    ...["loginTimeout", "defaultRowFetchSize", "binaryTransfer", "preferQueryMode", "assumeMinServerVersion"],
    ...["autosave", "hostRecheckSeconds", "loggerLevel", "useUnicode", "characterEncoding"],
    // Prisma, Rails, Doctrine, pgx, node-postgres and Supabase
    ...["pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size"],
    ...["max_connection_lifetime", "max_idle_connection_lifetime", "pool", "encoding", "prepared_statements"],
    ...["reconnect", "charset", "serverVersion", "pool_max_conns", "pool_min_conns", "default_query_exec_mode"],
    ...["statement_timeout", "uselibpqcompat", "supa"],
  ],
  refused: {
    sslidentity: "Give the certificate and its key as PEM files, in sslcert and sslkey.",
    socketFactory: "Connect through a proxy's port or socket.",
    ...Object.fromEntries(otherLogins.map((name) => [name, "Log in with a password or a client certificate."])),
  },
};

/** The pairs of `host=db password='a b'`. */
function keywordPairs(text: string): Pairs {
  const found = [...text.trim().matchAll(/\s*([^\s=]+)\s*=\s*('(?:\\.|[^'\\])*'|(?!')(?:\\.|[^\s\\])*)/gsy)];
  if (found.map(([all]) => all).join("") === text.trim())
    return found.map(([, name, value]) => [name!, unquoted(value!)]);
  throw new KirkeError("usage", "a Postgres location is not a list of name=value", {
    hint: "Put a value that holds a space in single quotes, and a backslash before a quote or a backslash inside it.",
  });
}

const serverTypes = {
  any: "any",
  primary: "read-write",
  master: "read-write",
  secondary: "read-only",
  slave: "read-only",
  preferSecondary: "prefer-standby",
  preferSlave: "prefer-standby",
};

/** The settings of a location or of a service, with what other drivers say in their own way put in libpq's. */
function translated(pairs: Pairs): Map<string, string> {
  const settings = parseSettings(pairs, vocabulary);
  const imply = (name: string, value: string | false | undefined): unknown =>
    value && !settings.has(name) && settings.set(name, value);
  const factory = choiceSetting(settings, "sslfactory", [
    "org.postgresql.ssl.NonValidatingFactory",
    "org.postgresql.ssl.DefaultJavaSSLFactory",
    "org.postgresql.ssl.LibPQFactory",
  ]);
  const ssl = settings.get("ssl");
  imply("sslmode", ssl === "true" && factory?.includes("NonValidating") ? "require" : ssl);
  imply("sslmode", flagSetting(settings, "requiressl") && "require");
  const strict = choiceSetting(settings, "sslaccept", ["strict", "accept_invalid_certs"]) === "strict";
  if (strict && tlsMode(settings.get("sslmode") ?? "prefer") !== "disable") settings.set("sslmode", "verify-full");
  const type = choiceSetting(settings, "targetServerType", Object.keys(serverTypes) as (keyof typeof serverTypes)[]);
  imply("target_session_attrs", type && serverTypes[type]);
  return settings;
}

/** A location's settings. As in libpq, those that it lacks come from its service, and then from the PG* variables. */
export function postgresSettings(location: Location): Map<string, string> {
  const { env } = process;
  const own = translated(/^\s*\w+\s*=/.test(location.address) ? keywordPairs(location.address) : urlPairs(location));
  const fromVariables = Object.entries(variables).flatMap(
    ([name, variable]): Pairs => (env[variable] ? [[name, env[variable]]] : []),
  );
  if (env.PGREQUIRESSL?.startsWith("1")) fromVariables.unshift(["sslmode", "require"]);
  const given = new Map([...fromVariables, ...own]);
  const service = given.get("service");
  if (service === undefined) return given;
  return new Map([...fromVariables, ...translated(servicePairs(service, given.get("servicefile"))), ...own]);
}
