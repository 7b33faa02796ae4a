import { gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { selfSigned } from "../../../test/servers/certificate.ts";
import { serve } from "../../../test/servers/http.ts";
import { findProgram, freePort } from "../../../test/servers/programs.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { driving, failureOf } from "../../../test/services.ts";
import { parseLocation } from "../parse-location.ts";
import { httpConnector } from "./connector.ts";

const { read, check, version, newIo } = driving(httpConnector);
const csv = "id,zip\n1,00501\n";
const rows = [{ id: 1, zip: "00501" }];
const typed = (type, body, headers) => (_, response) =>
  response.writeHead(200, { "content-type": type, ...headers }).end(body);

describe("formats", () => {
  test("numbers get the types that they would have in CSV", async () => {
    const { origin } = await serve(typed("application/json", '{"data":[{"a":0.12345,"b":1.50}]}'));
    const { columns } = await (await httpConnector.read(parseLocation(origin), { rows: "data" }, newIo())).table();
    expect(columns.map(({ type }) => type)).toEqual(["DECIMAL(18,5)", "DECIMAL(18,2)"]);
  });

  test.each([
    ["the extension", "/a.csv?x=1", typed("application/octet-stream", csv)],
    ["the Content-Type", "/export", typed("text/csv; charset=utf-8", csv)],
    [
      "the attachment's name",
      "/export",
      typed("text/plain", csv, { "content-disposition": 'attachment; filename="a.csv"' }),
    ],
    ["a gzipped file", "/a.csv.gz", typed("application/gzip", gzipSync(csv))],
    [
      "a gzipped transfer",
      "/a",
      typed("application/vnd.api+json", gzipSync(JSON.stringify(rows)), { "content-encoding": "gzip" }),
    ],
  ])("%s", async (_, path, answer) => {
    expect(await read((await serve(answer)).origin + path)).toEqual(rows);
  });

  test("the charset of the Content-Type is obeyed", async () => {
    const { origin } = await serve(typed("text/csv; charset=ISO-8859-7", Buffer.from("name\n\xe1\n", "latin1")));
    expect(await read(origin)).toEqual([{ name: "α" }]);
  });

  test("text is a value, no content is no rows, and a login page is not CSV", async () => {
    expect(await read((await serve(typed("text/plain", "hello"))).origin)).toBe("hello");
    expect(await read((await serve((_, response) => response.writeHead(204).end())).origin)).toEqual([]);
    const { origin } = await serve(typed("text/html", "<!DOCTYPE html>\n<p>Sign in"));
    await expect(read(`${origin}/a.csv`)).rejects.toThrow("is a web page, not csv");
    await expect(read(`${origin}/api/users`)).rejects.toThrow("gave a web page");
    expect(await read(origin, { format: "text" })).toContain("Sign in");
  });

  test("a large body goes through a file", async () => {
    const { origin } = await serve(typed("text/csv", `id,text\n${`1,${"x".repeat(998)}\n`.repeat(5000)}`));
    expect(await read(origin)).toHaveLength(5000);
  });

  test("a small JSON reply gives exact items with no file and no query", async () => {
    const { origin } = await serve(() => '{"user":{"id":9007199254740993}}');
    const source = await httpConnector.read(
      parseLocation(origin),
      { rows: "user" },
      { ...newIo(), staging: undefined },
    );
    expect(await source.items()).toEqual([{ id: 9007199254740993n }]);
  });

  test("the cursor goes to the server in the parameter that is named", async () => {
    const { origin, requests } = await serve(() => rows);
    const options = { cursor: "at", cursorParam: "since" };
    await read(origin, options);
    await read(origin, { ...options, since: { column: "at", value: "2024-01-01T10:00:00.123456+02:00" } });
    expect(requests.map(({ query }) => query)).toEqual([{}, { since: "2024-01-01T10:00:00.123456+02:00" }]);
  });
});

describe("a body that is cut short", () => {
  const long = gzipSync(`id\n${Array.from({ length: 9999 }, (_, id) => id).join("\n")}`);
  test.each([
    ["with a length", { "content-length": 999 }, csv],
    ["in chunks", {}, csv],
    [
      "gzipped, with no length",
      { "content-encoding": "gzip", "transfer-encoding": "identity" },
      long.subarray(0, 9000),
    ],
  ])("%s is an error", async (_, headers, body) => {
    const { origin } = await serve(
      (_, response) => void response.writeHead(200, headers).write(body, () => response.destroy()),
    );
    await expect(read(`${origin}/a.csv`, { retries: 0 })).rejects.toThrow("the reply was cut short");
  });

  test("by a timeout is an error too, and is asked for again", async () => {
    const { origin } = await serve(({ number }, response) => {
      if (number > 2) return response.end(csv);
      response.writeHead(200, { "transfer-encoding": "identity" }).write("id\n1\n");
    });
    await expect(read(`${origin}/a.csv`, { retries: 0, timeout: "300ms" })).rejects.toThrow(
      "no whole reply within 0.3s",
    );
    expect(await read(`${origin}/a.csv`, { timeout: "300ms" })).toEqual(rows);
  });
});

describe("credentials", () => {
  test("are sent, and concealed", async () => {
    const { origin, requests } = await serve(() => rows);
    const io = newIo();
    await read(origin, { bearer: "tok-1\n", headers: { "X-Api-Key": "key-1", Accept: "text/x" } }, io);
    await read(origin.replace("//", "//ann:p%40ss@"), {}, io);
    expect(requests.map(({ headers }) => headers)).toMatchObject([
      { authorization: "Bearer tok-1", "x-api-key": "key-1", accept: "text/x" },
      { authorization: `Basic ${btoa("ann:p@ss")}` },
    ]);
    expect(io.seen.secrets.toSorted()).toEqual([btoa("ann:p@ss"), "key-1", "p@ss", "tok-1"].toSorted());
  });

  test("follow a redirect or a next link only within their origin", async () => {
    const other = await serve(() => rows);
    const { origin, requests } = await serve(({ url }, response) => {
      if (url === "/moved") return response.writeHead(302, { location: "/away" }).end();
      if (url === "/away") return response.writeHead(307, { location: other.origin }).end();
      response.setHeader("link", `<${other.origin}>; rel=next`);
      return rows;
    });
    const options = { bearer: "marker", headers: { "x-tenant": "marker" } };
    expect(await read(`${origin}/moved`, options)).toEqual(rows);
    expect(await read(origin, { ...options, searchParams: { key: "marker" } })).toHaveLength(2);
    await expect(read(`${origin}/away`, { body: { password: "marker" } })).rejects.toThrow("another origin");
    expect(requests[1].headers.authorization).toBe("Bearer marker");
    expect(other.requests).toHaveLength(2);
    expect(JSON.stringify(other.requests)).not.toContain("marker");
  });

  test("are in no error", async () => {
    const { origin } = await serve((_, response) => response.writeHead(401).end('{"error":\n"expired"}'));
    const denied = await failureOf(read(`${origin.replace("//", "//ann:marker@")}/a?token=marker`));
    expect(denied.message).toBe(`GET ${origin}/a?token=*** failed: 401 Unauthorized: {"error": "expired"}`);
    const split = await failureOf(read(origin, { headers: { "x-key": "marker\r\nx: y" } }));
    expect(split.message).toMatch(/^the header "x-key" cannot be sent: it holds a line break[^:]*$/);
  });
});

describe("retries", () => {
  test.each([
    [{ "retry-after": "90" }],
    [{ date: "Mon, 01 Jan 2024 00:00:00 GMT", "retry-after": "Mon, 01 Jan 2024 00:01:30 GMT" }],
  ])("wait as long as Retry-After says, unless aborted: %o", async (headers) => {
    const { origin, requests } = await serve((_, response) => response.writeHead(429, headers).end());
    const controller = new AbortController();
    const io = newIo({ signal: controller.signal });
    const reading = failureOf(read(origin, { retries: { times: 5, delay: 0 } }, io));
    await vi.waitFor(() => expect(io.seen.notices).toEqual([expect.stringContaining("a pause of 90s")]), 10_000);
    controller.abort(new Error("stop"));
    expect([(await reading).message, requests.length]).toEqual(["stop", 1]);
  });

  test("a 404 is final, and endless redirects end", async () => {
    const { origin, requests } = await serve(({ url }, response) =>
      response.writeHead(url === "/" ? 404 : 302, { location: url }).end(),
    );
    await expect(read(origin)).rejects.toThrow("404 Not Found");
    expect(requests).toHaveLength(1);
    await expect(read(`${origin}/loop`)).rejects.toThrow("redirects without end");
  });

  test("an abort ends a request that is never answered", async () => {
    const controller = new AbortController();
    const { origin } = await serve(() => controller.abort(new Error("stop")));
    await expect(read(origin, {}, newIo({ signal: controller.signal }))).rejects.toThrow("stop");
  });
});

test("check finds a refused connection and a missing file, and sends nothing that changes anything", async () => {
  const closed = `http://127.0.0.1:${await freePort()}/a.csv`;
  expect(await failureOf(check(closed, "write"))).toMatchObject({
    code: "io",
    message: `HEAD ${closed} failed: the connection was refused`,
  });
  const { origin, requests } = await serve(({ method, url }, response) =>
    response.writeHead(method === "HEAD" ? 405 : url === "/" ? 200 : 404).end(),
  );
  await check(origin, "read");
  await check(origin, "write");
  await check(origin, "read", { body: {} });
  await expect(check(`${origin}/gone`, "read")).rejects.toThrow("404");
  expect(requests.map(({ method }) => method).join()).toBe("HEAD,GET,HEAD,HEAD,HEAD,GET");
});

test("the version is the ETag, or else follows the content", async () => {
  const tagged = await serve(typed("text/csv", csv, { etag: '"v1"' }));
  expect([await version(tagged.origin), tagged.requests.map(({ method }) => method)]).toEqual(['"v1"', ["HEAD"]]);
  const content = [{ id: 1 }];
  const { origin } = await serve(({ number }) => ({ request: number, content }));
  const before = await version(origin, { rows: "content" });
  expect(await version(origin, { rows: "content" })).toBe(before);
  content.push({ id: 2 });
  expect(await version(origin, { rows: "content" })).not.toBe(before);
});

describeWith({ openssl: findProgram("openssl") }, "HTTPS", () => {
  test("the server's certificate is verified, and a client's can be shown", async () => {
    const [server, client] = [selfSigned(), selfSigned()];
    const { origin } = await serve(() => rows, { ...server, requestCert: true, ca: client.cert });
    await expect(read(origin)).rejects.toThrow("self-signed");
    expect(await read(origin, { tls: { ca: server.cert, ...client } })).toEqual(rows);
    await expect(read(origin, { tls: { ca: server.cert }, retries: 0 })).rejects.toMatchObject({ code: "io" });
  });
});
