import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { serve } from "../../../test/servers/http.ts";
import { driving } from "../../../test/services.ts";
import { httpConnector } from "./connector.ts";
import { nextLink } from "./link-header.ts";

const { read, version, newIo } = driving(httpConnector);
const all = Array.from({ length: 19 }, (_, id) => ({ id }));
const pageOf = (number) => all.slice((number - 1) * 2, number * 2);
const quick = { retries: { times: 3, delay: 1 } };

/** Ten pages, joined by Link headers. */
function linked({ query, url }, response) {
  const page = Number(query.page ?? 1);
  const next = `${url.replace(/[?&]page=\d+/, "")}${/\?(?!page)/.test(url) ? "&" : "?"}page=${page + 1}`;
  response.setHeader("link", `</last>; rel="last"${page < 10 ? `, <${next}>; rel="next"` : ""}`);
  return pageOf(page);
}

describe("styles", () => {
  test("a Link header is followed with no option, unless paging is off", async () => {
    const { origin } = await serve(linked);
    expect(await read(origin)).toEqual(all);
    expect(await read(origin, { paging: false })).toEqual(pageOf(1));
  });

  test("a next URL in the body", async () => {
    const { origin } = await serve(({ query: { p = 1 } }) => ({
      value: pageOf(p),
      "@odata.nextLink": p < 10 ? `?p=${+p + 1}` : null,
    }));
    expect(await read(origin, { rows: "value", paging: { next: "@odata.nextLink" } })).toEqual(all);
  });

  test("a cursor of 19 digits stays exact", async () => {
    const { origin, requests } = await serve(({ query }) =>
      query.after
        ? '{"data":[{"id":2}],"meta":{"next":null}}'
        : '{"data":[{"id":1}],"meta":{"next":9223372036854775807}}',
    );
    const rows = await read(`${origin}/?q=a%20b`, { rows: "data", paging: { cursor: "meta.next", param: "after" } });
    expect([rows, requests[1].url]).toEqual([[{ id: 1 }, { id: 2 }], "/?q=a%20b&after=9223372036854775807"]);
  });

  test("the last row's id as the cursor, with a flag for the end", async () => {
    const { origin, requests } = await serve(({ query: { after = -1 } }) => ({
      data: all.slice(+after + 1, +after + 11),
      has_more: after < 0,
    }));
    expect(
      await read(origin, { rows: "data", paging: { cursor: "data.-1.id", param: "after", more: "has_more" } }),
    ).toEqual(all);
    expect(requests).toHaveLength(2);
  });

  test("page numbers end at an empty page, a 404 or a repeat of the last", async () => {
    const empty = await serve(({ query }) => pageOf(+query.page + 1));
    expect(await read(empty.origin, { paging: { page: "page", start: 0 } })).toEqual(all);
    const missing = await serve(({ query }, response) =>
      query.page > 10 ? response.writeHead(404).end() : pageOf(query.page),
    );
    expect(await read(missing.origin, { paging: { page: "page" } })).toEqual(all);
    const clamped = await serve(({ query, number }) => ({ request: number, data: pageOf(Math.min(query.page, 10)) }));
    expect(await read(clamped.origin, { rows: "data", paging: { page: "page" } })).toEqual(all);
  });

  test("an offset goes by the rows that came, in CSV too", async () => {
    const { origin } = await serve(({ query: { skip } }, response) =>
      response.setHeader("content-type", "text/csv").end(
        `id\n${all
          .slice(+skip, +skip + 8)
          .map(({ id }) => `${id}\n`)
          .join("")}`,
      ),
    );
    expect(await read(origin, { searchParams: { limit: 100 }, paging: { offset: "skip" } })).toEqual(all);
  });

  test("a function can page a POST through its body", async () => {
    const { origin } = await serve(({ body }) => ({ hits: pageOf(JSON.parse(body).page) }));
    const paging = ({ body, number }) => body.hits.length > 0 && { body: { page: number + 1 } };
    expect(await read(origin, { body: { page: 1 }, rows: "hits", paging })).toEqual(all);
  });

  test("a key or a type that first comes on the last page counts", async () => {
    const { origin } = await serve(({ query }) => [[{ n: 1 }], [{ n: 2.5, late: "007" }], []][query.page - 1]);
    expect(await read(origin, { paging: { page: "page" } })).toEqual([
      { n: 1, late: null },
      { n: 2.5, late: "007" },
    ]);
  });

  test("a misspelt style is refused, and an unpaged wrapper that speaks of more is too", async () => {
    const { origin } = await serve(() => ({ data: all, has_more: true }));
    await expect(read(origin, { paging: { cursor: "next" } })).rejects.toThrow("paging is not understood");
    await expect(read(origin, { paging: { page: "page" } })).rejects.toMatchObject({
      hint: expect.stringContaining("data, has_more"),
    });
    await expect(read(origin, { rows: "data" })).rejects.toThrow("its has_more says that there are more");
    expect(await read(origin, { rows: "data", paging: false })).toEqual(all);
  });
});

