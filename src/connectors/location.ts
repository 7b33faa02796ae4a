import { resolve } from "node:path";
import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import { findFormat } from "../formats/catalog.ts";
import { decoded, redactPairs, redactUrl, secretsIn } from "../graph/credentials.ts";
import { unsupported } from "./location-settings.ts";
import { isReadOnly } from "./sql/engines/file-settings.ts";

export type LocationKind = "file" | "sqlite" | "duckdb" | "postgres" | "mysql" | "http" | "s3" | "kafka";

export interface Location {
  kind: LocationKind;
  /** An absolute path or glob, `-`, a URL without any `jdbc:` prefix, or libpq's keywords. It may hold credentials. */
  address: string;
  /** For people and for state: as it was given, less its credentials. */
  label: string;
  /** The credentials that `address` holds, as written and as decoded. */
  secrets: string[];
  /** The settings of a database file forbid a write. */
  readOnly?: boolean;
}

const schemes: Record<string, LocationKind> = {
  file: "file",
  sqlite: "sqlite",
  sqlite3: "sqlite",
  duckdb: "duckdb",
  postgres: "postgres",
  postgresql: "postgres",
  postgis: "postgres",
  mysql: "mysql",
  mysql2: "mysql",
  mariadb: "mysql",
  http: "http",
  https: "http",
  s3: "s3",
  kafka: "kafka",
};

export const isDatabase = ({ kind }: Location): boolean => ["sqlite", "duckdb", "postgres", "mysql"].includes(kind);
export const isLocal = ({ kind }: Location): boolean => ["file", "sqlite", "duckdb"].includes(kind);

const databaseFile = /\.(sqlite3?|db|duckdb)(?=$|\?[^/]*=)/i;
const isFileName = (text: string): boolean => databaseFile.test(text) || findFormat({ label: text }) !== undefined;

/** Whether text is libpq's `host=db dbname=shop`, and not a path such as `host=web1/log.csv` or `user=7.json`. */
export function isKeywordForm(text: string): boolean {
  const [, name, value = ""] = /^\s*([a-z_]+)\s*=\s*(\S*)/.exec(text) ?? [];
  if (!name || (/;\s*\w[\w ]*=/.test(value) && name !== "password")) return false;
  const keyword = /(?:^|\s)(?:host|hostaddr|port|dbname|user|password|service|sslmode)\s*=/;
  if (/\s[a-z_]+\s*=/.test(text.trim())) return keyword.test(text);
  return keyword.test(text) && !/^[^/].*\/|\*/.test(value) && !isFileName(value);
}

function local(given: LocationKind, text: string, label: string): Location {
  const extension = databaseFile.exec(text)?.[1]?.toLowerCase();
  const kind = given === "file" && extension ? (extension === "duckdb" ? "duckdb" : "sqlite") : given;
  if (kind !== "sqlite" && kind !== "duckdb")
    return { kind, address: text === "-" ? text : resolve(text), label, secrets: [] };
  const [path = "", query] = text.replace(/^file:/i, "").split(/\?(?=[^/]*=)(.*)/s);
  if (/^\/?:memory:/.test(path)) {
    throw new KirkeError("usage", "a database in memory would not outlast its task", { hint: "Name a file." });
  }
  const readOnly = query !== undefined && isReadOnly(kind, query);
  return { kind, address: resolve(path), label, secrets: [], ...(readOnly && { readOnly }) };
}

/** Text that holds a password is refused rather than taken for a path, which would be shown and might be made. */
function path(text: string): Location {
  const login = /^[^\s/\\:@]{2,}:[^\s\\]+@/.test(text) && !isFileName(text);
  if (/^\.{0,2}\//.test(text) || (!login && secretsIn(text).length === 0)) return local("file", text, text);
  throw new KirkeError("usage", "a location seems to hold a password, but is not a URL", {
    hint: "Write scheme://user:password@host:port/database and nothing around it. If it is a file, start it with ./",
  });
}

const s3Setting =
  /\?(?:.*&)?((?:aws_)?(?:region|endpoint|profile|access_?key|secret|anon|version_?id|scheme|x-amz-)[\w-]*)=/i;

export function parseLocation(given: unknown): Location {
  const text = given instanceof URL ? given.href : given;
  if (typeof text !== "string" || text === "" || text.includes("\0")) {
    throw new KirkeError("usage", `a location is a path or a URL, but this is ${text === "" ? "empty" : typeof text}`);
  }
  if (isKeywordForm(text)) return { kind: "postgres", address: text, ...redactPairs(text) };
  const address = text.replace(/^jdbc:/i, "");
  const [prefix, name = "", slashes] = /^([a-z][a-z\d+]+):(\/\/)?/i.exec(address) ?? [];
  // SQLAlchemy names its driver behind a `+`.
  const scheme = name.toLowerCase().replace(/(?<=sql|postgres|mariadb|sqlite)\+.*/, "");
  const kind = Object.hasOwn(schemes, scheme) ? schemes[scheme] : undefined;
  if (!prefix || (!kind && !slashes && address === text)) return path(text);
  if (!kind) {
    throw new KirkeError("usage", `${scheme}: is not a kind of location`, {
      hint: suggest(scheme, Object.keys(schemes)),
    });
  }
  if (kind === "file" || kind === "sqlite" || kind === "duckdb") {
    // `file://data.json` is a relative path here, not a host, and so is SQLAlchemy's `sqlite:///./app.db`.
    const rest = address.slice(prefix.length).replace(/^\/(?=[a-z]:\/|\.\/)/i, "");
    return local(kind, kind === "file" ? decoded(rest) : rest, text);
  }
  const setting = kind === "s3" && s3Setting.exec(address)?.[1];
  if (setting) {
    throw unsupported(setting, "S3", "Write s3://bucket/key, and set AWS_REGION, AWS_ENDPOINT_URL or AWS_PROFILE.");
  }
  return { kind, address, ...redactUrl(address) };
}
