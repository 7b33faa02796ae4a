import { resolve } from "node:path";
import { KirkeError } from "../graph/error.ts";
import { suggest } from "../graph/suggest.ts";

export type LocationKind = "file" | "sqlite" | "duckdb" | "postgres" | "mysql" | "http" | "s3" | "kafka";

export interface Location {
  kind: LocationKind;
  /** An absolute path or glob, `-`, or a URL without any `jdbc:` prefix. It may hold credentials. */
  address: string;
  /** For people and for state: as it was given, less its credentials. */
  label: string;
  /** The credentials that `address` holds, as written and as decoded. */
  secrets: string[];
}

const schemes: Record<string, LocationKind> = {
  file: "file",
  sqlite: "sqlite",
  duckdb: "duckdb",
  postgres: "postgres",
  postgresql: "postgres",
  mysql: "mysql",
  mariadb: "mysql",
  http: "http",
  https: "http",
  s3: "s3",
  kafka: "kafka",
};

export const isDatabase = ({ kind }: Location): boolean => ["sqlite", "duckdb", "postgres", "mysql"].includes(kind);
export const isLocal = ({ kind }: Location): boolean => ["file", "sqlite", "duckdb"].includes(kind);

/** Text with its percent escapes undone, or as it is if it has a bare `%`. */
export function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const secretParameter =
  /([?&;][^=&;?]*(?:pass(?!enger|port)|pwd|secret|token|signature|credential|auth(?!or)|authoriz|api[-_]?key)[^=&;]*=|[?&;](?:key|sig)=)([^&#]*)/gi;

function withoutCredentials(url: string): Pick<Location, "label" | "secrets"> {
  const start = url.indexOf("//") + 2;
  const rest = url.slice(start);
  const authority = /^[^/?#]*/.exec(rest)![0];
  // People leave `/`, `#` and `?` unescaped in a password. Only on the web is an `@` behind the host likelier than that.
  const web = /^(http|s3)/i.test(url);
  const runsOn = authority.includes(":") && (!web || !/:\d*$/.test(authority)) && !/^[^@]*\?[^@]*=/.test(rest);
  const reach = runsOn ? rest.replace(/(@[^@]*?)\?[^@]*=.*/s, "$1") : authority;
  const user = reach.slice(0, Math.max(0, reach.lastIndexOf("@")));
  const found = user.includes(":") || web ? [user.slice(user.indexOf(":") + 1)] : [];
  const label = (url.slice(0, start) + rest.slice(user ? user.length + 1 : 0)).replace(
    secretParameter,
    (_all, name, value) => {
      found.push(value);
      return `${name}***`;
    },
  );
  return { label, secrets: [...new Set(found.flatMap((secret) => [secret, decoded(secret)]))].filter(Boolean) };
}

function local(kind: LocationKind, path: string, label: string): Location {
  if (kind === "file" && /\.(sqlite3?|db)$/i.test(path)) return local("sqlite", path, label);
  if (kind === "file" && /\.duckdb$/i.test(path)) return local("duckdb", path, label);
  return { kind, address: path === "-" ? path : resolve(path), label, secrets: [] };
}

export function parseLocation(given: unknown): Location {
  const text = given instanceof URL ? given.href : given;
  if (typeof text !== "string" || text === "" || text.includes("\0")) {
    throw new KirkeError("usage", `a location is a path or a URL, but this is ${text === "" ? "empty" : typeof text}`);
  }
  const address = text.replace(/^jdbc:/i, "");
  const [prefix, name = "", slashes] = /^([a-z][a-z\d+]+):(\/\/)?/i.exec(address) ?? [];
  const scheme = name.toLowerCase();
  const kind = Object.hasOwn(schemes, scheme) ? schemes[scheme] : undefined;
  if (!prefix || (!kind && !slashes && address === text)) return local("file", text, text);
  if (!kind) {
    throw new KirkeError("usage", `${scheme}: is not a kind of location`, {
      hint: suggest(scheme, Object.keys(schemes)),
    });
  }
  if (kind === "file" || kind === "sqlite" || kind === "duckdb") {
    // `file://data.json` is a relative path here, not a host.
    const path = address.slice(prefix.length).replace(/^\/(?=[a-z]:\/)/i, "");
    return local(kind, kind === "file" ? decoded(path) : path, text);
  }
  return { kind, address, ...withoutCredentials(address) };
}
