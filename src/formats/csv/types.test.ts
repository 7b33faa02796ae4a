import * as fc from "fast-check";
import { expect, test } from "vitest";
import { testFiles } from "../../../test/files.ts";
import { Decimal } from "../../common/decimal.ts";
import { allRows } from "../../staging/read-rows.ts";
import { withProof } from "../../staging/table.ts";
import { followsRfc4180 } from "./verbatim.ts";

const { parse, convert, source, file, staging } = testFiles();
const lines = (values, delimiter = ",") =>
  `id${delimiter}v\n${values.map((value, id) => `${id}${delimiter}${value}\n`).join("")}`;
const late = (usual, last) => lines([...new Array(30_000).fill(usual), last]);

async function column(values, { delimiter, ...options } = {}) {
  const { rows, types, notices } = await parse("a.csv", lines(values, delimiter), options);
  return { type: types.v, values: rows.map(({ v }) => v), notices: notices.join("\n") };
}

test.for([
  ["4", "4.6", "DECIMAL(18,1)", 4, 4.6],
  ["4", "007", "VARCHAR", "4", "007"],
  ["4", "99999999999999999999", "DECIMAL(38,0)", 4, 99999999999999999999n],
  ["4.5", "1e-7", "DOUBLE", 4.5, 1e-7],
  ["2024-01-02", "2024-01-02 03:04:05", "TIMESTAMP", "2024-01-02T00:00:00", "2024-01-02T03:04:05"],
  ["2024-01-02", "2024-02-30", "VARCHAR", "2024-01-02", "2024-02-30"],
  [
    "2024-01-02T03:04:05",
    "2024-01-02T03:04:05.123456789",
    "TIMESTAMP_NS",
    "2024-01-02T03:04:05",
    "2024-01-02T03:04:05.123456789",
  ],
  ["2024-01-02T03:04:05Z", "2024-01-02T03:04:05+02:00", "VARCHAR", "2024-01-02T03:04:05Z", "2024-01-02T03:04:05+02:00"],
  ["true", "yes", "VARCHAR", "true", "yes"],
  ["", "12", "BIGINT", null, 12],
  ["03/04/2024", "25/04/2024", "DATE", "2024-04-03", "2024-04-25"],
  ["03/04/2024", "04/25/2024", "DATE", "2024-03-04", "2024-04-25"],
  ["999", '"1,000"', "BIGINT", 999, 1000],
])("30,000 rows of %j and then %j make a %s", async ([usual, last, type, firstValue, lastValue]) => {
  const { rows, types } = await parse("late.csv", late(usual, last));
  expect([types.v, rows.length, rows[0].v, rows.at(-1).v]).toEqual([type, 30_001, firstValue, lastValue]);
});

test("a query's own filter cannot hide the row that disproves a type", async () => {
  const table = await (await source(file("late.csv", late("7", "4.6")))).table();
  const rows = await withProof(table, ({ sql }) => staging.all(`select v from (${sql}) where v < 5`));
  expect(rows).toEqual([{ v: 4.6 }]);
});

test.for([
  "00501",
  "+4712345678",
  "NO",
  "T",
  "1E5",
  " 12",
  "0x1F",
  "1_000",
  "12.",
  "123 456 789",
  "0000-00-00",
  "(415)",
  "2-",
])("%j stays text", async (code) => expect(await column([code])).toMatchObject({ type: "VARCHAR", values: [code] }));

test("numbers keep every digit", async () => {
  expect((await column(["12345678901234567.891"])).values).toEqual([new Decimal("12345678901234567.891")]);
  expect(await column(["9007199254740993", "-9223372036854775808"])).toMatchObject({
    type: "BIGINT",
    values: [9007199254740993n, -(2n ** 63n)],
  });
  expect((await column(["9223372036854775808"])).type).toBe("DECIMAL(38,0)");
  expect((await column(["1".repeat(39)])).type).toBe("VARCHAR");
  expect((await column(["19.99", "5.00"])).type).toBe("DECIMAL(18,2)");
  expect((await column(["0.30000000000000004", "1.5"])).type).toBe("DOUBLE");
  expect((await column(["1.2345678901234567891e-7"])).type).toBe("VARCHAR");
});

