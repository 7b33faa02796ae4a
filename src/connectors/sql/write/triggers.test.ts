import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";

const databases = testDatabases();
const tables = [
  "create table posts (id integer primary key, n integer)",
  "create table comments (id integer primary key, post integer, foreign key (post) references posts (id))",
];
const count = "update posts set n = n + 1 where id = new.post";
const counter = {
  sqlite: `create trigger counter after insert on comments begin ${count}; end`,
  mysql: `create trigger counter after insert on comments for each row ${count}`,
  postgres: `create function add_one() returns trigger language plpgsql as $$ begin ${count}; return null; end $$;
    create trigger counter after insert on comments for each row execute procedure add_one()`,
};
const source = () =>
  databases.fresh("sqlite", [
    ...tables,
    "insert into posts values (1, 2)",
    "insert into comments values (1, 1), (2, 1)",
  ]);
const counted = async (db) => (await db.query("select n from posts"))[0]?.[0];

for (const engine of ["sqlite", "postgres", "mysql"]) {
  describeWith(needsOf[engine], `a target's triggers in ${engine}`, () => {
    const target = () => databases.fresh(engine, [...tables, counter[engine]]);

    test("fire in a write, and in a copy that asks for it", async () => {
      const db = await target();
      await (await source()).copyTo(db, { target: { targetTriggers: "fire" } });
      await db.write([{ id: 3, post: 1 }], { table: "comments", mode: "append" });
      expect(await counted(db)).toBe(5);
    });

    if (engine === "mysql") {
      test("refuse a copy, unless it would not fire them", async () => {
        const [from, db] = [await source(), await target()];
        for (const dryRun of [true, false]) {
          await expect(from.copyTo(db, {}, { dryRun })).rejects.toMatchObject({
            message: expect.stringContaining('trigger counter of "comments"'),
            hint: expect.stringContaining("targetTriggers"),
          });
        }
        expect(await counted(db)).toBeUndefined();
        await db.execute(["drop trigger counter", "create trigger gone after delete on comments for each row do 1"]);
        await from.copyTo(db);
        expect(await counted(db)).toBe(2);
        await expect(from.copyTo(db, { mode: "replace" })).rejects.toThrow("trigger gone");
      });

      test("refuse a copy by a user who cannot see them", async () => {
        const { url } = await target();
        const { query } = await databases.server("mysql");
        await query(url, "create user loader@'127.0.0.1'; grant select, insert on * to loader@'127.0.0.1'");
        await expect((await source()).copyTo(databases.at(url.replace("root@", "loader@")))).rejects.toThrow(
          /cannot turn off/,
        );
      });
      return;
    }

    test.each([undefined, "replace", "merge"])("are off in a copy with the mode %s, and on after it", async (mode) => {
      const db = await target();
      const { seen } = await (await source()).copyTo(db, { mode });
      expect([await counted(db), seen.notices]).toEqual([
        2,
        [expect.stringContaining('trigger counter of "comments"')],
      ]);
      await db.execute("insert into comments values (3, 1)");
      expect(await counted(db)).toBe(3);
    });

    test("are on again after a write that fails, and keys are checked while they are off", async () => {
      const db = await target();
      await db.write([{ id: 1, n: 0 }], { table: "posts" });
      const write = (row) => db.write([row], { table: "comments", mode: "append", targetTriggers: "off" });
      await write({ id: 1, post: 1 });
      await expect(write({ id: 2, post: 9 })).rejects.toThrow(/foreign key/i);
      await db.execute("insert into comments values (3, 1)");
      expect(await counted(db)).toBe(1);
    });
  });
}

describeWith(needsOf.postgres, "Postgres's triggers", () => {
  test("are off in partitions too, and keep the state that each had", async () => {
    const db = await databases.fresh("postgres", [
      tables[0],
      "create table comments (id integer, post integer) partition by range (id)",
      "create table first partition of comments for values from (0) to (100)",
      counter.postgres,
      "create trigger own after insert on first for each row execute procedure add_one()",
      "create trigger idle after insert on first for each row execute procedure add_one()",
      "alter table first enable always trigger own, disable trigger idle",
    ]);
    const states = () => db.query("select tgrelid::regclass::text, tgname, tgenabled from pg_trigger order by 1, 2");
    const before = await states();
    await (await source()).copyTo(db);
    expect([await counted(db), await states()]).toEqual([2, before]);
  });

  test("refuse a copy by a role that does not own them", async () => {
    const owner = await databases.fresh("postgres", [
      ...tables,
      counter.postgres,
      "create user loader; grant all on posts, comments to loader",
    ]);
    await expect((await source()).copyTo(databases.at(owner.url.replace("kirke@", "loader@")))).rejects.toMatchObject({
      message: expect.stringContaining("owner"),
      hint: expect.stringContaining("targetTriggers"),
    });
  });
});
