import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { testStaging } from "../../test/staging.ts";
import { Decimal } from "../common/decimal.ts";
import { allRows, readBytes, readRows } from "./read-rows.ts";
import { savedTable, saveTable } from "./table-file.ts";
import { stageItems, TableWriter } from "./table-writer.ts";
import { unionByName } from "./union.ts";

const staging = testStaging();
const typesOf = (table) => Object.fromEntries(table.columns.map(({ name, type }) => [name, type]));

async function mapped(table, map, reuse = true) {
  const writer = new TableWriter(staging);
  for await (const { rows, originals } of readRows(staging, table)) {
    for (const [index, row] of rows.entries()) {
      const item = map(row);
      if (item) writer.add(item, index);
    }
    await writer.flush(reuse ? originals : undefined);
  }
  return writer.finish(table.columns);
}

const everyType = [
  ["(-128)::tinyint", -128],
  ["4294967295::uinteger", 4294967295],
  ["9007199254740991", 9007199254740991],
  ["-9007199254740993", -9007199254740993n],
  ["18446744073709551615::ubigint", 18446744073709551615n],
  ["170141183460469231731687303715884105727::hugeint", 170141183460469231731687303715884105727n],
  ["12.34::decimal(4,2)", 12.34],
  ["-0.05::decimal(2,2)", -0.05],
  ["1234567890123456.78::decimal(18,2)", new Decimal("1234567890123456.78")],
  ["12345678901234567.891::decimal(38,3)", new Decimal("12345678901234567.891")],
  ["0.000000000123::decimal(30,12)", 1.23e-10],
  ["0.1::float", 0.1],
  ["'nan'::double", Number.NaN],
  ["'-inf'::double", Number.NEGATIVE_INFINITY],
  ["true", true],
  ["''", ""],
  ["'blåbærsyltetøy 😀' || chr(0)", "blåbærsyltetøy 😀\0"],
  ["date '0001-02-03'", "0001-02-03"],
  ["date '0044-03-15 (BC)'", "0044-03-15 (BC)"],
  ["'infinity'::date", "infinity"],
  ["timestamp '1969-12-31 23:59:59.999999'", "1969-12-31T23:59:59.999999"],
  ["timestamp '9999-12-31 23:59:59.00001'", "9999-12-31T23:59:59.00001"],
  ["timestamptz '2024-01-01 10:00:00.5+02'", "2024-01-01T08:00:00.5Z"],
  ["timestamp_ns '2024-01-01 10:00:00.123456789'", "2024-01-01T10:00:00.123456789"],
  ["time '10:00:00.25'", "10:00:00.25"],
  ["interval '1 month 3.000001 seconds'", "1 month 00:00:03.000001"],
  ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
  ["'b'::enum('a', 'b')", "b"],
  ["'\\x00\\xFF'::blob", new Uint8Array([0, 255])],
  [`'{"a": 12345678901234567.891}'::json`, { a: new Decimal("12345678901234567.891") }],
  ["[1, null, 3]", [1, null, 3]],
  ["['1.5', 'nan']::double[]", [1.5, Number.NaN]],
  ["map {1: 'a'}", { 1: "a" }],
  [
    `{"a b": 1.10, t: [timestamp '2020-01-01'], z: '\\xFF'::blob}`,
    { "a b": 1.1, t: ["2020-01-01T00:00:00"], z: new Uint8Array([255]) },
  ],
];

describe.each(everyType)("%s", (literal, expected) => {
  const source = async () => staging.stage(await staging.select(`select ${literal} as v union all select null`));

  test("has its TypeScript form", async () => {
    expect(await allRows(staging, await source())).toEqual([{ v: expected }, { v: null }]);
  });

  test.each([true, false])("keeps its type and value through a function (bytes reused: %s)", async (reuse) => {
    const table = await source();
    const copy = await mapped(table, (row) => ({ ...row }), reuse);
    expect(typesOf(copy)).toEqual(typesOf(table));
    expect(await allRows(staging, copy)).toEqual([{ v: expected }, { v: null }]);
  });

  test("comes back from a saved table", async () => {
    const path = staging.tempPath(".parquet");
    const saved = savedTable(await saveTable(staging, await source(), path), path);
    expect(await allRows(staging, saved)).toEqual([{ v: expected }, { v: null }]);
  });
});

