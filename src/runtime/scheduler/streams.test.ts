import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { defineTask, run, skip, sql } from "../../index.ts";

const counting = (count) =>
  defineTask({
    *run() {
      for (let n = 0; n < count; n++) yield n;
    },
  });

const resultOf = async (task, options) => (await run(task, options)).results;

describe.each([undefined, 1, 2])("at concurrency %s", (concurrency) => {
  test("an each maps, fans out and drops, in order", async () => {
    const fanned = defineTask({
      each: counting(5000),
      *run(n) {
        if (n % 2) yield* [{ n }, { n: -n }];
      },
    });
    const kept = defineTask({ each: fanned, run: ({ n }) => (n % 3 ? skip : { n, text: `#${n}` }) });
    const odd = Array.from({ length: 5000 }, (_, n) => n).filter((n) => n % 2 && n % 3 === 0);
    expect(await resultOf(kept, { concurrency })).toEqual(
      odd.flatMap((n) => [n, -n]).map((n) => ({ n, text: `#${n}` })),
    );
  });

  test("an each may need something made from all of its own stream", async () => {
    const numbers = counting(20_000);
    const total = sql`select sum(value) as total from ${numbers}`.pipe(async (rows) => (await rows.all())[0].total);
    const shares = defineTask({ each: numbers, needs: { total }, run: (n, { total }) => total - n });
    expect((await resultOf(shares, { concurrency })).at(-1)).toBe(199_990_000 - 19_999);
  });

  test("two streams may each wait for all of the other", async () => {
    const [a, b] = [counting(10_000), counting(10_001)];
    const join = (own, other) => defineTask({ each: own, needs: { other }, run: (n, { other }) => n + other.count });
    const results = await resultOf([join(a, b), join(b, a)], { concurrency });
    expect(results.map((items) => items.at(-1))).toEqual([20_000, 20_000]);
  });

  test("consumers of one stream get the same values, whatever the others do to theirs", async () => {
    const source = defineTask({
      *run() {
        const row = { at: new Date(0), tags: [] };
        for (const n of [1, 2]) yield Object.assign(row, { n: BigInt(n), tags: [n] });
      },
    });
    const spoiler = defineTask({ each: source, run: (row) => void row.tags.push(0) });
    const seen = [];
    const reader = defineTask({ each: source, run: (row) => void seen.push(row) });
    await run({ spoiler, reader }, { concurrency });
    expect(seen).toEqual([1, 2].map((n) => ({ at: "1970-01-01T00:00:00Z", tags: [n], n })));
  });
});

test("a consumer gets an item while its generator waits for that", async () => {
  const seen = Promise.withResolvers();
  const source = defineTask({
    async *run() {
      yield 1;
      yield await seen.promise;
    },
  });
  const factor = defineTask({ run: () => sleep(30, 3) });
  const consumer = defineTask({
    each: source,
    needs: { factor },
    run(n, { factor }) {
      seen.resolve(2);
      return n * factor;
    },
  });
  expect(await resultOf(consumer)).toEqual([3, 6]);
});

test("a slow consumer holds its generator back", async () => {
  let [made, lead] = [0, 0];
  const source = defineTask({
    *run() {
      while (made < 100_000) yield made++;
    },
  });
  const consumer = defineTask({
    each: source,
    async run(n) {
      lead = Math.max(lead, made - n);
      if (n % 5000 === 0) await sleep(5);
    },
  });
  await run(consumer);
  expect(lead).toBeLessThan(15_000);
});

test("concurrent calls keep their order and their limit", async () => {
  let [running, most] = [0, 0];
  const slow = defineTask({
    each: counting(200),
    concurrency: 10,
    async run(n) {
      most = Math.max(most, ++running);
      await sleep((n * 7) % 5);
      running--;
      return n;
    },
  });
  expect(await resultOf(slow)).toEqual(Array.from({ length: 200 }, (_, n) => n));
  expect(most).toBe(10);
});

test("batch hands over arrays, and takes arrays back", async () => {
  const sizes = [];
  const batched = defineTask({
    each: counting(7000),
    batch: 3000,
    run(items) {
      sizes.push(items.length);
      return items.slice(0, 2);
    },
  });
  expect(await resultOf(batched)).toEqual([0, 1, 3000, 3001, 6000, 6001]);
  expect(sizes).toEqual([3000, 3000, 1000]);
});

