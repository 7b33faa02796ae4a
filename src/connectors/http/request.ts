import { STATUS_CODES, validateHeaderName, validateHeaderValue } from "node:http";
import { KirkeError } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { redactUrl } from "../../graph/credentials.ts";
import type { SearchParams } from "../../graph/service-options.ts";
import type { ConnectorContext } from "../connector.ts";
import type { Location } from "../location.ts";
import { type AccessOptions, credentialsOf, tlsSettings } from "../service/credentials.ts";
import type { Reply } from "./exchange.ts";

export type RequestPayload = { type: string } & ({ bytes: Uint8Array } | { path: string; size: number });

export interface Request {
  method: string;
  url: URL;
  payload?: RequestPayload;
}

/** What is for one origin's eyes only. */
export interface OriginAccess {
  origin: string;
  headers: Record<string, string>;
  tls: ReturnType<typeof tlsSettings>;
  /** The passwords and tokens among all that and in the URL. */
  secrets: string[];
}

const secretName = /auth(?!or\b)|token|secret|pass|cookie|session|signature|credential|(?<!idempotency.)key/i;
export const isSecretHeader = (name: string): boolean => secretName.test(name);

/** Whether two of these requests do what one does. */
export const isIdempotent = (method: string): boolean => ["GET", "HEAD", "PUT", "DELETE", "QUERY"].includes(method);

/** A URL for people: without credentials. */
export const labelOf = (url: URL): string => redactUrl(url.href).label;

export const LOGIN_HINT = "Check bearer, username and password, or headers.";

/** The start of what a server said, on one line. */
export function excerptOf(text: string): string {
  const said = text.slice(0, 4096).replace(/[\s\p{Cc}]+/gu, " ");
  // The cut falls between words, so that it leaves no half of a token, which masking would miss.
  return (said.length > 300 ? `${said.slice(0, 300).replace(/[^ "]*$/, "")}…` : said).trim();
}

/** The error for a reply that is not a success, with the start of what the server said. */
export function statusError(method: string, { status, url, headers, body }: Reply, hint?: string): KirkeError {
  const readable = Buffer.isBuffer(body) && !/html|image|octet/.test(headers["content-type"] ?? "");
  const excerpt = readable ? excerptOf(body.toString("utf8", 0, 4096)) : "";
  const reason = `${status} ${STATUS_CODES[status] ?? ""}`.trim();
  return new KirkeError("io", `${method} ${labelOf(url)} failed: ${reason}${excerpt && `: ${excerpt}`}`, {
    hint: status === 401 || status === 403 ? LOGIN_HINT : hint,
  });
}

/** The URL with these parameters set. The others keep their spelling, which a signature may cover. */
export function withParams(base: URL, params: SearchParams = {}): URL {
  const url = new URL(base);
  const added = Object.entries(params).filter(([, value]) => value !== undefined && value !== null);
  if (added.length === 0) return url;
  const isKept = (pair: string): boolean => pair !== "" && !added.some(([name]) => new URLSearchParams(pair).has(name));
  const pairs = added.map((pair) => pair.map((part) => encodeURIComponent(String(part))).join("="));
  url.search = [...url.search.slice(1).split("&").filter(isKept), ...pairs].join("&");
  return url;
}

export function payloadOf(body: unknown): RequestPayload | undefined {
  if (body === undefined) return undefined;
  if (body instanceof Uint8Array) return { type: "application/octet-stream", bytes: body };
  if (body instanceof URLSearchParams)
    return { type: "application/x-www-form-urlencoded", bytes: Buffer.from(`${body}`) };
  if (typeof body === "string") return { type: "text/plain; charset=utf-8", bytes: Buffer.from(body) };
  return { type: "application/json", bytes: Buffer.from(stringifyJson(body)) };
}

export function methodOf({ method }: AccessOptions, otherwise: string): string {
  if (method === undefined || /^[a-z]+$/i.test(method)) return method?.toUpperCase() ?? otherwise;
  throw new KirkeError("usage", `${JSON.stringify(method)} is not an HTTP method`);
}

function checkedHeader(name: string, value: unknown): [string, string] {
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value as string);
    return [name.toLowerCase(), String(value)];
  } catch {
    const why = value === undefined ? "it has no value" : "it holds a line break or a character that HTTP forbids";
    throw new KirkeError("usage", `the header ${JSON.stringify(name)} cannot be sent: ${why}`);
  }
}

/** Parts a location into a URL with no user or password, and what gives access to it. */
export function resolveAccess(
  { address, label }: Pick<Location, "address" | "label">,
  options: AccessOptions,
  io: ConnectorContext,
): [URL, OriginAccess] {
  const given = URL.parse(address);
  if (!given) throw new KirkeError("usage", `${label} is not a valid URL`);
  if (options.tls && given.protocol === "http:") {
    throw new KirkeError("usage", `tls has no use for ${label}, which is not encrypted`, { hint: "Write https://." });
  }
  const url = withParams(given, options.searchParams);
  const credentials = credentialsOf(options, url);
  [url.username, url.password] = ["", ""];
  const headers = Object.entries(options.headers ?? {}).map(([name, value]) => checkedHeader(name, value));
  const tls = tlsSettings(options.tls);
  const { secrets } = redactUrl(url.href);
  if (credentials && "bearer" in credentials) {
    headers.push(checkedHeader("authorization", `Bearer ${credentials.bearer}`));
  } else if (credentials) {
    const { username, password } = credentials;
    headers.push(["authorization", `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`]);
    // Some APIs take their key as the user, with no password.
    secrets.push(password || username);
  }
  for (const [name, value] of headers) if (isSecretHeader(name)) secrets.push(value.replace(/^[a-z]+ /i, ""));
  const access = { origin: url.origin, headers: Object.fromEntries(headers), tls, secrets: secrets.filter(Boolean) };
  for (const secret of access.secrets) io.conceal(secret);
  return [url, access];
}
