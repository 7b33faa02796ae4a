import { resolve } from "node:path";
import { KirkeError } from "../common/error.ts";
import { suggest } from "../common/suggest.ts";
import { findFormat } from "../formats/catalog.ts";
import { decoded, redactPairs, redactUrl, secretsIn } from "../graph/credentials.ts";
import type { Descriptor } from "./descriptor.ts";
import { file } from "./file/descriptor.ts";
import type { Location } from "./location.ts";
import { descriptorFor, descriptors } from "./registry.ts";

function byExtension(path: string): Descriptor | undefined {
  const endings = Array.from(path.matchAll(/\.(\w+)(?=$|\?[^/]*=)/g), (match) => match[1]!.toLowerCase());
  return endings.flatMap((ending) => descriptors.filter(({ extensions }) => extensions?.includes(ending)))[0];
}

const isFileName = (text: string): boolean => (byExtension(text) ?? findFormat({ label: text })) !== undefined;

/** The connector of a connection string such as `host=db dbname=shop`, but of no path such as `host=web1/log.csv`. */
export function byKeywords(text: string): Descriptor | undefined {
  const [, name, value = ""] = /^\s*([a-z_]+)\s*=\s*(\S*)/.exec(text) ?? [];
  if (!name || (/;\s*\w[\w ]*=/.test(value) && name !== "password")) return undefined;
  const names = Array.from(text.matchAll(/(?:^|\s)([a-z_]+)\s*=/g), (match) => match[1]!);
  if (names.length === 1 && (/^[^/].*\/|\*/.test(value) || isFileName(value))) return undefined;
  return descriptors.find(({ keywords }) => keywords?.some((keyword) => names.includes(keyword)));
}

function at(descriptor: Descriptor, place: Pick<Location, "address" | "label" | "secrets">, query?: string): Location {
  const settings = query === undefined ? undefined : descriptor.checkSettings?.(query);
  return { kind: descriptor.kind, descriptor, ...place, ...settings };
}

function local(given: Descriptor, text: string, label: string): Location {
  const descriptor = given === file ? (byExtension(text) ?? file) : given;
  if (descriptor === file) return at(file, { address: text === "-" ? text : resolve(text), label, secrets: [] });
  const [path = "", query] = text.replace(/^file:/i, "").split(/\?(?=[^/]*=)(.*)/s);
  if (/^\/?:memory:/.test(path)) {
    throw new KirkeError("usage", "a database in memory would not outlast its task", { hint: "Name a file." });
  }
  return at(descriptor, { address: resolve(path), label, secrets: [] }, query);
}

/** Text that holds a password is refused rather than taken for a path, which would be shown and might be made. */
function path(text: string): Location {
  const login = /^[^\s/\\:@]{2,}:[^\s\\]+@/.test(text) && !isFileName(text);
  if (/^\.{0,2}\//.test(text) || (!login && secretsIn(text).length === 0)) return local(file, text, text);
  throw new KirkeError("usage", "a location seems to hold a password, but is not a URL", {
    hint: "Write scheme://user:password@host:port/database and nothing around it. If it is a file, start it with ./",
  });
}

export function parseLocation(given: unknown): Location {
  const text = given instanceof URL ? given.href : given;
  if (typeof text !== "string" || text === "" || text.includes("\0")) {
    throw new KirkeError("usage", `a location is a path or a URL, but this is ${text === "" ? "empty" : typeof text}`);
  }
  const named = byKeywords(text);
  if (named) return at(named, { address: text, ...redactPairs(text) });
  const address = text.replace(/^jdbc:/i, "");
  const [prefix, name = "", slashes] = /^([a-z][a-z\d+]+):(\/\/)?/i.exec(address) ?? [];
  const scheme = name.toLowerCase();
  // SQLAlchemy names a database's driver behind a `+`.
  const engine = descriptorFor(scheme.split("+")[0]!);
  const descriptor = engine?.capabilities.holds === "tables" ? engine : descriptorFor(scheme);
  if (!prefix || (!descriptor && !slashes && address === text)) return path(text);
  if (!descriptor) {
    const known = descriptors.flatMap(({ schemes }) => schemes);
    throw new KirkeError("usage", `${scheme}: is not a kind of location`, { hint: suggest(scheme, known) });
  }
  if (!descriptor.capabilities.local)
    return at(descriptor, { address, ...redactUrl(address) }, address.split(/\?(.*)/s)[1]);
  // `file://data.json` is a relative path here, not a host, and so is the `///./app.db` of SQLAlchemy.
  const rest = address.slice(prefix.length).replace(/^\/(?=[a-z]:\/|\.\/)/i, "");
  return local(descriptor, descriptor === file ? decoded(rest) : rest, text);
}
