import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { KirkeError, messageOf } from "../../../../../common/error.ts";
import { suggest } from "../../../../../common/suggest.ts";
import type { ConnectorContext } from "../../../../connector.ts";
import type { Pairs } from "../../../../location-settings.ts";

function linesOf(path: string): string[] {
  try {
    return readFileSync(path, "utf8").split(/\r?\n/);
  } catch (cause) {
    throw new KirkeError("usage", `cannot read ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** A service's settings, from the user's service file or else the system's. Of a repeated name, the first comes last. */
export function servicePairs(service: string, given: string | undefined): Pairs {
  const { PGSYSCONFDIR } = process.env;
  const folders = PGSYSCONFDIR ? [PGSYSCONFDIR] : ["/etc/postgresql-common", "/etc/sysconfig/pgsql"];
  const usual = [given ?? join(homedir(), ".pg_service.conf"), ...folders.map((one) => join(one, "pg_service.conf"))];
  const others: string[] = [];
  for (const path of usual.filter((path) => path === given || existsSync(path))) {
    const pairs: Pairs = [];
    let inside = false;
    for (const [at, text] of linesOf(path).entries()) {
      const line = text.trim();
      if (line.startsWith("[")) {
        if (inside) break;
        others.push(line.slice(1).replace(/\].*/, ""));
        inside = others.at(-1) === service;
      } else if (inside && line !== "" && !line.startsWith("#")) {
        const [, name, value] = /^(\w+)=(.*)/.exec(line) ?? [];
        if (!name || name === "service") {
          throw new KirkeError("usage", `line ${at + 1} of ${path} is not a setting that a service can have`, {
            hint: "Write name=value, with no spaces around the =. A service cannot refer to another, or to LDAP.",
          });
        }
        pairs.unshift([name, value!]);
      }
    }
    if (inside) return pairs;
  }
  throw new KirkeError("usage", `there is no Postgres service "${service}"`, {
    hint: suggest(service, others) ?? `Define it in ${usual[0]}.`,
  });
}

/** The password on the first line of a password file whose host, port, database and user match `wanted`. */
export function passwordFromFile(
  given: string | undefined,
  wanted: readonly string[],
  io: Pick<ConnectorContext, "notice">,
): string | undefined {
  const path = given || join(homedir(), ".pgpass");
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return undefined;
  if (process.platform !== "win32" && stats.mode & 0o077) {
    io.notice(`${path} is not used, because others have access to it: chmod it to 600`);
    return undefined;
  }
  const plain = (field: string): string => field.replace(/\\(.)/g, "$1");
  for (const line of linesOf(path)) {
    const fields = [...`${line}:`.matchAll(/((?:\\.|[^:])*):/g)].map(([, field]) => field!);
    const matches = fields.length > 4 && wanted.every((part, at) => fields[at] === "*" || plain(fields[at]!) === part);
    if (matches && !line.startsWith("#")) return plain(fields[4]!);
  }
  return undefined;
}

/** The path of one of libpq's TLS files in `~/.postgresql`, if it is there. */
export function usualTlsFile(name: string): string | undefined {
  const path = join(homedir(), ".postgresql", name);
  return existsSync(path) ? path : undefined;
}
