import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineTask, defineTrigger, logger, run, sql, validator } from "../../index.ts";

const rows = [
  { id: 1, name: "meme one", age: 5, code: "10", tags: ["a"], deep: { n: 1 } },
  { id: 2, name: "doge", age: 30, code: "9", tags: ["a", "b"], deep: { n: 2 } },
  { id: 3, name: null, age: null, code: "x", tags: [], deep: { m: 3 } },
];
const guarded = (trigger) => defineTask({ query: sql`from ${rows}`, maxRejects: 9, triggers: { output: [trigger] } });
const idsOf = async (task) => (await run(task)).results.map(({ id }) => id);

test.each([
  ["name", "contains", "meme", [1]],
  ["tags", "contains", "b", [2]],
  ["age", "equals", "30", [2]],
  ["age", "equals", null, [3]],
  ["age", "not-equals", 30, [1, 3]],
  ["age", "equals-greater", 5.5, [2]],
  ["age", "equals-less", 5, [1]],
  ["code", "equals-greater", 10, [1]],
  ["code", "equals-greater", 10, [1, 2, 3], "text"],
  ["code", "min", "10", [1], "integer"],
  ["age", "min", 6, [2]],
  ["name", "max", 4, [2]],
  ["tags", "min", 1, [1, 2]],
  ["deep.n", "max", 1, [1]],
])("%s %s %j", async (column, predicate, value, ids, type = undefined) => {
  expect(await idsOf(guarded(validator({ column, predicate, value, type, onError: "skip" })))).toEqual(ids);
});

test("a validator fails the run at the first bad row", async () => {
  const failure = { row: 2, column: "name", message: 'name must contain "meme", but is "doge"' };
  await expect(run(guarded(validator({ column: "name", predicate: "contains", value: "meme" })))).rejects.toMatchObject(
    failure,
  );
});

test("a validator takes a function or a Standard Schema", async () => {
  expect(await idsOf(guarded(validator((row) => row.id !== 2 || "not two", { onError: "skip" })))).toEqual([1, 3]);
  await expect(run(guarded(validator(z.object({ name: z.string() }))))).rejects.toMatchObject({
    row: 3,
    column: "name",
  });
});

test("no item reaches a function before a waiting trigger has passed it", async () => {
  const seen = [];
  const source = defineTask({ each: rows, run: (row) => row, triggers: { output: [validator((row) => row.id < 3)] } });
  await expect(run(defineTask({ each: source, run: (row) => void seen.push(row) }))).rejects.toThrow("refused");
  expect(seen).toEqual([]);
});

test("a trigger that does not wait is awaited, and its failure is only reported", async () => {
  const order = [];
  const late = defineTrigger({
    async run(payload) {
      await sleep(30);
      order.push(`trigger saw ${payload}`);
      throw new Error("audit is down");
    },
  });
  const first = defineTask({ id: "first", run: () => 1, triggers: { output: [late] } });
  const { notices } = await run(first.pipe(() => order.push("next")));
  expect(order).toEqual(["next", "trigger saw 1"]);
  expect(notices).toEqual(["first: an output trigger failed: audit is down"]);
});

test.each([undefined, 1])("a trigger starts other tasks with its payload (concurrency %s)", async (concurrency) => {
  const seen = [];
  const prefix = defineTask({ run: () => "to " });
  const notify = defineTask({
    each: [],
    needs: { prefix },
    effect: true,
    run: (name, { prefix }) => void seen.push(prefix + name),
  });
  const trigger = defineTrigger({
    wait: true,
    payload: ["ops", "dev"],
    run: (payload, ctx) => ctx.run(notify, payload),
  });
  await run(
    { work: defineTask({ run: () => seen.push("work"), triggers: { input: [trigger] } }), prefix },
    { concurrency },
  );
  expect(seen).toEqual(["to ops", "to dev", "work"]);
});

test("waiting for a task that waits for the caller is an error, not a hang", async () => {
  const first = defineTask({ run: (ctx) => ctx.run(second) });
  const second = first.pipe(() => 1);
  await expect(run({ second })).rejects.toThrow("would wait for ever");
});

test("a logger shows the count and the first rows", async () => {
  const logs = [];
  await run(defineTask({ each: [1, 2, 3], run: (n) => n, triggers: { output: [logger({ rows: 2 })] } }), {
    onEvent: (event) => event.type === "log" && logs.push(event.message),
  });
  expect(logs).toEqual(["3 rows", "1", "2"]);
});

test("a bound refuses NaN, compares a day with a moment, and measures an enum as text", async () => {
  const passes = (query, value) =>
    run(defineTask({ query, triggers: { output: [validator({ column: "c", predicate: "min", value })] } })).then(
      () => true,
      (error) => (error.message.includes("must") ? false : error),
    );
  expect(await passes(sql`select 'nan'::double as c`, 0)).toBe(false);
  expect(await passes(sql`select date '2024-01-02' as c`, new Date("2024-01-01T10:00Z"))).toBe(true);
  expect(await passes(sql`select date '2024-01-02' as c`, "2024-01-02T10:00:00")).toBe(false);
  expect(await passes(sql`select 'ab'::enum('ab') as c`, 2)).toBe(true);
});
