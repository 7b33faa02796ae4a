import { expect, test } from "vitest";
import { testFiles } from "../../../test/files.ts";

const { parse, convert, file, source, write, text } = testFiles();
const lines = (values) => `id;v\n${values.map((value, id) => `${id};${value}\n`).join("")}`;
const far = (value) => new Array(25_000).fill(value);

test.for([
  [["1.1", "1.9", "1.10"], "1.1 and 1.10"],
  [["250.0", "250.00"], "250.0 and 250.00"],
  [["2,5", "2,50"], "2,5 and 2,50"],
  [["1.5", "1e-7", "1.50"], "1.5 and 1.50"],
  [[...far("1.10"), "1.1"], "1.1 and 1.10"],
  [["1.25", ...far("1.1"), "1.10"], "1.1 and 1.10"],
  [["1.25", ...far("3.0"), "3"], "3 and 3.0"],
  [["1e-7", "2.5", ...far("3"), "3.0"], "3 and 3.0"],
])("cells that would be one number keep column %# as text", async ([values, cells]) => {
  const { rows, notices } = await parse("a.csv", lines(values));
  expect(rows.map(({ v }) => v).join()).toBe(values.join());
  expect(notices).toContainEqual(expect.stringContaining(`"v" (${cells}) as text. \`schema\``));
});

test("numbers of several lengths stay numbers if no two are equal, or if the schema says so", async () => {
  expect((await parse("a.csv", lines(["1.0", "1.25", "4.50", "7"]))).types.v).toBe("DECIMAL(18,2)");
  const { rows } = await parse("a.csv", lines(["1.1", "1.10"]), { schema: { v: "decimal(4,2)" } });
  expect(rows.map(({ v }) => v)).toEqual([1.1, 1.1]);
});

test.for([[["5", "-0"]], [["1.5", "-0.0"]], [[...far("1.25"), "-0.00"]]])(
  "minus zero %# keeps its sign",
  async ([values]) => {
    const { rows, types } = await parse("a.csv", lines(values));
    expect([types.v, rows.at(-1).v]).toEqual(["DOUBLE", -0]);
  },
);

const header = "a,b,c,d,e,f,g\n";
const spelled = `1.0,32.35100,.5,True,NaN,.000099999997,2024-01-05 10:00
1.25,7.1,0.25,FALSE,1e-7,-3,2024-01-06
`;

test("a copy from CSV to CSV keeps each value as it is written", async () => {
  expect(await convert("a.csv", header + spelled, "b.csv")).toBe(header + spelled);
  const late = `id,v\n${far("1,2\n").join("")}2,.50\n`;
  expect(await convert("a.csv", late, "b.csv")).toBe(late);
});

test.for([{ mode: "append" }, { mode: "merge", key: "id" }])("so does %j", async (options) => {
  const rows = spelled.replace(/^(?=.)/gm, (_, at) => `${at},`);
  const [from, fresh, begun] = [file("a.csv", `id,${header}${rows}`), file("b.csv"), file("c.csv", `id,${header}`)];
  for (const target of options.mode === "append" ? [fresh, begun] : [begun]) {
    await write(await source(from), target, options);
    expect(text(target)).toBe(text(from));
  }
});

test("a merge tells the keys 1.1 and 1.10 apart only where the file does", async () => {
  const [versions, prices] = [file("a.csv", "k,n\n1.1,a\n1.10,b\n"), file("b.csv", "k,n\n1.1,a\n1.2,b\n")];
  for (const target of [versions, prices])
    await write(await source(file("c.csv", "k,n\n1.10,z\n")), target, { mode: "merge", key: "k" });
  expect([text(versions), text(prices)]).toEqual(["k,n\n1.1,a\n1.10,z\n", "k,n\n1.1,z\n1.2,b\n"]);
});

test("a copy still takes the style that is asked for", async () => {
  const content = "n,b\n-1.5,True\n";
  expect(await convert("a.csv", content, "b.csv", { delimiter: ";", decimal: "," })).toBe("n;b\n-1,5;True\n");
  expect(await convert("a.csv", content, "b.csv", { spreadsheet: true })).toBe(`\uFEFF${content}`);
});

test.for([
  ["a\\,b", "a,b"],
  ["a\\\\", "a\\"],
  ['\\"a', '"a'],
  ["a\\\nb", "a\nb"],
  ["a\\\r\nb", "a\r\nb"],
  ["C:\\temp", "C:\\temp"],
  ['"a\\,b"', "a,b"],
])("with an escape character, the field %j is %j", async ([field, value]) => {
  const { rows, rejects } = await parse("a.csv", `v,n\n${field},1\nx,2,3\n`, { escape: "\\", onError: "skip" });
  expect([rows, rejects[0].line]).toEqual([[{ v: value, n: 1 }], field.includes("\n") ? 4 : 3]);
});

test("an escape character works with no quoting", async () => {
  const { rows } = await parse("a.tsv", 'v\tn\n"a\\\tb\t1\n', { escape: "\\", quote: "" });
  expect(rows).toEqual([{ v: '"a\tb', n: 1 }]);
});
