import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { kirke } from "../../../../test/cli.ts";
import { needsServers, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";

const { fresh, folder, at } = testDatabases();
const types = {
  sqlite: { instant: "timestamptz", local: "datetime", span: "interval" },
  duckdb: { instant: "timestamptz", local: "timestamp", span: "interval" },
  postgres: { instant: "timestamptz", local: "timestamp", span: "interval" },
  mysql: { instant: "timestamp(6) null", local: "datetime(6)", span: "time(6)" },
};
const table = "t";
const values = async (db, name = "v") => (await db.read({ table })).map((row) => row[name]);

describeWith(needsServers, "convert", () => {
  describe.each(Object.keys(types))("in %s", (engine) => {
    const { instant, local, span } = types[engine];

    test("a bare number is no time and no interval, and the refusal names convert", async () => {
      const columns = { a: instant, b: local, c: span, d: "date", e: "time" };
      const db = await fresh(engine, `create table t (${Object.entries(columns).map((pair) => pair.join(" "))})`);
      for (const column of Object.keys(columns)) {
        for (const value of [90000000, 101112, "20240101", 1.5]) {
          await expect(db.write([{ [column]: value }], { table })).rejects.toMatchObject({
            row: 1,
            column,
            message: expect.stringContaining("`convert`"),
            hint: expect.stringContaining(`--convert t.${column}=`),
          });
        }
      }
    });

    test("numbers become times and intervals in an existing table", async () => {
      const db = await fresh(
        engine,
        `create table t (id int primary key, a ${instant}, b ${local}, c ${span}, d date)`,
      );
      const rows = [
        { id: 1, a: 1704103200123, b: 1704103200.25, c: 90000000, d: "1704067200" },
        { id: 2, a: null, b: -1, c: -180000000001, d: "2024-02-03" },
      ];
      const options = {
        table,
        mode: "merge",
        convert: { a: "epoch-ms", "t.b": "epoch-s", C: "microseconds", d: "epoch-s" },
      };
      expect(await db.write(rows, options, { dryRun: true })).toMatchObject({ inserted: 2 });
      expect(await db.read({ table })).toEqual([]);
      await db.write(rows, options);
      expect(await db.read({ table })).toEqual([
        {
          id: 1,
          a: "2024-01-01T10:00:00.123Z",
          b: "2024-01-01T10:00:00.25",
          c: expect.stringMatching(/^00:01:30(\.0+)?$/),
          d: "2024-01-01",
        },
        { id: 2, a: null, b: "1969-12-31T23:59:59", c: "-50:00:00.000001", d: "2024-02-03" },
      ]);
      expect(await db.write(rows, options)).toMatchObject({ inserted: 0, updated: 0 });
    });

    test("a copy of a whole database makes the converted types, from the same engine too", async () => {
      const source = await fresh(engine, [
        "create table t (id int primary key, v bigint not null default 0, took bigint)",
        "create table other (v bigint)",
        "insert into t values (1, 1704103200123, 90000001)",
        "insert into other values (5)",
      ]);
      const target = await fresh(engine);
      const convert = { "t.v": "epoch-ms", "t.took": "microseconds" };
      for (const mode of [undefined, "replace"]) {
        await source.copyTo(target, { mode, target: { convert } });
        expect(await target.read({ table })).toEqual([
          { id: 1, v: "2024-01-01T10:00:00.123Z", took: "00:01:30.000001" },
        ]);
        expect(await target.read({ table: "other" })).toEqual([{ v: 5 }]);
      }
      const { origin, type } = (await target.table({ table })).columns[2];
      expect((origin?.type ?? type).toLowerCase()).toBe(engine === "sqlite" ? "text" : span);
      await target.write(source.source({ table }), { table: "renamed", convert: { "t.v": "epoch-ms" } });
      expect(await target.read({ table: "renamed" })).toMatchObject([{ v: "2024-01-01T10:00:00.123Z" }]);
    });

    test("an added column gets the converted type", async () => {
      const db = await fresh(engine, "create table t (id int)");
      await db.write([{ id: 1, v: 1704103200 }], { table, addColumns: true, convert: { v: "epoch-s" } });
      expect(await values(db)).toEqual(["2024-01-01T10:00:00Z"]);
    });

    test("a value that cannot be converted is named or set aside, and the column keeps its type", async () => {
      const db = await fresh(engine);
      const rows = ["1704103200", "n/a", "1704103200123", "1.0000001"].map((v) => ({ v }));
      const options = { table, convert: { v: "epoch-s" } };
      await expect(db.write(rows, options)).rejects.toMatchObject({ row: 2, column: "v" });
      const { seen } = await db.write(rows, options, { skips: true });
      expect(seen.rejects.map(({ line, item }) => [line, JSON.parse(item)])).toEqual(
        [2, 3, 4].map((line) => [line, rows[line - 1]]),
      );
      expect((await db.table({ table })).columns[0].type).toBe("TIMESTAMP WITH TIME ZONE");
    });

    test("round gives the target's places, with halves away from zero, and never hides an overflow", async () => {
      const db = await fresh(engine, "create table t (v decimal(6,2), n integer)");
      const rows = [
        { v: 2.675, n: -2.5 },
        { v: 0.1 + 0.2, n: 1e-9 },
        { v: null, n: 7 },
      ];
      await db.write(rows, { table, convert: { v: "round", n: "round" } });
      expect(await db.query("select v, n from t")).toEqual([
        [2.68, -3],
        [0.3, 0],
        [null, 7],
      ]);
      const others = `select -9.995 as v, '2.5' as n union all select 1, '-0.4'`;
      await db.write(others, { table, mode: "replace", convert: { v: "round", n: "round" } });
      expect(await db.query("select v, n from t")).toEqual([
        [-10, 3],
        [1, 0],
      ]);
      if (engine === "sqlite") return;
      await expect(db.write(rows, { table, mode: "append" })).rejects.toMatchObject({
        hint: expect.stringContaining("t.v=round"),
      });
      await expect(db.write([{ v: 9999.995 }], { table, mode: "append", convert: { v: "round" } })).rejects.toThrow(
        "even rounded",
      );
    });
  });

  test.each(["postgres", "mysql"])("round cuts seconds and floats to what %s keeps", async (engine) => {
    const db = await fresh(
      engine,
      engine === "mysql"
        ? "create table t (a datetime(0), b time(3), c float)"
        : "create table t (a timestamp(0), b time(3), c real)",
    );
    const convert = { a: "round", b: "round", c: "round" };
    await db.write([{ a: "2023-12-31T23:59:59.5", b: "10:00:00.123456789", c: 0.123456789 }], { table, convert });
    expect(await db.read({ table })).toEqual([{ a: "2024-01-01T00:00:00", b: "10:00:00.123", c: 0.12345679 }]);
    await expect(
      db.write([{ b: "23:59:59.9999" }], { table, mode: "append", convert: { b: "round" } }),
    ).rejects.toThrow("even rounded");
  });

  test("round gives a new table the places that SQLite's column declares", async () => {
    const source = await fresh("sqlite", [
      "create table t (v decimal(10,2))",
      "insert into t values (0.1 + 0.2), (1.005)",
    ]);
    const target = await fresh("postgres");
    await source.copyTo(target, { target: { convert: { "t.v": "round" } } });
    expect((await target.table({ table })).columns[0].type).toBe("DECIMAL(10,2)");
    expect(await values(target)).toEqual([0.3, 1.01]);
  });

  test("Postgres takes no number for a domain, an array or a time with a zone, and rounds no interval", async () => {
    const db = await fresh(
      "postgres",
      `create domain span as interval not null default '0';
      create table t (a span, b interval[], c timetz, d interval(0), e interval day, f interval)`,
    );
    const rows = [
      { a: 90 },
      { b: [90] },
      { b: "{90}" },
      { c: 101112 },
      { d: "00:00:01.5" },
      { e: "1 day 02:00" },
      { f: "1.0000001 s" },
    ];
    for (const row of rows)
      await expect(db.write([row], { table })).rejects.toMatchObject({ row: 1, column: Object.keys(row)[0] });
    await db.write([{ a: 1e6, b: ["1 day"], d: "00:00:01.0", e: "2 days" }], { table, convert: { a: "microseconds" } });
    expect(await db.read({ table })).toMatchObject([{ a: "00:00:01", b: ["1 day"], d: "00:00:01", e: "2 days" }]);
  });

  test("a server's integers are not passed on to an interval unasked", async () => {
    const source = await fresh("mysql", ["create table t (v bigint)", "insert into t values (90000000)"]);
    const target = await fresh("postgres", "create table t (v interval)");
    await expect(source.copyTo(target)).rejects.toThrow("`convert`");
    await source.copyTo(target, { target: { convert: { "t.v": "microseconds" } } });
    expect(await values(target)).toEqual(["00:01:30"]);
  });

  test("--convert applies to a CSV file that Postgres could load as it is", async () => {
    const [file, db] = [join(folder, "t.csv"), await fresh("postgres", "create table t (v interval, n numeric(4,1))")];
    writeFileSync(file, "v,n\n90000000,1.25\n");
    expect(await kirke(["copy", file, db.url])).toMatchObject({
      stderr: expect.stringContaining("--convert t.v=microseconds"),
    });
    expect(await kirke(["copy", file, db.url, "--convert", "t.v=microseconds", "--convert", "n=round"])).toMatchObject({
      code: 0,
    });
    expect(await db.read({ table })).toEqual([{ v: "00:01:30", n: 1.3 }]);
  });
});

test("SQLite's numbers in a column of times stay numbers in another, and convert reads them beside text", async () => {
  const source = await fresh("sqlite", ["create table t (v datetime)", "insert into t values (1704103200000)"]);
  const target = await fresh("sqlite", "create table t (v timestamp)");
  await source.copyTo(target);
  await target.write([{ v: 5 }], { table, mode: "append", convert: { v: "round" } });
  expect(await values(target)).toEqual([1704103200000, 5]);
  await source.execute("insert into t values ('2024-01-02 00:00:00 +01:00')");
  const typed = await fresh("duckdb");
  await source.copyTo(typed, { target: { convert: { "t.v": "epoch-ms" } } });
  expect(await values(typed)).toEqual(["2024-01-01T10:00:00Z", "2024-01-01T23:00:00Z"]);
});

test.each([
  [{ "evnts.at": "epoch-s" }, 'no table "evnts"', 'Did you mean "events"?'],
  [{ "events.att": "epoch-s" }, 'no column "att"', 'Did you mean "at"?'],
  [{ at: "epoch-s" }, "which table", 'Write it as "events.at".'],
  [{ "events.at": "epoch-s", "events.AT": "epoch-ms" }, "twice", undefined],
])("convert refuses %j", async (convert, message, hint) => {
  const source = await fresh("sqlite", ["create table events (at int)", "create table users (id int)"]);
  await expect(source.copyTo(await fresh("sqlite"), { target: { convert } })).rejects.toMatchObject({
    code: "usage",
    message: expect.stringContaining(message),
    ...(hint && { hint }),
  });
});

test("a key may name a schema, or a column with a dot, and must suit the target's column", async () => {
  const db = at(join(folder, "dots.duckdb"));
  await db.writeTables({ sales: [{ "t.v": 1 }], "sales.t": [{ v: 2 }] }, { convert: { "sales.t.v": "epoch-s" } });
  expect(await db.query(`select "t.v", v from main.sales, sales.t`)).toEqual([[1, "1970-01-01T00:00:02Z"]]);
  await db.write([{ "t.v": 1 }], { table, convert: { "t.v": "epoch-s" } });
  expect(await values(db, "t.v")).toEqual(["1970-01-01T00:00:01Z"]);
  const options = { table: "sales", mode: "append" };
  await expect(db.write([{ "t.v": 1 }], { ...options, convert: { "t.v": "epoch-s" } })).rejects.toThrow(
    "does not suit",
  );
  await expect(db.write([{ "t.v": 1 }], { ...options, convert: { "sale.t.v": "round" } })).rejects.toMatchObject({
    hint: 'Did you mean "sales.t.v"?',
  });
});
