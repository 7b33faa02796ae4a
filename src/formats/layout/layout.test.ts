import { dirname } from "node:path";
import * as fc from "fast-check";
import iconv from "iconv-lite";
import { describe, expect, test } from "vitest";
import { testFiles } from "../../../test/files.ts";
import { writeArchive } from "../xlsx/archive.ts";
import { columnLetters } from "../xlsx/values.ts";

const { file, parse, read, write, text } = testFiles();

/** A workbook with these rows, in which numerals are numbers. */
async function sheet(rows) {
  const cell = (value, at) =>
    /^\d+(\.\d+)?$/.test(value)
      ? `<c r="${at}"><v>${value}</v></c>`
      : value && `<c r="${at}" t="inlineStr"><is><t>${value}</t></is></c>`;
  const xml = rows.map(
    (row, y) => `<row r="${y + 1}">${row.map((value, x) => cell(value, columnLetters(x) + (y + 1))).join("")}</row>`,
  );
  const relation = (type, target) =>
    `<Relationships><Relationship Id="r" Type="http://x/${type}" Target="${target}"/></Relationships>`;
  const parts = {
    "[Content_Types].xml": "<Types></Types>",
    "_rels/.rels": relation("officeDocument", "xl/workbook.xml"),
    "xl/workbook.xml": '<workbook><sheets><sheet name="S" sheetId="1" r:id="r"/></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": relation("worksheet", "one.xml"),
    "xl/one.xml": `<worksheet><sheetData>${xml.join("")}</sheetData></worksheet>`,
  };
  const path = file("a.xlsx");
  await writeArchive(path, new Map(Object.entries(parts).map(([name, part]) => [name, [part]])));
  return path;
}

/** One grid as a program writes it, as a spreadsheet exports it, and as a sheet. */
const forms = {
  CSV: (rows) => file("a.csv", `${rows.join("\n")}\n`),
  "padded CSV": (rows) => {
    const length = Math.max(...rows.map((row) => row.length));
    return forms.CSV(rows.map((row) => Array.from({ length }, (_, at) => row[at] ?? "")));
  },
  xlsx: sheet,
};

const staff = "id,name\n1,Ann\n2,Bob\n3,Cy";
const sales = "town,sold,day\nOslo,12,2024-01-05\nRome,7,2024-01-06";
const words = "name,town\nAnn,Oslo\nBob,Rome";
const many = (count) => Array.from({ length: count }, (_, id) => `${id},n${id}`).join("\n");
const named = (names) => names.filter((name) => !name.startsWith("column_"));

