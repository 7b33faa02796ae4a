import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, test } from "vitest";
import { tempFolder } from "../../test/cli.ts";
import { concat } from "../graph/builtins.ts";
import { converter, defineTask, read, run, skip, sql, write } from "../index.ts";

/** The text that `shape` makes of a file's rows. */
async function through(shape, text, extension) {
  const folder = tempFolder({ [`in.${extension}`]: text });
  await run(write(shape(read(join(folder, `in.${extension}`))), join(folder, `out.${extension}`)));
  return readFileSync(join(folder, `out.${extension}`), "utf8");
}

const each = (run, options) => (rows) => defineTask({ each: rows, run, ...options });
const copy = each((row) => ({ ...row }));
const odd = (row) => (row.id % 2 ? row : skip);

const unchanged = [
  ["a function", copy],
  ["a function that is not analysed", each((...given) => given[0])],
  ["calls side by side, with retries", each(async (row) => row, { concurrency: 2, retries: 1 })],
  ["two functions", (rows) => copy(copy(rows))],
  ["a converter", (rows) => converter(rows, { from: "q", to: "r" })],
];
const filters = [
  ["a filter", each((row) => (row.id % 2 ? row : skip))],
  ["a filter that is not analysed", each((row) => odd(row), { retries: 1 })],
  ["a filter after a function", (rows) => each(odd)(copy(rows))],
];

describe.each([4, 40_000])("%d rows", (count) => {
  const numbered = (lines, line) => Array.from({ length: count }, (_, id) => line(id, lines[id % lines.length]));
  const header = "id,a,flag,b,at\n";
  const cells = [
    "1.0,True,.5,2024-01-01 10:00",
    "1.25,true,32.35100,2024-01-01T10:00:00",
    ",FALSE,NaN,",
    "7.5,TRUE,.000099999997,2024-01-01 10:00:00.500",
  ];
  const lines = numbered(cells, (id, rest) => `${id},${rest}\n`);
  const members = ['"a":1', '"b":null,"a":2', '"c":"x"', '"b":true,"c":null'];
  const records = numbered(members, (id, rest) => `{"id":${id},${rest}}\n`);
  const odds = (all) => all.filter((_, id) => id % 2).join("");

  test.each(unchanged)("keep their spellings and their keys through %s", async (_, shape) => {
    expect(await through(shape, header + lines.join(""), "csv")).toBe(header + lines.join(""));
    expect(await through(shape, records.join(""), "jsonl")).toBe(records.join(""));
  });

  test.each(filters)("keep their spellings and their keys through %s", async (_, shape) => {
    expect(await through(shape, header + lines.join(""), "csv")).toBe(header + odds(lines));
    expect(await through(shape, records.join(""), "jsonl")).toBe(odds(records));
  });

  test("keep their spellings through batches", async () => {
    const shape = each((rows) => rows.map((row) => ({ ...row })), { batch: 3 });
    expect(await through(shape, header + lines.join(""), "csv")).toBe(header + lines.join(""));
  });
});

test("a value that a function changes loses its spelling, and the others keep theirs", async () => {
  const shape = each((row) => ({ ...row, flag: row.id === 1 || row.flag, zero: Math.abs(row.zero) }));
  expect(await through(shape, "id,flag,zero\n1,False,-0\n2,False,1e+3\n", "csv")).toBe(
    "id,flag,zero\n1,true,0\n2,False,1e+3\n",
  );
});

test.each([{}, { retries: 1 }])(
  "a decimal among values of other kinds is spelled in one way with %j",
  async (options) => {
    const shape = each((row) => (row.id === 4999 ? { ...row, price: "late" } : row), options);
    const text = `id,price\n${Array.from({ length: 5000 }, (_, id) => `${id},1.50\n`).join("")}`;
    expect(await through(shape, text, "csv")).toBe(text.replaceAll("1.50", "1.5").replace("4999,1.5", "4999,late"));
  },
);

test("a column that a live input gains late has the place that it has in a staged one", async () => {
  const late = each(async (row) => {
    if (row.id === 2) await new Promise((resolve) => setTimeout(resolve, 50));
    return row.id === 2 ? { ...row, rare: 1 } : row;
  });
  const shape = (rows) => each((row) => ({ ...row, seen: true }))(late(rows));
  expect(await through(shape, "id,a\n1,x\n2,y\n", "csv")).toBe("id,a,rare,seen\n1,x,,true\n2,y,1,true\n");
});

test("each row that a generator makes of a row has its spellings", async () => {
  const twice = each(function* (row) {
    yield* [row, row];
  });
  expect(await through(twice, "a,b\nTrue,x\nTRUE,y\n", "csv")).toBe("a,b\nTrue,x\nTrue,x\nTRUE,y\nTRUE,y\n");
});

test.each([
  [(row) => ({ n: null, ...row, m: null }), '{"n":null,"a":1,"m":null}\n{"n":null,"b":2,"m":null}\n'],
  [(row) => ({ ...row, b: 5 }), '{"a":1,"b":5}\n{"b":5}\n'],
  [(row) => ({ b: row.b, n: null, a: row.a }), '{"n":null,"a":1}\n{"b":2,"n":null}\n'],
])("%s writes the keys that it sets, and no other that a record lacked", async (change, expected) => {
  expect(await through(each(change), '{"a":1}\n{"b":2}\n', "jsonl")).toBe(expected);
});

test("a query sees values, and writes them in one way whether or not its input is staged", async () => {
  const shapes = [(rows) => sql`from ${rows}`, (rows) => sql`from ${copy(rows)}`];
  for (const shape of shapes) {
    expect(await through(shape, "a,b\nTrue,.5\n", "csv")).toBe("a,b\ntrue,0.5\n");
    expect(await through(shape, '{"a":1}\n{"b":2}\n', "jsonl")).toBe('{"a":1,"b":null}\n{"a":null,"b":2}\n');
  }
});

test("files of different scales keep their spellings end to end", async () => {
  const folder = tempFolder({ "a.csv": "n,f\n1.5,True\n", "b.csv": "n,f\n2.250,false\n" });
  await run(write(concat([read(join(folder, "a.csv")), read(join(folder, "b.csv"))]), join(folder, "out.csv")));
  expect(readFileSync(join(folder, "out.csv"), "utf8")).toBe("n,f\n1.5,True\n2.250,false\n");
});

test.each([{}, { retries: 1 }])("a text column gets the file's own text with %j", async (options) => {
  const folder = tempFolder({ "in.csv": "v\n1.1\n1.25\n2.0\n" });
  using db = new DatabaseSync(join(folder, "out.db"));
  db.exec("create table t (v text)");
  await run(write(read(join(folder, "in.csv"), options), join(folder, "out.db"), { table: "t" }));
  expect(
    db
      .prepare("select v from t")
      .all()
      .map(({ v }) => v),
  ).toEqual(["1.1", "1.25", "2.0"]);
});

test("a typed source's text is a string in a JSON column, unless it is an object or a list", async () => {
  const folder = tempFolder({});
  const [parquet, target] = [join(folder, "in.parquet"), join(folder, "out.duckdb")];
  await run(write(sql`select unnest(['1234', 'null', 'hello', '{"a":1}', null]) as v`, parquet));
  await run(write(sql`select null::JSON as v where false`, target, { table: "t" }));
  await run(write(read(parquet), target, { table: "t" }));
  const { results } = await run([read(target, { query: "select v::VARCHAR as v from t" })]);
  expect(results[0].map(({ v }) => v)).toEqual(['"1234"', '"null"', '"hello"', '{"a":1}', null]);
});
