import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { testFiles } from "../../../test/files.ts";
import { parseRecords } from "./records.ts";

const { parse, convert, write, file, text, read } = testFiles();
const people = [
  { id: 1, name: "Åse" },
  { id: 2, name: "José" },
];
const plain = "id,name\n1,Åse\n2,José\n";
const filler = "1,a\n".repeat(300_000);

test.for([
  ["semicolons", plain.replaceAll(",", ";"), "semicolons"],
  ["tabs", plain.replaceAll(",", "\t"), "tabs"],
  ["pipes", plain.replaceAll(",", "|"), "pipes"],
  ["spaces after commas", plain.replaceAll(",", ", "), "spaces"],
  ["Excel's sep= line", `sep=;\n${plain.replaceAll(",", ";")}`, "semicolons"],
  ["CRLF", plain.replaceAll("\n", "\r\n")],
  ["CR", plain.replaceAll("\n", "\r")],
  ["mixed line ends", "id,name\r\n1,Åse\r2,José\n"],
  ["a byte-order mark", `\uFEFF${plain}`],
  ["blank lines", "\nid,name\n\n1,Åse\n  \n2,José\n\n"],
  ["empty rows", "id,name\n1,Åse\n,\n2,José\n,\n", "2 empty rows"],
  ["a title", `Staff list\n\n${plain}`, "2 lines above"],
  ["a padded title", `Staff list,\n,\n${plain}`, "2 lines above"],
  ["comments", `# made by hand, with care, today\n${plain}`, "1 line above"],
  ["delimiters after the rows", "id,name\n1,Åse,\n2,José,\n"],
  ["Windows-1252", iconv.encode(plain, "windows-1252"), "windows-1252"],
  ["UTF-16", iconv.encode(plain, "utf-16"), "UTF-16LE"],
  ["UTF-16 with no mark", iconv.encode(plain, "utf-16be"), "UTF-16BE"],
  ["gzip", gzipSync(plain)],
])("a file with %s needs no option", async ([, content, told]) => {
  const { rows, notices } = await parse("a.csv", content);
  expect(rows).toEqual(people);
  expect(notices).toEqual(told ? [expect.stringContaining(told)] : []);
});

test("an option overrides each decision", async () => {
  expect((await parse("a.csv", "a;b\n1;2\n", { delimiter: "," })).names).toEqual(["a;b"]);
  expect((await parse("a.csv", 'x,"\na,b\n1,2\n', { skipLines: 1 })).rows).toEqual([{ a: 1, b: 2 }]);
  expect((await parse("a.csv", "1,2\n", { header: false })).rows).toEqual([{ column_1: 1, column_2: 2 }]);
  expect((await parse("a.csv", "a,b\n,\n", { keepEmptyRows: true })).rows).toEqual([{ a: null, b: null }]);
  expect((await parse("a.csv", "a,b\n1\n", { padRows: true })).rows).toEqual([{ a: 1, b: null }]);
  expect((await parse("a.csv", 'a,b\n"x\\"y",2\n', { escape: "\\" })).rows[0].a).toBe('x"y');
  expect((await parse("a.csv", iconv.encode("a\nń\n", "cp1250"), { encoding: "cp1250" })).rows[0].a).toBe("ń");
});

test("a header is a header, whatever it looks like", async () => {
  expect((await parse("a.csv", "2023,2024\n1,2\n")).names).toEqual(["2023", "2024"]);
  expect((await parse("a.csv", "#id,n\n#1,2\n")).rows).toEqual([{ "#id": "#1", n: 2 }]);
  expect((await parse("a.csv", "a,a,,A\n1,2,3,4\n")).names).toEqual(["a", "a_2", "column_3", "A_3"]);
  expect((await parse("a.csv", "Who,,Pay,\na,b,c,d\nx,y,1,2\nx,y,3,4\n")).names).toEqual(["a", "b", "c", "d"]);
  expect((await parse("a.csv", ",a\nx,y\n")).names).toEqual(["column_1", "a"]);
  expect((await parse("a.csv", '"two\nlines",b\r\n1,2\r\n')).rows).toEqual([{ "two\nlines": 1, b: 2 }]);
  expect(await parse("a.csv", "a,b\n")).toMatchObject({ names: ["a", "b"], rows: [] });
  expect(await parse("a.csv", "")).toMatchObject({ names: [], rows: [] });
});

test("in one column, a blank line between values is NULL", async () => {
  expect((await parse("a.csv", "a\n1\n\n2\n\n")).rows.map(({ a }) => a)).toEqual([1, null, 2]);
});

test.for([
  ["a,b\n1,2\n3,4,5\n6,7\n", "line 3: the row has 3 fields, but the header has 2"],
  ["a,b\n1,2,3\n4,5,6\n", "line 2: the row has 3 fields"],
  ['a,b\n"1\n1",2\n3\n', "line 4: the row has 1 field"],
  ['a,b\n1,"2\n3,4\n', "line 2: a quote is never closed"],
  [`a,b\n${filler}3,4,5\n`, "line 300002: the row has 3 fields"],
])("bad row %# is an error with its line", async ([content, message]) => {
  await expect(parse("bad.csv", content)).rejects.toThrow(`bad.csv, ${message}`);
});

