import * as fc from "fast-check";
import { expect, test } from "vitest";
import { testFiles } from "../../../test/files.ts";
import { Decimal } from "../../common/decimal.ts";
import { stringifyJson } from "../../common/json.ts";

const { parse, convert, staging, source, file, write } = testFiles();
const late = (usual, ...rest) => `${`${usual}\n`.repeat(30_000)}${rest.join("\n")}\n`;

test("a key that first appears in the last row is a column", async () => {
  const { rows } = await parse("a.jsonl", late('{"a":1,"o":{"x":1}}', '{"a":2,"o":{"x":1,"y":2},"b":"new"}'));
  expect([rows[0], rows.at(-1)]).toEqual([
    { a: 1, o: { x: 1 }, b: null },
    { a: 2, o: { x: 1, y: 2 }, b: "new" },
  ]);
});

test.for([
  [
    ['{"n":2.5}', '{"n":true}'],
    [3, 2.5, true],
  ],
  [['{"n":"3"}'], [3, "3"]],
  [['{"n":9007199254740993}'], [3, 9007199254740993n]],
  [['{"n":9007199254740993.0}'], [3, 9007199254740993n]],
  [
    ['{"n":9007199254740993}', '{"n":0.5}'],
    [3, 9007199254740993n, 0.5],
  ],
  [['{"n":12345678901234567.891}'], [3, new Decimal("12345678901234567.891")]],
  [['{"n":[0.12345678901234567891]}'], [3, [new Decimal("0.12345678901234567891")]]],
  [['{"n":1,"n":2}'], [3, 2]],
  [
    ['{"n":NaN,"s":"NaN"}', '{"n":-Infinity}'],
    [3, Number.NaN, Number.NEGATIVE_INFINITY],
  ],
])("after 30,000 threes, %j survives", async ([last, values]) => {
  const { rows } = await parse("a.jsonl", late('{"n":3}', ...last));
  expect(rows.slice(29_999).map(({ n }) => n)).toEqual(values);
});

test("ordinary rows are left for DuckDB to read, however many", async () => {
  const row = '{"id":12,"price":19.99,"x":0.30000000000000004,"s":"é\\n","o":{"tags":["a"]},"b":null}';
  for (const [name, content] of [
    ["a.jsonl", late(row)],
    ["a.json", `[\n${late(` ${row},`, row)}]`],
  ]) {
    const table = await (await source(file(name, content))).table();
    expect(table.count).toBeUndefined();
    expect(table.columns.map(({ type }) => type).join()).toBe(
      "BIGINT,DECIMAL(18,2),DOUBLE,VARCHAR,STRUCT(tags VARCHAR[]),VARCHAR",
    );
  }
});

