import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kirke, spawnKirke, tempFolder, writeFiles } from "../../../test/cli.ts";
import { serve } from "../../../test/servers/http.ts";
import { startKafka } from "../../../test/servers/kafka.ts";
import { kafkaGateway } from "../../../test/servers/kafka-gateway.ts";
import { findProgram } from "../../../test/servers/programs.ts";
import { describeWith } from "../../../test/servers/server.ts";

const project = (source) => tempFolder({ "p.ts": `import { defineTask, read, sql, write } from "kirke";\n${source}` });
const rowsIn = (cwd, file) =>
  readFileSync(join(cwd, file), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const upTo = (count) => Array.from({ length: count }, (_, id) => id);
const data = process.env.KIRKE_TEST_DATA;

test("an incremental read tells the API its cursor, and loads a row that ties with it once", async () => {
  const at = "2024-01-01T10:00:00.123456Z";
  const stored = [
    { id: 1, at: "2024-01-01T09:00:00Z" },
    { id: 2, at },
  ];
  const { origin, requests } = await serve(({ query }) =>
    stored.filter((row) => !query.since || row.at >= query.since),
  );
  const cwd = project(
    `export const saved = write(read("${origin}", { cursor: "at", cursorParam: "since" }), "a.jsonl");`,
  );
  for (const added of [[], [], [{ id: 3, at }]]) {
    stored.push(...added);
    expect(await kirke(["p.ts"], { cwd })).toMatchObject({ code: 0 });
  }
  expect(rowsIn(cwd, "a.jsonl")).toEqual(stored);
  expect(requests.map(({ query }) => query.since)).toEqual([undefined, at, at]);
});

test("--resume goes on after the last finished page, and the token is in no output or state", async () => {
  let broken = true;
  const { origin, requests } = await serve(({ query: { page }, headers }, response) =>
    broken && page === "3"
      ? response.writeHead(400).end(`bad ${headers.authorization}`)
      : page < 5
        ? [{ id: +page }]
        : [],
  );
  const cwd = project(`const rows = read("${origin}", { paging: { page: "page" }, bearer: process.env.TOKEN });
    export const saved = write(rows, "a.jsonl");`);
  const settings = { cwd, env: { TOKEN: "planted-marker" } };
  const failed = await kirke(["p.ts"], settings);
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining("400 Bad Request") });
  const state = readdirSync(join(cwd, ".kirke"), { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const texts = [failed.stderr, ...state.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"))];
  expect(texts.filter((text) => text.includes("planted-marker"))).toEqual([]);
  [broken, requests.length] = [false, 0];
  expect(await kirke(["p.ts", "--resume"], settings)).toMatchObject({ code: 0 });
  expect(requests.map(({ query }) => query.page)).toEqual(["3", "4", "5"]);
  expect(rowsIn(cwd, "a.jsonl").map(({ id }) => id)).toEqual([1, 2, 3, 4]);
});

test("a call per item keeps its order and its digits, and retries", async () => {
  const { origin } = await serve(({ url, number }, response) =>
    number % 97 === 0 ? response.writeHead(503).end() : `{"id":${url.slice(1)},"big":9007199254740993}`,
  );
  const cwd = project(`const ids = sql\`select range as id from range(300)\`;
    const found = defineTask({ each: ids, concurrency: 50, run: async ({ id }, { read }) => (await read("${origin}/" + id))[0] });
    export const saved = write(found, "a.csv");`);
  expect(await kirke(["p.ts"], { cwd })).toMatchObject({ code: 0, stderr: expect.not.stringContaining("Warning") });
  expect(readFileSync(join(cwd, "a.csv"), "utf8")).toBe(
    `id,big\n${upTo(300)
      .map((id) => `${id},9007199254740993\n`)
      .join("")}`,
  );
});

test("after a POST fails, a plain run stops and --resume sends only the rest", async () => {
  const { origin, requests } = await serve(({ number }, response) =>
    number === 3 ? response.writeHead(500).end() : {},
  );
  const cwd = project(`export const sent = write(sql\`select range as id from range(4)\`, "${origin}");`);
  expect(await kirke(["p.ts"], { cwd })).toMatchObject({ code: 1 });
  expect(await kirke(["p.ts"], { cwd })).toMatchObject({ code: 2 });
  expect(await kirke(["p.ts", "--resume"], { cwd })).toMatchObject({ code: 0 });
  expect(await kirke(["p.ts"], { cwd })).toMatchObject({ code: 0 });
  expect(requests.map(({ body }) => JSON.parse(body).id)).toEqual([0, 1, 2, 2, 3, 0, 1, 2, 3]);
});

test("a write that was turned away altogether needs no --resume", async () => {
  const { origin } = await serve(({ number }, response) => (number === 1 ? response.writeHead(401).end() : {}));
  const cwd = project(`export const sent = write([{ id: 1 }], "${origin}");`);
  expect([(await kirke(["p.ts"], { cwd })).code, (await kirke(["p.ts"], { cwd })).code]).toEqual([1, 0]);
});

test("requests go through HTTP_PROXY", async () => {
  const [proxy, target] = [await serve(() => [{ id: 1 }]), await serve(() => [])];
  const env = { http_proxy: proxy.origin, no_proxy: "", NO_PROXY: "" };
  const { stdout } = await kirke(["copy", `${target.origin}/a.json`, "-", "--format", "csv"], { env });
  expect([stdout, proxy.requests[0].url, target.requests]).toEqual(["id\n1\n", `${target.origin}/a.json`, []]);
});

describeWith({ KIRKE_TEST_DATA: data }, "recorded answers of GitHub's API", () => {
  test("every page is copied with no option", async () => {
    const pages = JSON.parse(readFileSync(join(data, "real/github-api-issue-pages.json"), "utf8"));
    const { origin } = await serve(({ url }, response) => {
      const { headers, response: issues } = pages.find(({ path }) => path === url);
      response.setHeader("link", headers.link.replaceAll("https://api.github.com", origin));
      return issues;
    });
    const cwd = tempFolder();
    expect(await kirke(["copy", origin + pages[0].path, "a.jsonl"], { cwd })).toMatchObject({ code: 0 });
    expect(rowsIn(cwd, "a.jsonl")).toEqual(pages.flatMap(({ response }) => response));
  });
});

describeWith({ kcat: findProgram("kcat") }, "Kafka in a run", () => {
  test("a kill -9 amid a write loses no row, and offsets advance only once their rows are written", async ({
    onTestFinished,
  }) => {
    const kafka = await startKafka();
    onTestFinished(() => kafka.stop());
    const onProduce = (number) => (number === 20 && running.child.kill("SIGKILL") ? "drop" : undefined);
    const topic = `kafka://${await kafkaGateway(kafka.address, { onProduce })}/ids`;
    const cwd = project(`const rows = sql\`select range as id, 'one' as k from range(3000)\`;
      export const sent = write(rows, "${topic}", { key: "k", once: "id", maxMessageBytes: 2000 });`);
    const running = spawnKirke(["p.ts"], { cwd });
    expect(await running.done).toMatchObject({ signal: "SIGKILL" });
    expect(await kirke(["p.ts", "--resume"], { cwd })).toMatchObject({ code: 0 });
    expect(await kirke(["p.ts"], { cwd })).toMatchObject({ code: 0 });

    let broken = true;
    const { origin, requests } = await serve((_, response) => (broken ? response.writeHead(400).end() : {}));
    writeFiles(cwd, {
      "q.ts": `import { read, write } from "kirke";
        export const sent = write(read("${topic}"), "${origin}", { format: "jsonl" });`,
    });
    const copy = async () => (await kirke(["q.ts"], { cwd })).code;
    expect(await copy()).toBe(1);
    broken = false;
    expect([await copy(), await copy()]).toEqual([0, 0]);
    expect(requests).toHaveLength(2);
    expect(
      requests[1].body
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).id),
    ).toEqual(upTo(3000));
  });
});
