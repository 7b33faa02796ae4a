import { readFileSync } from "node:fs";
import type { ConnectionOptions } from "node:tls";
import type { DatabaseOptions } from "../../graph/database-options.ts";
import { KirkeError, messageOf } from "../../graph/error.ts";
import type { Location } from "../location.ts";

export interface ServerAddress {
  host?: string;
  port?: number;
  database?: string;
  user?: string;
  password?: string;
  /** The query string, by lower-case name without `_` and `-`, so that libpq's, MySQL's and JDBC's spellings meet. */
  settings: Map<string, string>;
}

const decoded = (text: string | undefined): string | undefined =>
  text?.replace(/(%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString()) || undefined;

/** A database URL's parts. It takes what `URL` refuses: no host, or a password with `/`, `#` or `?` left unescaped. */
export function serverAddress({ address, label, secrets }: Location, options: DatabaseOptions): ServerAddress {
  let rest = address.replace(/^[a-z]+:(\/\/)?/i, (_, slashes) => (slashes ? "" : "/"));
  const written = secrets.find((secret) => new RegExp(`^[^:/?#]*:${RegExp.escape(secret)}@`).test(rest));
  if (written) rest = rest.replace(`:${written}@`, "@");
  const parts =
    /^(?:([^/?]*?):?@(?=[^@/?]*(?:[/?]|$)))?(\[[^\]]*\]|[^:/?,]*)(?::(\d*))?(?:\/([^?]*))?(?:\?(.*))?$/s.exec(rest);
  if (!parts) {
    throw new KirkeError("usage", `${label} is not a database URL`, {
      hint: "Write it as scheme://user:password@host:port/database.",
    });
  }
  const [, user, host, port, database, query = ""] = parts;
  const settings = new Map(
    query.split("&").map((pair) => {
      const [name = "", value] = pair.split(/=(.*)/s);
      return [name.toLowerCase().replace(/[-_]/g, ""), decoded(value) ?? ""];
    }),
  );
  return {
    host: settings.get("host") ?? decoded(host?.replace(/^\[|\]$/g, "")),
    port: Number(settings.get("port") ?? port) || undefined,
    database: settings.get("dbname") ?? decoded(database),
    user: options.username ?? settings.get("user") ?? decoded(user),
    password:
      options.password === undefined ? (settings.get("password") ?? decoded(written)) : String(options.password),
    settings,
  };
}

export type TlsMode = "disable" | "prefer" | "require" | "verify-ca" | "verify-full";

const modes: Record<string, TlsMode> = {
  disable: "disable",
  disabled: "disable",
  false: "disable",
  allow: "prefer",
  prefer: "prefer",
  preferred: "prefer",
  require: "require",
  required: "require",
  noverify: "require",
  trust: "require",
  verifyca: "verify-ca",
  verifyfull: "verify-full",
  verifyidentity: "verify-full",
  true: "verify-full",
};

function pem(given: string | undefined): string | undefined {
  if (!given || given === "system") return undefined;
  try {
    return given.includes("-----BEGIN") ? given : readFileSync(given, "utf8");
  } catch (cause) {
    throw new KirkeError("usage", `cannot read a TLS file: ${messageOf(cause)}`, { cause });
  }
}

/**
 * The TLS settings to try, in order, where `false` is none. As with the servers' own clients, TLS is used where it is
 * offered, and a certificate is checked where the mode says so or an authority is given.
 */
export function tlsChoices(
  { tls }: DatabaseOptions,
  url: { mode?: string; ca?: string; cert?: string; key?: string },
): (ConnectionOptions | false)[] {
  const given = typeof tls === "object" ? tls : {};
  const named = url.mode ? modes[url.mode.toLowerCase().replace(/[-_]/g, "")] : url.ca ? "require" : "prefer";
  if (typeof named !== "string") {
    throw new KirkeError("usage", `"${url.mode}" is not a TLS mode`, {
      hint: "Choose from disable, prefer, require, verify-ca, verify-full.",
    });
  }
  const mode = tls === undefined ? named : !tls ? "disable" : given.verify === false ? "require" : "verify-full";
  if (mode === "disable") return [false];
  const files = { ca: pem(given.ca ?? url.ca), cert: pem(given.cert ?? url.cert), key: pem(given.key ?? url.key) };
  if (mode === "verify-full" || (url.ca === "system" && tls === undefined))
    return [{ ...files, rejectUnauthorized: true }];
  const rejectUnauthorized = mode === "verify-ca" || (files.ca !== undefined && given.verify !== false);
  const loose = { ...files, rejectUnauthorized, checkServerIdentity: () => undefined };
  return mode === "prefer" ? [loose, false] : [loose];
}

export function connectionError({ label }: Location, cause: unknown): KirkeError {
  const refused = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENOENT|timeout|ETIMEDOUT/i.test(messageOf(cause));
  return new KirkeError("io", `cannot connect to ${label}: ${messageOf(cause)}`, {
    hint: refused ? "Check the host and the port, and that the server is running." : undefined,
    cause,
  });
}
