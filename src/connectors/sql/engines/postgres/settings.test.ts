import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { testDatabases } from "../../../../../test/databases.ts";
import {
  connectPostgres,
  needsNewestPostgres,
  needsPostgres,
  newestPostgres,
  queryPostgres,
  startPostgres,
} from "../../../../../test/servers/postgres.ts";
import { describeWith } from "../../../../../test/servers/server.ts";

const databases = testDatabases();

/** A database with these tables, and the same as Kirke finds it once it has these settings. */
async function configured(server, settings, sql = "") {
  const url = await server.freshDatabase();
  const plain = await connectPostgres(url);
  onTestFinished(plain.end);
  await plain.query(sql);
  for (const [name, value] of Object.entries(settings))
    await plain.query(`alter database ${new URL(url).pathname.slice(1)} set ${name} = ${value}`);
  return { ...databases.at(url), plain };
}

describeWith(needsNewestPostgres, "a Postgres with settings of its own", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    server = await startPostgres({ bin: newestPostgres, settings: { wal_writer_delay: "10s" } });
  });
  afterAll(() => server.stop());

  test("does not cancel a copy for a timeout", async () => {
    const names = ["statement", "lock", "transaction", "idle_in_transaction_session"];
    const timeouts = Object.fromEntries(names.map((name) => [`${name}_timeout`, 500]));
    const from = await configured(server, timeouts, "create table t as select 1 as n");
    const to = await configured(server, timeouts, "create table t (n int)");
    await to.plain.query("begin; lock t");
    const waiting = "select from pg_locks where not granted";
    const release = async () => {
      while ((await to.plain.query(waiting)).length === 0) await sleep(20);
      await to.plain.query("select pg_sleep(0.8); commit");
    };
    await Promise.all([from.copyTo(to), release()]);
    expect(await to.query("select n from t, pg_sleep(0.8)")).toEqual([[1]]);
  });

  test("gives and takes the same values", async () => {
    const TABLE = `create table t (id serial primary key, at timestamptz, span tstzrange, day date, took interval, f float8, b bytea,
      x xml, list text[], s text default 'a\\b' check (s <> '\\')); create index by_day on t (day desc);`;
    const ROW = String.raw`insert into t values (1, '1883-01-02 03:04:05Z', '[2024-01-02 00:00Z,)', '2024-01-02', '-1 day +02:00', 0.1::float8 + 0.2,
      '\x00ff5c', 'a<b/>', array[null, 'NULL'], 'ok 😀\')`;
    const unfriendly = {
      client_encoding: "latin1",
      datestyle: "'sql, dmy'",
      intervalstyle: "sql_standard",
      timezone: "'Asia/Kathmandu'",
      extra_float_digits: -5,
      bytea_output: "escape",
      xmloption: "document",
      array_nulls: "off",
      standard_conforming_strings: "off",
      quote_all_identifiers: "on",
      exit_on_error: "on",
      search_path: "''",
    };
    const [usual, odd] = [await configured(server, {}, TABLE + ROW), await configured(server, unfriendly, TABLE + ROW)];
    const rows = await usual.read({});
    expect(await odd.read({})).toEqual(rows);
    expect((await odd.query("select at, f from t"))[0]).toEqual([rows[0].at, rows[0].f]);
    const [copy, file] = [await configured(server, unfriendly), await databases.fresh("sqlite")];
    await odd.copyTo(copy);
    await odd.copyTo(file);
    await file.copyTo(odd, { mode: "replace" });
    const all = `select t::text, (select string_agg(indexdef, ';' order by indexname) from pg_indexes where tablename = 't'),
      (select string_agg(column_default, ';') from information_schema.columns where column_name = 's') from t`;
    for (const db of [copy, odd]) expect(await db.plain.query(all)).toEqual(await usual.plain.query(all));
  });

  test("copies partitions and sequences of a second schema on the search path", async () => {
    const from = await configured(
      server,
      { search_path: "pg_catalog, public, other" },
      `create schema other; create sequence other.s; create table other.p (n text default nextval('other.s')) partition by list (n);
       create table other.rest partition of other.p default; insert into other.p default values`,
    );
    const to = await configured(server, {});
    await from.copyTo(to);
    expect(await to.plain.query("insert into other.p default values; table other.rest")).toEqual([["1"], ["2"]]);
  });

  test("does not cut the rows that a GIN index finds", async () => {
    const db = await configured(
      server,
      { gin_fuzzy_search_limit: 10, enable_seqscan: "off" },
      "create table t as select array[1] as tags from generate_series(1, 5000); create index on t using gin (tags)",
    );
    expect(await db.query("select count(*)::int from t where tags @> '{1}'")).toEqual([[5000]]);
  });

  test("keeps through a crash what it was told had committed", async () => {
    const db = await configured(server, { synchronous_commit: "off" }, "create table t (n int)");
    for (const write of [() => db.write([{ n: 1 }], { table: "t" }), () => db.execute("insert into t values (2)")]) {
      await write();
      await server.restart();
    }
    expect(await queryPostgres(db.url, "table t")).toEqual([["1"], ["2"]]);
  });
});

const locales = existsSync("/usr/share/i18n/locales/de_DE");

describeWith({ ...needsPostgres, locales }, "money under another lc_monetary", () => {
  test("keeps its amount, or is refused", async () => {
    const folder = join(databases.folder, "locales");
    mkdirSync(folder);
    for (const name of ["de_DE", "ar_BH"])
      execFileSync("localedef", ["-i", name, "-f", name === "de_DE" ? "ISO-8859-1" : "ISO-8859-6", join(folder, name)]);
    execFileSync("chmod", ["-R", "a+rX", databases.folder]);
    vi.stubEnv("LOCPATH", folder);
    const server = await startPostgres().finally(vi.unstubAllEnvs);
    onTestFinished(server.stop);
    const TABLE = "create domain price as money; create table t (m money, p price, list money[])";
    const [dollars, euros, dinars] = [
      await configured(server, {}, `${TABLE}; insert into t values (1234.56, -0.5, '{1.25}')`),
      await configured(server, { lc_monetary: "'de_DE'" }),
      await configured(server, { lc_monetary: "'ar_BH'" }, TABLE),
    ];
    await dollars.copyTo(euros);
    await euros.copyTo(dinars);
    const amounts = "select m::numeric::float8, p::numeric::float8, list[1]::numeric::float8 from t";
    for (const db of [euros, dinars]) expect(await db.query(amounts)).toEqual([[1234.56, -0.5, 1.25]]);
    expect(await euros.read({ query: "table t" })).toEqual(await dollars.read({}));
    await dinars.execute("update t set m = 0.125");
    await expect(dinars.copyTo(dollars, { mode: "replace" })).rejects.toThrow(/money cannot hold "0.125"/);
  });
});
