import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";
import { Graph } from "../graph/graph.ts";
import { copy, defineTask, execute, read, run, write } from "../index.ts";
import { prepare } from "../runtime/prepare.ts";

const DB = "postgres://ada@localhost/shop";
const rows = [{ id: 1 }];
const users = () => write(rows, DB, { table: "users" });
const query = (query) => read(DB, { query });

function racesOf(exports) {
  const graph = new Graph({ exports });
  return prepare(graph, graph.nodes, {}).problems.map(({ message }) => message.includes("in no set order") || message);
}

test.each([
  ["a table", users(), read(DB, { table: "Users" })],
  ["another spelling of the server", users(), read("postgresql://127.0.0.1:5432/shop", { table: "public.users" })],
  ["a query", users(), query('select * from orders o join "users" u on true')],
  ["a query's list of tables", users(), query("select 1 from orders o, public.users")],
  ["a read with a computed password", users(), read(DB, { table: "users", password: defineTask({ run: () => "" }) })],
  ["a copy of the database", users(), copy(DB, "all.sqlite")],
  ["a copy into the database", copy("all.sqlite", DB), read(DB, { table: "users" })],
  ["one of several tables", write({ users: read("u.csv") }, DB), read(DB, { table: "users" })],
  ["a statement", execute(DB, ["drop table if exists old", "delete from users"]), query("select * from users")],
  ["a computed statement", execute(DB, defineTask({ run: () => "" })), read(DB, { table: "users" })],
  ["a write under a prefix", write(rows, "s3://bucket/out/"), read("s3://bucket/out/*.jsonl")],
  ["a file", write(rows, "out/a.csv"), read("./out/a.csv")],
  ["a glob", write(rows, "out/a.csv"), read("out/*.csv")],
  ["a prefix", write(rows, "s3://bucket/out/a.csv"), read("s3://bucket/out/")],
])("%s races", (_, writer, reader) => {
  expect(racesOf({ writer, reader })).toEqual([true]);
});

test.each([
  ["another table", users(), read(DB, { table: "old_users" })],
  ["another schema", write(rows, DB, { table: "a.users" }), read(DB, { table: "b.users" })],
  ["another database", users(), read(`${DB}2`, { table: "users" })],
  ["another port", write(rows, "mysql://db:1/a", { table: "t" }), read("mysql://db:2/a", { table: "t" })],
  ["a column or a text of that name", users(), query("select 'from users', users from counts -- from users")],
  ["a copy of other tables", users(), copy(DB, "all.sqlite", { include: ["orders"] })],
  ["a copy that leaves the table out", users(), copy(DB, "all.sqlite", { tables: { users: false } })],
  ["a file whose name begins alike", write(rows, "out2/a.csv"), read("out")],
  ["another sheet", write(rows, "a.xlsx", { sheet: "a" }), read("a.xlsx", { sheet: "b" })],
  ["a web server", write(rows, "https://example.com/users"), read("https://example.com/users")],
])("%s does not race", (_, writer, reader) => {
  expect(racesOf({ writer, reader })).toEqual([]);
});

test("an `after` either way, or feeding the write, sets the order", async () => {
  const path = join(tempFolder({ "a.csv": "id\n7\n" }), "a.csv");
  const old = read(path);
  const saved = write(rows, path, { after: [old] });
  expect((await run({ old, saved, now: read(path, { after: [saved] }) })).results).toMatchObject({
    old: [{ id: 7 }],
    now: rows,
  });
  expect((await run(write(read(path), path))).results).toEqual({ rows: 1 });
});

test("a run and `kirke check` ask for the order, and nothing is written", async () => {
  const cwd = tempFolder({
    "p.ts": `import { read, write } from "kirke";
      export const saved = write([{ id: 1 }], "a.db", { table: "users" });
      export const users = read("a.db", { table: "users" });`,
  });
  for (const args of [["p.ts"], ["check", "p.ts"]]) {
    const { code, stderr } = await kirke(args, { cwd });
    expect(stderr).toMatch(/users: it reads from a\.db what saved writes.*p\.ts:3.*give users `after: \[saved\]`/s);
    expect(code).toBe(2);
  }
  expect(existsSync(join(cwd, "a.db"))).toBe(false);
});

test("a race at a computed location fails the run", async () => {
  const path = join(tempFolder({ "a.csv": "id\n7\n" }), "a.csv");
  const tasks = { saved: write(rows, defineTask({ run: () => path })), old: read(path) };
  await expect(run(tasks)).rejects.toThrow("what saved writes, in no set order");
});

test("where a schedule runs one without the other, the write goes first when both run", async () => {
  const path = join(tempFolder({ "a.csv": "id\n7\n" }), "a.csv");
  const slow = defineTask({ run: () => new Promise((resolve) => setTimeout(resolve, 50, rows)) });
  const tasks = { report: read(path, { every: "1d" }), saved: write(slow, path, { every: "5m" }) };
  expect((await run(tasks)).results.report).toEqual(rows);
});