describe.for(Object.keys(forms))("in %s", (form) => {
  const grid = async (lines, options = {}) =>
    read(await forms[form](lines.split("\n").map((line) => line.split(","))), options);

  test.for([
    [staff, "\nSource: HR, export 4, provisional", 1],
    [staff, "Source: HR", 1],
    [staff, "\nFigures are provisional\n* Left in May\n\nExported by admin", 3],
    [sales, "\nSource: tills, week 1, provisional", 1],
    [sales, "\nFootnotes\n1,Rome was shut on Monday", 2],
    [sales, "__________\n© The Shop 2024\nStand: 15.09.2024", 3],
    [words, "\nAll of the towns are spelled as in English.", 1],
    [`id,name\n${many(20_000)}`, "\nSource: HR, export 4, provisional", 1],
    [`id,name\n${many(20_000)}`, "Note: ids are reused", 1],
  ])("the notes under table %# are left out and counted", async ([table, notes, count]) => {
    const [alone, noted] = [await grid(table), await grid(`${table}\n${notes}`)];
    expect(named(noted.names)).toEqual(alone.names);
    expect(noted.types).toMatchObject(alone.types);
    expect([noted.rows.length, noted.rows.at(-1)]).toMatchObject([alone.rows.length, alone.rows.at(-1)]);
    expect(noted.notices).toContainEqual(expect.stringMatching(`left out ${count} lines? of notes`));
  });

  test.for([
    [staff, "4"],
    [staff, "\n4"],
    [sales, "Bergen,3"],
    [sales, "\nBosnia and Herzegovina"],
    [sales, "Alien: Cov"],
    [sales, "\nNote: these came late\nBergen"],
    [`${sales}\n\nNote: the next came late`, "Bergen,3,2024-01-07"],
  ])("a short last row %# is kept or refused, and never taken for a note", async ([table, last]) => {
    const content = `${table}\n${last}`;
    if (form === "CSV") await expect(grid(content)).rejects.toThrow(/line \d: the row has/);
    const { rows } = await grid(content, { padRows: form === "CSV" });
    expect(String(Object.values(rows.at(-1))[0])).toBe(last.split("\n").at(-1).split(",")[0]);
  });

  test.for([
    [`${staff}\n\n${sales}`, 5],
    [`${sales}\n\nStaff\n${staff}`, 5],
    [`${words}\n\n${sales}\nBergen,3,2024-01-07\nParis,4,2024-01-08\nBern,5,2024-01-09`, 4],
    [`${staff}\n\ncode,town\n7,Oslo`, 5],
    [`id,name\n${many(20_000)}\n\ncode,town\n${many(20_000)}`, 20_002],
    [`${words}\n\nriver,sea\nRhine,North\nPo,Adriatic`, 4],
    ["Name,Town\nAnn,Oslo\nBob,Rome\n\nProduct,Colour\nChair,Red", 4],
    ["Who,Likes\nAnn,red\nBob,blue\n\nFruit,Taste\napple,sour", 4],
    ["WHO,WHERE\nAnn,Oslo\n\nRIVER,SEA\nRhine,North", 3],
    [`${words}\n${"Cy,Bern\n".repeat(20_000)}\nriver,sea\n${"Po,Adriatic\n".repeat(20_000)}Rhine,North`, 20_004],
  ])("two tables %# are refused, with the option that reads the second", async ([content, above]) => {
    const error = await grid(content).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "data", message: expect.stringContaining(`line ${above + 1}`) });
    expect(error.hint).toMatch(new RegExp(`skipLines.*\\b${above}\\b`));
    const lines = content.split("\n");
    const { names, rows } = await grid(content, { skipLines: above });
    expect([named(names).join(), rows.length]).toEqual([lines[above], lines.length - above - 1]);
  });

  test.for([
    [words, "Cy,Bern\nDi,Paris"],
    ["Name,Town\nAnn,Oslo", "Cy,Bern\nDi,Paris"],
    ["Name,Mail\nAnn,ann@example.com", "Cy,Unknown\nDi,di@example.com"],
    ["fruit,taste\napple,sour", "pear,sweet\nlime,bitter"],
    ["field,type\ncity,text", "name,word\nemail,text"],
  ])("the table of words %j goes on after an empty row, with a notice", async ([upper, lower]) => {
    const { rows, notices } = await grid(`${upper}\n\n${lower}`);
    expect(rows.map((row) => Object.values(row).join())).toEqual(`${upper}\n${lower}`.split("\n").slice(1));
    expect(notices).toContainEqual(expect.stringContaining(`took line ${upper.split("\n").length + 2}`));
  });

  test("the rows of a second table can be set aside, or kept", async () => {
    const content = `${staff}\n\ncode,town\n7,Oslo`;
    const { rows, rejects } = await grid(content, { onError: "skip" });
    expect([rows.map(({ id }) => id), rejects.map(({ line }) => line)]).toEqual([
      [1, 2, 3],
      [6, 7],
    ]);
    expect((await grid(content, { padRows: true })).rows).toHaveLength(5);
  });

  test.for([
    ["No.,,,1,2,3", "no,town,land,men,women,all\n1,Oslo,NO,5,6,11\n2,Rome,IT,7,8,15"],
    ["1,2,3", sales],
    ["Sales, by town, 2024", sales],
    ["Sales, by town and day, in units, provisional\n", sales],
    ["Staff, as of 1 May, by id", staff],
    ["Staff of the firm, by town", words],
    ["Report\nExported:,2024-01-05\nBy:,admin\n", staff],
    ["Data Source,Tills\n\nLast Updated,2024-01-05\n", sales],
    ["# made by hand, with care\n# station,Oslo\n# height,23", sales],
  ])("the names are found under %j", async ([titles, table]) => {
    const { names, rows, notices } = await grid(`${titles}\n${table}`);
    expect([named(names).join(), rows.length]).toEqual([table.split("\n")[0], table.split("\n").length - 1]);
    expect(notices).toContainEqual(expect.stringContaining("above the header"));
  });

  test("`skipLines: 0` makes the first line the header", async () => {
    const { names, rows } = await grid(`Who,,Day\n${sales}`, { skipLines: 0 });
    expect([names, rows.length]).toEqual([["Who", "column_2", "Day"], 3]);
  });

  test.for([
    "399.19,74.3\n400.2,74.1\n401.5,73.9",
    "2024-01-05,Ann\n2024-01-06,Bob\n2024-01-07,Cy",
    "7,Ann\n8,Bob\n9,Cy",
  ])("the first row of %j is data", async (content) => {
    const { names, rows, notices } = await grid(content);
    expect([names, rows.length]).toEqual([["column_1", "column_2"], 3]);
    expect(notices).toEqual([expect.stringContaining("`header: true`")]);
    expect((await grid(content, { header: true })).rows).toHaveLength(2);
  });

  test.for(["land,2020,2021\nNO,1.5,2", "land,2024-01-05\nNO,1.5", "size,0.5\n1,2.5", "age,0,1,2\nNO,7,8,9"])(
    "the first row of %j is names",
    async (content) => {
      expect(await grid(content)).toMatchObject({ names: content.split("\n")[0].split(","), notices: [] });
    },
  );

  test("remarks beside a row do not make it the header", async () => {
    const content = `id,name\n${many(30)}\n30,Zed,ask HR,twice,soon\n31,Al`;
    if (form === "CSV") return expect(grid(content)).rejects.toThrow("line 32: the row has 5 fields");
    const { rows } = await grid(content);
    expect([rows.length, rows[0].name, rows[30].column_3]).toEqual([32, "n0", "ask HR"]);
  });

  const values = {
    integer: fc.integer({ min: 1, max: 3000 }).map(String),
    fraction: fc.nat(999).map((number) => `${number}.25`),
    date: fc.integer({ min: 10, max: 28 }).map((day) => `2024-03-${day}`),
    word: fc.constantFrom("Ann", "Oslo", "red", "n/a", "New York", "Isle of Man", "Total", "Alien: Covenant", "#1"),
  };
  const tables = fc
    .array(fc.constantFrom(...Object.values(values)), { minLength: 2, maxLength: 5 })
    .chain((columns) => {
      const cells = columns.map((value, at) => (at === 0 ? value : fc.option(value, { nil: "", freq: 6 })));
      return fc.array(fc.tuple(...cells), { minLength: 1, maxLength: 14 });
    });
  const some = (...lines) => fc.array(fc.constantFrom(...lines), { maxLength: 3 });
  const layouts = fc.record({
    table: tables,
    titles: some("Stock report", "Sales, by region, 2024", "Exported:,2024-01-05", "# made by hand", ""),
    notes: some("Source: HR, export 4, provisional", "Note: rounded", "* Not yet audited", "© The Shop", ""),
    blanks: fc.array(fc.nat(14), { maxLength: 2 }),
    wider: fc.option(fc.record({ at: fc.nat(), by: some("check", "12", "ask HR") }), { freq: 2 }),
  });

  test("titles, notes, blank lines and a wider row never cost a table one of its rows", async () => {
    const tally = { narrow: 0, exact: 0 };
    await fc.assert(
      fc.asyncProperty(layouts, async ({ table, titles, notes, blanks, wider }) => {
        const names = ["key", "town", "size", "day", "owner"].slice(0, table[0].length);
        const body = table.flatMap((row, at) => [
          ...(blanks.includes(at) ? [""] : []),
          [...row, ...(wider && wider.at % table.length === at ? ["see", ...wider.by] : [])].join(),
        ]);
        const content = [...titles, names.join(), ...body, "", ...notes].join("\n");
        const result = await grid(content, { inferTypes: false }).catch((error) => error);
        tally.narrow += Number(!wider);
        if (result instanceof Error) return void expect(result.message).toMatch(/line \d+: /);
        const found = result.rows.map((row) => result.names.slice(0, names.length).map((name) => `${row[name] ?? ""}`));
        let next = 0;
        for (const row of found) if (row.join() === table[next]?.join()) next++;
        expect(next, content).toBe(table.length);
        if (!wider && found.length === table.length && named(result.names).join() === names.join()) tally.exact++;
      }),
      { seed: 14, numRuns: 150 },
    );
    // Refusing a file, or keeping its titles and notes as rows, loses no row either.
    expect(tally.exact).toBeGreaterThan(tally.narrow * 0.9);
  });
});

