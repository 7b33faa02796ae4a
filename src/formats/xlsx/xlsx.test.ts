import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { testFiles } from "../../../test/files.ts";
import { testIo } from "../../../test/io.ts";
import { number, row, saveWorkbook, words } from "../../../test/workbooks.ts";
import { withArchive } from "./archive.ts";

const { file, read, write, parse, staging } = testFiles();

const workbook = (rows, options) => saveWorkbook(file("a.xlsx"), rows, options);
const partOf = (path, part) => withArchive({ path, label: "a" }, testIo(staging), (archive) => archive.text(part));

test("titles, gaps, formulas and a column of mixed cells are read", async () => {
  const path = await workbook(
    [
      row(1, words("B1", "Stock report")),
      row(3, words("B3", "code"), number("C3", 2024), words("E3", "total")),
      row(4, number("C4", "1.0"), '<c r="E4"><f>C4*2</f><v>2</v></c>'),
      row(5, number("B5", 7), '<c r="E5" t="e"><f>1/0</f><v>#DIV/0!</v></c>'),
      row(7, '<c r="B7" t="s"><v>0</v></c>', number("C7", "19.989999999999998")),
    ],
    { strings: "<si><r><t>A</t></r><r><t>7&#x1F600;</t></r><rPh><t>aid</t></rPh></si>" },
  );
  const { rows, names, notices } = await read(path);
  expect(names).toEqual(["code", "2024", "total"]);
  expect(rows).toEqual([
    { code: null, 2024: 1, total: 2 },
    { code: 7, 2024: null, total: "#DIV/0!" },
    { code: "A7😀", 2024: 19.99, total: null },
  ]);
  expect(notices).toEqual([
    expect.stringContaining("2 lines above"),
    expect.stringContaining("1 empty row"),
    expect.stringContaining("several kinds"),
  ]);
  await expect(read(path, { schema: { code: "integer?" } })).rejects.toThrow(
    'a.xlsx, line 7: column "code" holds "A7😀"',
  );
});

test.for([
  ["", "2024-01-05", "1900-01-31"],
  ['<x:workbookPr date1904="1"/>', "2028-01-06", "1904-02-01"],
])("dates count from their epoch: %s", async ([properties, date, early]) => {
  const cells = [
    number("A2", 45296, 1),
    number("B2", 45296.75, 2),
    number("C2", 0.5, 3),
    number("D2", 501, 4),
    number("E2", 31, 1),
  ];
  const path = await workbook([row(1, ..."ABCDE".split("").map((name) => words(`${name}1`, name))), row(2, ...cells)], {
    properties,
  });
  const { rows, types } = await read(path);
  expect(rows).toEqual([{ A: date, B: `${date}T18:00:00`, C: "12:00:00", D: "00501", E: early }]);
  expect(Object.values(types)).toEqual(["DATE", "TIMESTAMP", "TIME", "VARCHAR", "DATE"]);
  await write("select date '2020-02-29' as A", path, { mode: "append" });
  expect((await read(path)).rows[1].A).toBe("2020-02-29");
});

test("writing one sheet keeps the others, also when two are written at once", async () => {
  const path = await workbook([row(1, words("A1", "a")), row(2, '<c r="A2"><f>1+1</f><v>2</v></c>')]);
  const before = await partOf(path, "xl/one.xml");
  await Promise.all([write([{ b: 1 }], path, { sheet: "B" }), write([{ c: 1 }], path, { sheet: "C" })]);
  await write([{ b: 2 }], path, { sheet: "b" });
  expect(await partOf(path, "xl/one.xml")).toBe(before);
  expect([(await read(path, { sheet: "B" })).rows, (await read(path, { sheet: "C" })).rows]).toEqual([
    [{ b: 2 }],
    [{ c: 1 }],
  ]);
  expect((await read(path)).notices).toEqual([expect.stringContaining('read sheet "R&D"')]);
  await expect(write([{ a: 1 }], path)).rejects.toThrow("it has several sheets");
  await expect(read(path, { sheet: "R&E" })).rejects.toMatchObject({ hint: 'Did you mean "R&D"?' });
  await expect(write([{ a: 1 }], path, { sheet: "a/b" })).rejects.toThrow("cannot name a new sheet");
});

test("text is never written as a formula, and a long id never as a number", async () => {
  const path = file("a.xlsx");
  const { notices } = await write([{ s: "=1+1", id: 1234567890123456 }], path);
  const xml = await partOf(path, "xl/worksheets/sheet1.xml");
  expect(xml).toMatch(/"A2" t="inlineStr">.*>=1\+1<.*"B2" t="inlineStr">/);
  expect([xml.includes("<f>"), notices.length]).toEqual([false, 1]);
  await expect(write([{ s: "x".repeat(40_000) }], path)).rejects.toThrow('row 1, column "s" is longer than');
});

test("what is not a workbook, or unpacks too far, is refused", async () => {
  await expect(parse("a.xlsx", "a,b\n1,2\n")).rejects.toThrow("a.xlsx: it is not a workbook");
  const path = await workbook([]);
  const bytes = readFileSync(path);
  bytes.writeUInt32LE(3e9, bytes.indexOf("PK\x01\x02") + 24);
  writeFileSync(path, bytes);
  await expect(read(path)).rejects.toThrow("it unpacks to more than 2048 MiB");
});

test("the 29th of February 1900 is text, and keeps its time", async () => {
  const path = await workbook([
    row(1, words("A1", "a"), words("B1", "b")),
    row(2, number("A2", 60, 1), number("B2", 60 + 1 / 3, 2)),
  ]);
  expect((await read(path)).rows).toEqual([{ a: "1900-02-29", b: "1900-02-29T08:00:00" }]);
});

test("names that differ in case get a notice", async () => {
  const path = await workbook([row(1, words("A1", "v"), words("B1", "V")), row(2, number("A2", 1), number("B2", 2))]);
  expect((await read(path)).notices).toEqual([expect.stringContaining('"V" became the column "V_2"')]);
});