test("an accumulator runs on what is left, even nothing", async () => {
  const none = defineTask({ each: [{ amount: 1 }], run: () => skip });
  const results = await resultOf({
    count: none.pipe((rows) => rows.count),
    sum: sql`select count(*) as n, sum(amount::int) as sum from ${none} t where t.kind = 'a'`,
  });
  expect(results).toEqual({ count: 0, sum: [{ n: 0, sum: null }] });
});

test("returning nothing for only some items is an error", async () => {
  const forgetful = defineTask({ each: [1, 2, 3], run: (n) => (n === 3 ? undefined : n) });
  await expect(run(forgetful)).rejects.toMatchObject({
    row: 3,
    message: expect.stringContaining("nothing for this item"),
  });
});

test("a column keeps its type through a chain of functions", async () => {
  const typed = sql`select date '2020-01-01' + i::int as day, 1.50::decimal(6,2) as price from range(5000) t(i)`;
  const twice = [1, 2].reduce(
    (rows) => defineTask({ each: rows, run: (row) => ({ ...row, price: row.price * 2 }) }),
    typed,
  );
  expect(await resultOf(twice.pipe((rows) => rows.columns))).toEqual([
    { name: "day", type: "DATE" },
    { name: "price", type: "DECIMAL(6,2)" },
  ]);
});

describe("a key that only late rows have", () => {
  const numbers = sql`select i as id from range(5000) t(i)`;
  const tag = (row) => (row.id === 4999 ? { ...row, late: "yes" } : row);
  const tagged = {
    "a function": defineTask({ each: numbers, run: tag }),
    "a function that awaits": defineTask({ each: numbers, concurrency: 4, run: async (row) => tag(row) }),
    "a generator": defineTask({
      *run() {
        for (let id = 0; id < 5000; id++) yield tag({ id });
      },
    }),
  };
  const onlyTagged = [
    (row) => (row.late !== null ? row.id : skip),
    async ({ id, late }) => (late !== null ? id : skip),
    (row) => (isTagged(row) ? row.id : skip),
    (row) => (Object.keys(row).length === 2 && row.id === 4999 ? row.id : Object.keys(row).length === 2 ? skip : 0),
    (row) => (row[["late"][0]] !== null ? row.id : skip),
    ({ id, ...rest }) => (isTagged(rest) ? id : skip),
    (...given) => (isTagged(given[0]) ? given[0].id : skip),
    ((row) => (isTagged(row) ? row.id : skip)).bind(null),
    function named(row) {
      return row?.late !== null ? row.id : skip;
    },
  ];
  const isTagged = (row) => row.late !== null;

  test.each(Object.keys(tagged))("is null in the earlier rows of %s", async (producer) => {
    const consumers = onlyTagged.map((run) => defineTask({ each: tagged[producer], run }));
    expect(await resultOf(consumers)).toEqual(onlyTagged.map(() => [4999]));
  });
});

test("rows that have the keys which their consumer names reach it while their generator waits", async () => {
  const seen = Promise.withResolvers();
  const source = defineTask({
    async *run() {
      yield { n: 1 };
      yield { n: await seen.promise };
    },
  });
  const consumer = defineTask({
    each: source,
    run(row) {
      seen.resolve(2);
      row.twice = row.n * 2;
      return row;
    },
  });
  expect((await resultOf(consumer)).map(({ twice }) => twice)).toEqual([2, 4]);
});

test.each([undefined, 1])(
  "keys that differ only in case reach the next each at concurrency %s",
  async (concurrency) => {
    const both = defineTask({ each: [1], run: async () => ({ city: "a", City: "b", "": "c" }) });
    const joined = defineTask({ each: both, run: (row) => row.city + row.City + row[""] });
    expect(await resultOf(joined, { concurrency })).toEqual(["abc"]);
  },
);

test.each([undefined, 1])(
  "a time that a function respells is read as stored at concurrency %s",
  async (concurrency) => {
    const times = sql`select timestamptz '2013-01-01 10:00:00Z' as at`;
    const respelled = defineTask({ each: times, run: async ({ at }) => ({ at: new Date(at).toISOString() }) });
    const texts = defineTask({ each: respelled, run: (row) => `at ${row.at}` });
    expect(await resultOf(texts, { concurrency })).toEqual(["at 2013-01-01T10:00:00Z"]);
  },
);
