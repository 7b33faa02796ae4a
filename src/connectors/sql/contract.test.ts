import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { engineOf, needsOf, testDatabases } from "../../../test/databases.ts";
import { testIo } from "../../../test/io.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { Decimal } from "../../common/decimal.ts";
import { connectorFor } from "../location.ts";
import { parseLocation } from "../parse-location.ts";
import { sqlConnector } from "./connector.ts";
import { MysqlDriver } from "./engines/mysql/driver.ts";

const databases = testDatabases();
const people = [
  { id: 1, name: "Ada" },
  { id: 2, name: "Bo" },
];
const PEOPLE =
  "create table people (id integer primary key, name varchar(5) not null, city varchar(20) default 'Oslo')";

function csv(name, text) {
  const location = parseLocation(join(databases.folder, name));
  writeFileSync(location.address, text);
  return async (io) => (await connectorFor(location)).read(location, {}, io);
}

for (const variant of Object.keys(needsOf)) {
  const engine = engineOf(variant);
  /** `read` is done by a user who may only read. */
  const fresh = async (statements) => {
    const db = await databases.fresh(variant, statements);
    const reader = () => databases.readOnly(variant, db);
    return { ...db, reader, read: async (options) => (await reader()).read(options) };
  };
  const numbered = {
    sqlite: ["create table t (id integer primary key, name text)"],
    duckdb: ["create sequence ids", "create table t (id integer primary key default nextval('ids'), name text)"],
    postgres: [
      `create table t (id ${variant.endsWith("oldest") ? "serial" : "integer generated always as identity"} primary key, name text)`,
    ],
    mysql: ["create table t (id integer auto_increment primary key, name text)"],
  }[engine];
  const mark = engine === "postgres" ? "$1" : "?";
  const tablesOf = (db) =>
    db.query(
      {
        sqlite: "select name from sqlite_schema where type = 'table' order by 1",
        duckdb: "show tables",
        postgres: "select tablename from pg_tables where schemaname = 'public' order by 1",
        mysql: "show tables",
      }[engine],
    );

  describeWith(needsOf[variant], variant, () => {
    test("gives back every value that it was given", async () => {
      const db = await fresh();
      const sql = `select * from (values
        (1, 9007199254740993, 0.000000000123::DECIMAL(30,12), 12345678901234567.891, 0.1::DOUBLE + 0.2, 1.1::FLOAT, true, 'NULL', '2024-02-29'::DATE,
          '2024-01-01 10:00:00.123456'::TIMESTAMP, '1970-01-02 10:00:00.000001+09'::TIMESTAMPTZ, '23:59:59.5'::TIME, '\\x00\\xFF'::BLOB,
          '{"a":[1,"é"]}'::JSON, '0e7b1c3a-0000-4000-8000-000000000001'::UUID, 18446744073709551615::UBIGINT, 19.99),
        (2, -1, -1, 0, 1e300, 0, false, '', '0001-01-01', '9999-12-31', '2024-06-01', '00:00', '', '12', null, 0, 0.10),
        (3, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null)
      ) v(id, big, tiny, wide, double, float, flag, text, day, "at", instant, clock, bytes, doc, uuid, unsigned, price)`;
      await db.write(sql, { table: "t", key: "id" });
      const rows = await db.read({ table: "t" });
      expect(rows).toEqual(await databases.staging.all(sql));
      expect(rows[0]).toMatchObject({ big: 9007199254740993n, wide: new Decimal("12345678901234567.891") });
    });

    test("keeps any text, and NULL apart from all of it", async () => {
      const awkward = fc.constantFrom(
        '"',
        "\\",
        "\n",
        "\r",
        "\t",
        ",",
        "'",
        "NULL",
        "null",
        "\\N",
        "\\.",
        " ",
        "é",
        "😀",
        "\uFEFF",
        "\\x41",
      );
      const texts = [
        ...(await fc.sample(fc.string({ unit: awkward, maxLength: 5 }), { numRuns: 400, seed: 7 })),
        null,
        "",
        "x".repeat(3e6),
      ];
      const db = await fresh();
      await db.write(
        texts.map((text) => ({ text })),
        { table: "t" },
      );
      expect((await db.read({ table: "t" })).map(({ text }) => text)).toEqual(texts);
    });

    test("keeps an instant from before 1970, in MySQL as UTC", async () => {
      const db = await fresh();
      const { seen } = await db.write("select '1950-01-01 10:00:00+09'::TIMESTAMPTZ as t", { table: "t" });
      expect(await db.query("select t from t")).toEqual([[`1950-01-01T01:00:00${engine === "mysql" ? "" : "Z"}`]]);
      expect(seen.notices).toEqual(engine === "mysql" ? [expect.stringContaining("in UTC")] : []);
    });

    test("takes odd names", async () => {
      const db = await fresh();
      const rows = [
        { select: 1, 'a "b" `c`': "x", "Mixed; Case?": "y", [`${"é".repeat(70)}1`]: 1, [`${"é".repeat(70)}2`]: 2 },
      ];
      const table = "my 'table'; --";
      await db.write(rows, { table, mode: "merge", key: "select" });
      expect(await db.write(rows, { table, mode: "merge" })).toMatchObject({ inserted: 0, updated: 0 });
      expect((await db.read({ table })).map(Object.values)).toEqual(rows.map(Object.values));
    });

    test("with no mode, fills an empty table and refuses one that has rows", async () => {
      const db = await fresh(PEOPLE);
      expect(await db.write(people, { table: "people" })).toMatchObject({ rows: 2, inserted: 2 });
      await expect(db.write(people, { table: "people" })).rejects.toMatchObject({
        code: "usage",
        hint: expect.stringMatching(/replace.*append.*merge/),
      });
      expect(await db.query("select * from people order by 1")).toEqual([
        [1, "Ada", "Oslo"],
        [2, "Bo", "Oslo"],
      ]);
    });

    test("appends all or nothing, and leaves no table of its own", async () => {
      const db = await fresh(PEOPLE);
      await db.write(people, { table: "people", mode: "append" });
      await expect(db.write([{ id: 3, name: "Cy" }, people[0]], { table: "people", mode: "append" })).rejects.toThrow(
        /cannot write "people"/,
      );
      expect(await db.query("select count(*) from people")).toEqual([[2]]);
      expect(await tablesOf(db)).toEqual([["people"]]);
    });

    test("replaces the rows and keeps the table, its views and, on a failure, its rows", async () => {
      const db = await fresh([PEOPLE, "create view names as select name from people"]);
      await db.write(people, { table: "people" });
      const failed = db.write([people[0], { id: 3, name: null }], { table: "people", mode: "replace" });
      await expect(failed).rejects.toMatchObject({ code: "data", row: 2, column: "name" });
      expect(await db.read({ table: "names" })).toHaveLength(2);
      expect(await db.write([people[1]], { table: "people", mode: "replace" })).toMatchObject({
        inserted: 1,
        deleted: 2,
      });
      expect(await db.read({ table: "names" })).toEqual([{ name: "Bo" }]);
      await db.write([], { table: "people", mode: "replace" });
      expect(await db.read({ table: "people" })).toEqual([]);
    });

    test("merges: the last row of a key wins, other columns stay, and a NULL key is refused", async () => {
      const db = await fresh([PEOPLE, "insert into people values (1, 'Ada', 'Rome'), (2, 'Bo', 'Rome')"]);
      const rows = [{ id: 1, name: "x" }, { id: 3, name: "Cy" }, { id: 1, name: "ADA" }, people[1]];
      expect(await db.write(rows, { table: "people", mode: "merge", key: "id" })).toMatchObject({
        rows: 4,
        inserted: 1,
        updated: 1,
        duplicates: 1,
      });
      await expect(db.write([{ id: null, name: "x" }], { table: "people", mode: "merge" })).rejects.toMatchObject({
        row: 1,
        column: "id",
      });
      expect(await db.query("select * from people order by 1")).toEqual([
        [1, "ADA", "Rome"],
        [2, "Bo", "Rome"],
        [3, "Cy", "Oslo"],
      ]);
    });

    test("merges some columns into rows that are all there, and takes 300 text columns", async () => {
      const db = await fresh([PEOPLE, "insert into people (id, name) values (1, 'Ada')"]);
      expect(await db.write([{ ID: 1, City: "Rome" }], { table: "people", mode: "merge" })).toMatchObject({
        updated: 1,
        inserted: 0,
      });
      const wide = [Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`c${at}`, `v${at}`]))];
      await db.write(wide, { table: "wide" });
      expect(await db.read({ table: "wide" })).toEqual(wide);
    });

    test("tells keys apart by case and trailing space in a table that it made", async () => {
      const db = await fresh();
      const written = db.write([{ k: "a" }, { k: "A" }, { k: "a " }], { table: "t", mode: "merge", key: "k" });
      if (variant === "mysql, oldest") await expect(written).rejects.toThrow(/MySQL 5.7 cannot tell the key "a "/);
      else expect(await written).toMatchObject({ inserted: 3 });
    });

    test("refuses a column that the table lacks, unless it may add it", async () => {
      const db = await fresh(PEOPLE);
      await expect(db.write([{ id: 1, name: "Ada", citty: "x" }], { table: "people" })).rejects.toMatchObject({
        hint: expect.stringMatching(/"city".*addColumns/),
      });
      await expect(db.write([{ id: 1, name: null, age: 3 }], { table: "people", addColumns: true })).rejects.toThrow(
        /NULL/,
      );
      expect((await db.table({ table: "people" })).columns).toHaveLength(3);
      await db.write([{ id: 1, name: "Ada", age: 36 }], { table: "people", addColumns: true });
      expect(await db.query("select age from people")).toEqual([[36]]);
    });

    test.each([
      ["integer", "007"],
      ...(engine === "sqlite"
        ? [
            ["real", 9007199254740993n],
            ["decimal(30,2)", new Decimal("12345678901234567.89")],
          ]
        : [
            ["decimal(6,2)", 1.005],
            ["integer", 1.5],
            ["date", "2024-01-01T10:00:00"],
            ["timestamp(3)", "2024-01-01T10:00:00.1234"],
          ]),
      ...(["postgres", "mysql"].includes(engine)
        ? [
            ["varchar(3)", "abcd"],
            ["varchar(3)", "abc "],
            ["decimal(50,2)", new Decimal("1.005")],
          ]
        : []),
    ])("refuses to put into %s what it would change: %s", async (type, value) => {
      const db = await fresh(`create table t (v ${type} null)`);
      await expect(db.write([{ v: null }, { v: value }], { table: "t" })).rejects.toMatchObject({
        code: "data",
        row: 2,
        column: "v",
      });
      expect(await db.read({ table: "t" })).toEqual([]);
    });

    test("sets aside the rows that do not fit, when it may", async () => {
      const db = await fresh(PEOPLE);
      const { inserted, seen } = await db.write(
        [{ id: 1, name: null }, people[1]],
        { table: "people" },
        { skips: true },
      );
      expect(inserted).toBe(1);
      expect(seen.rejects).toMatchObject([{ line: 1, column: "name", item: '{"id":1,"name":null}' }]);
    });

    test("loads a file whose types only its last row settles", async () => {
      const db = await fresh();
      await db.write(csv("late.csv", `id,n\n${"1,4\n".repeat(60_000)}2,007\n`), { table: "t" });
      expect(await db.query("select n, count(*) from t group by n order by n")).toEqual([
        ["007", 1],
        ["4", 60_000],
      ]);
      await expect(
        db.write(csv("ragged.csv", `a,b\n${"1,2\n".repeat(60_000)}1,2,3\n`), { table: "u" }),
      ).rejects.toThrow(/line 60,?002/);
      expect(await tablesOf(db)).toEqual([["t"]]);
    });

    test("puts a whole number into a text column with no decimal point", async () => {
      const db = await fresh("create table t (code varchar(3))");
      await db.write([{ code: 1.5 }, { code: 200 }], { table: "t" });
      expect(await db.query("select code from t order by 1")).toEqual([["1.5"], ["200"]]);
    });

    test.each(["", "Releases\n\n"])(
      "gives a text column a CSV file's own spelling, under the title %j",
      async (title) => {
        const db = await fresh("create table t (id integer, version varchar(5), flag text, seen text, note text)");
        const rows = '1,1.1,TRUE,2024-01-01 10:00,""\n2,1.10,,2024-01-02,"a\nb"\n3,12345,False,,\n';
        await db.write(csv("spelled.csv", `${title}id,version,flag,seen,note\n${rows}`), { table: "t" });
        expect(await db.query("select * from t order by 1")).toEqual([
          [1, "1.1", "TRUE", "2024-01-01 10:00", ""],
          [2, "1.10", null, "2024-01-02", "a\nb"],
          [3, "12345", "False", null, null],
        ]);
      },
    );

    test("returns the stored rows, and numbers new ones past the loaded ids", async () => {
      const db = await fresh(numbered);
      const given = await db.write(
        [
          { id: 50, name: "b" },
          { id: 1, name: "a" },
        ],
        { table: "t", returning: ["id"] },
      );
      expect(given.returned).toEqual([{ id: 50 }, { id: 1 }]);
      const { returned } = await db.write([{ name: "c" }, { name: "d" }], {
        table: "t",
        mode: "append",
        returning: true,
      });
      expect(returned).toEqual([
        { id: 51, name: "c" },
        { id: 52, name: "d" },
      ]);
    });

    test("previews each mode and changes nothing", async () => {
      const db = await fresh([PEOPLE, "insert into people values (1, 'Old', 'Rome'), (7, 'Gone', null)"]);
      const dry = (options) => db.write(people, { table: "people", ...options }, { dryRun: true });
      expect(await dry({ mode: "merge" })).toMatchObject({
        inserted: 1,
        updated: 1,
        preview: { samples: { inserted: [people[1]], updated: [people[0]] } },
      });
      expect(await dry({ mode: "replace" })).toMatchObject({
        inserted: 2,
        deleted: 2,
        preview: { samples: { deleted: [{ id: 1 }, { id: 7 }] } },
      });
      await expect(dry({ mode: "append" })).rejects.toThrow("(id)=(1) would be there twice");
      const { preview, seen } = await dry({ table: "other" });
      expect(preview.statements[0]).toMatch(/^create table .*other/);
      expect(seen.receipts).toEqual([]);
      expect(await tablesOf(db)).toEqual([["people"]]);
      expect(await db.query("select name from people order by id")).toEqual([["Old"], ["Gone"]]);
    });

    test("binds parameters, and executes in one transaction", async () => {
      const db = await fresh(PEOPLE);
      const { written } = await db.execute(`insert into people (id, name) values (1, ${mark})`, { params: ["';?--"] });
      expect(written[0].rows).toBe(1);
      await expect(db.execute(["delete from people", "select nothing"])).rejects.toThrow(/statement 2/);
      expect(await db.query(`select id, '?' as q from people where name = ${mark};`, ["';?--"])).toEqual([[1, "?"]]);
      await expect(db.query(`select ${mark}`)).rejects.toThrow(/placeholder|parameter/);
    });

    test("reads from a cursor's value on, to the microsecond", async () => {
      const db = await fresh();
      const times = ["2020-01-01T00:00:00", "2024-01-01T10:00:00.123455", "2024-01-01T10:00:00.123456", null];
      await db.write(
        `select n, t::TIMESTAMP as t from (values ${times.map((time, n) => `(${n}, ${time && `'${time}'`})`)}) v(n, t)`,
        { table: "t" },
      );
      const since = async (column, value) =>
        (await db.read({ table: "t", since: { column, value } })).map(({ n }) => n).sort();
      expect(await since("t", times[2])).toEqual(engine === "sqlite" ? [1, 2, 3] : [2, 3]);
      expect(await since("n", 2)).toEqual([2, 3]);
    });

    test("reads the only table unasked, and suggests a name for a typo", async () => {
      const db = await fresh(PEOPLE);
      expect(await db.read({})).toEqual([]);
      await expect(db.read({ table: "peple" })).rejects.toMatchObject({ hint: 'Did you mean "people"?' });
      await db.execute("create table other (a integer)");
      await expect(db.read({})).rejects.toMatchObject({ hint: expect.stringContaining("other, people") });
    });

    test("replaces a table with its own rows, and takes two writes at once", async () => {
      const db = await fresh();
      await Promise.all(
        [1, 2].map(() => db.write("select range as n from range(3000)", { table: "t", mode: "append" })),
      );
      expect(await db.write(db.source({ table: "t" }), { table: "t", mode: "replace" })).toMatchObject({
        rows: 6000,
        deleted: 6000,
      });
    });

    test("knows afterwards whether an append was committed", async () => {
      const db = await fresh(PEOPLE);
      for (const lands of [false, true]) {
        const io = testIo(databases.staging);
        const beforeCommit = async (receipt) => {
          await io.beforeCommit(receipt);
          if (!lands) throw new Error("crash");
        };
        const source = { table: () => io.staging.select("select 1 as id, 'Ada' as name") };
        await sqlConnector
          .write(source, db.location, { table: "people", mode: "append" }, { ...io, beforeCommit })
          .catch(() => {});
        const receipt = JSON.parse(JSON.stringify(io.seen.receipts[0]));
        const ask = () => sqlConnector.committed(db.location, receipt, {}, io);
        expect([await ask(), await ask()]).toEqual([lands, lands]);
        await sqlConnector.forget(db.location, receipt, {}, io);
      }
      expect(await tablesOf(db)).toEqual([["people"]]);
    });

    test("undoes a load that is interrupted", async () => {
      const db = await fresh(PEOPLE);
      const stop = new AbortController();
      const io = {
        ...testIo(databases.staging, { signal: stop.signal }),
        progress: () => stop.abort(new Error("stopped")),
      };
      const source = { table: () => io.staging.select("select range as n from range(300000)") };
      await expect(sqlConnector.write(source, db.location, { table: "t" }, io)).rejects.toThrow("stopped");
      expect(await tablesOf(db)).toEqual([["people"]]);
    });

    if (engine === "duckdb") return;
    const family = [
      "create table parents (id integer primary key, code varchar(5) unique, favourite integer)",
      "create table children (id integer primary key, parent integer, code varchar(5), foreign key (parent) references parents (id) on delete cascade, foreign key (code) references parents (code) on update cascade)",
    ];

    test("loads related tables in one transaction, whatever their order and even in a circle", async () => {
      const circle =
        engine === "sqlite"
          ? [family[0].replace("favourite integer", "favourite integer references children"), family[1]]
          : [...family, "alter table parents add foreign key (favourite) references children (id)"];
      const db = await fresh(circle);
      await expect(
        db.writeTables({ children: [{ id: 7, parent: 2 }], parents: [{ id: 1, favourite: 7 }] }, {}),
      ).rejects.toMatchObject({ code: "data" });
      expect(await db.read({ table: "parents" })).toEqual([]);
      for (const mode of ["append", "replace", "merge"])
        await db.writeTables({ children: [{ id: 7, parent: 1 }], parents: [{ id: 1, favourite: 7 }] }, { mode });
      await expect(db.write([{ id: 8, parent: 9 }], { table: "children", mode: "append" })).rejects.toThrow(
        /foreign key/i,
      );
      expect(await db.query("select id, parent from children")).toEqual([[7, 1]]);
    });

    test("is copied whole and compared by a user who may only read, and refuses that user's writes", async () => {
      const db = await fresh([
        ...family,
        "insert into parents values (1, 'é', 7)",
        "insert into children values (7, 1, 'é')",
      ]);
      const [reader, copy] = [await db.reader(), await databases.fresh(variant)];
      await reader.copyTo(copy);
      expect(await copy.query("select * from children")).toEqual([[7, 1, "é"]]);
      expect((await reader.diff(copy)).same).toBe(true);
      await copy.execute(["update children set code = null", "delete from parents where id = 1"]);
      expect(await copy.query("select * from children")).toEqual([]);
      if (engine === "sqlite") return;
      await expect(reader.write([{ id: 2 }], { table: "parents", mode: "append" })).rejects.toThrow(/denied|read-only/);
      expect(await tablesOf(db)).toEqual([["children"], ["parents"]]);
    });

    test("never cascades into a table that it did not name", async () => {
      const db = await fresh([
        ...family,
        "insert into parents values (1, 'a', null)",
        "insert into children values (7, 1, 'a')",
      ]);
      await db.write(
        [
          { id: 1, code: "a" },
          { id: 2, code: "b" },
        ],
        { table: "parents", mode: "replace" },
      );
      await expect(db.write([{ id: 2, code: "a" }], { table: "parents", mode: "replace" })).rejects.toThrow(/children/);
      await expect(db.write([{ id: 1, code: "z" }], { table: "parents", mode: "merge" })).rejects.toThrow(/children/);
      expect(await db.query("select * from children")).toEqual([[7, 1, "a"]]);
      expect(await db.read({ table: "parents" })).toHaveLength(2);
    });
  });
}

