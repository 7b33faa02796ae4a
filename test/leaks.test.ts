import { once } from "node:events";
import { existsSync, globSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { kirke, tempFolder } from "./cli.ts";
import { needsMysql, startMysql } from "./servers/mysql.ts";
import { needsPostgres, startPostgres } from "./servers/postgres.ts";
import { describeWith, freePort } from "./servers/server.ts";

const MARKER = "m4rker";
const imports = 'import { copy, defineTask, execute, param, read, sql, write } from "kirke";\n';

/** Runs a pipeline that fails in every way that shows or stores anything, and gives the places where the marker is. */
async function leaksOf(source, flags = [], env = {}) {
  const cwd = tempFolder({ "p.ts": imports + source });
  const places = {};
  const commands = [
    ["p.ts", ...flags],
    ["p.ts", ...flags, "--json", "--fresh"],
    ["check", "p.ts", ...flags],
    ["graph", "p.ts"],
    ["p.ts", "--help"],
    ["runs", "--json"],
  ];
  for (const [at, args] of commands.entries()) {
    const { code, stdout, stderr } = await kirke(args, { cwd, env });
    if (at === 0) expect([code, stderr]).toEqual([1, expect.not.stringContaining("bug in Kirke")]);
    places[args.join(" ")] = stdout + stderr;
  }
  for (const path of globSync(join(cwd, ".kirke/**/*")))
    if (statSync(path).isFile()) places[path] = readFileSync(path, "latin1");
  expect(Object.keys(places)).toContain(join(cwd, ".kirke/state.sqlite"));
  return Object.entries(places).filter(
    ([, text]) => text.includes(MARKER) || text.includes(btoa(`ann:${MARKER}-basic`)),
  );
}

describeWith({ ...needsPostgres, ...needsMysql }, "no secret is shown or stored", () => {
  const at = {};
  beforeAll(async () => {
    // This server tells every client all that it was sent.
    at.echo = createServer((request, response) =>
      response.writeHead(400).end(JSON.stringify([request.url, request.headers])),
    );
    await once(at.echo.listen(0, "127.0.0.1"), "listening");
    [at.postgres, at.mysql, at.closed] = await Promise.all([startPostgres(), startMysql(), freePort()]);
    at.http = `127.0.0.1:${at.echo.address().port}`;
  }, 120_000);
  afterAll(() => Promise.all([at.echo.close(), at.postgres.stop(), at.mysql.stop()]));

  // The write goes to another file or table, since a race with the read is refused before any server is asked.
  const readAndWrite = (location, options = "") => `
    export const got = read("${location}", { ${options} });
    export const put = write([{ a: 1 }], "${location.replace("a.csv", "b.csv")}", { ${options.replace('"t"', '"u"')} });`;

  test.each([
    ["a refused Postgres", () => readAndWrite(`postgres://ann:${MARKER}%2F1@127.0.0.1:${at.closed}/db`, 'table: "t"')],
    [
      "a Postgres that knows no such user",
      () =>
        readAndWrite(`jdbc:postgresql://127.0.0.1:${at.postgres.port}/db?user=ann&password=${MARKER}`, 'table: "t"'),
    ],
    [
      "MySQL",
      () =>
        readAndWrite(`mysql://127.0.0.1:${at.mysql.port}/mysql`, `table: "t", username: "root", password: "${MARKER}"`),
    ],
    [
      "a copy of a database",
      () =>
        `export const all = copy("mysql://ann:${MARKER}@127.0.0.1:${at.mysql.port}/a", "postgres://ann:${MARKER}@127.0.0.1:${at.closed}/b");`,
    ],
    [
      "HTTP",
      () =>
        readAndWrite(
          `http://ann:${MARKER}-basic@${at.http}/a.json?api_key=${MARKER}-key`,
          `headers: { "X-Api-Key": "${MARKER}-header" }`,
        ),
    ],
    ["a bearer token", () => readAndWrite(`http://${at.http}/a.json`, `bearer: "${MARKER}"`)],
    ["Kafka", () => readAndWrite(`kafka://ann:${MARKER}@127.0.0.1:${at.closed}/topic`, "retries: 0")],
  ])("when %s fails", async (_, source) => {
    expect(await leaksOf(source())).toEqual([]);
  });

  test("when S3 fails", async () => {
    const env = {
      AWS_ENDPOINT_URL: `http://${at.http}`,
      AWS_ENDPOINT_URL_S3: `http://${at.http}`,
      AWS_ACCESS_KEY_ID: "id",
      AWS_SECRET_ACCESS_KEY: MARKER,
      AWS_SESSION_TOKEN: `${MARKER}-session`,
      AWS_REGION: "us-east-1",
      AWS_EC2_METADATA_DISABLED: "true",
    };
    expect(await leaksOf(readAndWrite("s3://bucket/a.csv"), [], env)).toEqual([]);
  });

  test("when code logs, returns, rejects and throws a secret param", async () => {
    const source = `export const token = param({ secret: true });
      export const header = token.pipe((text) => "Bearer " + text);
      export const session = defineTask({ needs: { header }, run: ({ header, log }) => (log(header), console.error(header), { header }) });
      export const calls = defineTask({ each: [1, 2], needs: { session }, onError: "skip", run(n, { session }) { if (n > 1) throw new Error(session.header); return n; } });
      export const rows = sql\`select \${header} as header\`;
      export const last = defineTask({ after: [calls, rows], query: sql\`select cast(\${token} as integer)\` });`;
    expect(await leaksOf(source, ["--token", MARKER])).toEqual([]);
  });
});

const hostile = [
  `a'b"c`,
  "x; drop table t; --",
  "$(touch pwned)",
  "`touch pwned`",
  "../up",
  "\u001b[2J\u001b]0;title\u0007",
  "</text><script>",
  "$1 ? %s \\",
];

describeWith({ ...needsPostgres, ...needsMysql }, "users' text stays text", () => {
  const servers = [];
  beforeAll(async () => void servers.push(...(await Promise.all([startPostgres(), startMysql()]))), 120_000);
  afterAll(() => Promise.all(servers.map((server) => server.stop())));
  const row = Object.fromEntries(hostile.map((text) => [text, text]));

  test("as the name of a table, a column or a file, and as a value", async () => {
    const table = hostile.slice(0, 4).join("");
    const places = [
      ...(await Promise.all(servers.map((server) => server.freshDatabase()))),
      "a.sqlite",
      "a.duckdb",
    ].map((location) => [location, { table }]);
    places.push(...["csv", "jsonl", "parquet", "xlsx", "yaml"].map((extension) => [`${table}.${extension}`, {}]));
    const cwd = tempFolder({
      "p.ts": `${imports}
        export const back = ${JSON.stringify(places)}.map(([location, options]) => {
          const first = write([${JSON.stringify(row)}], location, options);
          const again = write([${JSON.stringify(row)}], location, { ...options, mode: "append", after: [first] });
          return read(location, { ...options, after: [again] });
        });`,
    });
    const { code, stdout, stderr } = await kirke(["p.ts", "--print", "back"], { cwd });
    expect([code, stderr]).toEqual([0, expect.not.stringContaining("\u001b")]);
    expect(Object.values(JSON.parse(stdout))).toEqual(places.map(() => [row, row]));
    expect(existsSync(join(cwd, "pwned"))).toBe(false);
  });

  test("as the name of a task", async () => {
    const cwd = tempFolder({
      "p.ts": `${imports}export default Object.fromEntries(${JSON.stringify(hostile)}.map((name) => [name, sql\`select \${name} as v\`]));`,
    });
    const ran = await kirke(["p.ts"], { cwd });
    expect([ran.code, ran.stderr]).toEqual([0, expect.not.stringContaining("\u001b")]);
    expect(globSync("**/up*", { cwd })).toEqual([]);
    expect((await kirke(["sql", "p.ts", 'from "../up"'], { cwd })).stdout).toBe('{"v":"../up"}\n');
    const { stdout } = await kirke(["graph", "p.ts", "--format", "svg"], { cwd });
    expect([stdout.match(/class="node"/g).length, /<script/.test(stdout)]).toEqual([hostile.length, false]);
  });
});
