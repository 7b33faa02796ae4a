import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";

const files = {
  "a.csv": "id,name,price\n1,Ada,1.50\n2,Bo,2\n3,,3\n",
  "same.jsonl": '{"ID":3,"price":3,"name":null}\n{"ID":2,"price":2.0,"name":"Bo"}\n{"ID":1,"price":1.5,"name":"Ada"}\n',
  "b.csv": 'id,name,price\n1,Ada\x1b[2J,1.50\n3,"",3.000000000000000001\n4,Cy,4\n',
  "twice.csv": "id,name,price\n1,Ada,1.50\n2,Bo,2\n3,,3\n2,Bo,2\n",
  "wider.csv": "id,name,price,age\n1,Ada,1.50,\n2,Bo,2,\n3,,3,\n",
};
const diff = (...args) => kirke(["diff", ...args], { cwd: tempFolder(files) });

test("order, the case of column names and the spelling of numbers do not count", async () => {
  expect(await diff("a.csv", "same.jsonl")).toMatchObject({ code: 0, stdout: "No differences: 3 rows.\n" });
});

test("names the keys and columns that differ, to the last digit, and shows control characters", async () => {
  const { code, stdout } = await diff("a.csv", "b.csv", "--key", "id");
  expect(code).toBe(1);
  expect(stdout.split("\n")).toEqual([
    "a:",
    "  1 row only in a.csv",
    "    id=2",
    "  1 row only in b.csv",
    "    id=4",
    "  2 rows changed, in name (2), price (1)",
    '    id=1: name "Ada" → "Ada\\u001b[2J"',
    '    id=3: name NULL → ""; price 3 → 3.000000000000000001',
    "",
  ]);
});

test("without a key, a row that is there twice counts twice", async () => {
  const { code, stdout } = await diff("a.csv", "twice.csv", "--json");
  expect(code).toBe(1);
  expect(JSON.parse(stdout).tables).toMatchObject([
    { onlyInA: { count: 0 }, onlyInB: { count: 1, rows: [{ id: 2, name: "Bo" }] } },
  ]);
  expect(await diff("a.csv", "twice.csv", "--key", "id")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cannot be the key"),
  });
});

test("a column that one side lacks is a difference", async () => {
  expect(await diff("a.csv", "wider.csv")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/columns only in wider.csv\s+age/),
  });
});

test("compares a file with its table, and two databases table by table", async () => {
  const cwd = tempFolder(files);
  for (const args of [
    ["a.csv", "x.sqlite"],
    ["b.csv", "x.sqlite"],
    ["a.csv", "y.duckdb"],
  ])
    await kirke(["copy", ...args], { cwd });
  expect(await kirke(["diff", "a.csv", "x.sqlite"], { cwd })).toMatchObject({ code: 0 });
  expect(await kirke(["diff", "x.sqlite", "y.duckdb"], { cwd })).toMatchObject({
    code: 1,
    stdout: "b: only in x.sqlite\nThe rest is the same: 3 rows.\n",
  });
});

test.each([
  ["--table", "t"],
  ["--to-table", "t"],
])("%s is refused where no side has tables", async (...flag) => {
  expect(await diff("a.csv", "b.csv", ...flag)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`${flag[0]} does not apply`),
  });
});

test.for(["xlsx", "csv"])("nested YAML does not differ from its copy in %s, until a value does", async (format) => {
  const yaml = (last) => `
- { id: 1, even: { a: 1, b: [x] }, odd: { a: 1.50 }, mixed: 5, text: '{"a": 1}' }
- { id: 2, even: { a: 2.5, b: [] }, odd: { b: [1, { c: null }] }, mixed: { k: [${last}] }, text: [1] }
- { id: 3, mixed: "12", text: plain }
`;
  const cwd = tempFolder({ "a.yaml": yaml(1), "b.yaml": yaml(2) });
  await kirke(["copy", "a.yaml", `a.${format}`], { cwd });
  const against = (name) => kirke(["diff", name, `a.${format}`, "--key", "id"], { cwd });
  expect(await against("a.yaml")).toMatchObject({ code: 0, stdout: "No differences: 3 rows.\n" });
  expect(await against("b.yaml")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("1 row changed, in mixed (1)"),
  });
});