test.for([
  ["# id,n\n1,2\n3,4\n", ["# id", "n"], 2],
  ["# made by hand\n# name,town\nAnn,Oslo\nBob,Rome\n", ["# name", "town"], 2],
  [`${"# a comment, and more\n".repeat(80)}id;n\n1;2\n`, ["id", "n"], 1],
  ["399,19;74,3\n400,2;74,1\n", ["column_1", "column_2"], 2],
  ["399.19,74.3\n", ["column_1", "column_2"], 1],
])("the header of file %# is found, and all of its rows", async ([content, names, count]) => {
  expect(await parse("a.csv", content)).toMatchObject({ names, rows: { length: count } });
});

test.for(["name,,\nAnn,x,y\nBob,z,w\n", "name, town\nAnn,Oslo\nBob,Rome\n"])(
  "a first line that could be a title or the header is refused: %j",
  (content) => expect(parse("a.csv", content)).rejects.toThrow("line 1: the header could be here or on line 2"),
);

test("a last row that is cut off inside its quotes is refused", async () => {
  await expect(parse("a.csv", `${words}\n\n"All of the towns are spelled as in`)).rejects.toThrow("line 5: a quote");
});

test("a row that breaks the schema is named, also under a note among the rows", async () => {
  const content = `${staff}\nNote: see below,\ncode,town\n7,Oslo\n`;
  const { rejects } = await parse("a.csv", content, { schema: { id: "integer" }, onError: "skip" });
  expect(rejects.map(({ line }) => line)).toEqual([5, 6]);
});

