import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { kirke, tempFolder } from "../../../test/cli.ts";
import { serve } from "../../../test/servers/http.ts";
import { driving, failureOf } from "../../../test/services.ts";
import { parseLocation } from "../parse-location.ts";
import { httpConnector } from "./connector.ts";

const { read, write, newIo } = driving(httpConnector);
const [json, html] = ["application/json", "text/html"].map((type) => ({ "content-type": type }));
const loginPage = '<!-- app -->\n<html><form><input type="password"></form></html>';
const answering = async (status, body, headers = {}) =>
  (await serve((_, response) => response.writeHead(status, { ...json, ...headers }).end(JSON.stringify(body)))).origin;
const long = Array.from({ length: 60_000 }, (_, id) => ({ id, note: "x".repeat(70) }));

describe("a read", () => {
  const errors = [{ message: "rate limit exceeded" }];

  test.each([
    ["GraphQL's errors beside an empty list", { data: { users: [] }, errors }, { rows: "data.users" }],
    ["GraphQL's errors beside some rows", { errors, data: { users: [{ id: 1 }] } }, { rows: "data.users" }],
    ["GraphQL's errors and no rows option", { data: null, errors }, {}],
    ["errors after megabytes of rows", { data: long, errors }, { rows: "data" }],
    ["ok: false", { ok: false, error: "rate limit exceeded", members: [] }, { rows: "members" }],
    ["success: false", { success: false, message: "rate limit exceeded", list: [] }, { rows: "list" }],
    ["an error in place of a CSV file", { error: errors[0] }, { format: "csv" }],
  ])("fails with the server's message on %s", async (_, body, options) => {
    await expect(read(await answering(200, body), options)).rejects.toThrow("reports an error: rate limit exceeded");
  });

  test.each([
    [{ id: 7, status: "error", error: "disk full" }, {}],
    [{ data: [{ error: "disk full" }], errors: [], error: null, success: true }, { rows: "data" }],
    [{ errors: [{ message: "disk full" }] }, { rows: "errors" }],
    [{ total: 1500, lines: [{ item: "disk full" }] }, { rows: "lines" }],
    [{ page: 1, total: 1, total_pages: 1, data: [{ item: "disk full" }] }, { rows: "data" }],
    [{ data: [{ next: "disk full", has_more: true }], links: { next: null } }, { rows: "data" }],
  ])("takes %j as data", async (body, options) => {
    expect(JSON.stringify(await read(await answering(200, body), options))).toContain("disk full");
  });

  test("fails on a job that is only queued", async () => {
    await expect(read(await answering(202, { status: "queued" }))).rejects.toThrow('202 Accepted: {"status":"queued"}');
  });

  test.each([
    [206, {}],
    [206, { "content-range": "bytes 0-9/500" }],
    [200, { "content-range": "items 0-0/2" }],
  ])("fails on a part: %i %j", async (status, headers) => {
    await expect(read(await answering(status, [{ id: 1 }], headers))).rejects.toThrow("only a part");
  });

  test("takes parts that are asked for, or that add up to the whole", async () => {
    const { origin } = await serve(({ query: { offset = 0 } }, response) =>
      offset < 2
        ? response.writeHead(206, { ...json, "content-range": `${offset}-${offset}/2` }).end(`[{"id":${offset}}]`)
        : [],
    );
    expect(await read(origin, { paging: { offset: "offset" } })).toEqual([{ id: 0 }, { id: 1 }]);
    for (const options of [{ paging: false }, { headers: { Range: "0-0" } }])
      expect(await read(origin, options)).toEqual([{ id: 0 }]);
  });

  test.each([
    [{ data: { users: { nodes: [{ id: 1 }], pageInfo: { hasNextPage: true } } } }, { rows: "data.users.nodes" }],
    [{ page: 1, total_pages: 15, data: [{ id: 1 }] }, { rows: "data" }],
    [{ data: [{ id: 1 }], meta: { limit: 1, total: 2 } }, { rows: "data" }],
    [{ total_count: 2, items: [{ id: 1 }] }, { rows: "items" }],
    [{ data: long, meta: { next_cursor: "b" } }, { rows: "data" }],
    [
      { data: [{ id: 1 }], next_cursor: "b" },
      { rows: "data", paging: { cursor: "nxt", param: "c" } },
    ],
  ])("fails on one page of several (%#)", async (body, options) => {
    await expect(read(await answering(200, body), options)).rejects.toThrow("says that there are more");
  });

  test("fails on results that the server calls incomplete", async () => {
    const origin = await answering(200, { incomplete_results: true, items: [{ id: 1 }] });
    await expect(read(origin, { rows: "items" })).rejects.toThrow("incomplete");
  });

  test.each(["a.csv", "a.pdf"])("of %s fails if it is redirected to a login page", async (file) => {
    const { origin } = await serve(({ url }, response) =>
      url === "/door"
        ? response.writeHead(200, html).end(loginPage)
        : response.writeHead(302, { location: "/door" }).end(),
    );
    await expect(read(`${origin}/${file}`)).rejects.toThrow("a login page");
  });

  test("leaves the target of a replace as it was", async () => {
    const origin = await answering(200, { data: { users: [] }, errors });
    const cwd = tempFolder({ "a.csv": "id\n1\n" });
    const { code, stderr } = await kirke(["copy", origin, "a.csv", "--rows", "data.users", "--mode", "replace"], {
      cwd,
    });
    expect([code, stderr]).toEqual([1, expect.stringContaining("rate limit exceeded")]);
    expect(readFileSync(join(cwd, "a.csv"), "utf8")).toBe("id\n1\n");
  });
});

