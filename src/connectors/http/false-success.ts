import { KirkeError } from "../../common/error.ts";
import type { ReadRequest } from "../connector.ts";
import { partOf } from "./body.ts";
import { faultIn, signOfMore } from "./envelope.ts";
import type { Reply } from "./exchange.ts";
import { excerptOf, LOGIN_HINT, labelOf, type Request, statusError } from "./request.ts";

const LOGIN_PATH = /\/(log[-_]?[io]n|sign[-_]?in|sso|auth|authorize|authenticate)(\.(php|aspx?|html?|jsp))?\/?$/i;
const LOGIN_FORM = /type=["']?password|<(title|h1|h2|button)[^>]*>[^<]*\b(log|sign)[- ]?[io]n\b/i;

const startOf = ({ body }: Reply, bytes: number): string => partOf(body, 0, bytes).toString();

/** Servers call any text HTML, so it must also look the part. */
export const isWebPage = (reply: Reply): boolean =>
  reply.headers["content-type"]?.includes("html") === true && /^\s*<[!a-z?]/i.test(startOf(reply, 1000));

export const leadsToLogin = (from: URL, to: URL): boolean =>
  LOGIN_PATH.test(to.pathname) && !LOGIN_PATH.test(from.pathname);

export const isLoginPage = (reply: Reply): boolean =>
  reply.status === 200 && isWebPage(reply) && LOGIN_FORM.test(startOf(reply, 200_000));

export function loginError({ method, url }: Request, page: URL): KirkeError {
  const how = page.href === url.href ? "answered with" : `redirected to ${labelOf(page)},`;
  return new KirkeError("io", `${method} ${labelOf(url)} failed: it was ${how} a login page`, { hint: LOGIN_HINT });
}

function faultError(method: string, { status, url }: Reply, fault: string, hint?: string): KirkeError {
  const message = `${method} ${labelOf(url)} failed: its ${status} reply reports an error: ${excerptOf(fault)}`;
  return new KirkeError("io", message, { hint });
}

/** Throws if the reply to a read has the status of a success, but is not the data. */
export function checkReadReply({ method }: Request, reply: Reply, { rows, format }: ReadRequest): void {
  if (reply.status === 202) {
    throw statusError(method, reply, "The server has not made the data yet. Read it once the server has finished.");
  }
  const fault = format === "text" ? undefined : faultIn(reply.body, [rows?.split(".")[0] ?? ""], rows === undefined);
  if (fault) throw faultError(method, reply, fault, 'If this reply is wanted as it is, set format: "text".');
}

/** Throws if the last of a read's `pages` shows that the server has more. */
export function checkLastPage({ method }: Request, reply: Reply, pages: number, options: ReadRequest): void {
  const { paging, rows, headers = {} } = options;
  const { status, url, body } = reply;
  const range = reply.headers["content-range"];
  const hint = "Set paging to read the rest, or paging: false to read this part alone.";
  const isBytes = range?.startsWith("bytes");
  if (Object.keys(headers).some((name) => /^range$/i.test(name)) || (paging === false && !isBytes)) return;
  const [, first, last, total] = /(\d+)-(\d+)\/(\d+)/.exec(range ?? "")?.map(Number) ?? [];
  const isPart = total === undefined ? status === 206 && pages === 1 : last! + 1 < total || (isBytes && first! > 0);
  // A paging function or a `more` flag has had the last word.
  const isDecided = typeof paging === "function" || (typeof paging === "object" && (pages > 1 || "more" in paging));
  if (isPart && (isBytes || !isDecided)) {
    const said = `${status}${range ? `, Content-Range: ${range}` : " Partial Content"}`;
    throw new KirkeError("io", `${method} ${labelOf(url)} gave only a part of the data (${said})`, {
      hint: isBytes ? undefined : hint,
    });
  }
  const sign = pages === 1 && rows !== undefined && !isDecided ? signOfMore(body, rows) : undefined;
  if (sign)
    throw new KirkeError("io", `${method} ${labelOf(url)} gave one page, and its ${sign} says that there are more`, {
      hint,
    });
}

/** The error for a reply to a write that did not take it. `columns` may come back in the reply, and are no verdict. */
export function writeError(method: string, reply: Reply, columns: readonly string[] = []): KirkeError | undefined {
  if (reply.status >= 400) return statusError(method, reply);
  const fault = faultIn(reply.body, columns, false);
  if (fault) return faultError(method, reply, fault);
  // A 207 gives a status for each row.
  const someFailed =
    reply.status === 207 && /status\w*"?\s*[:>]\s*"?(HTTP\S+ )?[45]\d\d/i.test(startOf(reply, 2 ** 22));
  return someFailed ? statusError(method, reply) : undefined;
}