test("a large file and a small one give the same types and values", async () => {
  const scalar = fc.oneof(
    fc.constantFrom(null, true, "a", "é\n", 0, 12, 2.5, 19.99, 1e-7, 0.1 + 0.2, 2n ** 60n, 2n ** 70n),
    fc.double({ noNaN: true, min: -1e15, max: 1e15 }).filter((n) => n !== 0),
  );
  const value = fc.oneof(
    scalar,
    scalar,
    fc.array(scalar, { maxLength: 2 }),
    fc.record({ x: scalar, y: scalar }, { requiredKeys: ["x"], noNullPrototype: true }),
  );
  const rows = fc.array(fc.record({ a: value, b: scalar }, { requiredKeys: ["a"] }), { minLength: 2, maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(rows, fc.boolean(), async ([first, ...rest], list) => {
      const textOf = (copies) => {
        const all = [
          ...new Array(copies).fill({ pad: "x".repeat(400), ...first }),
          ...rest.map((row) => ({ pad: "", ...row })),
        ];
        return list ? stringifyJson(all, 1) : all.map((row) => stringifyJson(row)).join("\n");
      };
      const name = list ? "a.json" : "a.jsonl";
      const [small, large] = [await parse(name, textOf(1)), await parse(name, textOf(200))];
      expect(large.rows.slice(199)).toEqual(small.rows);
      expect(small.rows.map(({ a }) => a)).toEqual([first, ...rest].map(({ a }) => a));
      const spelled = ({ types }) => Object.values(types).map((type) => type.replaceAll('"', ""));
      expect(spelled(large)).toEqual(spelled(small));
    }),
    { seed: 5, numRuns: 120 },
  );
});

test("strings, odd keys and the spelling of numbers come through a copy", async () => {
  const line =
    '{"a!b":"01-02-03","a%b":"2024-01-01T10:00:00+02:00","u":"6F9619FF-8B86-D011-B42D-00C04FC964FF","n":3}\n';
  const text = line + line.replace(":3}", ":2.25}");
  expect(await convert("a.jsonl", text, "b.jsonl")).toBe(text);
  expect(await convert("a.jsonl", text.repeat(1000), "b.jsonl")).toBe(text.repeat(1000));
});

test("a late byte that is not UTF-8 decides the encoding, and a long row is read", async () => {
  const row = `{"s":"${"x".repeat(40)}"}`;
  expect((await parse("a.jsonl", Buffer.from(late(row, '{"s":"Müller"}'), "latin1"))).rows.at(-1).s).toBe("Müller");
  expect((await parse("a.jsonl", late(row, `{"s":"${"é".repeat(9e6)}"}`))).rows.at(-1).s.length).toBe(9e6);
});

test("amounts add up exactly", async () => {
  const { table } = await parse("a.json", '[{"n":0.1},{"n":0.2}]');
  expect(await staging.all(`select sum(n) as n from (${table.sql})`)).toEqual([{ n: 0.3 }]);
});

test.for([
  '{\n  "a": {\n    "b": 12345678901234567.891\n  }\n}\n',
  "{}\n",
  '{\n  "Save": "a",\n  "save": "b",\n  "": 1\n}\n',
  "5\n",
  "[\n1,\n2\n]\n",
  "[]\n",
  '[\n{"a":1}\n]\n',
])("%j is written back as it came", async (text) => expect(await convert("a.json", text, "b.json")).toBe(text));

test("`rows` finds the rows inside a wrapper", async () => {
  const text = '{"data":{"items":[{"a":1},{"a":2}]}}';
  expect((await parse("a.json", text, { rows: "data.items" })).rows).toEqual([{ a: 1 }, { a: 2 }]);
  expect((await parse("a.json", '[{"r":[1]},{"r":[2,3]}]', { rows: "r" })).rows).toEqual([1, 2, 3]);
  await expect(parse("a.json", text, { rows: "data.item" })).rejects.toMatchObject({ hint: 'Did you mean "items"?' });
});

test("the content decides between a list, lines and documents", async () => {
  const rows = [{ a: 1 }, { a: 2 }];
  for (const [name, text] of [
    ["a.json", '{"a":1}\n{"a":2}\n'],
    ["a.json", '\uFEFF[{"a":1}][{"a":2}]'],
    ["a.jsonl", JSON.stringify(rows, null, 2)],
    ["a.jsonl", '{\n"a":1}\n{\n"a":2}'],
    ["a.jsonl", '\r\n{"a":1}\r\n\r\n{"a":2}'],
  ])
    expect((await parse(name, text)).rows, text).toEqual(rows);
});

test.for([
  ["a.jsonl", late('{"a":1}', '{"a":'), "line 30001: this is not JSON"],
  ["a.json", '[\n{"a":1},\n{"a":\n1 2}\n]', "line 4: this is not JSON"],
  ["a.json", '[\n{"a":1},\n', "line 3: the file ends before its list does"],
  ["a.json", "[1,]", "line 1: a comma has no item after it"],
  ["a.json", "[".repeat(100_000), "line 1: the JSON is nested more than 200 levels deep"],
  ["a.jsonl", `{"a":${"[".repeat(100_000)}`, "line 1: the JSON is nested more than 200 levels deep"],
])("bad file %# is an error with its line", async ([name, text, message]) => {
  await expect(parse(name, text)).rejects.toThrow(`${name}, ${message}`);
});

test("bad lines and rows that break the schema can be set aside", async () => {
  const text = late('{"n":"1"}', "oops", '{"n":"x"}', '{"n":2}');
  const { rows, rejects } = await parse("a.jsonl", text, { schema: { n: "integer" }, onError: "skip" });
  expect([rows.length, rows.at(-1)]).toEqual([30_001, { n: 2 }]);
  expect(rejects.map(({ line, column, item }) => [line, column, item])).toEqual([
    [30_001, undefined, "oops"],
    [30_002, "n", '{"n":"x"}'],
  ]);
});

test("GeoJSON's rows are its features, and SQL reaches into them", async () => {
  const features = [{ mag: 2 }, { mag: 3.5, felt: 1 }].map((properties) => ({
    type: "Feature",
    geometry: null,
    properties,
  }));
  const collection = { type: "FeatureCollection", features };
  const { table } = await parse("a.geojson", JSON.stringify(collection));
  expect(await staging.all(`select properties.mag as mag from (${table.sql})`)).toEqual([{ mag: 2 }, { mag: 3.5 }]);
  expect(JSON.parse(await convert("a.geojson", JSON.stringify(collection), "b.geojson"))).toEqual(collection);
});

test.for([
  ['{"a":1,"a":2}\n', 1],
  ['{"s":"x : y","o":[{"a":1},{"b":1,"\\u0061":1, "a" :2}]}\n', 1],
  [late('{"a":1}', '{"a":1,"a":2}'), 30_001],
  [late('{"o":{"x":1}}', '{"o":{"a":1,"a":2}}'), 30_001],
])("a key that comes twice in an object of file %# is named with its line", async ([text, line]) => {
  expect((await parse("a.jsonl", text)).notices).toEqual([
    expect.stringContaining(`line ${line}: the key "a" comes twice`),
  ]);
});

test("a key of two objects, or one inside a string, does not come twice", async () => {
  const text = JSON.stringify({ a: { a: 1 }, b: [{ a: 1 }, { a: 2 }], s: '{"s":1,"s":2}' });
  expect((await parse("a.json", text)).notices).toEqual([]);
});

test("rows are not added to a list of FeatureCollections", async () => {
  const path = file("a.geojson", '[{"type":"FeatureCollection","features":[{"id":1}]}]');
  await expect(write([{ id: 2 }], path, { mode: "append" })).rejects.toThrow("it is not one FeatureCollection");
});
