import { userInfo } from "node:os";
import type { ConnectionOptions } from "node:tls";
import { KirkeError } from "../../../../../common/error.ts";
import type { Location } from "../../../../location.ts";
import {
  choiceSetting,
  flagSetting,
  parseSettings,
  unsupportedSetting,
  type Vocabulary,
} from "../../../../location-settings.ts";
import { tlsChoices, tlsMode } from "../../../../tls.ts";
import { portOf, urlPairs } from "../../server-address.ts";
import type { Intent } from "../../session.ts";

export interface MysqlAddress {
  host?: string;
  port?: number;
  socketPath?: string;
  database: string;
  user: string;
  password?: string;
  allowPublicKeyRetrieval: boolean;
  /** The TLS settings to try, in order, where `false` is none. */
  tls: (ConnectionOptions | false)[];
}

const asPem = "Give PEM files, in ssl-ca, ssl-cert and ssl-key.";
const ownSession = "Kirke sets its sessions up itself. Put the statement in an `execute` that needs it.";

const vocabulary: Vocabulary = {
  title: "MySQL",
  known: [
    ...["host", "port", "socket", "dbname", "user", "password", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"],
    ...["allowPublicKeyRetrieval", "ssl", "useSSL", "requireSSL", "verifyServerCertificate", "ssl_verify_identity"],
    ...["ssl_disabled", "sslaccept", "tls-version"],
  ],
  aliases: {
    database: "dbname",
    username: "user",
    socketPath: "socket",
    localSocket: "socket",
    unix_socket: "socket",
    tls: "ssl",
    serverSslCert: "ssl-ca",
    ssl_verify_cert: "verifyServerCertificate",
    "ssl-verify-server-cert": "ssl_verify_identity",
    "get-server-public-key": "allowPublicKeyRetrieval",
    tlsVersions: "tls-version",
    enabledTLSProtocols: "tls-version",
  },
  ignored: [
    // How another driver encodes text and converts values. Kirke takes them as they are stored.
    ...["charset", "encoding", "characterEncoding", "characterSetResults", "useUnicode", "collation"],
    ...["connectionCollation", "serverTimezone", "connectionTimeZone", "timezone", "loc", "parseTime"],
    ...["useLegacyDatetimeCode", "useJDBCCompliantTimezoneShift", "useTimezone", "zeroDateTimeBehavior"],
    ...["tinyInt1isBit", "yearIsDateType", "dateStrings", "supportBigNumbers", "bigNumberStrings"],
    // Pools, statements and time-outs
    ...["autoReconnect", "reconnect", "failOverReadOnly", "maxReconnects", "pool", "connection_limit", "pool_timeout"],
    ...["connect_timeout", "socket_timeout", "timeout", "readTimeout", "writeTimeout", "tcpKeepAlive", "compress"],
    ...["useCompression", "rewriteBatchedStatements", "allowMultiQueries", "multipleStatements", "multiStatements"],
    ...["useServerPrepStmts", "cachePrepStmts", "prepStmtCacheSize", "prepStmtCacheSqlLimit", "useCursorFetch"],
    ...["defaultFetchSize", "statement_cache_size", "interpolateParams", "allowLoadLocalInfile", "local_infile"],
    ...["nullCatalogMeansCurrent", "permitMysqlScheme", "serverVersion", "createDatabaseIfNotExist"],
  ],
  refused: {
    sessionVariables: ownSession,
    init_command: ownSession,
    sslidentity: asPem,
    trustCertificateKeyStoreUrl: asPem,
    clientCertificateKeyStoreUrl: asPem,
    socketFactory: "Connect through a proxy's port or socket.",
  },
};

/** The TLS mode, from whichever driver's settings give it. */
function modeOf(settings: ReadonlyMap<string, string>): string | undefined {
  const flag = (name: string): boolean | undefined => flagSetting(settings, name);
  const ssl = settings.get("ssl");
  // mysql2 takes a JSON object here.
  const checks = /^\{\s*"rejectUnauthorized"\s*:\s*(true|false)\s*\}$/.exec(ssl ?? "")?.[1];
  const named = settings.get("ssl-mode") ?? (checks ? (checks === "true" ? "verify-full" : "require") : ssl);
  if (named === undefined ? flag("useSSL") === false || flag("ssl_disabled") : tlsMode(named) === "disable")
    return "disable";
  const strict = choiceSetting(settings, "sslaccept", ["strict", "accept_invalid_certs"]) === "strict";
  if (strict || flag("ssl_verify_identity")) return "verify-full";
  if (flag("verifyServerCertificate") && tlsMode(named ?? "prefer") !== "verify-full") return "verify-ca";
  return named ?? (flag("useSSL") || flag("requireSSL") || settings.has("sslaccept") ? "require" : undefined);
}

/** Where a location's server is, and how to log in. The options win over the URL, and the URL over MYSQL_PWD. */
export function mysqlAddress(location: Location, intent: Intent): MysqlAddress {
  const settings = parseSettings(urlPairs(location), vocabulary);
  const text = (name: string): string | undefined => settings.get(name) || undefined;
  const [host, port, database] = ["host", "port", "dbname"].map(text);
  if (host?.includes(",")) throw unsupportedSetting("of several hosts", "MySQL", "Name one host.");
  if (!database) {
    throw new KirkeError("usage", `${location.label} names no database`, {
      hint: "End the URL with one, as in mysql://host/shop.",
    });
  }
  const socketPath = text("socket") ?? (host?.startsWith("/") ? host : undefined);
  const tls = { mode: modeOf(settings), ca: text("ssl-ca"), cert: text("ssl-cert"), key: text("ssl-key") };
  // Node offers TLS 1.2 and 1.3, so the only list that narrows anything is one without 1.2.
  const minVersion = text("tls-version")?.includes("1.2") === false ? "TLSv1.3" : undefined;
  return {
    host,
    port: port === undefined ? undefined : portOf(port),
    socketPath,
    database,
    user: String(intent.username ?? text("user") ?? userInfo().username),
    password:
      intent.password === undefined ? (settings.get("password") ?? process.env.MYSQL_PWD) : String(intent.password),
    allowPublicKeyRetrieval: flagSetting(settings, "allowPublicKeyRetrieval") ?? false,
    tls: socketPath ? [false] : tlsChoices(intent, tls).map((choice) => choice && { ...choice, minVersion }),
  };
}
