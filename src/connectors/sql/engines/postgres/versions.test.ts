import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { needsOf, testDatabases } from "../../../../../test/databases.ts";
import { queryPostgres, startPostgres } from "../../../../../test/servers/postgres.ts";
import { describeWith } from "../../../../../test/servers/server.ts";

const databases = testDatabases();
const { fresh } = databases;
const [OLDEST, NEWEST] = ["postgres, oldest", "postgres, newest"];

describeWith({ ...needsOf[OLDEST], ...needsOf[NEWEST] }, "the oldest and the newest Postgres", () => {
  const NEW_FEATURES = `
    create table p (id int primary key, k int, unique nulls not distinct (k), unique (id, k)); insert into p values (1, 1);
    create table t (id int generated always as identity (increment 2), n int, twice int generated always as (n * 2) virtual, loose int, late int, needed int, k int,
      foreign key (loose) references p not enforced, constraint small check (n < 0) not enforced, foreign key (n, k) references p (id, k) on delete set null (k));
    insert into t (n, loose, late) values (4, 9, 9);
    alter table t add foreign key (late) references p not valid, add constraint odd check (late < 0) not valid, add constraint given not null needed not valid;
    create sequence tickets as integer start 5;
    create table parts (id int primary key) partition by hash (id); create table part partition of parts for values with (modulus 1, remainder 0);
    insert into parts values (1)`;
  const DEFINITIONS = `select conname::text, pg_get_constraintdef(oid) from pg_constraint where connamespace = 2200
    union all select attname, attgenerated::text from pg_attribute where attrelid = 't'::regclass order by 1, 2`;

  test("virtual columns, and constraints that need not hold, are carried", async () => {
    const [from, to] = [await fresh(NEWEST, NEW_FEATURES), await fresh(NEWEST)];
    expect((await from.copyTo(to)).seen.notices).toEqual([]);
    await from.copyTo(to, { mode: "replace", include: ["p", "parts"] });
    expect(await to.query(DEFINITIONS)).toEqual(await from.query(DEFINITIONS));
    expect((await from.diff(to)).same).toBe(true);
  });

  test.each([OLDEST, "sqlite"])("what %s lacks is listed, and the rows arrive", async (engine) => {
    const [from, to] = [await fresh(NEWEST, NEW_FEATURES), await fresh(engine)];
    const notices = (await from.copyTo(to)).seen.notices.join("\n");
    for (const lost of [
      /formula of "twice"/,
      /\(loose\).*NOT ENFORCED/,
      /check small/,
      /check given/,
      /partitioning/,
      /set null \(k\)/,
    ])
      expect(notices).toMatch(lost);
    expect((await from.diff(to)).same).toBe(true);
    if (engine !== OLDEST) return;
    expect(notices).toMatch(/needs Postgres 15, and the target runs 9.5/);
    expect(await queryPostgres(to.url, "select nextval('t_id_seq'), nextval('tickets')")).toEqual([["3", "5"]]);
  });

  test("a database moves from the oldest to the newest", async () => {
    const from = await fresh(
      OLDEST,
      `create type mood as enum ('ok'); create domain code as text default 'x' check (value <> ''); create sequence s increment 3;
       create table a (id serial primary key, m mood, c code, f float8, j jsonb); alter sequence a_id_seq increment 10;
       create table b (id bigint default nextval('s'::text), a int references a on delete cascade); create index on b (a) where a > 0;
       create table heir () inherits (b); insert into a (m, f, j) values ('ok', 0.1, '[1]'); insert into heir (a) values (11)`,
    );
    const to = await fresh(NEWEST);
    await (await databases.readOnly(OLDEST, from)).copyTo(to);
    expect((await from.diff(to)).same).toBe(true);
    for (const next of ["insert into a default values returning id, c", "insert into b default values returning id"])
      expect(await queryPostgres(to.url, next)).toEqual(await queryPostgres(from.url, next));
  });
});

describeWith(needsOf.postgres, "a standby", () => {
  test("is copied without its unlogged tables, which are listed", async () => {
    let data = "";
    const server = await startPostgres({ prepare: (folder) => (data = folder) });
    onTestFinished(server.stop);
    const from = databases.at(await server.freshDatabase());
    await from.execute(`create table kept (id serial); create unlogged table cache (id serial); create unlogged sequence hits;
      insert into kept default values; insert into cache default values`);
    await queryPostgres(from.url, "checkpoint");
    writeFileSync(join(data, "standby.signal"), "");
    await server.restart();
    const to = await fresh("sqlite");
    const { written, seen } = await from.copyTo(to);
    expect(written).toMatchObject([{ table: "kept", rows: 1 }]);
    expect(seen.notices.join()).toMatch(/not carried: unlogged table cache/);
    await expect(from.read({ table: "cache" })).rejects.toThrow(/unlogged/);
  });
});
