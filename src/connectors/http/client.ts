import { KirkeError, messageOf } from "../../common/error.ts";
import { backoff, retry } from "../../common/retry.ts";
import { parseDuration } from "../../common/units.ts";
import type { TaskOptions } from "../../graph/task-options.ts";
import type { ConnectorContext } from "../connector.ts";
import type { Location } from "../location.ts";
import type { AccessOptions } from "../service/credentials.ts";
import { exchange, type Reply } from "./exchange.ts";
import { isLoginPage, isWebPage, leadsToLogin, loginError } from "./false-success.ts";
import {
  isIdempotent,
  LOGIN_HINT,
  labelOf,
  type OriginAccess,
  type Request,
  resolveAccess,
  statusError,
} from "./request.ts";

const RETRIES = 4;
/** Being told to slow down is no fault, so it is allowed more often. */
const RATE_LIMIT_RETRIES = 10;
const FIRST_DELAY = 250;
const LONGEST_BACKOFF = 30_000;
const LONGEST_RETRY_AFTER = 3_600_000;
const MOST_REDIRECTS = 20;

const passingStatuses = [408, 425, 429, 500, 502, 503, 504];
const neverSent = ["ECONNREFUSED", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH"];
const lostMidway = ["ECONNRESET", "EPIPE", "ETIMEDOUT"];

export const isSuccess = ({ status }: Reply): boolean => status >= 200 && status < 300;

/** The milliseconds that `Retry-After` asks for, as seconds or as a date on the server's clock. */
function retryAfter({ "retry-after": after, date }: Reply["headers"]): number | undefined {
  if (!after) return undefined;
  const wait = /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - (Date.parse(date!) || Date.now());
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

function networkError({ method, url }: Request, cause: NodeJS.ErrnoException, hint?: string): KirkeError {
  const known: Record<string, string> = {
    ECONNREFUSED: "the connection was refused",
    ENOTFOUND: `there is no host ${url.hostname}`,
    EPROTO: "the server does not speak TLS here",
  };
  const why = known[cause.code ?? ""] ?? messageOf(cause);
  return new KirkeError("io", `${method} ${labelOf(url)} failed: ${why}`, {
    hint: /certificate/.test(why) ? "Give a private authority as tls: { ca }." : hint,
    cause,
  });
}

/** A URL that a server named. A user and password in it are the server's invention, and are dropped. */
export function linkedUrl(link: string | URL, base: URL): URL {
  const url = URL.parse(String(link), base.href);
  if (!url) throw new KirkeError("io", `${labelOf(base)} pointed to something that is not a URL`);
  [url.username, url.password] = ["", ""];
  return url;
}

/** Requests for one location, with its credentials, rate, timeout, redirects and retries. */
export class Client {
  /** The location's URL, with `searchParams` and without user or password. */
  readonly url: URL;
  readonly access: OriginAccess;
  readonly #io: ConnectorContext;
  readonly #use: "read" | "write";
  readonly #timeout: number | undefined;
  /** Set by the user, who thereby allows any request to be repeated. */
  readonly #retries: number | undefined;
  readonly #delay: number;
  /** The requests made, less those that surely had no effect. */
  #unrefused = 0;

  constructor(
    location: Pick<Location, "address" | "label">,
    use: "read" | "write",
    options: AccessOptions & TaskOptions,
    io: ConnectorContext,
  ) {
    const { retries, timeout } = options;
    [this.url, this.access] = resolveAccess(location, options, io);
    const { times, delay = FIRST_DELAY } = typeof retries === "object" ? retries : { times: retries };
    this.#io = io;
    this.#use = use;
    this.#retries = times;
    this.#delay = parseDuration(delay, "retries.delay");
    this.#timeout = timeout === undefined ? undefined : parseDuration(timeout, "timeout");
  }

  /** Whether a server may have acted on any request so far. */
  get touched(): boolean {
    return this.#unrefused > 0;
  }

  /** The reply to a request, which was a success unless `tolerated` took it. */
  async send(first: Request, tolerated?: (status: number) => boolean): Promise<Reply> {
    let request = first;
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      if (request.payload && request.url.origin !== this.access.origin) {
        throw new KirkeError("io", `${labelOf(first.url)} pointed to another origin, which is not sent a body`, {
          hint: `If ${request.url.origin} is to be trusted, use it as the location.`,
        });
      }
      const reply = await this.#withRetries(request);
      const { status, headers, url } = reply;
      if (tolerated?.(status)) return reply;
      if (isSuccess(reply)) return this.#unlessLogin(first, reply);
      if (!headers.location || ![301, 302, 303, 307, 308].includes(status)) {
        const unrepeated = passingStatuses.includes(status) && status !== 429;
        throw statusError(request.method, reply, unrepeated ? this.#unrepeatedHint(request) : undefined);
      }
      const next = linkedUrl(headers.location, url);
      if (this.#use === "write" && leadsToLogin(first.url, next)) throw this.#loginError(first, next);
      if (this.#use === "write" && status === 303) return this.#seeOther(first, reply, next);
      if (status >= 307 || request.method === "GET" || request.method === "HEAD") request = { ...request, url: next };
      else if (status === 303) request = { method: "GET", url: next };
      else throw statusError(request.method, reply, `A redirect would drop the body. It points to ${labelOf(next)}.`);
    }
    throw new KirkeError("io", `${first.method} ${labelOf(first.url)} failed: it redirects without end`);
  }

  #loginError(request: Request, page: URL): KirkeError {
    this.#unrefused--;
    return loginError(request, page);
  }

  /** A server that wants a login often says so with a page, and a status of success. */
  #unlessLogin(first: Request, reply: Reply): Reply {
    const [writes, redirected] = [this.#use === "write", reply.url.href !== first.url.href];
    if (leadsToLogin(first.url, reply.url) || ((writes || redirected) && isLoginPage(reply)))
      throw this.#loginError(first, reply.url);
    if (!writes || !redirected || reply.status !== 200 || !isWebPage(reply)) return reply;
    const message = `${first.method} ${labelOf(first.url)} was redirected to the web page ${labelOf(reply.url)}, so it may not have been written`;
    throw new KirkeError("io", message, { hint: `The page may ask for a login. ${LOGIN_HINT}` });
  }

  /** To a write, 303 says either that it is done and where its result is, or where to log in. Only that page can tell. */
  async #seeOther(first: Request, reply: Reply, location: URL): Promise<Reply> {
    let [url, page]: [URL, Reply?] = [location];
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      await this.#io.throttle();
      // The write stands if its result cannot be fetched.
      page = await exchange({ method: "GET", url }, this.access, this.#timeout, this.#io).catch(() => undefined);
      if (!page?.headers.location || isSuccess(page)) break;
      url = linkedUrl(page.headers.location, url);
    }
    if (page?.status === 401 || leadsToLogin(first.url, url)) throw this.#loginError(first, url);
    if (page) this.#unlessLogin(first, page);
    return reply;
  }

  #mayRepeat({ method }: Request): boolean {
    return isIdempotent(method) || this.#retries !== undefined;
  }

  #unrepeatedHint(request: Request): string | undefined {
    if (this.#mayRepeat(request)) return undefined;
    return `The server may have acted on this ${request.method}, so it was not repeated. Set retries to allow that.`;
  }

  #withRetries(request: Request): Promise<Reply> {
    const io = this.#io;
    const once = async (): Promise<Reply> => {
      await io.throttle();
      this.#unrefused++;
      return exchange(request, this.access, this.#timeout, io);
    };
    const afterResult = (reply: Reply, attempt: number): number | undefined => {
      if (reply.status >= 400 && reply.status < 500) this.#unrefused--;
      const limited = reply.status === 429 || (reply.status === 403 && "retry-after" in reply.headers);
      const passing = limited || (passingStatuses.includes(reply.status) && this.#mayRepeat(request));
      if (!passing || attempt > (this.#retries ?? (limited ? RATE_LIMIT_RETRIES : RETRIES))) return undefined;
      const asked = retryAfter(reply.headers) ?? 0;
      const minutes = Math.ceil(asked / 60_000);
      if (asked > LONGEST_RETRY_AFTER) throw statusError(request.method, reply, `Try again in ${minutes} minutes.`);
      if (asked >= 30_000) io.notice(`${request.url.host} asked for a pause of ${Math.round(asked / 1000)}s`);
      return asked || backoff(attempt, this.#delay, LONGEST_BACKOFF);
    };
    const afterError = (error: unknown, attempt: number): number | undefined => {
      if (error instanceof KirkeError) return undefined;
      const cause = error as NodeJS.ErrnoException;
      const inDoubt = lostMidway.includes(cause.code!);
      if (neverSent.includes(cause.code!) || /^ENOTFOUND$|CERT/.test(cause.code!)) this.#unrefused--;
      const passing = neverSent.includes(cause.code!) || (inDoubt && this.#mayRepeat(request));
      if (passing && attempt <= (this.#retries ?? RETRIES)) return backoff(attempt, this.#delay, LONGEST_BACKOFF);
      throw networkError(request, cause, inDoubt ? this.#unrepeatedHint(request) : undefined);
    };
    return retry(once, { signal: io.signal, afterResult, afterError });
  }
}
