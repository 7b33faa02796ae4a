import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { converter, defineTask, param, run, skip, sql } from "../../index.ts";

const value = (result, options) => defineTask({ ...options, run: () => result });
const fail = (message) => {
  throw new Error(message);
};

test("a skip travels along needs, and not along after", async () => {
  const gate = value(skip);
  const { results, skipped } = await run({
    gate,
    joined: defineTask({ needs: { gate, other: value(1) }, run: () => 1 }),
    later: value(2, { after: [gate] }),
  });
  expect(results).toEqual({ gate: undefined, joined: undefined, later: 2 });
  expect(skipped.sort()).toEqual(["gate", "joined"]);
});

test("independent tasks overlap", async () => {
  const [a, b] = [Promise.withResolvers(), Promise.withResolvers()];
  const meet = (own, other) => defineTask({ run: () => own.resolve("met") ?? other.promise });
  expect((await run([meet(a, b), meet(b, a)])).results).toEqual(["met", "met"]);
});

test("a failure stops what is running and starts nothing more", async () => {
  const happened = [];
  const slow = defineTask({
    run: ({ signal }) => sleep(60_000, 1, { signal }).finally(() => happened.push("wound down")),
  });
  const broken = defineTask({ run: () => sleep(10).then(() => fail("boom")) });
  const later = slow.pipe(() => happened.push("ran"));
  await expect(run({ broken, later })).rejects.toMatchObject({
    task: "broken",
    message: "boom",
    site: { file: import.meta.filename },
  });
  expect(happened).toEqual(["wound down"]);
});

test("a thrown error names its row", async () => {
  const rows = sql`select i from range(10000) t(i)`;
  await expect(
    run(defineTask({ each: rows, run: (row) => (row.i === 8999 ? fail("bad") : row) })),
  ).rejects.toMatchObject({ row: 9000 });
});

test("retries are per item, and each attempt gets the item afresh", async () => {
  const attempts = [];
  const flaky = defineTask({
    each: [{ n: 1 }, { n: 2 }],
    retries: { times: 2, delay: 1 },
    run(row) {
      attempts.push(row.n);
      row.n *= 10;
      return attempts.length === 2 || attempts.length === 3 ? fail("later") : row;
    },
  });
  expect((await run(flaky)).results).toEqual([{ n: 10 }, { n: 20 }]);
  expect(attempts).toEqual([1, 2, 2, 2]);
});

test("a timeout aborts the signal, and does not wait for code that ignores it", async () => {
  const signals = [];
  const stuck = defineTask({ timeout: "20ms", run: (ctx) => new Promise(() => signals.push(ctx.signal)) });
  await expect(run(stuck)).rejects.toThrow("timed out after 20ms");
  expect(signals[0].aborted).toBe(true);
});

test("a program that a task started is stopped with it", async () => {
  const ended = Promise.withResolvers();
  const start = () => once(spawn("sleep", ["600"]), "exit").then(ended.resolve);
  await expect(run(defineTask({ timeout: "50ms", run: start }))).rejects.toThrow("timed out");
  expect(await ended.promise).toEqual([null, "SIGTERM"]);
});

test("a rate spaces calls out at any concurrency", async () => {
  const times = (
    await run(defineTask({ each: [1, 2, 3, 4, 5], rate: "50/s", concurrency: 5, run: () => performance.now() }))
  ).results;
  expect(times[4] - times[0]).toBeGreaterThan(50);
});

test("onError sets failing items aside and tells the handler", async () => {
  const handled = [];
  const picky = defineTask({
    each: [1, 2, 3],
    onError: (error, item) => handled.push([error.message, item]),
    run: (n) => (n === 2 ? fail("even") : n),
  });
  const { results, rejects } = await run({ picky });
  expect(results.picky).toEqual([1, 3]);
  expect(handled).toEqual([["even", 2]]);
  expect(rejects).toMatchObject([{ task: "picky", reason: "even", item: "2", line: 2 }]);
});

test.each([
  [{}, [1, 2], "all 2 rows were rejected: no"],
  [{ maxRejects: 1 }, [1, 2, 0], "more than 1 rows were rejected"],
])("a task still fails with %o", async (options, each, message) => {
  await expect(
    run(defineTask({ ...options, each, onError: "skip", run: (n) => (n ? fail("no") : n) })),
  ).rejects.toThrow(message);
});

test("a failing run-once task with onError skips what needs it", async () => {
  const optional = defineTask({ onError: "skip", run: () => fail("offline") });
  expect((await run({ next: optional.pipe(() => 1) })).skipped).toContain("next");
});

test("a dry run leaves effects out", async () => {
  const { results } = await run(
    {
      effect: defineTask({ effect: true, run: () => fail("ran") }),
      plain: defineTask({ run: ({ dryRun }) => dryRun }),
    },
    { dryRun: true },
  );
  expect(results).toEqual({ effect: undefined, plain: true });
});

