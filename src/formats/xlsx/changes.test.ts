import { readFileSync, writeFileSync } from "node:fs";
import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { testFiles } from "../../../test/files.ts";
import { testIo } from "../../../test/io.ts";
import { number, row, saveWorkbook, words } from "../../../test/workbooks.ts";
import { copy, defineTask, read as readTask, run, write as writeTask } from "../../index.ts";
import { withArchive } from "./archive.ts";

const { file, read, write, text, staging } = testFiles();
const workbook = (rows, options) => saveWorkbook(file("a.xlsx"), rows, options);
const partOf = (path, part) => withArchive({ path, label: "a" }, testIo(staging), (archive) => archive.text(part));
const header = (...names) => row(1, ...names.map((name, at) => words(`${"ABCDE"[at]}1`, name)));
const formula = (reference, value) => `<c r="${reference}"><f>A2*2</f><v>${value}</v></c>`;
const pairs = [header("id", "n"), ...[2, 3].map((at) => row(at, number(`A${at}`, at - 1), number(`B${at}`, at, 6)))];
const tableXml = (ref, attributes = "", last = '<tableColumn id="2" name="n"/>') =>
  `<table displayName="T" ref="${ref}"${attributes}><autoFilter ref="${ref}"/><tableColumns count="2"><tableColumn id="1" name="id"/>${last}</tableColumns></table>`;
const [append, merge] = [{ mode: "append" }, { mode: "merge", key: "id" }];

test.for([
  ["", 2_958_465],
  ['<x:workbookPr date1904="1"/>', 2_957_003],
])("the last date is a date: %s", async ([properties, last]) => {
  const path = await workbook([header("day", "at"), row(2, number("A2", last, 1), number("B2", last + 0.5, 2))], {
    properties,
  });
  await write("select date '9999-12-31' as day, timestamp '9999-12-31 23:59:59' as at", path, append);
  const { rows, types } = await read(path);
  expect(types).toEqual({ day: "DATE", at: "TIMESTAMP" });
  expect(rows.flatMap(Object.values)).toEqual([
    "9999-12-31",
    "9999-12-31T12:00:00",
    "9999-12-31",
    "9999-12-31T23:59:59",
  ]);
});

test("a library's dummy 0 is NULL, and a calculated 0 stays 0 after a write", async () => {
  const rows = [
    header("id", "n"),
    row(2, number("A2", 0), formula("B2", 0)),
    row(3, number("A3", 1), formula("B3", 4)),
  ];
  for (const [flag, first, notice] of [
    [' fullCalcOnLoad="1"', null, "never calculated, such as B2"],
    ["", 0, "may be out of date"],
  ]) {
    const path = await workbook(rows, { properties: `<x:calcPr calcId="1"${flag}/>` });
    const expected = [
      { id: 0, n: first },
      { id: 1, n: 4 },
    ];
    expect((await read(path)).rows).toEqual(expected);
    for (const sheet of ["B", "C"]) await write([{ a: 1 }], path, { sheet });
    expect(await read(path, { sheet: "R&D" })).toMatchObject({
      rows: expected,
      notices: [expect.stringContaining(notice)],
    });
    expect((await partOf(path, "xl/workbook.xml")).match(/fullCalcOnLoad="1"/g)).toHaveLength(1);
  }
});

test("merged cells among the rows get a notice, and a merged title does not", async () => {
  const rows = [header("id", "n"), row(2, number("A2", 1), number("B2", 5)), row(3, number("A3", 2))];
  const noticesWith = async (range) =>
    (await read(await workbook(rows, { after: `<mergeCells><mergeCell ref="${range}"/></mergeCells>` }))).notices;
  expect(await noticesWith("B2:B3")).toEqual([expect.stringContaining("the merged cells B2:B3")]);
  expect(await noticesWith("A3:B3")).toEqual([expect.stringContaining("the merged cells A3:B3")]);
  expect(await noticesWith("B1:C1")).toEqual([]);
});

