import { describe, expect, onTestFinished, test } from "vitest";
import { needsOf, testDatabases } from "../../../../../test/databases.ts";
import { connectPostgres, queryPostgres, someoneWaits } from "../../../../../test/servers/postgres.ts";
import { describeWith } from "../../../../../test/servers/server.ts";
import { sqlConnector } from "../../connector.ts";
import { readSnapshotTable } from "../../copy/copy-database.ts";

const databases = testDatabases();
const { fresh, at, task } = databases;
const as = (db, user) => at(db.url.replace("kirke@", `${user}@`));
const ids = async (db, table) => (await db.query(`select id from ${table} order by 1`)).flat().map(Number);

async function connection(db) {
  const other = await connectPostgres(db.url);
  onTestFinished(other.end);
  return other;
}

describeWith(needsOf.postgres, "Postgres as a source", () => {
  describe("under a migration", () => {
    const TABLES = "create table a as select 1 as id; create table z as select generate_series(1, 3) as id";
    const RELOAD = "truncate z; insert into z values (1), (2), (3)";
    const migrations = [
      ["rewritten", "alter table z alter id type bigint"],
      ["truncated and reloaded", RELOAD],
      ["swapped by rename", "create table y as table z; drop table z; alter table y rename to z"],
    ];

    test.each(migrations)("gives the rows of a table that is %s during the copy", async (_, migration) => {
      const [from, to] = [await fresh("postgres", TABLES), await fresh("sqlite")];
      let migrated: Promise<unknown> | undefined;
      const reshape = async (_, rows) => {
        migrated = queryPostgres(from.url, migration);
        await someoneWaits(from.url);
        return rows;
      };
      await from.copyTo(to, { tables: { a() {} }, hooks: { reshape } });
      await migrated;
      expect(await ids(to, "z")).toEqual([1, 2, 3]);
    });

    /** Runs a read that has to wait for the migration to commit. */
    async function behind(db, migration, read) {
      const other = await connection(db);
      await other.query(`begin; ${migration}`);
      const [result] = await Promise.all([read(), someoneWaits(db.url).then(() => other.query("commit"))]);
      return result;
    }

    test.each(migrations)("waits for a table that is being %s, on every path", async (_, migration) => {
      const [db, to] = [await fresh("postgres", TABLES), await fresh("sqlite")];
      await behind(db, migration, () => db.copyTo(to));
      expect(await ids(to, "z")).toEqual([1, 2, 3]);
      expect((await behind(db, migration, () => db.diff(to))).same).toBe(true);
      for (const options of [{ table: "z" }, { query: "table z" }, { query: "table z limit $1", params: [5] }])
        expect(await behind(db, migration, () => db.read(options))).toHaveLength(3);
    });

    test("does so for a view, a partition, and a user who may read only some columns", async () => {
      const db = await fresh(
        "postgres",
        `create table p (id int) partition by list (id); create table z partition of p default; create view v as table p;
         create user narrow; grant select (id) on p to narrow`,
      );
      expect(await behind(db, RELOAD, () => db.read({ table: "v" }))).toHaveLength(3);
      expect(await behind(db, RELOAD, () => db.read({ table: "p" }))).toHaveLength(3);
      expect(await behind(db, RELOAD, () => as(db, "narrow").read({ table: "p" }))).toHaveLength(3);
    });

    test("takes in a table that the awaited migration moved rows to", async () => {
      const [db, to] = [await fresh("postgres", TABLES), await fresh("sqlite")];
      await behind(db, "create table moved as table z; truncate z", () => db.copyTo(to));
      expect([await ids(to, "moved"), await ids(to, "z")]).toEqual([[1, 2, 3], []]);
    });

    test("gives the rows of a table once when it becomes a partition during the copy", async () => {
      const from = await fresh(
        "postgres",
        `${TABLES}; create table p (id int) partition by range (id); create table p0 partition of p for values from (9) to (10); insert into p values (9)`,
      );
      const to = await fresh("sqlite");
      const reshape = async (_, rows) => {
        const attach = "alter table p attach partition z for values from (1) to (9)";
        await queryPostgres(from.url, attach);
        return rows;
      };
      await from.copyTo(to, { include: ["a", "p"], tables: { a() {} }, hooks: { reshape } });
      expect(await ids(to, "p")).toEqual([9]);
    });

    test("finishes when a parallel connection or a worker is queued behind an ALTER", async () => {
      const large = ["y", "z"].map((name) => `create table ${name} as select generate_series(1, 60000) as id`);
      const from = await fresh("postgres", ["create table a as select 1 as id", ...large, "analyze"]);
      for (const onWorkers of [false, true]) {
        const to = await fresh("postgres");
        let migrated: Promise<unknown> | undefined;
        let queued: Promise<void> | undefined;
        const migrate = () => {
          migrated ??= queryPostgres(
            from.url,
            "create table kept as table z; truncate z; insert into z table kept; drop table kept",
          );
          queued ??= someoneWaits(from.url);
          return queued;
        };
        const reshape = (_, rows) => migrate().then(() => rows);
        const fetchTable = async (table, snapshot) => {
          await migrate();
          return task((io) => readSnapshotTable(from.location, {}, table, snapshot, io));
        };
        await from.copyTo(to, { tables: { a() {} }, hooks: { reshape, ...(onWorkers && { fetchTable }) } });
        await migrated;
        expect(await to.query("select count(*)::int from y join z using (id)")).toEqual([[60000]]);
      }
    });
  });

  describe("with inheritance", () => {
    const FAMILY = `create table parent (id int); create table child (extra text) inherits (parent);
      create table grandchild () inherits (child); insert into child values (1), (2); insert into grandchild values (3)`;

    test.each([
      [{ include: ["parent"] }, { parent: [1, 2, 3] }],
      [{ include: ["parent", "grandchild"] }, { parent: [1, 2], grandchild: [3] }],
      [{}, { parent: [], child: [1, 2], grandchild: [3] }],
      [{ tables: { grandchild: false } }, { parent: [], child: [1, 2] }],
    ])("copies each wanted row once: %j", async (options, expected) => {
      const from = await fresh("postgres", FAMILY);
      for (const to of [await fresh("postgres"), await fresh("sqlite")]) {
        const { written } = await from.copyTo(to, options);
        expect(written).toHaveLength(Object.keys(expected).length);
        for (const [table, rows] of Object.entries(expected)) expect(await ids(to, table)).toEqual(rows);
      }
    });

    test("a replace of the parent replaces its children's rows too", async () => {
      const [from, to] = [await fresh("postgres", FAMILY), await fresh("postgres", FAMILY)];
      await from.copyTo(to, { mode: "replace", tables: { grandchild: false } });
      expect([await ids(to, "parent"), await ids(to, "grandchild")]).toEqual([[1, 2, 3], [3]]);
      const { deleted, seen } = await to.write(from.source({ table: "parent" }), { table: "parent", mode: "replace" });
      expect([deleted, await ids(to, "parent")]).toEqual([3, [1, 2, 3]]);
      expect(seen.notices.join()).toMatch(/"child", "grandchild"/);
      await from.copyTo(to, { mode: "replace" });
      expect((await from.diff(to)).same).toBe(true);
    });
  });

  test("refuses rows that a policy can hide, on every path, unless those it shows are asked for", async () => {
    const owner = await fresh(
      "postgres",
      `create table t as select generate_series(1, 101) as id; alter table t enable row level security; create user tenant;
       create policy own_rows on t using (id = 1); create view v as table t; alter view v owner to tenant; grant select on t to tenant`,
    );
    const [db, to] = [as(owner, "tenant"), await fresh("postgres", "create table t as select 7 as id")];
    const replace = (options) => to.write(db.source({ table: "t", ...options }), { table: "t", mode: "replace" });
    const reads = [
      replace,
      (source) => db.copyTo(to, { mode: "replace", source }),
      (options) => db.read({ query: "select count(*) from t", ...options }),
      (options) => db.read({ table: "v", ...options }),
      (options) => db.diff(to, options),
      (options) =>
        task(async (io) => ({ ok: await sqlConnector.check(db.location, "read", { table: "t", ...options }, io) })),
    ];
    for (const read of reads) {
      await expect(read({})).rejects.toMatchObject({
        message: expect.stringMatching(/^cannot read "t" from .*policy "own_rows"/),
        hint: expect.stringContaining("rowSecurity"),
      });
    }
    expect(await ids(to, "t")).toEqual([7]);
    for (const read of reads) await read({ rowSecurity: true });
    expect(await ids(to, "t")).toEqual([1]);
  });

  describe("of a database that knows no encoding", () => {
    async function legacy() {
      const server = await databases.server("postgres");
      const db = at(await server.freshDatabase(undefined, "encoding 'SQL_ASCII' template template0"));
      await queryPostgres(
        db.url,
        String.raw`create table people (id int primary key, name text, tags text[], ok bool);
          insert into people values (5, 'ok 😀', null, true), (7, E'caf\351', null, false), (9, '', array[E'\200 "5"'], null)`,
      );
      return db;
    }
    const decoded = [
      { id: 5, name: "ok 😀", tags: null, ok: true },
      { id: 7, name: "café", tags: null, ok: false },
      { id: 9, name: "", tags: ['€ "5"'], ok: null },
    ];

    test("names the table, key and column of a byte that is not UTF-8, and can set its row aside", async () => {
      const [from, to] = [await legacy(), await fresh("postgres")];
      await expect(from.copyTo(to)).rejects.toMatchObject({
        message: expect.stringMatching(/^cannot read "people" from .*row 2 \(id=7\), column "name"/),
        hint: expect.stringContaining("encoding"),
      });
      const { seen } = await from.copyTo(to, {}, { skips: true });
      expect(seen.rejects.map(({ column }) => column)).toEqual(["name", "tags"]);
      expect(await to.read({})).toEqual([decoded[0]]);
    });

    test("reads it in the encoding that is given", async () => {
      const [from, to] = [await legacy(), await fresh("postgres")];
      const encoding = "windows-1252";
      await from.copyTo(to, { source: { encoding } });
      expect(await to.read({})).toEqual(decoded);
      expect(await from.read({ query: "table people limit $1", params: [5], encoding })).toEqual(decoded);
      await expect(to.read({ encoding })).rejects.toThrow(/all its text is UTF-8/);
    });

    test("decodes its defaults and comments too", async () => {
      const [from, to] = [await legacy(), await fresh("postgres")];
      await queryPostgres(
        from.url,
        String.raw`alter table people alter name set default E'Ren\351'; comment on table people is E'\374'`,
      );
      await expect(from.copyTo(to)).rejects.toMatchObject({ hint: expect.stringContaining("encoding") });
      await from.copyTo(to, { source: { encoding: "latin1" } });
      const insert = "insert into people values (1) returning name, obj_description('people'::regclass)";
      expect(await queryPostgres(to.url, insert)).toEqual([["René", "ü"]]);
    });

    test("names the source's row that has a byte that its code page lacks", async () => {
      const server = await databases.server("postgres");
      const from = at(await server.freshDatabase(undefined, "encoding 'WIN1252' template template0"));
      await from.execute(
        String.raw`create table t (id int primary key, s text); insert into t values (1, 'é'), (2, E'\201')`,
      );
      const to = await fresh("postgres");
      await expect(from.copyTo(to, {}, { skips: true })).rejects.toMatchObject({
        message: expect.stringMatching(/^cannot read "t".*row 2 \(id=2\), column "s".*0x81/),
        hint: expect.stringContaining("encoding"),
      });
      await expect(from.read({ table: "t" })).rejects.toThrow('row 2 (id=2), column "s"');
      for (const [bound, params] of [["0"], ["$1", [0]]])
        await expect(from.read({ query: `select * from t where id > ${bound}`, params })).rejects.toThrow(
          'row 2, column "s"',
        );
      await from.copyTo(to, { source: { encoding: "windows-1252" } });
      expect(await to.query("select s from t order by id")).toEqual([["é"], ["\x81"]]);
    });
  });
});