const value = fc.oneof(
  fc.constant(null),
  fc.boolean(),
  fc.maxSafeInteger(),
  fc
    .double({ noNaN: true, noDefaultInfinity: true })
    .filter((number) => Math.abs(number) < 2 ** 53 && !Object.is(number, -0)),
  fc.bigInt({ min: 2n ** 53n, max: 2n ** 140n }),
  fc.string({ unit: "binary", maxLength: 30 }),
  fc.array(fc.oneof(fc.integer(), fc.constant("7")), { maxLength: 1 }),
  fc.array(fc.record({ k: fc.oneof(fc.integer(), fc.string()) }, { noNullPrototype: true }), { maxLength: 3 }),
);

test("any values come back as they went in, however they are split into batches", async () => {
  const batches = fc.array(fc.array(fc.record({ a: value, b: value }, { noNullPrototype: true }), { maxLength: 3 }), {
    maxLength: 4,
  });
  await fc.assert(
    fc.asyncProperty(batches, async (batches) => {
      const writer = new TableWriter(staging);
      const tables = [];
      for (const rows of batches) {
        for (const row of rows) writer.add(row);
        await writer.flush();
        tables.push(await stageItems(staging, [rows]));
      }
      expect(await allRows(staging, await writer.finish())).toEqual(batches.flat());
      expect(await allRows(staging, await unionByName(staging, tables))).toEqual(batches.flat());
    }),
    { seed: 20270102, numRuns: 150 },
  );
});

test("a key or a wider value in the last row counts", async () => {
  const rows = Array.from({ length: 5000 }, (_, n) => ({ n, word: 1, big: 1 }));
  const last = { n: 0.5, word: "one", big: new Decimal("12345678901234567.891"), late: true };
  const table = await stageItems(staging, [rows, [last]]);
  expect(typesOf(table)).toEqual({ n: "DOUBLE", word: "JSON", big: "DECIMAL(38,3)", late: "BOOLEAN" });
  const back = await allRows(staging, table);
  expect([back[4999], back[5000]]).toEqual([{ n: 4999, word: 1, big: 1, late: null }, last]);
});

test("a column keeps its type while its values fit, and widens otherwise", async () => {
  const table = await staging.stage(
    await staging.select(`select i::integer as i, 1.25::decimal(9,2) as fits, 1.25::decimal(9,2) as wide, date '2020-01-01' as day,
      timestamp '2020-01-01 10:00:00' as cut, 'text that is long ' || i as kept from range(5000) t(i)`),
  );
  const result = await mapped(
    table,
    (row) =>
      row.i % 3 > 0 && {
        ...row,
        fits: 2.5,
        wide: row.i === 4999 ? 0.125 : row.wide,
        day: "2021-02-03",
        cut: row.cut.slice(0, 10),
      },
  );
  expect(typesOf(result)).toEqual({
    i: "INTEGER",
    fits: "DECIMAL(9,2)",
    wide: "DOUBLE",
    day: "DATE",
    cut: "VARCHAR",
    kept: "VARCHAR",
  });
  expect((await allRows(staging, result)).at(-1)).toEqual({
    i: 4999,
    fits: 2.5,
    wide: 0.125,
    day: "2021-02-03",
    cut: "2020-01-01",
    kept: "text that is long 4999",
  });
});

test("regular nested values get a type, and irregular ones gain no keys", async () => {
  const rows = [
    { even: { a: 1, tags: ["x"] }, odd: { a: 1 }, at: new Date(0) },
    { even: { a: 2.5, tags: [] }, odd: { b: 2 }, at: null },
  ];
  const table = await stageItems(staging, [rows]);
  expect(typesOf(table)).toEqual({
    even: "STRUCT(a DOUBLE, tags VARCHAR[])",
    odd: "JSON",
    at: "TIMESTAMP WITH TIME ZONE",
  });
  expect(await allRows(staging, table)).toEqual([{ ...rows[0], at: "1970-01-01T00:00:00Z" }, rows[1]]);
});

