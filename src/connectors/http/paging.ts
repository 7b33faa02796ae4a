import { KirkeError } from "../../common/error.ts";
import { isWhole } from "../../formats/catalog.ts";
import type { NextPage, Paging } from "../../graph/service-options.ts";
import type { ConnectorContext } from "../connector.ts";
import { fingerprint } from "../service/fingerprint.ts";
import { linkedUrl } from "./client.ts";
import { valueAt } from "./envelope.ts";
import { nextLink } from "./link-header.ts";
import type { FetchedPage } from "./page.ts";
import { labelOf, payloadOf, type Request, withParams } from "./request.ts";

/** A filtered feed can have empty pages in its middle, and a live one names a next page for ever. */
const MOST_EMPTY_PAGES = 25;

type Style = Partial<Record<"next" | "cursor" | "param" | "page" | "offset" | "more", string> & { start: number }>;

const shapes = [/^next$/, /^cursor,param$/, /^(offset|page)(,start)?$/];

export function checkPaging(paging: Paging | undefined): void {
  if (paging === undefined || paging === false || typeof paging === "function") return;
  const { more, start = 0, ...names } = paging as Style;
  const keys = Object.keys(Object(paging)).filter((key) => key !== "more");
  const texts = [more ?? "more", ...Object.values(names)].every((name) => typeof name === "string" && name !== "");
  if (texts && Number.isInteger(start) && shapes.some((shape) => shape.test(keys.toSorted().join()))) return;
  throw new KirkeError("usage", `paging is not understood: ${JSON.stringify(paging)}`, {
    hint: 'Write { next: "links.next" }, { cursor: "meta.cursor", param: "cursor" }, { page: "page" }, { offset: "offset" }, a function or false.',
  });
}

const isAbsent = (value: unknown): boolean => value === undefined || value === null || value === "" || value === false;
const identity = ({ url, payload }: Request): string =>
  fingerprint(url.href, payload && "bytes" in payload ? payload.bytes : "");

/** Walks an API's pages, and decides where they end. */
export class Pager {
  /** The request for the page that is due, or undefined after the last. */
  request: Request | undefined;
  readonly #first: Request;
  readonly #paging: Paging | undefined;
  readonly #style: Style;
  readonly #io: ConnectorContext;
  readonly #asked = new Set<string>();
  /** The parameter that counts pages or rows, and its value in `request`. */
  readonly #counter: { name: string; value: number } | undefined;
  #number = 0;
  #emptyPages = 0;
  #previous: FetchedPage | undefined;

  constructor(first: Request, paging: Paging | undefined, io: ConnectorContext) {
    this.#first = first;
    this.#paging = paging;
    this.#io = io;
    this.#style = typeof paging === "object" ? paging : {};
    const { page, offset, start } = this.#style;
    const name = page ?? offset;
    if (name) this.#counter = { name, value: start ?? Number(first.url.searchParams.get(name) ?? (page ? 1 : 0)) };
    this.request = this.#counter ? this.#counted() : first;
  }

  /** Whether a status only says that the pages have run out, as some servers' 404 does to a page number. */
  endsWith(status: number): boolean {
    return status === 404 && this.#number > 0 && this.#style.page !== undefined && this.#style.more === undefined;
  }

  #counted(): Request {
    const { name, value } = this.#counter!;
    return { ...this.#first, url: withParams(this.#first.url, { [name]: value }) };
  }

  #fault(why: string, hint?: string): KirkeError {
    return new KirkeError("io", `cannot page through ${labelOf(this.#first.url)}: ${why}`, { hint });
  }

  #requestFor(next: NextPage, { reply }: FetchedPage): Request | undefined {
    if (!next) return undefined;
    if (typeof next === "string" || next instanceof URL) return { ...this.#first, url: linkedUrl(next, reply.url) };
    if (next.searchParams === undefined && next.body === undefined) {
      throw new KirkeError("usage", "the paging function must return a URL, { searchParams }, { body } or nothing");
    }
    const url = withParams(this.#first.url, next.searchParams);
    return { ...this.#first, url, payload: payloadOf(next.body) ?? this.#first.payload };
  }

  async #following(page: FetchedPage): Promise<Request | undefined> {
    const { next, cursor, param, offset, more } = this.#style;
    const { url, headers } = page.reply;
    if (this.#paging === false) return undefined;
    if (!this.#paging) return isWhole(page.format) ? undefined : this.#requestFor(nextLink(headers.link), page);
    if (typeof this.#paging === "function") {
      const chosen = await this.#paging({ number: this.#number, url: url.href, headers, body: page.json });
      return this.#requestFor(chosen, page);
    }
    const count = await page.count();
    const hasMore = more === undefined ? undefined : valueAt(page.json, more);
    if (hasMore !== undefined && !hasMore) return undefined;
    if (this.#counter) {
      this.#counter.value += offset ? count : 1;
      return count > 0 || (hasMore && !offset) ? this.#counted() : undefined;
    }
    const path = (next ?? cursor)!;
    const value = valueAt(page.json, path);
    if (isAbsent(value)) {
      if (hasMore) throw this.#fault(`page ${this.#number} says that there is more, but has nothing at ${path}`);
      if (value === undefined && this.#number === 1 && count > 0)
        this.#io.notice(`the first page has no ${path}, so it is taken as the last`);
      return undefined;
    }
    if (String(value) === "[object Object]")
      throw this.#fault(`${path} is an object, not a ${next ? "URL" : "cursor"}`);
    return this.#requestFor(next ? String(value) : { searchParams: { [param!]: String(value) } }, page);
  }

  /** Moves past the reply to `request`. False if it only repeats the page before it, and must be left out. */
  async take(page: FetchedPage): Promise<boolean> {
    const [current, previous] = [this.request!, this.#previous];
    this.#number++;
    this.#previous = page;
    const next = await this.#following(page);
    this.request = undefined;
    if (!next) return true;
    const stuck = identity(next) === identity(current);
    const empty = (await page.count()) === 0;
    if ((stuck || this.#counter) && !empty && (await previous?.content()) === (await page.content())) {
      const hint = "Check the parameter's name in paging, or set paging.more.";
      if (this.#number === 2) throw this.#fault("the second page repeats the first", hint);
      this.#io.notice(`page ${this.#number} repeats the one before it, so paging ended there`);
      return false;
    }
    const hasMore = this.#style.more !== undefined && Boolean(valueAt(page.json, this.#style.more));
    if (stuck) {
      if (hasMore) throw this.#fault(`page ${this.#number} says that there is more, but names itself as the next`);
      if (!empty) this.#io.notice(`page ${this.#number} names itself as the next, so paging ended there`);
      return true;
    }
    this.#asked.add(identity(current));
    if (this.#asked.has(identity(next))) throw this.#fault(`page ${this.#number} leads back to an earlier page`);
    this.#emptyPages = empty && !hasMore ? this.#emptyPages + 1 : 0;
    if (this.#emptyPages < MOST_EMPTY_PAGES) this.request = next;
    else
      this.#io.notice(`paging ended after ${MOST_EMPTY_PAGES} empty pages in a row: paging.more can tell it to go on`);
    return true;
  }
}
