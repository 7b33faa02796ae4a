import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { afterAll, beforeAll, expect, test } from "vitest";
import { kirke, spawnKirke, tempFolder } from "./cli.ts";
import { eventually } from "./lasting.ts";
import { needsMysql, startMysql } from "./servers/mysql.ts";
import { needsPostgres, startPostgres } from "./servers/postgres.ts";
import { describeWith } from "./servers/server.ts";

const [BEFORE, AFTER] = ["database.commit.before#1", "database.commit.after#1"];
const pipeline = (effect) => `import { copy, defineTask, execute, sql, write } from "kirke";
const to = process.env.TO;
const rows = sql\`select i as id from range(100) t(i)\`;
export const saved = ${effect};`;
const APPEND = 'write(rows, to, { table: "t", mode: "append" })';

function project(effect, to) {
  const cwd = tempFolder({ "load.ts": pipeline(effect) });
  const start = (args, env) => spawnKirke(["load.ts", ...args], { cwd, env: { TO: to, ...env }, input: "" });
  return {
    cwd,
    start,
    run: (...args) => start(args).done,
    killAt: async (point) => expect((await start([], { KIRKE_FAILPOINT: point }).done).signal).toBe("SIGKILL"),
    sqlite(sql, file = to) {
      using database = new DatabaseSync(join(cwd, file));
      return database.prepare(sql).all().flatMap(Object.values);
    },
  };
}

test.each([
  ["a write with no mode", 'write(rows, to, { table: "t" })', 100],
  ["a target that a task computes", 'write(rows, defineTask({ run: () => to }), { table: "t", mode: "append" })', 100],
  ["a statement", 'execute(to, ["create table if not exists t (id)", "insert into t values (1)"])', 1],
])("a resume does %s once, on whichever side of the commit it was killed", async (_what, effect, count) => {
  for (const point of [BEFORE, AFTER]) {
    const { killAt, run, sqlite } = project(effect, "t.sqlite");
    await killAt(point);
    expect(await run("--resume")).toMatchObject({ code: 0 });
    expect([sqlite("select count(*) from t"), sqlite("select name from sqlite_schema")]).toEqual([[count], ["t"]]);
  }
});

test("another pipeline's new table is not taken for the work of a killed run", async () => {
  const { cwd, killAt, run, sqlite } = project(APPEND, "t.sqlite");
  await killAt(BEFORE);
  await kirke(["copy", "-", "t.sqlite", "--table", "t", "--format", "csv"], { cwd, input: "id\n-1\n" });
  await run("--resume");
  expect(sqlite("select count(*) from t")).toEqual([101]);
});

test("--fresh appends again, and leaves no mark of the killed run", async () => {
  const { killAt, run, sqlite } = project(APPEND, "t.sqlite");
  await killAt(AFTER);
  await run("--fresh");
  expect([sqlite("select count(*) from t"), sqlite("select name from sqlite_schema")]).toEqual([[200], ["t"]]);
});

test.each([
  ["a mark", { load: "00000000-0000-4000-8000-000000000001" }],
  ["new tables", { created: ["t"] }],
])("a commit that state of format 1 knows by %s is not repeated", async (_by, receipt) => {
  const { killAt, run, sqlite } = project(APPEND, "t.sqlite");
  await killAt(AFTER);
  sqlite(receipt.load ? `update kirke_loads set id = '${receipt.load}'` : "drop table kirke_loads");
  const commit = JSON.stringify({ receipt, accumulates: true });
  sqlite(
    `update checkpoints set record = json_set(record, '$.commit', json('${commit}')) where task = 'saved'`,
    ".kirke/state.sqlite",
  );
  expect([(await run()).code, (await run()).code, (await run("--resume")).code]).toEqual([2, 2, 0]);
  expect(sqlite("select count(*) from t")).toEqual([100]);
});

test("an append to a file is known after others have added to it, and a resume stops if the file hides the answer", async () => {
  for (const [change, code, lines] of [
    [(path) => appendFileSync(path, "-1\n"), 0, 102],
    [(path) => writeFileSync(path, "id\n-1\n"), 2, 2],
  ]) {
    const { cwd, killAt, run } = project('write(rows, to, { mode: "append" })', "t.csv");
    await killAt("file.rename.after#1");
    change(join(cwd, "t.csv"));
    expect(await run("--resume")).toMatchObject({
      code,
      stderr: expect.stringMatching(code ? "cannot tell" : "had committed"),
    });
    expect(readFileSync(join(cwd, "t.csv"), "utf8").trim().split("\n")).toHaveLength(lines);
  }
});