describe("a write", () => {
  const row = "select 1 as id";

  test.each(
    [302, 303, 307].flatMap((status) => [
      [status, "/users/sign_in?next=%2F"],
      [status, "/door"],
    ]),
  )("fails if a %i sends it to log in at %s", async (status, location) => {
    const { origin } = await serve(({ url }, response) =>
      url === location ? response.writeHead(200, html).end(loginPage) : response.writeHead(status, { location }).end(),
    );
    for (const path of ["/orders", "/orders.csv"]) {
      const { message, hint } = await failureOf(write(row, origin + path));
      expect(message + hint).toContain(location.split("?")[0]);
    }
  });

  test("that met a login page counts as not sent", async () => {
    const { origin } = await serve((_, response) => response.writeHead(200, html).end(loginPage));
    const io = newIo();
    await expect(write(row, origin, {}, io)).rejects.toThrow("a login page");
    expect(await httpConnector.committed(parseLocation(origin), undefined, {}, io)).toBe(false);
  });

  test("fails if it is redirected to any other web page, and stands if its result is missing", async () => {
    const { origin } = await serve(({ url, method }, response) => {
      if (method === "POST") return response.writeHead(303, { location: url }).end();
      return response.writeHead(url === "/gone" ? 404 : 200, html).end("<html>Welcome</html>");
    });
    const { origin: other } = await serve((_, response) => response.writeHead(303, { location: origin }).end());
    await expect(write(row, other)).rejects.toThrow("may not have been written");
    expect(await write(row, `${origin}/gone`)).toMatchObject({ rows: 1 });
  });

  test.each([
    [200, { data: null, errors: [{ message: "no such shop" }] }],
    [200, { ok: false, error: "no such shop" }],
    [200, { errors: true, items: [{ index: { error: "no such shop" } }] }],
    [207, [{ status: 422, reason: "no such shop" }]],
  ])("fails, or sets its row aside, on %i %j", async (status, body) => {
    const [origin, io] = [await answering(status, body), newIo({ skips: true })];
    await expect(write(row, origin)).rejects.toThrow("no such shop");
    await expect(write(row, `${origin}/a.csv`)).rejects.toThrow("no such shop");
    expect(await write(row, origin, {}, io)).toMatchObject({ rows: 0 });
    expect(io.seen.rejects).toMatchObject([{ item: '{"id":1}' }]);
  });

  test("is done if it is accepted for later, or if its own columns come back", async () => {
    expect(await write(row, await answering(202, { status: "queued" }))).toMatchObject({ rows: 1 });
    const { origin } = await serve(({ body }) => body);
    expect(await write("select 'disk full' as error, false as ok", origin)).toMatchObject({ rows: 1 });
  });

  test("of a file is not made again once it was acknowledged", async () => {
    const [{ origin, requests }, io] = [await serve(() => ({})), newIo()];
    for (const _attempt of [1, 2]) await write(row, origin, { format: "csv" }, io);
    expect(requests).toHaveLength(1);
  });
});

test("tls is refused where nothing would be encrypted", async () => {
  await expect(read(await answering(200, []), { tls: true })).rejects.toThrow("tls has no use");
});
