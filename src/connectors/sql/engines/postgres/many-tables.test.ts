import { afterAll, beforeAll, expect, test } from "vitest";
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

  test("are refused at once if even their names cannot change together", async () => {
    const tables = Object.fromEntries(Array.from({ length: 401 }, (_, n) => [`t${n}`, "select 1 as n"]));
    await expect((await fresh()).writeTables(tables, {})).rejects.toMatchObject({
      hint: expect.stringContaining("max_locks_per_transaction"),
    });
  });
});
