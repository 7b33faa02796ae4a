import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../../test/cli.ts";
import { testDatabases } from "../../test/databases.ts";
import { Graph } from "../graph/graph.ts";
import { copy, defineTask, execute, param, read, run, skip, sql, write } from "../index.ts";
import { plan } from "./plan.ts";

const databases = testDatabases();
const [A, B] = ["postgres://db/a", "postgres://db/b"];

function stepsOf(exports, options = {}) {
  const { steps } = plan(new Graph({ exports }), { params: new Map(), ...options });
  return Object.fromEntries(steps.map((step) => [step.task, step]));
}

const numbers = (options = {}) =>
  defineTask({
    id: "numbers",
    ...options,
    *run() {
      yield 1;
    },
  });

describe("rows", () => {
  const source = (options) => read("a.csv", { id: "source", ...options });

  test.each([
    ["one write takes them", () => ({ a: write(source(), "b.csv") }), "inline"],
    ["one query takes them", () => ({ a: sql`from ${source()}` }), "inline"],
    ["they are exported", (rows = source()) => ({ source: rows, a: write(rows, "b.csv") }), "staged"],
    ["two writes take them", (rows = source()) => ({ a: write(rows, "b.csv"), b: write(rows, "c.csv") }), "staged"],
    ["a query uses them twice", (rows = source()) => ({ a: sql`from ${rows}, ${rows}` }), "staged"],
    ["the write may be tried again", () => ({ a: write(source(), "b.csv", { retries: 1 }) }), "staged"],
    ["the read has a cursor", () => ({ a: write(source({ cursor: "id" }), "b.csv") }), "staged"],
    ["the write replaces their file", () => ({ a: write(source(), "./a.csv") }), "staged"],
    ["a function takes them", () => ({ a: source().pipe(() => 1) }), "staged"],
  ])("where %s", (_, exports, take) => {
    expect(stepsOf(exports()).source.rows.take).toBe(take);
  });

  test.each([[{ cluster: true }], [{ keepsAll: true }]])("are staged with %j", (options) => {
    expect(stepsOf({ a: write(source(), "b.csv") }, options).source.rows.take).toBe("staged");
  });
});

test.each([
  ["a table to a database", () => write(read(A, { table: "t" }), B, { table: "t" }), "direct"],
  ["a whole database", () => copy(A, B), "direct"],
  ["a query", () => copy(A, B, { query: "select 1", toTable: "t" }), "none"],
  ["a copy that may be tried again", () => copy(A, B, { table: "t", retries: 1 }), "none"],
  ["CSV to a database that loads it", () => copy("t.csv", B), "file"],
  ["CSV to one that does not", () => copy("t.csv", "b.sqlite"), "none"],
  ["Parquet to a database", () => copy("t.parquet", B), "none"],
  ["a computed location", () => copy(defineTask({ run: () => A }), B, { table: "t" }), "any"],
])("the bulk path of %s", (_, task, take) => {
  expect(stepsOf({ saved: task() }).saved.bulk.take).toBe(take);
});

test("a param's value counts as known", () => {
  const from = param();
  expect(stepsOf({ from, saved: copy(from, B) }, { params: new Map([[from, "t.csv"]]) }).saved.bulk.take).toBe("file");
});

test("items are live, and so whole, unless the producer may take them back or the run is serial", () => {
  const stepOf = (producer, options) => stepsOf({ a: defineTask({ each: producer, run: (n) => n }) }, options).a;
  expect(stepOf(numbers())).toMatchObject({ items: { take: "live" }, prune: { take: false } });
  expect(stepOf(numbers({ retries: 1 }))).toMatchObject({ items: { take: "staged" }, prune: { take: true } });
  expect(stepOf(numbers(), { concurrency: 1 }).items.take).toBe("staged");
});

test("on a cluster, each task has a place", () => {
  const steps = stepsOf(
    {
      whole: copy(A, B),
      file: read("a.csv"),
      query: sql`select 1`,
      shared: defineTask({ each: [1], run: (n) => n }),
      apart: defineTask({ each: [1], parallel: true, run: (n) => n }),
    },
    { cluster: true },
  );
  expect(Object.fromEntries(Object.values(steps).map(({ task, place }) => [task, place.take]))).toEqual({
    whole: "tables on workers",
    file: "coordinator",
    query: "worker",
    shared: "coordinator",
    apart: "split",
  });
});

describe("reads of one database", () => {
  const table = (name, options) => read(A, { table: name, ...options });

  test("share a snapshot, for which each waits for what the others need", () => {
    const since = defineTask({ id: "since", run: () => 1 });
    const steps = stepsOf({
      users: table("users"),
      orders: read(A, { query: "select * from orders where id > $1", params: [since] }),
      other: read(B, { table: "users" }),
    });
    expect(steps.users).toMatchObject({ snapshot: { take: ["users", "orders"] }, after: [{ task: "since" }] });
    expect(steps.other.snapshot).toBeUndefined();
  });

  test.each([
    ["a write to it", () => write([], A, { table: "log" }), false],
    ["a statement in it", () => execute(A, "analyze"), false],
    ["an effect of the user's", () => defineTask({ effect: true, run() {} }), false],
    ["a write elsewhere", () => write([], B, { table: "log" }), true],
  ])("where only one waits for %s", (_, effect, shares) => {
    const steps = stepsOf({ users: table("users"), orders: table("orders", { after: [effect()] }) });
    expect("snapshot" in steps.users).toBe(shares);
  });
});