test("an Excel table, a filter and a validation take in new rows and columns", async () => {
  const after = '<autoFilter ref="A1:B3"/><dataValidation sqref="B2:B3 D2:D3 A3"/>';
  const path = await workbook(pairs, { table: tableXml("A1:B3"), after });
  await write([{ id: 3, n: 4 }], path, append);
  expect(await partOf(path, "xl/table.xml")).toBe(tableXml("A1:B4"));
  expect(await partOf(path, "xl/one.xml")).toContain(
    '<c r="B4" s="6"><v>4</v></c></row></sheetData><autoFilter ref="A1:B4"/><dataValidation sqref="B2:B4 D2:D3 A3"/>',
  );
  await write(
    [
      { id: 4, "$& <": "x" },
      { id: 1, "$& <": "y" },
    ],
    path,
    { ...merge, addColumns: true },
  );
  expect(await partOf(path, "xl/table.xml")).toMatch(
    /ref="A1:C5".*ref="A1:C5".*count="3".*id="3" name="\$&#38; &#60;"/,
  );
  expect((await read(path)).rows.map((one) => one["$& <"])).toEqual(["y", null, null, "x"]);
});

test("a table's calculated column is filled in, and rows never go under its totals", async () => {
  const calculated =
    '<tableColumn id="2" name="n"><calculatedColumnFormula>T[[#This Row],[id]]*2</calculatedColumnFormula></tableColumn>';
  const path = await workbook(pairs, { table: tableXml("A1:B3", "", calculated) });
  await write([{ id: 3 }], path, append);
  expect(await partOf(path, "xl/one.xml")).toContain('<c r="B4" s="6"><f>T[[#This Row],[id]]*2</f></c>');
  const totalled = await workbook(pairs, { table: tableXml("A1:B3", ' totalsRowCount="1"') });
  await expect(write([{ id: 3 }], totalled, append)).rejects.toThrow("its table T ends in a row of totals");
  expect((await write([{ id: 3 }], totalled)).notices).toEqual([expect.stringContaining("removed its Excel tables")]);
});

test("a merge changes only the cells that differ, and keeps their formats", async () => {
  const cells = (at) => [
    number(`A${at}`, at),
    number(`B${at}`, 501, 4),
    number(`C${at}`, 1.25, 5),
    number(`D${at}`, 2, 6),
    formula(`E${at}`, 4),
  ];
  const rows = [header("id", "zip", "took", "n", "twice"), row(2, ...cells(2)), row(3, ...cells(3))];
  const path = await workbook(rows);
  const given = [
    { id: 3, zip: "00501", took: "30:00:00", n: 9 },
    { id: 4, zip: "00007", took: "36:00:00", n: null },
  ];
  expect(await write(given, path, merge)).toMatchObject({ inserted: 1, updated: 1 });
  const added = row(4, '<c r="A4"><v>4</v></c>', number("B4", 7, 4), number("C4", 1.5, 5));
  expect(await partOf(path, "xl/one.xml")).toContain(
    rows.join("").replace(number("D3", 2, 6), number("D3", 9, 6)) + added,
  );
  await write([{ id: 2, zip: "7", n: null, twice: 4 }], path, merge);
  expect((await read(path)).rows[0]).toEqual({ id: 2, zip: "7", took: "30:00:00", n: null, twice: 4 });
  await expect(write([{ id: 2, twice: 5 }], path, merge)).rejects.toThrow("the formula in E2 would be lost");
});

test("new rows fill the formatted cells under the old ones", async () => {
  const path = await workbook([
    ...pairs,
    '<row r="4" ht="30"><c r="A4" s="4"/><c r="B4" s="1"/></row>',
    '<row r="9" ht="5"/>',
  ]);
  await write([{ id: 3, n: 4 }], path, append);
  expect(await partOf(path, "xl/one.xml")).toContain(
    '<row r="4" ht="30"><c r="A4" s="4"><v>3</v></c><c r="B4"><v>4</v></c></row><row r="9" ht="5"/>',
  );
});

const sources = () => ({ users: readTask(file("u.csv", "id,day\n1,2024-01-05\n")), orders: [{ id: 7 }, { id: 8 }] });

test("named tables become sheets, all or none", async () => {
  const path = await workbook(pairs);
  const { results } = await run({ saved: writeTask(sources(), path) });
  expect(results.saved).toMatchObject({ rows: 3 });
  await run({ saved: writeTask(sources(), path, append) });
  expect((await read(path, { sheet: "users" })).types).toEqual({ id: "BIGINT", day: "DATE" });
  const counts = ["R&D", "users", "orders"].map(async (sheet) => (await read(path, { sheet })).rows.length);
  expect(await Promise.all(counts)).toEqual([2, 2, 4]);
  const before = readFileSync(path);
  await expect(run({ saved: writeTask({ ...sources(), "a/b": [{ id: 1 }] }, path) })).rejects.toThrow(
    "cannot name a new sheet",
  );
  await expect(run({ saved: writeTask(sources(), path, { sheet: "x" }) })).rejects.toThrow("gives its name to a sheet");
  await run({ saved: writeTask(sources(), path) }, { dryRun: true });
  expect(readFileSync(path)).toEqual(before);
});