test("NULL, the empty string and the word NULL are three values", async () => {
  expect((await column(["", '""', "NULL"])).values).toEqual([null, "", "NULL"]);
  expect((await column(["1", "2", "3", "N/A"])).notices).toContain('keep "v" ("N/A") as text');
  expect(await column(["1", "N/A"], { nulls: "N/A" })).toMatchObject({ type: "BIGINT", values: [1, null] });
});

test('in a file that quotes everything, "" among numbers is NULL', async () => {
  const { rows } = await parse("a.csv", '"n","s","e"\n"1","a",""\n"","",""\n');
  expect(rows).toEqual([
    { n: 1, s: "a", e: "" },
    { n: null, s: "", e: "" },
  ]);
});

test.for([
  [["1.234,50"], ";", [1234.5]],
  [['"1,234.50"'], ",", [1234.5]],
  [["1,5", "-2"], ";", [1.5, -2]],
  [["1 234,5"], ";", [1234.5]],
  [["1'234.50"], ";", [1234.5]],
  [['"12,34,567"'], ",", [1234567]],
  [["1.234"], "\t", [1.234]],
  [["(20.25)", '"1,000.50"', "−3"], ",", [-20.25, 1000.5, -3]],
  [["1.020,25-", "3"], ";", [-1020.25, 3]],
])("%j between %j are numbers", async ([texts, delimiter, values]) => {
  expect((await column(texts, { delimiter })).values).toEqual(values);
});

test("a number that could be read in two ways stays text until something says which", async () => {
  const doubtful = await column(["1.234"], { delimiter: ";" });
  expect(doubtful).toMatchObject({ values: ["1.234"], notices: expect.stringContaining("`decimal`") });
  expect((await column(['"1,5"'])).values).toEqual(["1,5"]);
  expect((await column(['"1,5"'], { decimal: "," })).values).toEqual([1.5]);
  expect((await column(["1.234"], { delimiter: ";", decimal: "," })).values).toEqual([1234]);
  expect((await parse("a.csv", "a;b\n1.234;0,5\n")).rows).toEqual([{ a: 1234, b: 0.5 }]);
});

test("dates with no day above 12 stay text until something says which comes first", async () => {
  const doubtful = await column(["03/04/2024"]);
  expect(doubtful).toMatchObject({ values: ["03/04/2024"], notices: expect.stringContaining("`dateFormat`") });
  for (const dateFormat of ["MM/DD/YYYY", "mm/dd/yyyy", "%m/%d/%Y"])
    expect(await column(["03/04/2024"], { dateFormat })).toEqual({ type: "DATE", values: ["2024-03-04"], notices: "" });
  const { rows, notices } = await parse("a.csv", "a,b\n03/04/2024,25/04/2024\n");
  expect([rows[0].a, notices]).toEqual(["2024-04-03", [expect.stringContaining("DD/MM/YYYY")]]);
  await expect(column(["x"], { dateFormat: "soon" })).rejects.toThrow("a year, a month and a day");
});

test.for([
  ["5.1.2024", "2024-01-05"],
  ["2024/01/05", "2024-01-05"],
  ["05-Jan-2024", "2024-01-05"],
  ['"January 5, 2024"', "2024-01-05"],
  ["1/25/2024 1:05 PM", "2024-01-25T13:05:00"],
])("%s is %s", async ([text, iso]) => expect((await column([text])).values).toEqual([iso]));

test("a copy keeps the spelling of numbers and times", async () => {
  const text = "a,b,c,d\n4,1.50,2024-01-02 03:04:05,2024-01-02T03:04:05.5\n4.6,2.00,2024-01-02 03:04:06,\n";
  expect(await convert("a.csv", text, "b.csv")).toBe(text);
});

