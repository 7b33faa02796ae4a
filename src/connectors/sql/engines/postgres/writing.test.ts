import { describe, expect, onTestFinished, test } from "vitest";
import { needsOf, testDatabases } from "../../../../../test/databases.ts";
import { connectPostgres, queryPostgres } from "../../../../../test/servers/postgres.ts";
import { describeWith } from "../../../../../test/servers/server.ts";
import { sqlConnector } from "../../connector.ts";

const databases = testDatabases();
const { fresh, at } = databases;
const as = (db, user) => at(db.url.replace("kirke@", `${user}@`));
const values = async (db, sql) => (await queryPostgres(db.url, sql)).flat().map(Number);

describeWith(needsOf.postgres, "Postgres as a target", () => {
  describe("of a replace", () => {
    const OLD = "create table t (id int primary key); insert into t values (1), (2);";

    test.each([
      ["a plain table", "postgres", OLD],
      [
        "a partitioned table",
        "postgres",
        "create table t (id int) partition by list (id); create table t0 partition of t default; insert into t values (1), (2)",
      ],
      [
        "a table that rows refer to",
        "postgres",
        `${OLD} create table c (t int references t on delete cascade); insert into c values (1)`,
      ],
      [
        "the same as an ordinary user",
        "postgres, unfriendly",
        `${OLD} create table c (t int references t deferrable); insert into c values (1)`,
      ],
    ])("shows readers of %s the old rows or the new, and keeps none waiting", async (_, variant, sql) => {
      const db = await fresh(variant, sql);
      const [older, open] = [await connectPostgres(db.url), await connectPostgres(db.url)];
      onTestFinished(() => Promise.all([older.end(), open.end()]));
      const read = "select id from t order by 1";
      await older.query("begin isolation level repeatable read; select 1");
      await open.query(`begin isolation level read committed; ${read}`);
      let during: number[] | undefined;
      await databases.task((io) => {
        const rows = { table: () => io.staging.select("select unnest([1, 3]) as id") };
        const beforeCommit = async () => {
          during = await values(db, `set lock_timeout = 100; ${read}`);
        };
        return sqlConnector.write(rows, db.location, { table: "t", mode: "replace" }, { ...io, beforeCommit });
      });
      expect(during).toEqual([1, 2]);
      expect(await older.query(read)).toEqual([["1"], ["2"]]);
      expect(await open.query(read)).toEqual([["1"], ["3"]]);
    });

    test.each(["postgres", "postgres, unfriendly"])("does not scan a child for each parent, on %s", async (variant) => {
      const db = await fresh(
        variant,
        `create table p as select generate_series(1, 40000) as id; alter table p add primary key (id);
         create table c as select id as p from p; alter table c add foreign key (p) references p`,
      );
      await db.writeTables({ p: [{ id: 1 }], c: [{ p: 1 }] }, { mode: "replace" });
      await expect(db.execute("insert into c values (2)")).rejects.toThrow(/foreign key/);
      expect((await values(db, "select seq_scan from pg_stat_user_tables where relname = 'c'"))[0]).toBeLessThan(20);
    });

    test.each([
      ["t", "t0"],
      ["t0", "t"],
    ])("of %s does not cascade by a key to %s, which has the same rows", async (table, parent) => {
      const db = await fresh(
        "postgres",
        `create table t (id int primary key) partition by list (id); create table t0 partition of t default; insert into t values (1);
         create table c (t int references ${parent} on delete cascade); insert into c values (1)`,
      );
      await db.write([{ id: 1 }, { id: 2 }], { table, mode: "replace" });
      await expect(db.write([{ id: 2 }], { table, mode: "replace" })).rejects.toThrow(/"c"/);
      expect(await values(db, "table c")).toEqual([1]);
    });
  });

  describe("with row-level security", () => {
    const GUARDED = `create table t (id int primary key, owner text); insert into t values (1, 'other');
      alter table t enable row level security; create policy own on t using (owner = current_user);`;

    test("keeps it on in a copy, under any name, and lists the policies", async () => {
      const from = await fresh(
        "postgres",
        `${GUARDED} create table p (id int) partition by list (id); create table p0 partition of p default;
         alter table p0 enable row level security, force row level security`,
      );
      const [to, file] = [await fresh("postgres"), await fresh("sqlite")];
      expect((await from.copyTo(to)).seen.notices).toEqual(['not carried: policy own, of "t"']);
      await to.write(from.source({ table: "t" }), { table: "renamed" });
      expect(
        await to.query("select relname::text, relforcerowsecurity from pg_class where relrowsecurity order by 1"),
      ).toEqual([
        ["p0", true],
        ["renamed", false],
        ["t", false],
      ]);
      expect((await from.copyTo(file)).seen.notices).toContain('not carried: row-level security, of "t"');
    });

    test("keeps the foreign keys of a table that hides its rows even from its new owner", async () => {
      const from = await fresh(
        "postgres",
        `${GUARDED} alter table t force row level security; create table c (t int references t); insert into c values (1)`,
      );
      const to = await fresh("postgres, unfriendly");
      await from.copyTo(to);
      expect(await to.query("select convalidated from pg_constraint where contype = 'f'")).toEqual([[true]]);
      expect(await to.query("select relforcerowsecurity from pg_class where relname = 't'")).toEqual([[true]]);
    });

    test("takes the rows that the policy allows, and no replace", async () => {
      const owner = await fresh("postgres", `${GUARDED} create user writer; grant all on t to writer`);
      const db = as(owner, "writer");
      const from = await fresh("postgres", "create table t as select 3 as id, 'writer' as owner");
      await db.write([{ id: 2, owner: "writer" }], { table: "t", mode: "append" });
      await db.write(from.source({ table: "t" }), { table: "t", mode: "append" });
      await db.write([{ id: 4, owner: "writer" }], { table: "t", mode: "merge" });
      await expect(db.write([{ id: 5, owner: "other" }], { table: "t", mode: "append" })).rejects.toThrow(/policy/);
      await expect(db.write([{ id: 5, owner: "writer" }], { table: "t", mode: "replace" })).rejects.toThrow(
        /can hide rows/,
      );
      expect(await values(owner, "select id from t order by 1")).toEqual([1, 2, 3, 4]);
    });
  });

  describe("of sequences", () => {
    const NEXT = "insert into t (n) values (0), (0) returning id";
    const TWO = "insert into t (n) values (1), (2)";
    const identity = (options) =>
      `create table t (id int generated by default as identity (${options}), n int); ${TWO}`;

    test.each([
      ["that was set and not called", `create table t (id serial, n int); select setval('t_id_seq', 5000, false)`],
      ["that steps by 10", identity("start 3 increment 10")],
      ["that falls", identity("increment -2")],
      ["that cycles", `${identity("minvalue 0 maxvalue 2 start 0 cycle")}; ${TWO}`],
      ["that was set before its start", `${identity("start 100")}; truncate t; select setval('t_id_seq', 7)`],
      [
        "that is named as text",
        `create sequence s start 40; create table t (id int default nextval('s'::text), n int); ${TWO}`,
      ],
      [
        "that its column owns and names as text",
        `create table t (id int, n int); create sequence s owned by t.id; alter table t alter id set default nextval('s'::text); ${TWO}`,
      ],
      [
        "that another table owns",
        `create table z (id serial); create table t (id int default nextval('z_id_seq'), n int); ${TWO}`,
      ],
    ])("goes on where the source does, for one %s", async (_, sql) => {
      const [from, whole, one] = [await fresh("postgres", sql), await fresh("postgres"), await fresh("postgres")];
      await from.copyTo(whole);
      await one.write(from.source({ table: "t" }), { table: "t" });
      const expected = await values(from, NEXT);
      expect([await values(whole, NEXT), await values(one, NEXT)]).toEqual([expected, expected]);
    });

    test("moves one inside an expression, in a second copy too", async () => {
      const from = await fresh(
        "postgres",
        `create table t (id text, n int); create sequence s increment 5 owned by t.id; alter table t alter id set default '-' || nextval('s')`,
      );
      const to = await fresh("postgres");
      for (const mode of [undefined, "replace"]) {
        await from.execute(`${TWO}; ${TWO}`);
        await from.copyTo(to, { mode });
        expect(await values(to, NEXT)).toEqual(await values(from, NEXT));
      }
    });

    test("stays in step past the ids that are written", async () => {
      const db = await fresh("postgres", identity("start 3 increment 10"));
      await db.write([{ id: 45 }], { table: "t", mode: "append" });
      expect(await values(db, NEXT)).toEqual([53, 63]);
    });

    test("gives another engine the next value, and lists the step", async () => {
      const from = await fresh("postgres", `${identity("increment 10")}; alter table t add primary key (id)`);
      const to = await fresh("sqlite");
      expect((await from.copyTo(to)).seen.notices.join()).toMatch(/increment 10/);
      expect((await to.write([{ n: 0 }], { table: "t", mode: "append", returning: ["id"] })).returned).toEqual([
        { id: 21 },
      ]);
    });

    test("refuses to guess one that the user may not read", async () => {
      const owner = await fresh(
        "postgres",
        `create table t (id serial, n int); ${TWO}; create user reader; grant select on t to reader`,
      );
      const [from, to] = [as(owner, "reader"), await fresh("postgres")];
      expect(await from.read({})).toHaveLength(2);
      await expect(from.copyTo(to)).rejects.toThrow(/may not read the sequence t_id_seq/);
      await owner.execute("grant usage on t_id_seq to reader; select setval('t_id_seq', 90, false)");
      await expect(from.copyTo(to)).rejects.toThrow(/may not read the sequence t_id_seq/);
      await owner.execute("select setval('t_id_seq', 90)");
      await from.copyTo(to);
      expect(await values(to, NEXT)).toEqual([91, 92]);
    });
  });
});
