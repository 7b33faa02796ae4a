import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../../test/cli.ts";
import { parseJson, stringifyJson } from "../common/json.ts";
import { defineTask, read, run, write } from "../index.ts";

/** The text that `shape` makes of a file's rows. */
async function through(shape, text, from = "csv", to = from) {
  const folder = tempFolder({ [`in.${from}`]: text });
  await run(write(shape(read(join(folder, `in.${from}`))), join(folder, `out.${to}`)));
  const written = readFileSync(join(folder, `out.${to}`), "utf8");
  // A header that looks like data is quoted.
  return to === "csv" ? written.replaceAll('"', "") : written;
}

const each = (run, options) => (rows) => defineTask({ each: rows, run, ...options });
const all = (map) => (rows) => rows.pipe(async (given) => (await given.all()).map(map));
const header = "country,2021,__proto__,2020,constructor,7";
const csv = (rows) => `${header}\n${"Peru,1,a,2,b,3\n".repeat(rows)}`;

test.each([
  ["the row itself", each((row) => row)],
  ["a copy", each((row) => ({ ...row }))],
  ["batches", each((rows) => rows.map((row) => ({ ...row })), { batch: 2 })],
  ["calls side by side, with retries", each(async (row) => ({ ...row }), { concurrency: 2, retries: 1 })],
  ["entries", each((row) => Object.fromEntries(Object.entries(row)))],
  ["a clone", each((row) => structuredClone(row))],
  ["two functions", (rows) => each((row) => ({ ...row }))(each((row) => ({ ...row }))(rows))],
  ["a pipe", all((row) => ({ ...row }))],
  ["a pipe and a function", (rows) => each((row) => ({ ...row }))(all((row) => row)(rows))],
  ["a schema", each((row) => ({ ...row }), { schema: { country: "text", 2021: "integer", 2020: "integer" } })],
  [
    "a generator for each row",
    each(function* (row) {
      yield { ...row };
    }),
  ],
  [
    "a generator of all rows",
    (rows) =>
      rows.pipe(async function* (given) {
        for await (const row of given) yield { ...row };
      }),
  ],
])("columns keep their order and names through %s", async (_, shape) => {
  expect(await through(shape, csv(3))).toBe(csv(3));
});

test.each([
  [(row) => ({ ...row, extra: 1 }), `${header},extra`],
  [(row) => ({ ...row, 1999: 1 }), `${header},1999`],
  [({ country, ...rest }) => ({ ...rest, country }), "2021,__proto__,2020,constructor,7,country"],
  [({ country, ...rest }) => ({ name: country, ...rest }), "name,2021,__proto__,2020,constructor,7"],
  [(row) => ({ first: 1, ...row }), `first,${header}`],
  [(row) => ({ country: row.country, 2021: row["2021"], 2020: row["2020"] }), "country,2021,2020"],
])("%s gives one order at any size", async (change, expected) => {
  for (const rows of [2, 50_000]) expect((await through(each(change), csv(rows))).split("\n", 1)[0]).toBe(expected);
});

test("rows that a task reads itself keep their order", async () => {
  const path = join(tempFolder({ "own.csv": csv(2) }), "own.csv");
  const readers = [(ctx) => ctx.read(path), (ctx) => ctx.query(`from read_csv('${path}', header = true)`)];
  for (const rowsOf of readers) {
    const task = defineTask({ run: async (ctx) => (await rowsOf(ctx)).map((row) => ({ ...row })) });
    expect(await through(() => task, "")).toBe(csv(2));
  }
});

test("a wide table keeps its order", async () => {
  const names = ["id", ...Array.from({ length: 130 }, (_, at) => 2100 - at), "__proto__"];
  const text = `${names}\n${names.map(() => "x")}\n`;
  expect(
    await through(
      each((row) => ({ ...row })),
      text,
    ),
  ).toBe(text);
});

test.each([1, 2000])("%d JSON lines keep the order of their keys at every depth", async (count) => {
  const text = '{"name":"a","2":{"z":1,"9":2,"1":3},"1":[{"5":1,"4":"x"},{"4":1,"__proto__":2,"3":[]}]}\n'.repeat(
    count,
  );
  for (const shape of [(rows) => rows, each((row) => ({ ...row })), each((row) => row, { retries: 1 })])
    expect(await through(shape, text, "jsonl")).toBe(text);
  expect(await through((rows) => rows, await through((rows) => rows, text, "jsonl", "yaml"), "yaml", "jsonl")).toBe(
    text,
  );
});

test("JSON with integer keys is parsed and printed as it was", () => {
  const text = '{"b":"\\"1\\": x","2":12345678901234567890,"1":{"":null,"0":[1.5]}}';
  expect(stringifyJson(parseJson(text))).toBe(text);
  expect(parseJson(text)).toStrictEqual({ ...JSON.parse(text), 2: 12345678901234567890n });
});