test.each([
  [new Map(), "a Map"],
  [new (class Vault {})(), "a Vault"],
  [{ inner: Promise.resolve() }, "a Promise"],
  [() => 1, "a function"],
  [new Date(Number.NaN), "an invalid Date"],
  ["cut \ud83d", "half of a surrogate pair"],
])("%o is refused with its row and column", async (bad, found) => {
  await expect(stageItems(staging, [[{ v: null }, { v: bad }]])).rejects.toThrow(
    new RegExp(`row 2, column "v" holds .*${found}`),
  );
});

test("a key named __proto__ is a column like any other", async () => {
  const [row] = await allRows(staging, await stageItems(staging, [[JSON.parse('{"__proto__": 1, "a\\"b": 2}')]]));
  expect(Object.entries(row)).toEqual([
    ["__proto__", 1],
    ['a"b', 2],
  ]);
});

test("bytes arrive end to end, short values among long ones", async () => {
  let text = "";
  for await (const { bytes } of readBytes(staging, "select repeat('é', i % 9) || i from range(5000) t(i)"))
    text += bytes;
  expect(text).toBe(Array.from({ length: 5000 }, (_, i) => "é".repeat(i % 9) + i).join(""));
});

test("a query that fails late throws rather than ending early", async () => {
  const sql = "select case when i = 3000000 then error('late') else i end as i from range(4000000) t(i)";
  await expect(staging.all(sql)).rejects.toThrow("late");
});

test("bound values keep their types and are never read as SQL", async () => {
  const values = ["'; drop table x; --\0", 7, 0.1, 2n ** 70n, true, null, [1, 2], { a: 1 }, new Uint8Array([1])];
  const [row] = await staging.all(`select ${values.map((value, index) => `${staging.bind(value)} as c${index}`)}`);
  expect(Object.values(row)).toEqual(values);
  expect(await staging.all(`select date '2020-01-02' > ${staging.bind("2020-01-01")} as later`)).toEqual([
    { later: true },
  ]);
});

describe("values that code returns", () => {
  const staged = async (values, type) => {
    const table = await stageItems(staging, [values.map((v) => ({ v }))], type && [{ name: "v", type }]);
    return [table.columns[0].type, ...(await allRows(staging, table)).map(({ v }) => v)];
  };

  test("a nested key that is undefined is left out", async () => {
    expect(
      await staged([
        { a: undefined, b: 1 },
        { a: 1, b: 2 },
      ]),
    ).toStrictEqual(["JSON", { b: 1 }, { a: 1, b: 2 }]);
  });

  test("an instance with toJSON stands for what that gives, as a value and as a row", async () => {
    class Model {
      #values = { id: 1, link: new URL("https://example.com/a") };
      toJSON() {
        return this.#values;
      }
    }
    const table = await stageItems(staging, [[new Model()]]);
    expect(await allRows(staging, table)).toEqual([{ id: 1, link: "https://example.com/a" }]);
  });

  test.for([
    ["a", { a: "\ud800" }],
    [1, "\ud800"],
  ])("half of a surrogate pair is named in %j", async (values) => {
    await expect(staged(values)).rejects.toThrow('row 2, column "v" holds text with half');
  });

  test.for([
    ["BLOB[]", ["abcd"], "VARCHAR[]"],
    ["VARCHAR[]", [new Uint8Array([1])], "BLOB[]"],
    ["DOUBLE[]", ["NaN"], "VARCHAR[]"],
    ["MAP(INTEGER, INTEGER)", { "1e2": 1 }, 'STRUCT("1e2" BIGINT)'],
    ["MAP(INTEGER, INTEGER)", { 100: 1 }, "MAP(INTEGER, INTEGER)"],
    ["STRUCT(id BIGINT)", { id: 2n ** 60n }, "STRUCT(id BIGINT)"],
    ["HUGEINT[]", [2n ** 100n], "HUGEINT[]"],
    ["BIGINT[]", [2n ** 60n + 1n, 0.5, 2n ** 100n], "JSON[]"],
    ["DOUBLE[]", [2n ** 60n + 1n, 0.5], "JSON[]"],
    ["DECIMAL(16,3)[]", [1234567890123.456], "DECIMAL(16,3)[]"],
  ])("a column that was %s gives back its nested value, case %#", async ([was, value, type]) => {
    expect(await staged([value], was)).toEqual([type, value]);
  });
});
