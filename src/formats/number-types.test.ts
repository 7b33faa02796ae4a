import { dirname } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { testFiles } from "../../test/files.ts";
import { exactNumber } from "../common/decimal.ts";

const { parse, read, file, convert, write } = testFiles();

const row = (numeral) => `{"id":1,"v":${numeral}}`;
/** A column of numerals in each format. The long files go through DuckDB's readers, and repeat their first row. */
const forms = {
  "a.csv": (numerals) => `id,v\n${numerals.map((numeral) => `1,${numeral}\n`).join("")}`,
  "long.csv": (numerals) => forms["a.csv"]([...new Array(20_001).fill(numerals[0]), ...numerals]),
  "a.json": (numerals) => `[${numerals.map(row)}]`,
  "a.jsonl": (numerals) => numerals.map((numeral) => `${row(numeral)}\n`).join(""),
  "long.jsonl": (numerals) => forms["a.jsonl"]([...new Array(6000).fill(numerals[0]), ...numerals]),
  "wrapped.json": (numerals) => `{"v":1.000,"data":${forms["a.json"](numerals)}}`,
  "a.yaml": (numerals) => numerals.map((numeral) => `- id: 1\n  v: ${numeral}\n`).join(""),
};

test.for([
  ["0.12345", "DECIMAL(18,5)"],
  ["1.50", "DECIMAL(18,2)"],
  ["3 1.0", "DECIMAL(18,1)"],
  ["0.0000001", "DECIMAL(18,7)"],
  ["1700000000.123456 1700000000.1", "DECIMAL(18,6)"],
  ["1700000000123456 9007199254740993 0.5", "DECIMAL(18,1)"],
  ["0.5 12345678901234567.891", "DECIMAL(38,3)"],
  ["7 9223372036854775807", "BIGINT"],
  ["7 9223372036854775808", "DECIMAL(38,0)"],
  ["0.30000000000000004", "DOUBLE"],
  ["0.123456789012 0.500000000000", "DECIMAL(18,12)"],
  ["0.123456789012 0.500000000000 0.25", "DOUBLE"],
  ["0.123456789012 0.12345678901234567891", "DECIMAL(38,20)"],
  ["7 1.5e3", "DOUBLE"],
  ["7 -0.0", "DOUBLE"],
])("the numerals %s are a %s in every format", async ([text, type]) => {
  const numerals = text.split(" ");
  for (const [name, form] of Object.entries(forms)) {
    const { table, rows } = await parse(name, form(numerals), name === "wrapped.json" ? { rows: "data" } : {});
    expect(table.columns[1], name).toMatchObject({ type, certainty: "guessed" });
    expect(
      rows.slice(-numerals.length).map(({ v }) => v),
      name,
    ).toEqual(numerals.map(exactNumber));
  }
});

test.for(["a.csv", "a.jsonl"])(
  "the cells of %s give one type in any order, and in any number of files",
  async (name) => {
    const pool = ["7", "-0.25", "1.10", "1e-3", "0.123456789012", "0.500000000000", "1".repeat(19), "9".repeat(19)];
    await fc.assert(
      fc.asyncProperty(fc.shuffledSubarray(pool, { minLength: 2, maxLength: 4 }), async (numerals) => {
        const folder = dirname(file(name));
        for (const [at, numeral] of numerals.entries()) file(at + name, forms[name]([numeral]), folder);
        expect((await read(folder)).types).toEqual((await parse(name, forms[name](numerals.toSorted()))).types);
      }),
      { seed: 4, numRuns: 25 },
    );
  },
);

test.for([
  ["NaN", "1.5", "DOUBLE"],
  ["999", "1\u00A0000", "BIGINT"],
  ["1 000", "1 000.5", "DECIMAL(18,1)"],
])("a long CSV column of %j that ends in %j is a %s", async ([usual, last, type]) => {
  expect((await parse("a.csv", forms["long.csv"]([usual, last]))).types.v).toBe(type);
});

test("a JSON column of one scale is written back with its zeros", async () => {
  const text = forms["a.jsonl"](["1.50", "2.00"]);
  expect(await convert("a.jsonl", text, "b.jsonl")).toBe(text);
});

test("every reader says whether a type is declared, guessed or unknown", async () => {
  const rows = [{ a: 1, b: null, c: "x" }];
  const certainties = async (path, options = {}) =>
    (await read(path, options)).table.columns.map((one) => one.certainty);
  for (const extension of ["csv", "json", "jsonl", "yaml", "xlsx", "parquet"]) {
    const path = file(`a.${extension}`);
    await write(rows, path);
    if (extension === "parquet") expect(await certainties(path)).toEqual([undefined, undefined, undefined]);
    else
      expect(await certainties(path, { schema: { c: "text" } }), extension).toEqual(["guessed", "unknown", undefined]);
  }
  const long = file("a.jsonl", '{"a":{"x":1},"b":null,"c":[]}\n'.repeat(3000));
  expect(await certainties(long)).toEqual(["guessed", "unknown", "unknown"]);
});
