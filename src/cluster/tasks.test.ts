import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";
import { clusterOf, filesUnder, linesOf, parsed, until } from "../../test/cluster.ts";
import { redisNeeds, startRedis } from "../../test/servers/redis.ts";
import { describeWith } from "../../test/servers/server.ts";

const pipeline = `
import { appendFileSync, existsSync, globSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineTask, param, skip, sql, write } from "kirke";

const shared = (name) => process.env.SHARED + "/" + name;
const numbers = sql\`select i::INTEGER as i, (i / 4)::DECIMAL(9,2) as price, date '2024-01-01' + i::INTEGER as day,
  12345678901234567890.123 as big, 170141183460469231731687303715884105727 as huge from range(1, 301) t(i)\`;

async function bothWorkers() {
  if (!process.env.SHARED) return;
  appendFileSync(shared("worker-" + process.pid), "");
  while (globSync(shared("worker-*")).length < 2) await sleep(10);
}

export const widened = defineTask({
  each: numbers,
  parallel: true,
  onError: "skip",
  async run(row) {
    await bothWorkers();
    if (row.i % 100 === 7) throw new Error("unlucky " + row.i);
    if (row.i < 40) return skip;
    return {
      ...row,
      half: row.i < 200 ? row.i : row.i + 0.5,
      mixed: row.i < 200 ? row.i : "n/a",
      nested: row.i < 200 ? { a: 1 } : { a: 1.5, b: "x" },
      list: row.i < 200 ? [] : [row.i],
      ...(row.i === 300 && { late: true }),
    };
  },
});
export const decimals = numbers.pipe((rows) => rows.all()).pipe((rows) => rows.slice(0, 2));
let seen = 0;
export const counted = defineTask({ each: numbers, run: () => ++seen });
const total = defineTask({ after: [counted], run: () => seen });
const grouped = defineTask({ each: numbers, parallel: true, batch: 7, run: (rows) => [rows.length] });
const reversed = defineTask({ run: () => [1, 2, 3] }).pipe((list) => list.reverse());
const shaped = defineTask({ each: [1, 2, 3, 4], parallel: true, run: (n) => (n < 3 ? n : { n }) });
const helper = defineTask({ run: () => "called" });
const through = (ctx) => ctx.run(helper);
export const all = defineTask({
  needs: { widened, decimals, counted, total, grouped, reversed, shaped, called: defineTask({ run: (ctx) => through(ctx) }) },
  run: async (needs) => ({
    columns: needs.widened.columns,
    rows: await needs.widened.all(),
    decimals: needs.decimals,
    counted: await needs.counted.all(),
    grouped: await needs.grouped.all(),
    reversed: needs.reversed,
    shaped: await needs.shaped.all(),
    total: needs.total,
    called: needs.called,
  }),
});

const fails = (when) => ({ each: numbers, parallel: true, run({ i }) { if (when(i)) throw new Error("bad " + i); return i; } });
export const failing = {
  row: defineTask(fails((i) => i === 222 || i === 290)),
  limit: defineTask({ ...fails((i) => i % 50 === 0), onError: "skip", maxRejects: 4 }),
  every: defineTask({ ...fails(() => true), onError: "skip" }),
  stray: defineTask({ each: [1], parallel: true, run: () => void Promise.reject(new Error("unheard")) ?? sleep(50) }),
};

export const retried = defineTask({
  each: [1],
  parallel: true,
  retries: 1,
  timeout: "50ms",
  async run(_item, ctx) {
    console.log("attempt");
    await sleep(60_000, undefined, { signal: ctx.signal });
  },
});

const bump = (ctx) => (ctx.state.items = (ctx.state.items ?? 0) + 1);
export const remembered = defineTask({ each: [1, 2, 3], run: (_item, ctx) => bump(ctx) });

export const sent = defineTask({
  each: numbers,
  parallel: true,
  effect: true,
  run({ i }) {
    if (i === 150 && existsSync(shared("broken"))) throw new Error("refused");
    appendFileSync(shared("sent"), i + "\\n");
    return i;
  },
});

const token = param({ secret: true, env: "TOKEN" });
const server = param({ env: "SERVER", default: "none" });
const header = token.pipe((text) => "Bearer " + text);
const session = defineTask({ needs: { token }, run: ({ token }) => "session-" + btoa(token) });
const client = defineTask({ needs: { header }, run: ({ header }) => ({ size: () => header.length }) });
const sized = defineTask({
  each: [1, 2],
  parallel: true,
  needs: { client, session },
  run: (item, { client, session }) => client.size() + " " + session.length,
});
export const leaky = defineTask({
  each: sized,
  parallel: true,
  concurrency: 1,
  needs: { token, server },
  run(item, { token, server }) {
    console.log(item, server.length);
    throw new Error("cannot log in with " + token + " at " + server);
  },
});

const [known, last, rates] = [new Set(), {}, {}];
const isNew = (set, key) => set.size < set.add(key).size;
const ids = (function* () { for (let id = 1; ; id++) yield id; })();
const distinct = defineTask({ each: numbers, run: ({ i }) => (isNew(known, i % 5) ? i : skip) });
const labelled = defineTask({ each: distinct, run: (i) => Object.assign(last, { before: last.i, i, id: ids.next().value }) && { ...last } });
const filled = defineTask({ run: () => void Object.assign(rates, { eur: 3 }) });
const lookup = defineTask({ after: [filled], run: () => new Map(Object.entries(rates)) });
export const stateful = defineTask({
  each: labelled,
  parallel: true,
  needs: { lookup },
  run: (row, { lookup }) => ({ ...row, rate: lookup.get("eur") }),
});

export const refused = {
  state: defineTask({ each: [1], parallel: true, run: (_item, ctx) => bump(ctx) }),
  run: defineTask({ each: [1], parallel: true, run: (_item, ctx) => through(ctx) }),
};

export const versioned = defineTask({ each: [1], parallel: true, version: process.env.VERSION ?? "1", onError: "skip", run: () => 1 });

const feed = defineTask({ every: "1s", run: () => [{ id: 1 }, { id: 2 }, { id: 3 }] });
export const fired = defineTask({
  each: feed,
  parallel: true,
  effect: true,
  once: "id",
  async run({ id }) {
    await sleep(700);
    appendFileSync(shared("fired"), id + "\\n");
  },
});
`;