describe("a last page that still carries its cursor", () => {
  const options = { rows: "data", paging: { cursor: "next", param: "c" } };
  const reading = async (answer, io = newIo()) =>
    read((await serve(({ query }) => answer(Number(query.c ?? 1)))).origin, options, io);

  test("ends the paging, and the repeat is noticed", async () => {
    const io = newIo();
    expect(await reading((at) => ({ data: pageOf(at), next: Math.min(at + 1, 10) }), io)).toEqual(all);
    expect(io.seen.notices).toEqual(["page 10 names itself as the next, so paging ended there"]);
  });

  test("adds no row twice if it is served again", async () => {
    expect(await reading((at) => ({ data: pageOf(Math.min(at, 10)), next: Math.min(at + 1, 11) }))).toEqual(all);
  });

  test("ends if only empty pages follow, but not at a gap", async () => {
    expect(await reading((at) => ({ data: at === 1 ? [] : pageOf(at - 1), next: at + 1 }))).toEqual(all);
  });

  test("is an error if the cursor is ignored or goes round", async () => {
    await expect(reading(() => ({ data: pageOf(1), next: 2 }))).rejects.toThrow("the second page repeats the first");
    await expect(reading((at) => ({ data: pageOf(at), next: at === 4 ? 2 : at + 1 }))).rejects.toThrow("leads back");
  });

  test("is not taken for an error in a 200", async () => {
    await expect(reading((at) => (at < 3 ? { data: pageOf(at), next: at + 1 } : { error: "busy" }))).rejects.toThrow(
      "reports an error: busy",
    );
  });
});

describe("faults", () => {
  test("a 429 with Retry-After and a 503 on page 7 lose and double nothing", async () => {
    const faults = new Map([
      ["3", [429, { "retry-after": "0" }]],
      ["7", [503]],
    ]);
    const { origin, requests } = await serve((request, response) => {
      const fault = faults.get(request.query.page);
      faults.delete(request.query.page);
      return fault ? response.writeHead(...fault).end() : linked(request, response);
    });
    let throttled = 0;
    expect(await read(origin, {}, { ...newIo(), throttle: async () => void throttled++ })).toEqual(all);
    expect([requests.length, throttled]).toEqual([12, 12]);
  });

  test("a resumed read asks only for what it lacks, and has stored no credential", async () => {
    let broken = true;
    const { origin, requests } = await serve((request, response) => {
      response.setHeader("set-cookie", "id=cookie-marker");
      return broken && request.query.page === "7" ? response.writeHead(500).end() : linked(request, response);
    });
    const io = newIo();
    const withTokens = (token) => ({ ...quick, bearer: token, searchParams: { api_key: token, appid: "app-marker" } });
    await expect(read(origin, withTokens("old-marker"), io)).rejects.toThrow("500");
    const entries = readdirSync(io.resumeFolder(), { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    expect(entries).toHaveLength(7);
    for (const { parentPath, name } of entries)
      expect(readFileSync(join(parentPath, name), "utf8")).not.toContain("marker");
    [broken, requests.length] = [false, 0];
    expect(await read(origin, withTokens("a-new-token"), io)).toEqual(all);
    expect(requests.map(({ query }) => `${query.page} ${query.api_key} ${query.appid}`)).toEqual(
      [7, 8, 9, 10].map((page) => `${page} a-new-token app-marker`),
    );
    expect(readdirSync(io.resumeFolder())).toEqual([]);
  });

  test("a page that holds a credential is not stored", async () => {
    const { origin } = await serve(({ number }, response) =>
      number > 1 ? response.writeHead(400).end() : { data: all, next: "?token=marker&p=2" },
    );
    const io = newIo();
    await expect(read(`${origin}?token=marker`, { rows: "data", paging: { next: "next" } }, io)).rejects.toThrow("400");
    expect(readdirSync(io.resumeFolder())).toEqual([]);
  });

  test("a change on a later page changes the version", async () => {
    let last = 1;
    const { origin } = await serve((request, response) => {
      response.setHeader("etag", '"first page"');
      return request.query.page === "10" ? [{ id: last }] : linked(request, response);
    });
    const before = await version(origin);
    expect(await version(origin)).toBe(before);
    last++;
    expect(await version(origin)).not.toBe(before);
  });
});

test("the next link is found among any others", async () => {
  const other = fc.tuple(
    fc.webUrl({ withQueryParameters: true }),
    fc.constantFrom("prev", '"last"', '"next-archive"', 'x; title="<a>; rel=next, \\""'),
  );
  const next = fc.tuple(fc.webUrl({ withQueryParameters: true }), fc.constantFrom("next", '"next"', '"last NEXT"'));
  const header = (links) => links.map(([url, rel]) => `<${url}>; rel=${rel}`).join(", ");
  const property = fc.property(fc.array(other), next, fc.array(other), (before, link, after) => {
    expect([nextLink(header([...before, link, ...after])), nextLink(header(before))]).toEqual([link[0], undefined]);
  });
  await fc.assert(property, { seed: 1 });
});
