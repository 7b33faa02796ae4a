import { expect, test } from "vitest";
import { spawnKirke, tempFolder } from "../../../../../test/cli.ts";
import { testMysqls } from "../../../../../test/mysql.ts";
import { describeWith } from "../../../../../test/servers/server.ts";
import { sqlConnector } from "../../connector.ts";

const { tools, needs } = testMysqls();

describeWith(needs("MySQL 9"), "a table that is too wide for an ordinary user's InnoDB", () => {
  const { fresh, root, user } = tools("MySQL 9");
  const table = "t";
  const texts = Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`c${at}`, `${at} é`.repeat(30)]));
  const rows = (...ids) => ids.map((id) => ({ id, ...texts }));
  const state = async (db) => [(await root(db, "select id from t order by id")).join(), await root(db, "show tables")];
  const only = (ids) => [ids, [["t"]]];

  async function wide() {
    const db = await user(await fresh(), "all on *");
    const { seen } = await db.write(rows(1, 2), { table, key: "id" });
    expect(seen.notices.join()).toContain("is a MyISAM table");
    return db;
  }

  test("takes every mode", async () => {
    const db = await wide();
    await db.write(rows(3), { table, mode: "append" });
    const changed = [{ ...rows(3)[0], c0: "new", more: 1 }, ...rows(4)];
    expect(await db.write(changed, { table, mode: "merge" }).catch((error) => error.column)).toBe("more");
    expect(await db.write(changed, { table, mode: "merge", addColumns: true })).toMatchObject({
      inserted: 1,
      updated: 1,
    });
    expect(await db.write(rows(5), { table, mode: "append" }, { dryRun: true })).toMatchObject({ inserted: 1 });
    expect(await state(db)).toEqual(only("1,2,3,4"));
    expect(await db.write(rows(9), { table, mode: "replace" })).toMatchObject({ deleted: 4, inserted: 1 });
    expect(await state(db)).toEqual(only("9"));
  });

  test("is written together with tables in InnoDB", async () => {
    const db = await wide();
    await root(db, "create table a (id bigint primary key); insert into a values (1)");
    for (const [mode, id] of [
      ["replace", 5],
      ["append", 6],
      ["merge", 7],
    ])
      await db.writeTables(
        { a: [{ id }], [`new_${id}`]: [{ id }], t: [{ id }] },
        { mode, key: mode === "merge" ? "id" : undefined },
      );
    expect(await db.query("select id from a join t using (id) order by id")).toEqual([[5], [6], [7]]);
  });

  test("can have a key of text", async () => {
    const db = await user(await fresh(), "all on *");
    for (const id of ["a", "b"]) await db.write(rows(id), { table, mode: "merge", key: "id" });
    expect(await state(db)).toEqual(only("a,b"));
  });

  test("stays as it was after a write that fails, and gets no row twice from a second try", async () => {
    const db = await wide();
    await expect(db.write(rows(3, 1), { table, mode: "append" })).rejects.toThrow(/Duplicate entry/);
    await expect(db.write(rows(3, 3), { table, mode: "replace" })).rejects.toThrow(/Duplicate entry/);
    expect(await state(db)).toEqual(only("1,2"));
    const lastIsBad = "select if(i = 20002, null, i) as id from range(3, 20003) t(i)";
    await db.write(lastIsBad, { table, mode: "append" }, { skips: true });
    expect(await root(db, "select count(*) from t")).toEqual([["20001"]]);
    await db.write(lastIsBad, { table, mode: "replace" }, { skips: true });
    expect(await root(db, "select count(*) from t")).toEqual([["19999"]]);
  });

  test("loses no row that another program adds meanwhile", async () => {
    const db = await wide();
    const beforeCommit = () => root(db, "insert into t (id) values (8)");
    const write = db.change({}, {}, (io) =>
      sqlConnector.write(
        { table: () => io.staging.select("select 3 as id") },
        db.location,
        { table, mode: "append" },
        { ...io, beforeCommit },
      ),
    );
    await expect(write).rejects.toThrow(/was dropped or changed/);
    await db.write(rows(3), { table, mode: "append" });
    expect((await state(db))[0]).toBe("1,2,3,8");
  });

  test("is refused if it has a trigger, and so is a narrow table in MyISAM", async () => {
    const db = await wide();
    await root(
      db,
      "create trigger kept before insert on t for each row do 0; create table narrow (id int) engine = MyISAM",
    );
    for (const table of ["t", "narrow"])
      await expect(db.write([{ id: 3 }], { table, mode: "append" })).rejects.toThrow(/cannot undo a failed write/);
  });

  test("gets each row once after a kill at any step", async () => {
    const db = await wide();
    const cwd = tempFolder({
      "load.ts": `import { write } from "kirke";
        export const saved = write([{ id: Number(process.env.ID) }], process.env.TO, { table: "t", mode: "append" });`,
    });
    const ids = [1, 2];
    for (const point of ["database.commit.before", "mysql.swap.before", "mysql.swap.after"]) {
      const env = { TO: db.url, ID: String(ids.push(ids.length + 1)) };
      const killed = spawnKirke(["load.ts"], { cwd, env: { ...env, KIRKE_FAILPOINT: `${point}#1` } });
      expect(await killed.done).toMatchObject({ signal: "SIGKILL" });
      expect(await spawnKirke(["load.ts", "--resume"], { cwd, env }).done).toMatchObject({ code: 0 });
      expect(await state(db)).toEqual(only(ids.join()));
    }
  });
});