describeWith(needsPostgres, "a Postgres server that crashes as a write commits", () => {
  let server;
  beforeAll(async () => {
    // The write-ahead log stays in memory until a commit needs it on disk.
    server = await startPostgres({ durable: true, settings: { wal_writer_delay: "10s", autovacuum: "off" } });
  });
  afterAll(() => server.stop());

  async function crashAt(point, user = "kirke") {
    const url = await server.freshDatabase();
    await server.query(
      url,
      "create table t (id bigint); create table other (id bigint); grant all on t to public; checkpoint",
    );
    const { cwd, start, run } = project(APPEND, url.replace("kirke@", `${user}@`));
    const log = join(cwd, "failpoints.log");
    const { child, done } = start([], { KIRKE_FAILPOINT: `${point}=SIGSTOP`, KIRKE_FAILPOINT_LOG: log });
    await eventually(() => existsSync(log) && readFileSync(log, "utf8")).toContain(point);
    await server.restart();
    child.kill("SIGKILL");
    await done;
    for (let id = 0; id < 3; id++) await server.query(url, `insert into other values (${id})`);
    return { ...(await run("--resume")), count: (await server.query(url, "select count(*) from t"))[0][0] };
  }

  test.each([BEFORE, AFTER])("has the rows once after a resume: %s", async (point) => {
    expect(await crashAt(point)).toMatchObject({ code: 0, count: "100" });
  });

  test("is not believed if the transaction's id may have been given out again", async () => {
    await server.query(server.url, "create user alone connection limit 1");
    expect(await crashAt(AFTER, "alone")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("cannot tell"),
      count: "100",
    });
  });
});

describeWith(needsMysql, "a MySQL write that is killed", () => {
  let server;
  beforeAll(async () => {
    server = await startMysql();
  });
  afterAll(() => server.stop());

  test("is not repeated unasked where the user may not make the table of marks", async () => {
    const url = await server.freshDatabase("narrow");
    await server.query(
      url,
      "create table t (id bigint); create user narrow@'127.0.0.1'; grant select, insert on narrow.t to narrow@'127.0.0.1'",
    );
    const { killAt, run } = project(APPEND, url.replace("root@", "narrow@"));
    await killAt(AFTER);
    expect(await run("--resume")).toMatchObject({ code: 2, stderr: expect.stringContaining("cannot tell") });
    expect(await server.query(url, "select count(*) from t")).toEqual([["100"]]);
  });

  test.each([["append"], ["merge"], [undefined]])("ends with the source's next id, in mode %s", async (mode) => {
    const create = "create table t (id int primary key auto_increment)";
    const [from, to] = [await server.freshDatabase(), await server.freshDatabase()];
    await server.query(from, `${create}; insert into t values (1), (4999); delete from t where id > 1`);
    await server.query(to, create);
    const { killAt, run } = project(`copy("${from}", to, ${JSON.stringify({ mode })})`, to);
    await killAt("mysql.raise-counter.before#1");
    expect(await run("--resume")).toMatchObject({ code: 0 });
    expect(await server.query(to, "insert into t values (); select id from t")).toEqual([["1"], ["5000"]]);
  });

  test("builds its new table again if another write has cleared it away", async () => {
    const url = await server.freshDatabase();
    const { killAt, run } = project(APPEND, url);
    await killAt("mysql.rename.before#1");
    await project(APPEND, url).killAt(BEFORE);
    expect(await run("--resume")).toMatchObject({ code: 0 });
    expect([await server.query(url, "select count(*) from t"), await server.query(url, "show tables")]).toEqual([
      [["100"]],
      [["t"]],
    ]);
  });
});

test("a test neither sees nor moves the project's cursors, and a program keeps them", async () => {
  const cwd = tempFolder({
    "in.csv": "id\n1\n2\n",
    "sync.ts": `import { read, write } from "kirke";
      export const saved = write(read("in.csv", { cursor: "id" }), "out.csv");`,
    "job.ts": `import { run } from "kirke"; import { saved } from "./sync.ts";
      export const sync = async () => (await run(saved)).results.rows;`,
    "main.ts": `import { defineTask } from "kirke"; import { sync } from "./job.ts";
      export const rows = defineTask({ run: sync });`,
    "sync.test.ts": `import assert from "node:assert"; import { test } from "node:test"; import { sync } from "./job.ts";
      test("syncs", async () => assert.deepEqual([await sync(), await sync()], [2, 0]));`,
  });
  const tested = async () => (await kirke(["test"], { cwd })).code;
  const synced = async () => (await kirke(["main.ts", "--print", "rows"], { cwd })).stdout.trim();
  expect([await tested(), await tested(), existsSync(join(cwd, ".kirke"))]).toEqual([0, 0, false]);
  rmSync(join(cwd, "out.csv"));
  expect([await synced(), await synced(), await tested()]).toEqual(["2", "0", 0]);
});

test.each([
  ["has finished", "defineTask({ effect: true, run: () => send(1) })", "1"],
  [
    "stopped halfway",
    "defineTask({ effect: true, each: [1, 2], concurrency: 1, run: (n) => (n === 2 && fail(), send(n)) })",
    "12",
  ],
])("an effect that %s is not repeated under a new name", async (_how, effect, sent) => {
  const source = (name) => `import { appendFileSync } from "node:fs"; import { defineTask } from "kirke";
    const send = (n) => appendFileSync("sent", String(n));
    const fail = () => { if (process.env.FAIL) throw new Error("failed"); };
    export const ${name} = ${effect};
    export const last = defineTask({ after: [${name}], run: fail });`;
  const cwd = tempFolder();
  const run = (name, args, env) => {
    writeFileSync(join(cwd, "job.ts"), source(name));
    return kirke(["job.ts", ...args], { cwd, env });
  };
  expect((await run("mailed", [], { FAIL: "1" })).code).toBe(1);
  for (const args of [[], ["--resume"]])
    expect(await run("posted", args)).toMatchObject({ code: 2, stderr: expect.stringMatching(/mailed.*posted/) });
  expect([(await run("mailed", ["--resume"])).code, readFileSync(join(cwd, "sent"), "utf8")]).toEqual([0, sent]);
});
