import { KirkeError, messageOf } from "../../../common/error.ts";
import { splitUrl } from "../../../graph/credentials.ts";
import type { Location } from "../../location.ts";
import { type Pairs, percentDecoded, queryPairs } from "../../location-settings.ts";

/**
 * A database URL as settings, under libpq's names and with those of its query last. `host` and `port` list one for each
 * server. It takes what `URL` refuses: no host or several, and a password with `/`, `#` or `?` left unescaped.
 */
export function urlPairs({ address, label }: Location): Pairs {
  const { prefix, login, rest } = splitUrl(address);
  // JDBC's `postgresql:shop` names only a database.
  const [, hosts = "", database, query = ""] = /^([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s.exec(
    prefix.endsWith("//") ? rest : `/${rest}`,
  )!;
  const servers = hosts.split(",").map((server) => /^(?:\[([^\]]+)\]|([^:[\]]*))(?::(\d*))?$/.exec(server));
  if (servers.includes(null) || (login !== undefined && !prefix.endsWith("//"))) {
    throw new KirkeError("usage", `${label} is not a database URL`, {
      hint: "Write it as scheme://user:password@host:port/database.",
    });
  }
  const [user, password] = login?.split(/:(.*)/s) ?? [];
  const host = servers.map((server) => server![1] ?? server![2]).join();
  const parts = { user, password, host, port: servers.map((server) => server![3]).join(), dbname: database };
  const given = Object.entries(parts).flatMap(([name, part]): Pairs => (part ? [[name, percentDecoded(part)]] : []));
  return [...given, ...queryPairs(query)];
}

export function portOf(text: string): number {
  const port = /^\s*\d+\s*$/.test(text) ? Number(text) : 0;
  if (port > 0 && port < 65536) return port;
  throw new KirkeError("usage", "the port of a location must be a number from 1 to 65535");
}

export function connectionError({ label }: Location, cause: unknown): KirkeError {
  const refused = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENOENT|timeout|ETIMEDOUT/i.test(messageOf(cause));
  return new KirkeError("io", `cannot connect to ${label}: ${messageOf(cause)}`, {
    hint: refused ? "Check the host and the port, and that the server is running." : undefined,
    cause,
  });
}