describeWith(redisNeeds, "tasks on two workers", () => {
  const shared = tempFolder();
  const secrets = { TOKEN: "marker-token", SERVER: "postgres://ann:marker-password@127.0.0.1/db" };
  const makeFolder = () => tempFolder({ "p.ts": pipeline });
  let [redis, cluster, workers] = [];
  beforeAll(async () => {
    redis = await startRedis({ password: "marker-redis" });
    cluster = clusterOf({ queue: redis.url, env: { SHARED: shared, ...secrets }, makeFolder });
    workers = await Promise.all([cluster.worker(["p.ts"]), cluster.worker(["p.ts"])]);
  });
  afterAll(() => Promise.all([cluster?.stop(), redis?.stop()]));

  const bothWays = (name) =>
    Promise.all([
      kirke(["p.ts", "--print", name, "--json"], { cwd: makeFolder() }).then(parsed),
      cluster.run(["p.ts", "--print", name]),
    ]);
  const rejectsOf = ({ events }) => events.filter(({ type }) => type === "reject").map(({ at, ...reject }) => reject);

  test("a split each gives the same rows, types and rejects, and a counter stays with the coordinator", async () => {
    const [local, split] = await bothWays("all");
    expect(split.code, split.stderr.slice(-1500)).toBe(0);
    expect(split.rows).toEqual(local.rows);
    expect(split.stdout).toContain("12345678901234567890.123");
    expect(rejectsOf(split).map(({ line }) => line)).toEqual([7, 107, 207]);
    expect(rejectsOf(split)).toEqual(rejectsOf(local));
    expect(split.workersOf("widened")).toHaveLength(2);
    expect(split.workersOf("counted")).toEqual([]);
  });

  test("tasks that do not say `parallel` share their variables as they do locally", async () => {
    const [local, shared] = await bothWays("stateful");
    expect(shared.rows).toEqual(local.rows);
    expect(shared.rows).toHaveLength(5);
    expect(shared.rows.at(-1)).toEqual({ before: 4, i: 5, id: 5, rate: 3 });
    expect(shared.notices).toEqual([expect.stringContaining("is not plain data")]);
  });

  test.each(["state", "run"])("a parallel task cannot use ctx.%s, here or on a worker", async (helper) => {
    for (const { error } of await bothWays(`refused.${helper}`)) expect(error.message).toContain(`use ctx.${helper}`);
  });

  test.each([
    ["row", "bad 222", 222],
    ["limit", "more than 4 rows were rejected: bad 250", 250],
    ["every", "all 300 rows were rejected: bad 1", 1],
    ["stray", "an error was thrown where nothing awaits it: unheard", undefined],
  ])("a failure names the row and the file that it would locally: %s", async (name, message, row) => {
    const cwd = makeFolder();
    const { code, error } = await cluster.run(["p.ts", "--only", `failing.${name}`], { cwd });
    expect([code, error.message, error.row, error.site.file]).toEqual([1, message, row, join(cwd, "p.ts")]);
  });

  test("retries, timeouts and logs reach the coordinator", async () => {
    const { error, events } = await cluster.run(["p.ts", "--only", "retried"]);
    expect(error).toMatchObject({ task: "retried", message: "timed out after 50ms" });
    const told = events.filter(({ type }) => type === "log" || type === "task-retry");
    expect(told.map(({ message, attempt }) => message ?? attempt)).toEqual(["attempt", 1, "attempt"]);
  });

  test("ctx.state starts from the state file, and is then shared between coordinators", async () => {
    const [cwd, args] = [makeFolder(), ["p.ts", "--print", "remembered"]];
    await kirke(args, { cwd });
    expect((await cluster.run(args, { cwd })).rows).toEqual([4, 5, 6]);
    expect((await cluster.run(args)).rows).toEqual([7, 8, 9]);
  });

  test("a resumed effect does each item once, and a plain run is refused", async () => {
    const [cwd, args] = [makeFolder(), ["p.ts", "--print", "sent"]];
    writeFileSync(join(shared, "broken"), "");
    expect((await cluster.run(args, { cwd })).error).toMatchObject({ message: "refused", row: 150 });
    rmSync(join(shared, "broken"));
    expect((await cluster.run(args, { cwd })).code).toBe(2);
    const each = Array.from({ length: 300 }, (_, at) => at + 1);
    expect((await cluster.run([...args, "--resume"], { cwd })).rows).toEqual(each);
    expect(
      linesOf(join(shared, "sent"))
        .map(Number)
        .sort((a, b) => a - b),
    ).toEqual(each);
  });

  test("secrets and clients reach neither Redis nor the store", async () => {
    const monitor = await redis.monitor();
    const { error, events, stderr } = await cluster.run(["p.ts", "--only", "leaky"]);
    expect(error.message).toBe("cannot log in with *** at postgres://ann:***@127.0.0.1/db");
    expect(events.find(({ type }) => type === "log").message).toBe(`19 24 ${secrets.SERVER.length}`);
    const traffic = await monitor.stop();
    expect(traffic).toContain("cannot log in");
    const stored = filesUnder(cluster.store).map((path) => readFileSync(path, "latin1"));
    // What travels inside a message is in base64.
    const inlined = traffic.match(/[\w+/]{16,}/g).map((text) => Buffer.from(text, "base64").toString("latin1"));
    const everything = [traffic, stderr, ...inlined, ...stored, ...workers.map(({ output }) => output.stderr)].join();
    expect(everything).not.toMatch(/marker-|session-/);
  });

  test("a password is not replaced by a worker's for another server", async () => {
    const { error } = await cluster.run(["p.ts", "--only", "leaky"], { env: { SERVER: `${secrets.SERVER}2` } });
    expect(error.message).toContain("the worker's own value is not the coordinator's");
  });

  test("a task goes only to a worker with its version, and a run that has none says so", async () => {
    const [args, env] = [["p.ts", "--print", "versioned"], { VERSION: "2" }];
    const { code, error } = await cluster.run(args, { env: { ...env, KIRKE_CLUSTER_WAIT: "300ms" } });
    expect([code, error.message]).toEqual([1, expect.stringContaining("other code or another version")]);
    const waiting = cluster.start([...args, "--json"], { env });
    await waiting.waitFor("waiting for a worker");
    const { child } = await cluster.worker(["p.ts"], { env });
    expect(parsed(await waiting.done).workersOf("versioned")).toEqual([expect.stringContaining(`:${child.pid}`)]);
    child.kill();
  });

  test("two serve processes fire each tick once, and share once keys", async () => {
    const servers = [1, 2].map(() => cluster.start(["serve", "p.ts", "--only", "fired", "--json"]));
    await Promise.all(servers.map(({ waitFor }) => waitFor('"schedules"')));
    const count = (type) =>
      servers
        .map(({ output }) => output.stderr)
        .join()
        .split(`"type":"${type}"`).length - 1;
    await until(() => count("run-end") >= 4);
    for (const { child } of servers) child.kill();
    expect((await Promise.all(servers.map(({ done }) => done))).map(({ code }) => code)).toEqual([0, 0]);
    expect(linesOf(join(shared, "fired")).sort()).toEqual(["1", "2", "3"]);
    const claims = (await redis.cli("keys", "kirke:ticks-*:due-*")).trim().split("\n");
    expect(count("run-end")).toBeLessThanOrEqual(claims.length);
  });

  test("a wrong queue is refused at once, without its password", async () => {
    const flags = ["--queue", redis.url.replace("marker-redis", "marker-wrong"), "--store", cluster.store];
    const { code, stderr } = await kirke(["worker", "p.ts", ...flags], { cwd: makeFolder() });
    expect([code, stderr]).toEqual([1, expect.stringContaining("cannot reach Redis")]);
    expect(stderr).not.toContain("marker-wrong");
  });
});