test("named tables are a document in JSON and an error in CSV, and named values are a row", async () => {
  const [json, csv] = [file("a.json"), file("a.csv")];
  await run({ saved: writeTask(sources(), json) });
  expect(JSON.parse(text(json))).toEqual({ users: [{ id: 1, day: "2024-01-05" }], orders: [{ id: 7 }, { id: 8 }] });
  for (const path of [csv, file("a.parquet")])
    await expect(run({ saved: writeTask(sources(), path) })).rejects.toThrow("it holds one table");
  await run({ saved: writeTask({ total: defineTask({ run: () => 5 }) }, csv) });
  expect(text(csv)).toBe("total\n5\n");
});

test("a damaged workbook is called that, wherever the damage is", async () => {
  const path = await workbook(pairs);
  const [bytes, sheet] = [readFileSync(path), await partOf(path, "xl/one.xml")];
  const entry = bytes.lastIndexOf("xl/one.xml") - 46;
  expect(bytes.readUInt32LE(entry + 16)).toBe(crc32(sheet));
  // Its checksum, its size and its data.
  for (const at of [entry + 16, entry + 24, bytes.indexOf("xl/one.xml") + 40]) {
    writeFileSync(path, bytes.with(at, bytes[at] ^ 0x10));
    await expect(read(path)).rejects.toThrow(/a\.xlsx: it.* is damaged/);
  }
  writeFileSync(path, bytes.subarray(0, 500));
  await expect(read(path)).rejects.toThrow("it is damaged or cut short");
});

test.for(["a.db", "a.csv"])("an XML or zip file on its way to %s is called that", async (name) => {
  const zip = file("a.zip", readFileSync(await workbook(pairs)));
  await expect(run({ a: copy(zip, file(name)) })).rejects.toThrow("the source is a zip archive");
  await expect(run({ a: copy(file("a.xml", "<a><b/></a>\n"), file(name)) })).rejects.toThrow("the source is an XML");
});

test("named tables that one task returns become sheets too", async () => {
  const path = file("a.xlsx");
  const both = defineTask({
    needs: { users: sources().users },
    run: ({ users }) => ({ users, notes: [{ text: "x" }] }),
  });
  await run({ saved: writeTask(both, path) });
  expect((await read(path, { sheet: "users" })).types).toEqual({ id: "BIGINT", day: "DATE" });
  expect((await read(path, { sheet: "notes" })).rows).toEqual([{ text: "x" }]);
});

test("a number finds the row whose key shows it with zeros in front", async () => {
  const path = await workbook([header("id", "n"), row(2, number("A2", 501, 4), number("B2", 1))]);
  expect(await write([{ id: 501, n: 2 }], path, merge)).toMatchObject({ inserted: 0, updated: 1 });
  expect((await read(path)).rows).toEqual([{ id: "00501", n: 2 }]);
});

test("notes under the rows move down, and a calculation there is never overwritten", async () => {
  const after = '<mergeCells><mergeCell ref="A5:B5"/></mergeCells>';
  const path = await workbook([...pairs, row(5, words("A5", "Source: HR, export 4"))], { after });
  await write([{ id: 3 }, { id: 4 }], path, append);
  await write(
    [
      { id: 4, n: 1 },
      { id: 5, n: 1 },
    ],
    path,
    merge,
  );
  expect(await partOf(path, "xl/one.xml")).toContain(
    `${row(8, words("A8", "Source: HR, export 4"))}</sheetData><mergeCells><mergeCell ref="A8:B8"/>`,
  );
  expect((await read(path)).rows.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5]);
  const summed = await workbook([...pairs, row(5, words("A5", "Source: HR, export 4")), row(6, formula("B6", ""))]);
  await expect(write([{ id: 3 }], summed, append)).rejects.toThrow("row 5, under its rows, is not empty");
});

test("rows are added by their order to a sheet that has no header", async () => {
  const path = await workbook([1, 2, 3].map((at) => row(at, number(`A${at}`, at + 0.5), number(`B${at}`, at + 0.25))));
  await write([{ x: 9.5, y: 8.5 }], path, append);
  expect((await read(path)).rows.map(Object.values).slice(2)).toEqual([
    [3.5, 3.25],
    [9.5, 8.5],
  ]);
});
