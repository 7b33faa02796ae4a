import { expect, test } from "vitest";
import { defineTask, read, sql, validator, write } from "../index.ts";
import { planGraph } from "./graph.ts";

const one = (options) => defineTask({ ...options, run: () => 1 });
const namesOf = (exports, selection) => planGraph({ exports }, selection).map(({ name }) => name);

test("tasks are named by export, by id or by what they do", () => {
  const saved = write(sql`from ${read("data/orders 2024.csv.gz")}`, "postgres://user:secret@host/db", {
    table: "users",
  });
  expect(namesOf({ group: { a: one(), list: [one()] }, last: one({ after: [saved, one({ id: "named" })] }) })).toEqual([
    "group.a",
    "group.list.0",
    "orders_2024",
    "sql",
    "write_users",
    "named",
    "last",
  ]);
});

test("a piece of graph that is used twice gets distinct names", () => {
  const piece = (input) => defineTask({ id: "clean", each: input, run: (row) => row }).pipe((rows) => rows.count);
  expect(namesOf({ a: piece([]), b: piece([]) })).toEqual(["clean", "a", "clean_2", "b"]);
});

test("only takes what a task needs, and a tick also what depends on it", () => {
  const [a, b, c] = [one(), one(), one()];
  const exports = { a, b, c, joined: defineTask({ needs: { a, b }, run: () => 1 }) };
  expect(namesOf(exports, { only: ["joined"] })).toEqual(["a", "b", "joined"]);
  expect(namesOf(exports, { from: ["a"] })).toEqual(["a", "b", "joined"]);
  expect(() => namesOf(exports, { only: ["joind"] })).toThrow(
    expect.objectContaining({ hint: 'Did you mean "joined"?' }),
  );
});

test("every problem is reported at once", () => {
  const exports = {
    a: one({ retrys: 2 }),
    b: one({ timeout: "soon" }),
    c: write([], "x.csv", { mode: "upsert" }),
    d: read("x.csv", { schema: { id: "interger" } }),
    e: one({ triggers: { output: [validator({ predicate: "contain", value: 1 })] } }),
    f: defineTask({ id: "g", run: () => 2 }).pipe(String),
    g: one(),
  };
  expect(() => namesOf(exports)).toThrow(
    /^6 problems:.*two tasks are named "g".*"retries".*"soon".*"upsert".*"integer".*"contains"/s,
  );
});

test("only an each takes `parallel`, as true or false", () => {
  const each = (parallel) => defineTask({ each: [1], parallel, run: String });
  expect(namesOf({ task: each(true) })).toEqual(["task"]);
  for (const task of [one({ parallel: true }), read("x.csv", { parallel: true })])
    expect(() => namesOf({ task })).toThrow("belongs on a task with `each`");
  for (const task of [each(4), each(one())]) expect(() => namesOf({ task })).toThrow("true or false");
});

test("a task used as text says what was meant", () => {
  expect(() => `${one()}`).toThrow("a task was used as text");
});

test("a chain of 20,000 tasks is planned", () => {
  let last = one();
  for (let n = 1; n < 20_000; n++) last = last.pipe(Number);
  expect(namesOf({ last })).toHaveLength(20_000);
});