describe("a query gives the same over inline rows as over staged ones", () => {
  const lines = Array.from({ length: 60_000 }, (_, n) => `${n},${n}`);
  const folder = tempFolder({ "late.csv": `id,code\n${lines.join("\n")}\n0,x\n`, "keys.csv": "id\n1\n" });
  const keys = () => read(join(folder, "keys.csv"));

  test.each([
    ["a limit", (rows) => sql`select code from ${rows} limit 1`],
    ["a filter that is never true", (rows) => sql`select code from ${rows} where 1 = 0`],
    ["a bound value that turns it off", (rows) => sql`select code from ${rows} where ${false}`],
    [
      "a join with an empty side",
      (rows) => sql`select code from ${rows} join (from ${keys()} where id > 5) using (id)`,
    ],
    ["a semi join", (rows) => sql`select code from ${rows} where id in (select id from ${keys()} where id > 5)`],
    ["a branch that is left out", (rows) => sql`select code from ${rows} where false union all from ${keys()}`],
    ["a second query that stops early", (rows) => sql`from ${sql`select code from ${rows}`} where false`],
  ])("with %s", async (_, query) => {
    const columns = query(read(join(folder, "late.csv"))).pipe((rows) => rows.columns);
    expect((await run(columns)).results).toEqual([{ name: "code", type: "VARCHAR" }]);
  });
});

const picks = fc.array(fc.nat(), { maxLength: 2 });
const shapes = fc.array(
  fc.record({
    kind: fc.constantFrom("stream", "each", "each", "query", "file", "table", "table", "write", "skipped"),
    input: fc.nat(),
    needs: picks,
    after: picks,
    exported: fc.boolean(),
    retries: fc.constantFrom(undefined, undefined, undefined, 1),
  }),
  { minLength: 2, maxLength: 10 },
);

/** A pipeline in which every task of rows has a column `n`. A stream has more items than a channel holds. */
function build(shapes, folder, urls) {
  const [all, tables, exports] = [[], [], {}];
  for (const [at, { kind, input, exported, retries, ...edges }] of shapes.entries()) {
    const pick = (numbers) => (at === 0 ? [] : numbers.map((n) => all[n % at]));
    const [rows, needed] = [tables[input % tables.length], pick(edges.needs)];
    const options = { after: pick(edges.after), retries };
    const needs = Object.fromEntries(needed.map((task, index) => [`n${index}`, task]));
    const make = {
      each: () => defineTask({ ...options, needs, each: rows, run: ({ n }) => ({ n: n + 1 }) }),
      query: () => sql`select n + 1 as n from ${rows}`,
      write: () => write(rows, join(folder, `${at}.parquet`), options),
      file: () => read(join(folder, "in.csv"), options),
      table: () =>
        read(urls[input % 2], { ...options, query: "select ? as n", params: [needed[0]?.pipe(() => 1) ?? 2] }),
      skipped: () => defineTask({ ...options, needs, run: () => skip }),
      stream: () =>
        defineTask({
          ...options,
          needs,
          *run() {
            for (let n = 0; n < 9000; n++) yield { n };
          },
        }),
    };
    const task = make[rows || !["each", "query", "write"].includes(kind) ? kind : "stream"]();
    all.push(task);
    if (task.spec.kind !== "write" && kind !== "skipped") tables.push(task);
    if (exported || task.spec.kind === "write" || at === shapes.length - 1) exports[`t${at}`] = task;
  }
  return exports;
}

test("any plan is plain data, and runs to the end with one result", { timeout: 180_000 }, async () => {
  const folder = tempFolder({ "in.csv": "n\n1\n2\n" });
  const urls = [];
  for (const _ of [0, 1]) urls.push((await databases.fresh("sqlite", "create table t (n int)")).url);
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(shapes, async (shapes) => {
      const exports = build(shapes, folder, urls);
      const results = [];
      for (const concurrency of [1, 2, undefined]) {
        const steps = stepsOf(exports, { concurrency });
        expect(JSON.parse(JSON.stringify(steps))).toStrictEqual(steps);
        expect(stepsOf(exports, { concurrency })).toEqual(steps);
        for (const { items, rows, snapshot } of Object.values(steps))
          seen.add(snapshot ? "snapshot" : (items ?? rows)?.take);
        results.push(JSON.stringify((await run(exports, { concurrency })).results));
      }
      expect(new Set(results).size).toBe(1);
    }),
    { seed: 15, numRuns: 40 },
  );
  expect([...seen]).toEqual(expect.arrayContaining(["live", "inline", "staged", "snapshot"]));
});
