import { DatabaseSync } from "node:sqlite";
import { expect, test, vi } from "vitest";
import { needsServers, testDatabases } from "../../../test/databases.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { Decimal } from "../../common/decimal.ts";

const databases = testDatabases();
const { fresh } = databases;
const engines = ["sqlite", "duckdb", "postgres", "mysql"];

/** A source that must go through DuckDB, as it does on its way through a task. */
const staged = (db, options) => async (io) => ({ table: (await db.source(options)(io)).table });

const POSTGRES = `
  create type mood as enum ('sad', 'it''s ok');
  create domain code as varchar(4) check (value <> 'no');
  create table t (id int primary key, wide numeric, nan numeric(10,2), scaled numeric(50,8), f float8, r real, at timestamptz, old timestamp,
    day date, span interval, m mood, moods mood[], c code, words text[], grid int[], times timestamptz[], doc json, docb jsonb, b bytea,
    bits varbit, u uuid, net inet, padded char(4), cash money, during int4range, clock timetz);
  insert into t values
    (1, 123456789012345678901234567890123456789.120, 'NaN', 1.5, 'NaN', 1.1, '2024-03-01 10:00:00.123456+09', '0044-03-15 10:00 BC', 'infinity',
      '1 year -2 days 00:00:00.000001', 'it''s ok', '{sad}', 'ab', array['a"b', 'NULL', null, '', 'c,\\d', E'\\n'], '{{1,2},{3,4}}', '{2024-01-01 00:00Z}',
      '{"b": 1.10, "a": 12345678901234567890.5}', '"s"', '\\x00ff', '0101', '0e7b1c3a-0000-4000-8000-000000000001', '10.0.0.0/8', 'a', 1234.5, '[1,5)', '10:00+02'),
    (2, 0.1, 1.5, 0, '-Infinity', 3.4e38, '1800-01-01Z', '2024-01-01', '0044-03-15 BC', '0', 'sad', '{}', '', '{}', '{1}', '{NULL}', 'null', '[]', '', '', null, null, '', 0, 'empty', null);
  insert into t (id) values (3)`;

const MYSQL = `
  create table t (id int primary key, small smallint unsigned, big bigint unsigned, tiny decimal(30,12), wide decimal(65,10), f float, d double,
    at timestamp(6) null, local datetime(6), span time(3), y year, flag tinyint(1), nearly tinyint(1), bits bit(64), one bit(1), e enum('a','b\\\\''c'),
    s set('x','y'), doc json, b blob, fixed binary(3), place geometry, latin varchar(5) character set latin1, filled int(5) zerofill);
  set time_zone = '+09:00';
  insert into t values
    (1, 60000, 18446744073709551615, 0.000000000123, 123456789012345678901234567890123456789012345.5, 1.2345678, 0.1e0 + 0.2e0, '2024-03-01 10:00:00.123456',
      '1000-01-01 00:00:00.000001', '-838:59:58.05', 2155, 1, 2, 18446744073709551615, 1, 'b\\\\''c', 'x,y', '{"a": [1]}', x'00ff22', 'a', point(1, 2), 'é€', 42),
    (2, 0, 0, -1, 0, 16777216, 1e300, '1970-01-02', '9999-12-31', '10:00', 0, 0, 0, 0, 0, 'a', '', '[]', '', 'abc', null, '', 0);
  insert into t (id) values (3)`;

