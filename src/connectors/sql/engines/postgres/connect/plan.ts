import { existsSync } from "node:fs";
import { isIP, type SocketConnectOpts } from "node:net";
import { userInfo } from "node:os";
import type { ConnectionOptions } from "node:tls";
import type pg from "pg";
import { KirkeError } from "../../../../../common/error.ts";
import type { ConnectorContext } from "../../../../connector.ts";
import type { Location } from "../../../../location.ts";
import { choiceSetting, flagSetting, integerSetting, unsupportedSetting } from "../../../../location-settings.ts";
import { pem, tlsChoices, tlsMode } from "../../../../tls.ts";
import { portOf } from "../../server-address.ts";
import type { Intent } from "../../session.ts";
import { passwordFromFile, usualTlsFile } from "./files.ts";
import { postgresSettings } from "./settings.ts";

type Settings = ReadonlyMap<string, string>;

export type ServerRole = "any" | "read-write" | "read-only" | "primary" | "standby";

export interface Candidate {
  /** For people: its host and port, or its socket. */
  name: string;
  /** The name that its certificate must have. */
  host: string;
  address: SocketConnectOpts;
  /** The TLS settings to try, in order, where `false` is none. */
  tls: (ConnectionOptions | false)[];
  password(): string | undefined;
}

/** All that a location says of how to connect, checked before any server is tried. */
export interface ConnectionPlan {
  servers: Candidate[];
  /** The kinds of server that will do, the preferred one first. */
  roles: ServerRole[];
  /** The ways of logging in that the server may ask for. */
  methods: string[];
  channelBinding: "disable" | "prefer" | "require";
  directTls: boolean;
  sendsName: boolean;
  /** What the driver takes as it is. */
  driver: pg.ClientConfig;
  /** Settings of the session that go in the first message. */
  startup: Record<string, string>;
  schema?: string;
}

const SOCKET_FOLDERS = ["/var/run/postgresql", "/tmp"];
const METHODS = ["none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth"];
const TLS_VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"] as const;

const usage = (message: string): KirkeError => new KirkeError("usage", message);

function refuse(setting: string, hint: string): never {
  throw unsupportedSetting(setting, "Postgres", hint);
}

function refuseUnsupported(settings: Settings): void {
  if (choiceSetting(settings, "gssencmode", ["disable", "prefer", "require"]) === "require")
    refuse("gssencmode=require", "Use TLS, with sslmode=verify-full.");
  if (choiceSetting(settings, "sslcertmode", ["disable", "allow", "require"]) === "require")
    refuse("sslcertmode=require", "Leave it out. A certificate is sent whenever the server asks for one.");
  if ((choiceSetting(settings, "min_protocol_version", ["3.0", "3.2", "latest"]) ?? "3.0") !== "3.0")
    refuse("min_protocol_version", "Kirke speaks version 3.0.");
  if (settings.get("sslcrldir")) refuse("sslcrldir", "Put the revocation lists in one file, and give it as sslcrl.");
  if (settings.get("replication") === "database" || flagSetting(settings, "replication"))
    refuse("replication", "Leave it out: Kirke needs an ordinary connection.");
}

function methodsOf(settings: Settings): string[] {
  const parts = settings.get("require_auth")?.split(",").filter(Boolean) ?? [];
  const named = parts.map(
    (part) => choiceSetting(new Map([["require_auth", part.replace(/^!/, "")]]), "require_auth", METHODS)!,
  );
  const forbidden = parts.filter((part) => part.startsWith("!")).length;
  if (forbidden === parts.length) return METHODS.filter((method) => !named.includes(method));
  if (forbidden === 0) return named;
  throw usage("require_auth cannot mix methods that it allows with methods that it forbids");
}

function tlsOf(settings: Settings, intent: Intent): Candidate["tls"] {
  const file = (name: string): string | undefined => settings.get(name) || undefined;
  const mode = settings.get("sslmode");
  const demanded = intent.tls === undefined && mode !== undefined && /^(require|verify|true)/i.test(mode);
  const sendsCertificate = settings.get("sslcertmode") !== "disable";
  const cert = sendsCertificate ? (file("sslcert") ?? usualTlsFile("postgresql.crt")) : undefined;
  const choices = tlsChoices(intent, {
    mode,
    ca: file("sslrootcert") ?? (demanded ? usualTlsFile("root.crt") : undefined),
    cert,
    key: sendsCertificate ? (file("sslkey") ?? (cert && usualTlsFile("postgresql.key"))) : undefined,
  }).map(
    (choice) =>
      choice && {
        ...choice,
        passphrase: file("sslpassword"),
        crl: pem(file("sslcrl") ?? (choice.ca && usualTlsFile("root.crl")))?.split(/(?=-----BEGIN)/),
        minVersion: choiceSetting(settings, "ssl_min_protocol_version", TLS_VERSIONS),
        maxVersion: choiceSetting(settings, "ssl_max_protocol_version", TLS_VERSIONS),
      },
  );
  return mode === "allow" ? choices.reverse() : choices;
}

