import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../../test/cli.ts";
import { serve } from "../../../test/servers/http.ts";
import { driving, failureOf } from "../../../test/services.ts";
import { parseLocation } from "../parse-location.ts";
import { httpConnector } from "./connector.ts";

const { write, newIo } = driving(httpConnector);
const numbers = (count) => `select range as id from range(${count})`;
const sent = (requests) => requests.map(({ method, url, body }) => `${method} ${url} ${body}`);
const accepting = () => serve(() => ({}));

test("each row is a POST of exact JSON", async () => {
  const { origin, requests } = await accepting();
  expect(await write("select 9007199254740993 + range as id from range(2)", `${origin}/users`)).toMatchObject({
    rows: 2,
  });
  expect(sent(requests)).toEqual(['POST /users {"id":9007199254740993}', 'POST /users {"id":9007199254740994}']);
  expect(requests[0].headers["content-type"]).toBe("application/json");
});

test("rows go in wrapped batches", async () => {
  const { origin, requests } = await accepting();
  await write(numbers(3), origin, { batch: 2, wrap: "records" });
  expect(sent(requests)).toEqual(['POST / {"records":[{"id":0},{"id":1}]}', 'POST / {"records":[{"id":2}]}']);
});

test("a column in the URL stays text, and one that would name another resource stops every request", async () => {
  const { origin, requests } = await accepting();
  await write("select '../a b?#' as id, '&x=1' as q", `${origin}/users/{id}?q={q}`, { method: "put" });
  expect(requests).toMatchObject([{ method: "PUT", url: "/users/..%2Fa%20b%3F%23?q=%26x%3D1" }]);
  for (const bad of ["null", "''", "'..'"]) {
    const failure = await failureOf(
      write(`select unnest(['a', ${bad}]) as id`, `${origin}/users/{id}`, { method: "DELETE" }),
    );
    expect(failure).toMatchObject({ row: 2, column: "id" });
  }
  expect(requests).toHaveLength(1);
});

test("a URL with an extension takes one file, which an incremental write may not replace", async () => {
  const { origin, requests } = await accepting();
  await write(numbers(2), `${origin}/a.csv.gz`);
  await write(numbers(2), `${origin}/import`, { format: "jsonl", mode: "append" });
  expect(requests).toMatchObject([{ method: "PUT" }, { method: "POST", body: '{"id":0}\n{"id":1}\n' }]);
  expect(gunzipSync(requests[0].bytes).toString()).toBe("id\n0\n1\n");
  await expect(write(numbers(1), `${origin}/a.csv`, { mode: "append", incremental: true })).rejects.toThrow(
    "would replace",
  );
});

test("only a POST or a PATCH is not idempotent", () => {
  const nonIdempotent = (path, options = {}) =>
    httpConnector.nonIdempotent(parseLocation(`http://127.0.0.1${path}`), options);
  expect([
    nonIdempotent("/a"),
    nonIdempotent("/a.csv", { method: "POST" }),
    nonIdempotent("/a/{id}", { method: "PATCH" }),
  ]).toEqual([true, true, true]);
  expect([nonIdempotent("/a.csv"), nonIdempotent("/a/{id}", { method: "PUT" })]).toEqual([false, false]);
});

test("nothing is sent on a dry run, or if the last row cannot be computed", async () => {
  const { origin, requests } = await accepting();
  const { preview } = await write(numbers(3), origin, { batch: 2 }, newIo({ dryRun: true }));
  expect(preview).toEqual({
    statements: [`POST ${origin}, in 2 requests`],
    samples: { inserted: [{ id: 0 }, { id: 1 }, { id: 2 }] },
  });
  expect((await write(numbers(3), `${origin}/a.csv`, {}, newIo({ dryRun: true }))).preview.statements[0]).toMatch(
    /^PUT .* 9 bytes/,
  );
  await expect(write("select if(range = 9999, error('late'), 1) as id from range(10000)", origin)).rejects.toThrow(
    "late",
  );
  expect(requests).toEqual([]);
});