test("a value's type does not depend on whether it is among the first rows", async () => {
  const texts = ["", "7", "-0.25", "1.10", "007", "1e-3", "NaN", "x", "true", "2024-02-29", "2023-02-29", "10:00:00"];
  const more = [
    "2024-01-02 03:04",
    "2024-01-02T03:04:05Z",
    '"1,234"',
    "13/01/2024",
    "01/02/2024",
    "1".repeat(19),
    "9".repeat(19),
  ];
  const values = fc.array(fc.constantFrom(...texts, ...more), { minLength: 2, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(values, async ([first, ...rest]) => {
      const padded = [...new Array(200).fill(`${first},${"x".repeat(700)}`), ...rest.map((value) => `${value},x`)];
      const [near, far] = [await column([first, ...rest]), await parse("a.csv", `v,pad\n${padded.join("\n")}`)];
      expect([far.types.v, far.rows.slice(199).map(({ v }) => v)]).toEqual([near.type, near.values]);
    }),
    { seed: 3, numRuns: 60 },
  );
});

test("a schema converts from the text as written", async () => {
  const schema = { zip: "text", n: "integer", price: "decimal(6,2)", day: "date?" };
  const { rows, table } = await parse("a.csv", "zip;n;price;day;other\n1.50;007;1.234,5;25.04.2024;1\n2;8;3;;2\n", {
    schema,
  });
  expect(rows).toEqual([
    { zip: "1.50", n: 7, price: 1234.5, day: "2024-04-25", other: 1 },
    { zip: "2", n: 8, price: 3, day: null, other: 2 },
  ]);
  expect(table.columns.map(({ required }) => required)).toEqual([true, true, true, false, undefined]);
});

test("a schema does not settle a number that could be read in two ways", async () => {
  const schema = { v: "decimal(9,3)" };
  await expect(column(["1.234"], { delimiter: ";", schema })).rejects.toMatchObject({
    hint: expect.stringContaining("`decimal`"),
  });
  expect((await column(["1.234", "0.5"], { delimiter: ";", schema })).values).toEqual([1.234, 0.5]);
  const days = [...new Array(30_000).fill("03/04/2024"), "25/04/2024"];
  expect((await column(days, { schema: { v: "date" } })).values[0]).toBe("2024-04-03");
});

test("a row that breaks the schema is named by line and column, or set aside", async () => {
  const text = 'n,s\n1,"two\nlines"\n\n,\nx,b\n,c\n2.5,d\n3,e\n';
  const schema = { n: "integer" };
  await expect(parse("a.csv", text, { schema })).rejects.toMatchObject({
    message: expect.stringMatching(/a.csv, line 6: column "n" holds "x", which does not fit integer/),
    column: "n",
  });
  const { rows, rejects } = await parse("a.csv", text, { schema, onError: "skip" });
  expect(rows.map(({ n }) => n)).toEqual([1, 3]);
  expect(rejects.map(({ line, column, item }) => [line, column, item])).toEqual([
    [6, "n", "x,b"],
    [7, "n", ",c"],
    [8, "n", "2.5,d"],
  ]);
});

test("only a file that a database would read alike is offered to it as it is", async () => {
  const verbatim = async (text) => {
    const { csvFile } = await (await source(file("a.csv", text))).table();
    return csvFile && followsRfc4180(csvFile.path, csvFile.delimiter) ? csvFile : undefined;
  };
  expect(await verbatim('a,b\n1,"x ""y""\n\nz"\n')).toMatchObject({ delimiter: ",", header: true });
  for (const text of ['a,b\n1,say "hi" now\n', "a,b\n1,x\n\n2,y\n", "a;b\n1,5;x\n", "a,b\n1,x\n,\n"])
    expect(await verbatim(text), text).toBeUndefined();
});

test("a settled table scans with no further proof", async () => {
  const settled = await (await (await source(file("a.csv", late("1", "x")))).table()).prove();
  expect([settled.prove, (await allRows(staging, settled)).at(-1).v]).toEqual([undefined, "x"]);
});

test("1e3 is a number among fractions, wherever they are", async () => {
  expect(await column(["1e3", "999.9", "1012"])).toEqual({ type: "DOUBLE", values: [1000, 999.9, 1012], notices: "" });
  for (const content of [late("4.5", "1e3"), late("1e3", "4.5")])
    expect(await parse("late.csv", content)).toMatchObject({ types: { v: "DOUBLE" }, notices: [] });
});

test.for(["1e3", "12.", "+1.5"])("%s among integers keeps them as text, with a notice", async (odd) => {
  const notices = [expect.stringContaining(`keep "v" (${odd}) as text. \`schema\``)];
  for (const content of [lines([odd, "7", "8"]), late("7", odd)]) {
    expect(await parse("a.csv", content)).toMatchObject({ types: { v: "VARCHAR" }, notices });
    expect(await parse("a.csv", content, { schema: { v: "double" } })).toMatchObject({ notices: [] });
  }
});