function serversOf(settings: Settings, intent: Intent, login: [string, string], io: ConnectorContext): Candidate[] {
  const [hosts, addresses, ports] = ["host", "hostaddr", "port"].map((name) =>
    settings.get(name) ? settings.get(name)!.split(",") : [],
  ) as [string[], string[], string[]];
  const count = addresses.length || hosts.length || 1;
  if (hosts.length > 0 && hosts.length !== count)
    throw usage(`${hosts.length} hosts do not match ${count} hostaddr values`);
  if (ports.length > 1 && ports.length !== count) throw usage(`${ports.length} ports do not match ${count} hosts`);
  const given = String(intent.password ?? settings.get("password") ?? "");
  for (const secret of [given, settings.get("sslpassword")]) if (secret) io.conceal(secret);
  let tls: Candidate["tls"] | undefined;
  return Array.from({ length: count }, (_, at): Candidate => {
    const port = portOf((ports[at] ?? ports[0]) || "5432");
    const socketIn = (folder: string): string => `${folder}/.s.PGSQL.${port}`;
    const ip = addresses[at];
    if (ip && !isIP(ip)) throw usage("hostaddr must be an IP address");
    const host = hosts[at] || ip || SOCKET_FOLDERS.find((folder) => existsSync(socketIn(folder))) || "localhost";
    const isSocket = !ip && /^[/@]/.test(host);
    if (isSocket && settings.get("requirepeer"))
      refuse("requirepeer", "Keep the socket in a folder that only the server can write to.");
    if (!isSocket) tls ??= tlsOf(settings, intent);
    return {
      name: isSocket ? socketIn(host) : `${host}:${port}`,
      host,
      address: isSocket ? { path: socketIn(host.replace(/^@/, "\0")) } : { host: ip || host, port },
      tls: isSocket ? [false] : tls!,
      password() {
        const wanted = [SOCKET_FOLDERS.includes(host) ? "localhost" : host, String(port), ...login];
        return given || passwordFromFile(settings.get("passfile"), wanted, io);
      },
    };
  });
}

export function planConnection(location: Location, intent: Intent, io: ConnectorContext): ConnectionPlan {
  const settings = postgresSettings(location);
  refuseUnsupported(settings);
  if (flagSetting(settings, "readOnly") && intent.use !== "read")
    throw usage(`cannot change ${location.label}: its settings make it read-only`);
  if (settings.has("sslmode")) tlsMode(settings.get("sslmode")!);
  const user = String(intent.username ?? settings.get("user") ?? "") || userInfo().username;
  const database = settings.get("dbname") || user;
  const servers = serversOf(settings, intent, [database, user], io);
  const directTls = choiceSetting(settings, "sslnegotiation", ["postgres", "direct"]) === "direct";
  if (directTls && servers.some(({ address, tls }) => "port" in address && tls.includes(false)))
    throw usage("sslnegotiation=direct needs an sslmode of require, verify-ca or verify-full");
  const order = choiceSetting(settings, "load_balance_hosts", ["disable", "random", "false", "true"]);
  const ranks = new Map(servers.map((server) => [server, order === "random" || order === "true" ? Math.random() : 0]));
  const roles = ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"] as const;
  const role = choiceSetting(settings, "target_session_attrs", roles) ?? "any";
  return {
    servers: servers.sort((a, b) => ranks.get(a)! - ranks.get(b)!),
    roles: role === "prefer-standby" ? ["standby", "any"] : [role],
    methods: methodsOf(settings),
    channelBinding: choiceSetting(settings, "channel_binding", ["disable", "prefer", "require"]) ?? "prefer",
    directTls,
    sendsName: flagSetting(settings, "sslsni") ?? true,
    driver: {
      user,
      database,
      options: settings.get("options"),
      application_name: settings.get("application_name"),
      fallback_application_name: settings.get("fallback_application_name") ?? "kirke",
      keepAlive: flagSetting(settings, "keepalives") ?? true,
      keepAliveInitialDelayMillis: 1000 * Math.max(0, integerSetting(settings, "keepalives_idle") ?? 0),
      connectionTimeoutMillis: Math.min(1000 * (integerSetting(settings, "connect_timeout") ?? 30), 2 ** 31 - 1),
    },
    startup: Object.fromEntries(
      [...settings].filter(([name, value]) => ["timezone", "datestyle"].includes(name) && !/^(default)?$/i.test(value)),
    ),
    schema: settings.get("currentSchema"),
  };
}