test.each([
  ["a 503", (response) => response.writeHead(503).end()],
  ["a lost connection", (response) => void response.destroy()],
])("after %s a POST is repeated only on request, and a PUT by default", async (_, fail) => {
  const { origin, requests } = await serve(({ number }, response) =>
    number <= 2 || number === 4 ? fail(response) : {},
  );
  expect(await failureOf(write(numbers(1), origin))).toMatchObject({
    row: 1,
    hint: expect.stringContaining("not repeated"),
  });
  expect(requests).toHaveLength(1);
  await write(numbers(1), origin, { retries: 1 });
  await write(numbers(1), `${origin}/a.csv`);
  expect(requests.map(({ method }) => method).join()).toBe("POST,POST,POST,PUT,PUT");
  expect(requests[4].body).toBe("id\n0\n");
});

test("a POST that was turned away by a rate limit is sent again", async () => {
  const { origin, requests } = await serve(({ number }, response) =>
    number === 1 ? response.writeHead(429).end() : {},
  );
  await write(numbers(1), origin);
  expect(requests).toHaveLength(2);
});

test("a row of JSON Lines is sent with its own keys, and no nulls for those of others", async () => {
  const { origin, requests } = await serve(() => ({}));
  const lines = ['{"id":1,"stock":7}', '{"id":2,"city":"Milan"}'];
  const cwd = tempFolder({ "a.jsonl": `${lines.join("\n")}\n` });
  await kirke(["copy", "a.jsonl", `${origin}/{id}`, "--option", "method=PATCH"], { cwd });
  expect(requests.map(({ body }) => body)).toEqual(lines);
});

test("a redirect never turns a write into a GET", async () => {
  const { origin, requests } = await serve(({ url }, response) =>
    url === "/new" ? {} : response.writeHead(+url.slice(1), { location: "/new" }).end(),
  );
  await expect(write(numbers(1), `${origin}/301`)).rejects.toMatchObject({ hint: expect.stringContaining("/new") });
  await write(numbers(1), `${origin}/308`);
  await write(numbers(1), `${origin}/303`);
  expect(requests.map(({ method, url }) => method + url)).toEqual([
    "POST/301",
    "POST/308",
    "POST/new",
    "POST/303",
    "GET/new",
  ]);
});

test("a resumed write delivers each row once, equal rows too", async () => {
  const stored = [];
  const { origin } = await serve(({ number, body }, response) =>
    number === 9 ? response.writeHead(500).end() : stored.push(JSON.parse(body).id),
  );
  const [io, rows] = [newIo(), "select range % 2 as id from range(30)"];
  await expect(write(rows, origin, { concurrency: 4 }, io)).rejects.toThrow("500");
  expect(io.seen.receipts).toHaveLength(1);
  expect(stored.length).toBeLessThan(29);
  expect(await write(rows, origin, { concurrency: 4 }, io)).toMatchObject({ rows: 30 });
  expect(stored.toSorted().join("")).toBe("0".repeat(15) + "1".repeat(15));
});

test("with onError skip a refused row is set aside, but a refused caller fails", async () => {
  const { origin } = await serve(({ body, url }, response) =>
    body === '{"id":1}' ? response.writeHead(+url.slice(1)).end("taken") : {},
  );
  const io = newIo({ skips: true });
  expect(await write(numbers(3), `${origin}/422`, {}, io)).toMatchObject({ rows: 2 });
  expect(io.seen.rejects).toEqual([{ line: 2, item: '{"id":1}', reason: expect.stringMatching(/422.*taken/) }]);
  await expect(write(numbers(3), `${origin}/401`, {}, newIo({ skips: true }))).rejects.toThrow("401");
});

test("a POST that is under way at an abort is heard out, so a resume does not repeat it", async () => {
  const controller = new AbortController();
  const { origin, requests } = await serve(async ({ number }) => {
    if (number === 2) await sleep(20, controller.abort(new Error("stop")));
    return {};
  });
  const io = newIo();
  await expect(write(numbers(4), origin, {}, { ...io, signal: controller.signal })).rejects.toThrow("stop");
  expect(requests).toHaveLength(2);
  await write(numbers(4), origin, {}, io);
  expect(requests.map(({ body }) => JSON.parse(body).id)).toEqual([0, 1, 2, 3]);
});