test("notes do not hide the delimiter of a short table", async () => {
  const { rows } = await parse("a.csv", "Staff\nMay\n\nid;name\n1;Ann\n\nSource: HR, export 4\nNote: new\nNote: few\n");
  expect(rows).toEqual([{ id: 1, name: "Ann" }]);
});

test("each file of a glob has its own titles and notes", async () => {
  const folder = dirname(file("1.csv", `${staff}\n`));
  file("2.csv", "id,name\n4,Di\n\nSource: HR,\n", folder);
  file("3.csv", "Staff\n\nid,name\n5,Ed\n", folder);
  const { rows, notices } = await read(`${folder}/*.csv`);
  expect(rows.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5]);
  expect(notices).toContainEqual(expect.stringContaining("2.csv: left out 1 line of notes"));
});

test.for([3, 20_000])("rows that are added to %i others go above the notes", async (count) => {
  const [table, notes] = [`Staff\n\nid,name\n${many(count)}\n`, "\nSource: HR, export 4, provisional\n"];
  const path = file("a.csv", table + notes);
  await write([{ id: -1, name: "Di" }], path, { mode: "append" });
  await write(
    [
      { id: 0, name: "Al" },
      { id: -2, name: "Ed" },
    ],
    path,
    { mode: "merge", key: "id" },
  );
  expect(text(path)).toBe(`${table.replace("0,n0", "0,Al")}-1,Di\n-2,Ed\n${notes}`);
});

test("rows that are added to a sheet go above its notes", async () => {
  const path = await sheet([["Staff"], [], ["id", "name"], ["1", "Ann"], [], ["Source: HR"]]);
  await write([{ id: 2, name: "Bob" }], path, { mode: "append" });
  await write([{ id: 3, name: "Cy" }], path, { mode: "merge", key: "id" });
  const { rows, notices } = await read(path);
  expect(rows.map(({ name }) => name)).toEqual(["Ann", "Bob", "Cy"]);
  expect(notices).toContainEqual(expect.stringContaining('from line 8 ("Source: HR")'));
});

test("notes keep their encoding under added rows", async () => {
  const path = file("a.csv", iconv.encode("id;name\r\n1;Åse\r\n;\r\nKilde: Tromsø;\r\n", "cp1252"));
  await write([{ id: 2, name: "José" }], path, { mode: "append" });
  expect((await read(path, { padRows: true })).rows.map(Object.values)).toEqual([
    ["1", "Åse"],
    ["2", "José"],
    ["Kilde: Tromsø", null],
  ]);
});

test("rows are not added to a file with two tables", async () => {
  const content = `${staff}\n\n${sales}\n`;
  const path = file("a.csv", content);
  await expect(write([{ id: 4 }], path, { mode: "append" })).rejects.toThrow("a second table starts on line 6");
  expect(text(path)).toBe(content);
});

test("rows are added by their order to a file with no header, and a header of numbers is written as text", async () => {
  const [bare, headed] = [file("a.csv", "1.5,2.5\n3.5,4.5\n"), file("b.csv")];
  await write([{ x: 5.5, y: 6.5 }], bare, { mode: "append" });
  expect(text(bare)).toBe("1.5,2.5\n3.5,4.5\n5.5,6.5\n");
  await write([{ 0.25: 1.5, 0.75: 2.5 }], headed);
  expect((await read(headed)).rows).toEqual([{ 0.25: 1.5, 0.75: 2.5 }]);
});