test("params are parsed, and all missing ones are reported at once", async () => {
  const params = { limit: param({ default: 1 }), since: param({ type: "date" }), sourceUrl: param() };
  await expect(run(params)).rejects.toThrow(/--since[\s\S]*--source-url/);
  await expect(run(params, { params: { since: "2024-02-30", sourceUrl: "x" } })).rejects.toThrow(
    "must be of type date",
  );
  expect((await run(params, { params: { limit: "5", since: "2024-02-29", sourceUrl: "007" } })).results).toEqual({
    limit: 5,
    since: "2024-02-29",
    sourceUrl: "007",
  });
});

test("what comes from a secret stays secret", async () => {
  const token = param({ secret: true });
  const header = token.pipe((text) => `Basic ${btoa(text)}`);
  const user = defineTask({ needs: { header }, run: ({ header }) => fail(`refused ${header}`) });
  await expect(run({ token, user }, { params: { token: "hunter22" } })).rejects.toThrow(/^refused \*\*\*$/);
});

test("given stands in for a task, and only runs a part", async () => {
  const source = sql`select * from nowhere`;
  const count = defineTask({ needs: { source }, run: ({ source }) => source.count });
  const { results, timings } = await run(
    { count, other: defineTask({ run: () => fail("ran") }) },
    { given: [[source, [{ a: 1 }, { a: 2 }]]], only: ["count"] },
  );
  expect([results.count, Object.keys(timings)]).toEqual([2, ["count"]]);
});

test("a query binds values, takes arrays as tables and keeps its order", async () => {
  const name = value("x'); drop table t; --");
  const query = sql`select ${name} as name, n from ${[{ n: 1 }, { n: 3 }, { n: 2 }]} where n in ${[2, 3]} and regexp_matches('1', '\d') order by n desc; -- done`;
  expect((await run(query)).results).toEqual([3, 2].map((n) => ({ name: "x'); drop table t; --", n })));
  await expect(run(sql`select '%${name}%'`)).rejects.toThrow("between quotes");
});

test("a pivot is counted like any other query", async () => {
  const pivoted = sql`pivot ${[{ key: "a", n: 1 }, { key: "b", n: 2 }]} on key using sum(n)`;
  expect((await run([pivoted.pipe(({ count }) => count), sql`from ${pivoted}`])).results).toEqual([
    1,
    [{ a: 1, b: 2 }],
  ]);
});

test("a query that fails inside its consumer is the one blamed", async () => {
  const inner = defineTask({ id: "inner", query: sql`select cast('x' || i as integer) as n from range(3) t(i)` });
  await expect(run({ outer: sql`select sum(n) from ${inner}` })).rejects.toMatchObject({ task: "inner" });
});

test("ctx.query takes rows and values", async () => {
  const rows = sql`select i from range(5) t(i)`;
  const asked = defineTask({
    needs: { rows },
    run: ({ rows, query }) => query`select max(i) as top from ${rows} where i < ${4}`,
  });
  expect((await run(asked)).results).toEqual([{ top: 3 }]);
});

test("a converter reaches nested and irregular strings, and no keys", async () => {
  const rows = [
    { meme: "meme meme", deep: { list: ["a meme"] }, odd: { meme: "meme" } },
    { meme: null, deep: { list: [] }, odd: 12345678901234567890n },
  ];
  const expected = [{ meme: "$& $&", deep: { list: ["a $&"] }, odd: { meme: "$&" } }, rows[1]];
  const change = { from: "meme", to: "$&" };
  expect((await run([converter(sql`from ${rows}`, change), converter(value(rows), change)])).results).toEqual([
    expected,
    expected,
  ]);
});

test("a schema converts, fixes forms and refuses what does not fit", async () => {
  const schema = { id: "bigint", price: "decimal(6,2)", note: "text?" };
  const each = [{ id: "007", price: 1.5, extra: true }, { id: 2, price: 1.005 }, { price: 1 }];
  await expect(run(defineTask({ each, schema, run: (row) => row }))).rejects.toMatchObject({ row: 2, column: "price" });
  const { results, rejects } = await run(defineTask({ each, schema, onError: "skip", run: (row) => row }));
  expect(results).toEqual([{ id: 7n, price: 1.5, note: null, extra: true }]);
  expect(rejects.map(({ reason }) => reason)).toEqual([
    "price is not of type decimal(6,2): 1.005",
    "id is required, but has no value",
  ]);
});

test("a retry gets its item as it was, at every depth", async () => {
  let calls = 0;
  const tagged = defineTask({
    each: defineTask({ run: () => [{ tags: ["a"] }] }),
    retries: { times: 1, delay: 1 },
    run(row) {
      row.tags.push("b");
      if (calls++ === 0) throw new Error("once more");
      return row;
    },
  });
  expect((await run(tagged)).results).toEqual([{ tags: ["a", "b"] }]);
});
