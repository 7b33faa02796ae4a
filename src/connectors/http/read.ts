import { rmSync } from "node:fs";
import { KirkeError } from "../../common/error.ts";
import { isWhole } from "../../formats/catalog.ts";
import type { Source } from "../../formats/contract.ts";
import { type FormatEntry, type LocalFile, readFiles } from "../../formats/formats.ts";
import type { Table } from "../../staging/table.ts";
import { emptyTable } from "../../staging/table-writer.ts";
import type { ConnectorContext, ReadRequest } from "../connector.ts";
import type { Location } from "../location.ts";
import { fingerprint } from "../service/fingerprint.ts";
import { isEmptyBody } from "./body.ts";
import { Client, isSuccess } from "./client.ts";
import { checkLastPage, checkReadReply } from "./false-success.ts";
import { nextLink } from "./link-header.ts";
import { FetchedPage, replyFormat } from "./page.ts";
import { checkPaging, Pager } from "./paging.ts";
import { labelOf, methodOf, payloadOf, type Request, withParams } from "./request.ts";
import { SavedPages } from "./saved-pages.ts";

const LONGEST_TOKEN_REPLY = 16_384;

export function firstRequest(client: Client, options: ReadRequest): Request {
  const { body, paging, cursor, cursorParam, since } = options;
  checkPaging(paging);
  if (cursorParam !== undefined && cursor === undefined) {
    throw new KirkeError("usage", "cursorParam has no use without cursor", { hint: 'Add cursor: "updated_at".' });
  }
  const url = withParams(client.url, cursorParam && since ? { [cursorParam]: String(since.value) } : {});
  return { method: methodOf(options, body === undefined ? "GET" : "POST"), url, payload: payloadOf(body) };
}

async function* pagesOf(
  client: Client,
  options: ReadRequest,
  io: ConnectorContext,
  resumable: boolean,
): AsyncGenerator<FetchedPage> {
  const first = firstRequest(client, options);
  const pager = new Pager(first, options.paging, io);
  const saved = resumable ? new SavedPages(first, client.access, io) : undefined;
  let format: FormatEntry | undefined;
  for (let pages = 1; pager.request; pages++) {
    const reply = saved?.recall() ?? (await client.send(pager.request, (status) => pager.endsWith(status)));
    if (isSuccess(reply)) checkReadReply(first, reply, options);
    const untyped = !reply.headers["content-type"] && isEmptyBody(reply.body);
    if (!isSuccess(reply) || (untyped && options.format === undefined)) break;
    format ??= replyFormat(reply, labelOf(first.url), options);
    const page = new FetchedPage(reply, format, options, io);
    const isNew = await pager.take(page);
    if (pager.request) saved?.keep(reply);
    else checkLastPage(first, reply, pages, options);
    if (isNew) yield page;
  }
  saved?.discard();
}

/** Fetches every page, and leaves their parsing to the formats. */
export async function readUrl(location: Location, options: ReadRequest, io: ConnectorContext): Promise<Source> {
  const files: LocalFile[] = [];
  let first: FetchedPage | undefined;
  let [pages, rows] = [0, 0];
  for await (const page of pagesOf(new Client(location, "read", options, io), options, io, true)) {
    first ??= page;
    if (++pages === 1) continue;
    for (const taken of pages === 2 ? [first, page] : [page]) {
      const count = await taken.count();
      if (count > 0) files.push({ ...taken.file, matched: true });
      rows += count;
    }
    io.progress({ rows });
  }
  const only = pages === 1 ? first : undefined;
  if (!first || (only ? isEmptyBody(only.reply.body) && !isWhole(only.format) : files.length === 0)) {
    return { table: async () => emptyTable(), items: async () => [] };
  }
  const read = (): Promise<Source> => readFiles(only ? [only.file] : files, first.readOptions, io);
  if (!only) return read();
  // A short text or a single record may be a token, which must not lie in a file for a killed run to leave behind.
  const isShort = Buffer.isBuffer(only.reply.body) && only.reply.body.length <= LONGEST_TOKEN_REPLY;
  if (isShort && only.format.name === "text") return read().finally(() => rmSync(only.file.path));
  const isSmallJson = only.format.name === "json" && Buffer.isBuffer(only.reply.body);
  const isGzip = isSmallJson && (only.reply.body as Buffer)[0] === 0x1f;
  if (!isSmallJson || isGzip || options.encoding !== undefined) return read();
  const items = options.schema ? undefined : async (): Promise<unknown[]> => only.rows!;
  const table = async (): Promise<Table> => {
    const rows = await (await read()).table();
    if (!isShort || only.rows!.length !== 1) return rows;
    return io.staging.stage({ ...rows, count: undefined }).finally(() => rmSync(only.file.path));
  };
  return { table, items, formats: ["json"] };
}

/** The ETag or the time of change where that covers everything, or else a hash of all the pages. */
export async function urlVersion(location: Location, options: ReadRequest, io: ConnectorContext): Promise<string> {
  const client = new Client(location, "read", options, io);
  const first = firstRequest(client, options);
  if (first.method === "GET" && !options.paging) {
    const reply = await client.send({ ...first, method: "HEAD" }, (status) => status >= 400);
    const { etag, "last-modified": modified, "content-length": length, link } = reply.headers;
    if (isSuccess(reply) && (etag || modified) && !nextLink(link)) return etag ?? `${modified} ${length}`;
  }
  let version = "";
  for await (const page of pagesOf(client, options, io, false)) version = fingerprint(version, await page.content());
  return version;
}