describeWith(needsServers, "types between databases", () => {
  test("Postgres's values reach TypeScript exactly", async () => {
    const [row] = await (await fresh("postgres", POSTGRES)).read({ table: "t" });
    expect(row).toMatchObject({
      wide: "123456789012345678901234567890123456789.120",
      nan: "NaN",
      scaled: 1.5,
      f: Number.NaN,
      r: 1.1,
      at: "2024-03-01T01:00:00.123456Z",
      old: "0044-03-15 (BC)T10:00:00",
      moods: ["sad"],
      words: ['a"b', "NULL", null, "", "c,\\d", "\n"],
      grid: "{{1,2},{3,4}}",
      times: ["2024-01-01T00:00:00Z"],
      doc: { a: new Decimal("12345678901234567890.5") },
      b: new Uint8Array([0, 255]),
      cash: 1234.5,
    });
  });

  test("MySQL's values reach TypeScript exactly, by table and by query, wherever the client is", async () => {
    vi.stubEnv("TZ", "Asia/Tokyo");
    const db = await fresh("mysql", MYSQL);
    const rows = await db.read({ table: "t" });
    expect(rows[0]).toMatchObject({
      small: 60000,
      big: 18446744073709551615n,
      tiny: 1.23e-10,
      f: 1.2345678,
      at: "2024-03-01T01:00:00.123456Z",
      span: "-838:59:58.050",
      flag: true,
      nearly: 2,
      bits: 18446744073709551615n,
      s: "x,y",
      doc: { a: [1] },
      latin: "é€",
      filled: 42,
    });
    expect(await db.read({ query: "select * from t where id > ?", params: [0] })).toEqual(rows);
    expect(await db.query("select big, at, bits, b, sum(tiny) from t where id = 1 group by id")).toEqual([
      [rows[0].big, rows[0].at, rows[0].bits, rows[0].b, 1.23e-10],
    ]);
    vi.unstubAllEnvs();
  });

  test.each([
    [
      "postgres",
      POSTGRES,
      "select t::text from t order by id",
      "select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 't'::regclass order by attnum",
    ],
    [
      "mysql",
      MYSQL,
      "select *, f + 0e0 from t order by id",
      "select column_type, collation_name from information_schema.columns where table_schema = database() order by ordinal_position",
    ],
  ])("%s gets its own types back, straight or by way of DuckDB", async (engine, sql, values, types) => {
    const [from, { query }] = [await fresh(engine, sql), await databases.server(engine)];
    for (const rows of [from.source({ table: "t" }), staged(from, { table: "t" })]) {
      const to = await fresh(engine);
      await to.write(rows, { table: "t" });
      expect(await query(to.url, values)).toEqual(await query(from.url, values));
      expect(await query(to.url, types)).toEqual(await query(from.url, types));
    }
  });

  test.each(engines.filter((engine) => engine !== "mysql"))("every MySQL type arrives in %s", async (engine) => {
    const [from, to] = [await fresh("mysql", MYSQL), await fresh(engine)];
    await from.copyTo(to);
    expect((await from.diff(to)).tables).toMatchObject([{ changed: { rows: [] }, same: true, rows: { b: 3 } }]);
  });

  test.each(engines.filter((engine) => engine !== "postgres"))("every Postgres type arrives in %s", async (engine) => {
    const [from, to] = [await fresh("postgres", POSTGRES), await fresh(engine)];
    if (engine === "mysql") {
      await expect(from.copyTo(to)).rejects.toMatchObject({ row: 1, column: "old" });
      await from.execute("update t set old = null, day = null");
    }
    await from.copyTo(to);
    expect((await from.diff(to)).tables).toMatchObject([{ changed: { rows: [] }, same: true, rows: { b: 3 } }]);
  });

  test("a zero date becomes NULL and is counted, and half of one is an error, except in MySQL itself", async () => {
    const from = await fresh(
      "mysql",
      "set sql_mode = ''; create table t (d date not null, at timestamp null); insert into t values ('2020-01-01', 0), (0, 0)",
    );
    const to = await fresh("postgres");
    const { seen } = await from.copyTo(to);
    expect(await to.query("select * from t")).toEqual([
      ["2020-01-01", null],
      [null, null],
    ]);
    expect(seen.notices.join("\n")).toMatch(/1 zero date in "d".*2 zero dates in "at".*NOT NULL on "d"/s);
    await from.execute("set sql_mode = ''; insert into t values ('2020-00-15', null)");
    await expect(from.copyTo(to, { mode: "replace" })).rejects.toMatchObject({
      row: 3,
      column: "d",
      message: expect.stringContaining('"t"'),
    });
    const same = await fresh("mysql");
    await from.copyTo(same);
    expect(await same.query("select cast(d as char) from t")).toEqual([["2020-01-01"], ["0000-00-00"], ["2020-00-15"]]);
  });

  test("numbers inside JSON are not rounded by MySQL", async () => {
    const rows = [{ doc: { sum: 20275.350000000006, small: 1e-30, text: "1.23456789012345678" } }];
    const db = await fresh("mysql");
    await db.write(rows, { table: "t" });
    const [[text]] = await db.query("select cast(doc as char) from t");
    expect(JSON.parse(typeof text === "string" ? text : JSON.stringify(text))).toEqual(rows[0].doc);
  });

  test("a NUL character is an error in Postgres that names its place", async () => {
    const from = await fresh(
      "mysql",
      "create table t (s text); insert into t values ('a'), (concat('a', char(0), 'b'))",
    );
    const to = await fresh("postgres");
    await expect(from.copyTo(to)).rejects.toMatchObject({
      row: 2,
      column: "s",
      message: expect.stringMatching(/"t".*NUL character/),
    });
    expect(await from.query("select * from t")).toEqual([["a"], ["a\0b"]]);
  });

  test("a column that outgrows its source's length gets a roomier type in a new table", async () => {
    const from = await fresh("mysql", "create table t (s varchar(2)); insert into t values ('ab')");
    const longer = async (io) => ({
      async table() {
        const table = await (await from.source({})(io)).table();
        return io.staging.select(`select s || 'cd' as s from (${table.sql})`, table.columns);
      },
    });
    const to = await fresh("postgres");
    await to.write(longer, { table: "t" });
    expect(await to.query("select s from t")).toEqual([["abcd"]]);
  });
});

test("SQLite's columns are typed by what they hold", async () => {
  const from = await fresh(
    "sqlite",
    `create table t (n integer, day date, at datetime, price decimal(5,2), code varchar(2), loose, either blob);
    insert into t values (5, '2024-01-01', '2024-01-01 10:00:00', 1.5, 'long', 5, 'text'), ('n/a', 'soon', '2024-01-01T11:00:00.5', 1.125, '', '5', x'00')`,
  );
  const rows = [
    ["5", "2024-01-01", "2024-01-01T10:00:00", 1.5, "long", 5, new TextEncoder().encode("text")],
    ["n/a", "soon", "2024-01-01T11:00:00.5", 1.125, "", "5", new Uint8Array([0])],
  ];
  expect(await from.query("select * from t")).toEqual(rows);
  const to = await fresh("sqlite");
  await from.copyTo(to);
  const stored = (db) =>
    new DatabaseSync(db.url).prepare("select quote(n), day, at, price, code, quote(loose), quote(either) from t").all();
  expect(stored(to)).toEqual(stored(from));
});

test("SQLite text that is not UTF-8 is an error, not a replacement character", async () => {
  const db = await fresh(
    "sqlite",
    "create table t (s text); insert into t values (char(65533)), (cast(x'e9' as text))",
  );
  await expect(db.read({})).rejects.toMatchObject({ row: 2, column: "s" });
});
