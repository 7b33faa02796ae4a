import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { kirke, tempFolder } from "../../../../../test/cli.ts";
import { testDatabases } from "../../../../../test/databases.ts";
import { needsPostgres, queryPostgres, startPostgres } from "../../../../../test/servers/postgres.ts";
import { describeWith } from "../../../../../test/servers/server.ts";

const databases = testDatabases();

// This server has 400 locks where a default one has 6,400, so 250 tables are to it what 4,000 are to that.
describeWith(needsPostgres, "more tables than Postgres can make in one transaction", () => {
  const COUNT = 250;
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let from: ReturnType<typeof databases.at>;
  const fresh = async () => databases.at(await server.freshDatabase());
  const tablesOf = async ({ url }) =>
    (await queryPostgres(url, "select tablename from pg_tables where schemaname ~ '^(public|s\\d)'")).flat();

  beforeAll(async () => {
    const settings = { max_connections: 40, max_locks_per_transaction: 10, max_wal_senders: 0 };
    server = await startPostgres({ settings });
    from = await fresh();
    await queryPostgres(
      from.url,
      "create type mood as enum ('ok'); create schema s0; create schema s1; create sequence shared",
    );
    const nameOf = (n) => `s${n % 2}.t${String(n).padStart(3, "0")}`;
    const statements = Array.from(
      { length: COUNT },
      (_, n) => `create table ${nameOf(n)} (id serial primary key, m mood, "a, ""b" text default nextval('shared'),
        up int ${n ? `references ${nameOf(n - 1)}` : ""}); insert into ${nameOf(n)} (m, up) values ('ok', 1);`,
    );
    while (statements.length > 0) await queryPostgres(from.url, statements.splice(0, 25).join(""));
  }, 120_000);
  afterAll(() => server.stop());

  test("are previewed, copied with their keys and counters, merged and replaced", async () => {
    const to = await fresh();
    expect((await from.copyTo(to, {}, { dryRun: true })).written).toHaveLength(COUNT);
    await from.copyTo(to);
    expect((await tablesOf(to)).sort()).toEqual((await tablesOf(from)).sort());
    const names = `select relnamespace::regnamespace || '.' || relname from pg_class where relnamespace >= 2200 and relname !~ '^pg_' and oid > 16383
      union all select conname from pg_constraint where oid > 16383 order by 1`;
    expect(await queryPostgres(to.url, names)).toEqual(await queryPostgres(from.url, names));
    expect(await queryPostgres(to.url, "insert into s1.t249 default values returning *")).toEqual([
      ["2", null, "251", null],
    ]);
    const { written } = await from.copyTo(to, { mode: "merge" });
    expect(written.map(({ rows, inserted, updated }) => [rows, inserted, updated])).toEqual(
      Array(COUNT).fill([1, 0, 0]),
    );
    await from.copyTo(to, { mode: "replace" });
    expect(await to.read({ table: "s1.t249" })).toEqual(await from.read({ table: "s1.t249" }));
  }, 180_000);

  test("leave no table behind if one that could not be locked is truncated meanwhile", async () => {
    const to = await fresh();
    const reshape = async (_, rows) => queryPostgres(from.url, "truncate s1.t249").then(() => rows);
    await expect(from.copyTo(to, { tables: { "s0.t000"() {} }, hooks: { reshape } })).rejects.toThrow(
      /^cannot read "s1.t249".*rewritten or renamed/,
    );
    expect(await tablesOf(to)).toEqual([]);
  }, 120_000);

  test("appear together or not at all after a kill at any step, and the next run clears up", async () => {
    const source = await fresh();
    const names = Array.from({ length: 52 }, (_, n) => `t${n}`);
    const create = (name, n) => `create table ${name} (id serial primary key, up int ${n % 25 ? "" : "references t0"});
      insert into ${name} default values;`;
    await queryPostgres(source.url, names.map(create).join(""));
    const everything = `select relname::text from pg_class where relnamespace = 'public'::regnamespace
      union all select conname from pg_constraint where oid > 16383
      union all select count(*)::text from (${names.map((name) => `table ${name}`).join(" union all ")}) t order by 1`;
    const copy = (to, env = {}) => kirke(["copy", source.url, to.url, "--mode", "replace"], { env });
    const log = join(tempFolder(), "failpoints.log");
    await copy(await fresh(), { KIRKE_FAILPOINT_LOG: log });
    const points = readFileSync(log, "utf8").match(/^(batch|database)\..*/gm);
    expect(points).toEqual(expect.arrayContaining(["batch.commit.after#3", "batch.adopt.before#1"]));
    for (const point of points) {
      const to = await fresh();
      expect((await copy(to, { KIRKE_FAILPOINT: point })).signal, point).toBe("SIGKILL");
      const named = (await tablesOf(to)).filter((name) => names.includes(name));
      expect(named, point).toHaveLength(point.startsWith("database.commit.after") ? names.length : 0);
      expect(await copy(to), point).toMatchObject({ code: 0 });
      expect(await queryPostgres(to.url, everything), point).toEqual(await queryPostgres(source.url, everything));
    }
  }, 600_000);

  test("are refused at once if even their names cannot change together", async () => {
    const tables = Object.fromEntries(Array.from({ length: 401 }, (_, n) => [`t${n}`, "select 1 as n"]));
    await expect((await fresh()).writeTables(tables, {})).rejects.toMatchObject({
      hint: expect.stringContaining("max_locks_per_transaction"),
    });
  });
});