test("bad rows can be set aside, and the rest are typed without them", async () => {
  const { rows, rejects } = await parse("a.csv", 'a,b\n1,2\nx,y,z\n3,"4\n5,6\n', { onError: "skip" });
  expect(rows).toEqual([
    { a: 1, b: 2 },
    { a: 5, b: 6 },
  ]);
  expect(rejects.map(({ line, item }) => [line, item])).toEqual([
    [3, "x,y,z"],
    [4, '3,"4'],
  ]);
});

test("an accent that first comes late still decides the encoding", async () => {
  const { rows } = await parse("a.csv", iconv.encode(`a,b\n${filler}2,Müller\n`, "windows-1252"));
  expect(rows.at(-1).b).toBe("Müller");
});

test("UTF-8 with a broken byte is an error, not mojibake", async () => {
  const content = Buffer.concat([Buffer.from(`a,b\n${"1,日本語\n".repeat(50)}2,`), Buffer.from([0xe6, 10])]);
  await expect(parse("a.csv", content)).rejects.toThrow("line 52: the text is not valid UTF-8");
});

test("a long row is read, up to the limit", async () => {
  expect((await parse("a.csv", `a,b\n1,${"x".repeat(5e6)}\n`)).rows[0].b.length).toBe(5e6);
  await expect(parse("a.csv", `a,b\n1,"${"x".repeat(35e6)}`)).rejects.toThrow("line 2: the row is longer than 32 MiB");
});

test("a table of thousands of columns is read", async () => {
  const names = Array.from({ length: 2000 }, (_, index) => `n${index}`);
  expect((await parse("a.csv", `${names}\n${names.map((_, index) => index)}\n`)).rows[0].n1999).toBe(1999);
});

test("the parser gives the same records wherever its input is cut", async () => {
  const dialect = { delimiter: ",", quote: '"', escape: '"' };
  const texts = fc.string({ unit: fc.constantFrom("a", ",", '"', "\n", "\r", " "), maxLength: 20 });
  await fc.assert(
    fc.property(texts, fc.nat(20), (content, cut) => {
      const whole = [...parseRecords(content, dialect, true)];
      const early = [...parseRecords(content.slice(0, cut), dialect, false)];
      expect(whole.map(({ raw, ending }) => raw + ending).join("")).toBe(content);
      expect(early).toEqual(whole.slice(0, early.length));
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test("any text gives rows or a clear error", async () => {
  const unit = fc.constantFrom("a", "1", ",", ";", "\t", '"', "\n", "\r\n", " ", "#", "\0", "é", "'", "sep=");
  await fc.assert(
    fc.asyncProperty(fc.string({ unit, maxLength: 25 }), async (content) => {
      const result = await parse("a.csv", content).catch((error) => error);
      if (result instanceof Error) expect(result.code, result.stack).toBe("data");
      else expect(result.rows.length).toBeLessThan(content.length + 1);
    }),
    { seed: 2, numRuns: 200 },
  );
});

test("text that looks like a formula is exact by default, and harmless for a spreadsheet", async () => {
  const rows = [{ "=h": "=1+1", n: -1, s: " @x" }];
  const [exact, safe] = [file("a.csv"), file("b.csv")];
  await write(rows, exact);
  await write(rows, safe, { spreadsheet: true });
  expect([text(exact), text(safe)]).toEqual(["=h,n,s\n=1+1,-1, @x\n", "\uFEFF'=h,n,s\n'=1+1,-1,' @x\n"]);
});

test("a file can be written in another dialect, but never with a character lost", async () => {
  const path = file("a.csv");
  await write([{ a: "é", b: 1.5 }], path, { delimiter: ";", decimal: ",", encoding: "latin1", lineEnding: "\r\n" });
  expect(readFileSync(path, "latin1")).toBe("a;b\r\né;1,5\r\n");
  await expect(write([{ a: "日" }], path, { encoding: "latin1" })).rejects.toThrow('latin1 has no "日"');
  await write(people, path, { encoding: "utf-16" });
  expect((await read(path)).rows).toEqual(people);
});

test.for(['"id" "name"\n1 "Åse"\n2 "José"\n', 'id name\n"1" "Åse"\n"2" "José"\n'])(
  "the error for spaces between quoted fields names `delimiter`: %j",
  async (content) => {
    await expect(parse("a.csv", content)).rejects.toMatchObject({ hint: expect.stringContaining("`delimiter`") });
    expect((await parse("a.csv", content, { delimiter: " " })).rows).toEqual(people);
  },
);

test("names that differ in case get a notice, and a copy to CSV or JSON has them again", async () => {
  const content = "v,V\n1,2.5\n";
  const notices = [expect.stringContaining('"V" became the column "V_2"')];
  expect(await parse("a.csv", content)).toMatchObject({ names: ["v", "V_2"], notices });
  expect(await convert("a.csv", content, "b.csv")).toBe(content);
  expect(await convert("a.csv", "v,V,v,\n1,2,3,4\n", "b.jsonl")).toBe('{"v":1,"V":2,"v_3":3,"column_4":4}\n');
  expect((await parse("a.csv", "v,v\n1,2\n")).notices).toEqual([expect.stringContaining("it comes twice")]);
});
