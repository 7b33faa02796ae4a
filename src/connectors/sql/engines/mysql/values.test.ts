import { expect, test } from "vitest";
import { testMysqls } from "../../../../../test/mysql.ts";
import { copy, read, run, write } from "../../../../index.ts";

const { databases, onEach } = testMysqls();

onEach(({ name, fresh, root, setGlobal }) => {
  const mariadb = name === "MariaDB";

  test("refuses a query's text that the server could not convert, and keeps real question marks", async () => {
    const db = await fresh(`create table t (id int, s text charset cp1251, j text charset sjis, u text charset utf8mb4);
      insert into t values (1, x'c43f', '?', '?'), (2, x'c498c4', 'a', 'b'), (3, 'c', x'8540', 'd')`);
    expect(await db.query("select s, j, u from t where id = 1")).toEqual([["Д?", "?", "?"]]);
    for (const [query, params, message] of [
      [
        "select *, point(1, 2) from t order by id -- all of it",
        [],
        /column "s": "Д\?Д" \(0xC498C4\) has bytes that cp1251 lacks/,
      ],
      ["select concat(s, '!') as loud from t where id > ?", [1], /column "loud"/],
      ["select a.*, b.j from t a join t b on a.id = 1 order by b.id desc", [], /column "j"/],
      ["select j from t where id = 1 union select j from t where id = 3 order by 1", [], /column "j"/],
    ])
      await expect(db.query(query, params)).rejects.toThrow(message);
    await root(db, "create table `why?` (id int)");
    expect(await db.query("show tables")).toEqual([["t"], ["why?"]]);
    if (name === "MySQL 5.7") return;
    await expect(db.query("with r as (select s from t) select * from r")).rejects.toThrow(/column "s"/);
    if (mariadb) await expect(db.query("select convert(x'ff41' using utf8mb4)")).rejects.toThrow(/Invalid utf8mb4/);
  });

  if (!mariadb)
    test("tells the two zeros apart in a read, a merge and a diff", async () => {
      const create = "create table t (id int primary key, d double, f float)";
      const rows = (...zeros) => zeros.map((zero, id) => ({ id, d: zero, f: zero }));
      const [db, other] = [await fresh(create), await fresh(create)];
      for (const side of [db, other]) await side.write(rows(0, -0, -0), { table: "t" });
      expect(await db.write(rows(-0, 0, -0), { table: "t", mode: "merge" })).toMatchObject({ updated: 2 });
      expect(await db.read({ table: "t" })).toEqual(rows(-0, 0, -0));
      expect(await db.query("select f from t order by id")).toEqual([[-0], [0], [-0]]);
      expect((await db.diff(other)).same).toBe(false);
      await db.copyTo(other, { mode: "merge" });
      expect(await other.read({ table: "t" })).toEqual(rows(-0, 0, -0));
      expect((await db.diff(other)).same).toBe(true);
    });

  test("keeps an id of 0 beside bytes and bits", async () => {
    const create = "create table t (id int auto_increment primary key, pic blob, flag bit(3))";
    const db = await fresh(
      `set sql_mode = 'NO_AUTO_VALUE_ON_ZERO'; ${create}; insert into t values (0, 'x', 1), (5, 'y', 2)`,
    );
    await setGlobal({ local_infile: 1 });
    const [made, existing] = [await fresh(), await fresh(create)];
    await db.copyTo(made);
    await existing.write(
      [0, 5, null].map((id) => ({ id, flag: 1 })),
      { table: "t" },
    );
    expect(await made.query("select id from t order by 1")).toEqual([[0], [5]]);
    expect(await existing.query("select id from t order by 1")).toEqual([[0], [5], [6]]);
  });

  test("keeps the backslashes and quotes of another engine's defaults", async () => {
    const create = String.raw`create table t (id integer, a varchar(20) default 'a\b''c', b text default 'C:\temp', c text default 'a\b''c', d text default 'it''s')`;
    const db = await fresh();
    await (await databases.fresh("sqlite", create)).copyTo(db);
    await db.write([{ id: 1 }], { table: "t" });
    const long = name === "MySQL 5.7" ? [null, null, null] : ["C:\\temp", "a\\b'c", "it's"];
    expect(await db.query("select a, b, c, d from t")).toEqual([["a\\b'c", ...long]]);
  });

  const DATES = "create table t (id int primary key, d date not null, at datetime(3), seen timestamp null)";
  const dated = (rows) => fresh(`set sql_mode = ''; ${DATES}; insert into t values ${rows}`);
  const ZEROS = "(1, '2020-01-01', '2020-01-01 10:00:00.5', '2020-01-01 10:00:00'), (2, 0, 0, 0), (3, 0, null, null)";

  test("gives zero dates to another MySQL by every route", async () => {
    const db = await dated(ZEROS);
    const table = "t";
    const rows = read(db.url, { table });
    const [made, existing, merged] = [await fresh(), await fresh(DATES), await fresh(DATES)];
    await run([rows, write(rows, made.url, { table }), write(rows, existing.url, { table })]);
    await run(copy(db.url, merged.url, { table, cursor: "id", mode: "merge" }));
    for (const target of [made, existing, merged])
      expect(await root(target, "select * from t")).toEqual(await root(db, "select * from t"));
    expect(await root(made, "show columns from t like 'd'")).toEqual([["d", "date", "NO", "", null, ""]]);
  });

  test("says where a zero date became NULL, and what that did to a NOT NULL column", async () => {
    const db = await dated(ZEROS);
    const file = await databases.fresh("sqlite");
    const { seen } = await db.copyTo(file);
    expect(await file.query("select d from t")).toEqual([["2020-01-01"], [null], [null]]);
    expect(seen.notices.join("\n")).toMatch(/2 zero dates in "d" became NULL.*1 zero date in "at".*NOT NULL on "d"/s);
    expect(await db.diff(file)).toMatchObject({ same: true, seen: { notices: seen.notices.slice(0, 3) } });
    const strict = await databases.fresh(
      "sqlite",
      "create table t (id, d date not null default '2000-01-01', at, seen)",
    );
    await expect(db.copyTo(strict)).rejects.toThrow(/row 2, column "d": NULL is not allowed/);
    expect(await strict.query("select count(*) from t")).toEqual([[0]]);
  });

  test("compares invalid dates with another MySQL's as they are", async () => {
    const db = await dated(`${ZEROS}, (4, '2020-00-15', null, null)`);
    const other = await fresh();
    await db.copyTo(other);
    expect((await db.diff(other)).same).toBe(true);
    await root(
      other,
      "set sql_mode = ''; update t set at = null, seen = null where id = 2; update t set d = '2020-00-16' where id = 4",
    );
    expect((await db.diff(other)).tables[0].changed).toMatchObject({ count: 2, columns: { d: 1, at: 1, seen: 1 } });
  });
});