describeWith(needsOf.mysql, "a MySQL write of old and new tables that is cut off after its commit", () => {
  async function cutOff() {
    const db = await databases.fresh("mysql", PEOPLE);
    const io = testIo(databases.staging);
    const { run } = MysqlDriver.prototype;
    const crash = vi.spyOn(MysqlDriver.prototype, "run").mockImplementation(function (sql) {
      return sql.startsWith("rename") ? Promise.reject(new Error("crash")) : run.call(this, sql);
    });
    const source = { table: () => io.staging.select("select 1 as id, 'Ada' as name") };
    const write = sqlConnector.writeTables({ people: source, pets: source }, db.location, { mode: "append" }, io);
    await expect(write).rejects.toThrow("crash");
    crash.mockRestore();
    const receipt = JSON.parse(JSON.stringify(io.seen.receipts[0]));
    return { db, committed: () => sqlConnector.committed(db.location, receipt, {}, io) };
  }

  test("is completed by the next run", async () => {
    const { db, committed } = await cutOff();
    expect([await committed(), await committed()]).toEqual([true, true]);
    expect(await db.query("select count(*) from people join pets using (id)")).toEqual([[1]]);
  });

  test("is not taken for done once its new tables are gone", async () => {
    const { db, committed } = await cutOff();
    await db.write(people, { table: "other" });
    expect(await committed()).toBeUndefined();
  });
});

describeWith(needsOf.postgres, "a Postgres user who can draw from a sequence but not set it", () => {
  test("can write ids that it has passed, and is told what others need", async () => {
    const owner = await databases.fresh(
      "postgres",
      `create table people (id serial primary key, name text); insert into people (name) values ('a'), ('b');
       create user app; grant all on people to app; grant usage on people_id_seq to app`,
    );
    const db = databases.at(owner.url.replace("kirke@", "app@"));
    expect(await db.write(people, { table: "people", mode: "merge" })).toMatchObject({ updated: 2 });
    await expect(db.write([{ id: 9 }], { table: "people", mode: "append" })).rejects.toThrow(/may not move/);
    expect(await db.read({ table: "people" })).toEqual(people);
  });
});
