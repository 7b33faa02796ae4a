import { expect, test } from "vitest";
import { testMysqls } from "../../../../../test/mysql.ts";

const { onEach } = testMysqls();

onEach(({ name, fresh, root }) => {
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

  test.skipIf(mariadb)("tells the two zeros apart in a read, a merge and a diff", async () => {
    const create = "create table t (id int primary key, d double, f float)";
    const rows = (...zeros) => zeros.map((zero, id) => ({ id, d: zero, f: zero }));
    const [db, other] = [await fresh(create), await fresh(create)];
    for (const side of [db, other]) await side.write(rows(0, -0, -0), { table: "t" });
    expect(await db.write(rows(-0, 0, -0), { table: "t", mode: "merge" })).toMatchObject({ updated: 2 });
    expect(await db.read({ table: "t" })).toEqual(rows(-0, 0, -0));
    expect(await db.query("select f from t order by id")).toEqual([[-0], [0], [-0]]);
    await db.copyTo(other, { mode: "merge" });
    expect(await other.read({ table: "t" })).toEqual(rows(-0, 0, -0));
    expect((await db.diff(other)).same).toBe(true);
  });
});
