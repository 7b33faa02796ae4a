import { isPlainObject } from "../../graph/nested-tasks.ts";
import { type Body, bytesOf, partOf } from "./body.ts";

/** The JSON object in which an API wraps its rows or its answer. */
type Envelope = Record<string, unknown>;

/** What stands beside the rows of a long body lies within this many bytes of its start or end. */
const EDGE_BYTES = 65_536;

const FAULT_KEY = /"(errors?|ok|success|status|incomplete_results|timed_out)"\s*:/i;
const MORE_KEY =
  /^(has_?(more|next(_?page)?)|next(_?(cursor|page|link|url|token|page_?(token|url)|records_?url))?|@odata\.nextLink)$/i;
/** The keys of an object that is a verdict and no record. */
const VERDICT_KEY =
  /^(errors?(_?\w+)?|ok|success|status(_?code)?|code|messages?|msg|reason|details?|extensions|meta|data|results?|items|jsonrpc|(request|trace)_?id)$/i;

/** What lies at a dotted path. A number is a place in a list, from the end if it is negative. */
export function valueAt(value: unknown, path: string): unknown {
  if (value === null || typeof value !== "object") return undefined;
  const member = (key: string): unknown => {
    if (Array.isArray(value)) return /^-?\d+$/.test(key) ? value.at(Number(key)) : undefined;
    return Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined;
  };
  // A key may hold dots itself, as `@odata.nextLink` does.
  const dot = path.indexOf(".");
  const whole = member(path);
  return whole !== undefined || dot < 0 ? whole : valueAt(member(path.slice(0, dot)), path.slice(dot + 1));
}

/** The body as a JSON object, if it is one in whose text `key` is found. Any other is not parsed. */
function envelopeIn(body: Body, key: RegExp): Envelope | undefined {
  const head = partOf(body, 0, EDGE_BYTES);
  if (!/^\s*\{/.test(head.toString("utf8", 0, 100))) return undefined;
  const edges = head.length < EDGE_BYTES ? [head] : [head, partOf(body, -EDGE_BYTES, EDGE_BYTES)];
  if (!edges.some((edge) => key.test(edge.toString("latin1")))) return undefined;
  try {
    return JSON.parse(bytesOf(body).toString().trim());
  } catch {
    // It is JSON Lines, or the format's reader will say what is wrong with it.
    return undefined;
  }
}

const isFilled = (value: unknown): boolean =>
  typeof value === "object" && value !== null ? Object.values(value).some(isFilled) : Boolean(value);

function wordsOf(fault: unknown): string {
  if (Array.isArray(fault)) return fault.slice(0, 5).map(wordsOf).join("; ");
  if (isPlainObject(fault) && typeof fault.message === "string") return fault.message;
  return typeof fault === "string" ? fault : JSON.stringify(fault);
}

/**
 * What the server says is wrong, in a reply whose status is a success. `dataKeys` are the user's own. An object that
 * `mayBeRow` can have a column such as `error`, so it counts only if it has nothing that a verdict would not.
 */
export function faultIn(body: Body, dataKeys: readonly string[], mayBeRow: boolean): string | undefined {
  const envelope = envelopeIn(body, FAULT_KEY);
  if (!envelope || (mayBeRow && !Object.keys(envelope).every((key) => VERDICT_KEY.test(key)))) return undefined;
  const entries = Object.entries(envelope).filter(([key]) => !dataKeys.includes(key));
  const fields = Object.fromEntries(entries.map(([key, value]) => [key.toLowerCase(), value]));
  const { errors, error, ok, success, status, message, incomplete_results, timed_out } = fields;
  // A number is a count among a report's figures.
  const fault = [errors, error].find((value) => typeof value !== "number" && isFilled(value));
  if (fault !== undefined && fault !== true) return wordsOf(fault);
  const failed = fault === true || ok === false || success === false || status === "error" || status === "fail";
  if (failed) return wordsOf(message ?? envelope);
  return incomplete_results === true || timed_out === true ? "its results are incomplete" : undefined;
}

const PAGES_KEY = /^(total_?pages|(last|num|nb)_?pages?|page_?count)$/i;
const COUNT_KEY = /^total_?(count|results|items|records|entries|elements|rows|hits)$/i;
const PAGE_KEY = /^((current_?)?page|per_?page|page_?size|limit|offset|skip|start_?at|max_?results)$/i;

/** The path of a field beside the rows, such as `has_more` or `total_pages`, which says that there is another page. */
export function signOfMore(body: Body, rows: string): string | undefined {
  const envelope = envelopeIn(body, /"(has_?(more|next)|next|@odata\.next|total|\w*pages?|page_?count)\w*"\s*:/i);
  const list = valueAt(envelope, rows);
  const count = Array.isArray(list) ? list.length : Number.POSITIVE_INFINITY;
  const search = (value: unknown, path: string): string[] => {
    const entries = Object.entries(isPlainObject(value) && path !== `${rows}.` ? value : {});
    // A bare `total` may be an amount of money, unless it stands among the figures of a page.
    const counts = (key: string): boolean =>
      COUNT_KEY.test(key) || (/^total$/i.test(key) && entries.some(([other]) => PAGE_KEY.test(other)));
    return entries.flatMap(([key, member]) => {
      if (MORE_KEY.test(key)) return isFilled(member) && member !== "0" ? [path + key] : [];
      if (PAGES_KEY.test(key) || counts(key)) return Number(member) > (counts(key) ? count : 1) ? [path + key] : [];
      // The records beside the rows may have lists and pages of their own.
      const isAboutRows = `${rows}.`.startsWith(`${path}${key}.`) || /meta|pag|links|info|cursor/i.test(key);
      return isAboutRows ? search(member, `${path}${key}.`) : [];
    });
  };
  return search(envelope, "")[0];
}
