import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { needsOf, needsServers, testDatabases } from "../../../../test/databases.ts";
import { describeWith, findProgram } from "../../../../test/servers/server.ts";
import { withSession } from "../engines/open.ts";
import { tableInput } from "../read/read-table.ts";

const databases = testDatabases();
const { fresh } = databases;

const engines = ["sqlite", "duckdb", "postgres", "mysql"];
const numbering = {
  sqlite: "integer primary key autoincrement",
  postgres: "serial primary key",
  mysql: "integer auto_increment primary key",
};
const shop = (engine) => [
  `create table teams (id ${numbering[engine]}, name varchar(20) not null unique, boss integer ${engine === "sqlite" ? "references members" : ""})`,
  `create table members (id ${numbering[engine]}, team integer not null, email varchar(40), rank_no integer not null default 3, joined timestamp default current_timestamp,
    twice integer generated always as (rank_no * 2) stored, check (rank_no > 0), foreign key (team) references teams (id) on delete cascade)`,
  `create table notes (id ${numbering[engine]}, body text)`,
  "create index by_email on members (email)",
  "create view bosses as select boss from teams",
  "insert into teams (id, name) values (1, 'a'), (50, 'b')",
  "insert into members (id, team, email) values (7, 50, 'ada@example.com')",
  "update teams set boss = 7",
  ...(engine === "sqlite" ? [] : ["alter table teams add foreign key (boss) references members (id)"]),
];

/** A database's tables and keys, as Kirke's own catalog reads them. */
const schemaOf = (db) =>
  databases.task((io) =>
    withSession(db.location, { use: "read" }, io, async (session) => {
      const tables = await session.catalog.describe(
        (await session.catalog.tables()).filter(({ kind }) => kind === "table"),
      );
      return { tables, keys: tables.length > 0 ? await session.catalog.foreignKeys(tables, false) : [] };
    }),
  );

for (const [source, target] of Object.keys(numbering).flatMap((a) => engines.map((b) => [a, b]))) {
  describeWith({ ...needsOf[source], ...needsOf[target] }, `${source} to ${target}`, () => {
    test("carries rows, keys, defaults and counters, and says what it left", async () => {
      const [from, to] = [await fresh(source, shop(source)), await fresh(target)];
      const preview = await from.copyTo(to, {}, { dryRun: true });
      expect(preview.written.map(({ table, inserted }) => [table, inserted])).toEqual([
        ["members", 1],
        ["notes", 0],
        ["teams", 2],
      ]);
      expect(preview.written[0].preview.statements.join("\n")).toMatch(/create table.*index/is);
      const { seen } = await from.copyTo(to);
      expect(seen.notices).toContain("not carried: view bosses");
      expect(seen.notices.some((notice) => /check/.test(notice))).toBe(source !== target);
      expect(await from.diff(to)).toMatchObject({ same: true, tables: { length: 3 } });
      const { tables, keys } = await schemaOf(to);
      expect(tables[0].indexes.map(({ columns }) => columns)).toContainEqual(["email"]);
      expect(keys.map(({ table, onDelete }) => [table.name, onDelete])).toEqual(
        target === "duckdb"
          ? []
          : [
              ["members", "cascade"],
              ["teams", "no action"],
            ],
      );
      await to.execute([
        "insert into teams (name) values ('c')",
        "insert into notes (body) values ('x')",
        "insert into members (team) values (1)",
      ]);
      expect(
        await to.query(
          "select max(id) from teams union all select id from notes union all select rank_no from members where team = 1",
        ),
      ).toEqual([[51], [1], [3]]);
      await expect(to.execute("insert into teams (name) values ('c')")).rejects.toThrow(/unique|duplicate/i);
      await expect(to.execute("insert into teams (name) values (null)")).rejects.toThrow(/null/i);
      await expect(from.copyTo(to)).rejects.toThrow(/already have rows/);
      await from.copyTo(to, { mode: "replace" });
      expect(
        (await from.copyTo(to, { mode: "merge" })).written.map(({ inserted, updated }) => inserted + updated),
      ).toEqual([0, 0, 0]);
      expect((await from.diff(to)).same).toBe(true);
    });
  });
}

for (const engine of engines) {
  describeWith(needsOf[engine], `into ${engine}`, () => {
    const reshape = (sql) => ({
      reshape: async (_, rows) => ({
        table: async () => databases.staging.select(sql.replace("$rows", `(${(await rows.table()).sql})`)),
      }),
    });

    test("leaves tables out and reshapes others, keeping their keys", async () => {
      const [from, to] = [await fresh("sqlite", shop("sqlite")), await fresh(engine)];
      await from.copyTo(to, {
        tables: { notes: false, members() {} },
        hooks: reshape("select id, team, 'x' as email from $rows"),
      });
      expect(await to.read({ table: "members" })).toEqual([{ id: 7, team: 50, email: "x" }]);
      const { tables, keys } = await schemaOf(to);
      expect(tables.map(({ name }) => name)).toEqual(["members", "teams"]);
      expect(keys).toHaveLength(engine === "duckdb" ? 0 : 2);
    });

    test("leaves nothing behind when it fails at the end", async () => {
      const [from, to] = [await fresh("sqlite", shop("sqlite")), await fresh(engine)];
      const broken = engine === "duckdb" ? "select * replace (1 as id) from $rows" : "select * from $rows where id = 1";
      await expect(from.copyTo(to, { tables: { teams() {} }, hooks: reshape(broken) })).rejects.toThrow(/key/i);
      if (["sqlite", "duckdb"].includes(engine)) expect(existsSync(to.url)).toBe(false);
      else
        expect(
          await to.query(
            engine === "mysql" ? "show tables" : "select tablename from pg_tables where schemaname = 'public'",
          ),
        ).toEqual([]);
    });
  });
}

test.each(["duckdb", "sqlite"])("a DuckDB file's schemas, keys and counters reach %s", async (engine) => {
  const from = await fresh(
    "duckdb",
    `create schema s; create sequence ids;
    create table s.t (id integer primary key default nextval('ids'), "a b" text unique, ok boolean default true, n integer default 2, twice as (n * 2));
    create index by_n on s.t (n); insert into s.t ("a b") values ('x'), ('y')`,
  );
  const to = await fresh(engine);
  await from.copyTo(to);
  expect((await from.diff(to)).same).toBe(true);
  expect((await schemaOf(to)).tables[0].indexes.map(({ columns }) => columns[0]).sort()).toEqual(["a b", "id", "n"]);
  const { returned } = await to.write([{ "a b": "z" }], { table: "s.t", mode: "append", returning: true });
  expect(returned).toEqual([{ id: 3, "a b": "z", ok: true, n: 2, twice: engine === "duckdb" ? 4 : null }]);
});

describe("names in tables and include", () => {
  test.each([{ tables: { member: false } }, { include: ["member"] }])("must be the source's: %j", async (options) => {
    const [from, to] = [await fresh("sqlite", shop("sqlite")), await fresh("sqlite")];
    await expect(from.copyTo(to, options)).rejects.toMatchObject({ code: "usage", hint: 'Did you mean "members"?' });
    expect(existsSync(to.url)).toBe(false);
  });

  test("may leave out a parent, whose key is then reported", async () => {
    const [from, to] = [await fresh("sqlite", shop("sqlite")), await fresh("sqlite")];
    const { written, seen } = await from.copyTo(to, { include: ["members"] });
    expect(written).toHaveLength(1);
    expect(seen.notices.join()).toMatch(/foreign key \(team\) to "teams"/);
  });
});

describeWith(needsOf.postgres, "from Postgres", () => {
  const FEATURES = `
    create schema "Sales dept"; create sequence tickets start 100; create type "Sales dept".stage as enum ('new');
    create function odd(int) returns bool immutable language sql as 'select $1 % 2 = 1';
    create table events (id int not null, day date not null, n int default nextval('tickets'), primary key (id, day)) partition by range (day);
    create table events_old partition of events for values from (minvalue) to ('2024-01-01');
    create table events_new partition of events default;
    create table "Sales dept".deals (id int, day date, tags text[], stage "Sales dept".stage default 'new', unique (id) deferrable, foreign key (id, day) references events);
    create index tagged on "Sales dept".deals using gin (tags); create index odds on events (odd(id)); create index late on events (day desc) where id > 1;
    create index old_n on events_old (n); alter table events_new add unique (n), add check (id > 0);
    create table days (day date primary key); insert into days values ('2020-01-01');
    alter table events_old add foreign key (day) references days;
    create table base (n int); create table derived () inherits (base); comment on table base is 'it''s';
    insert into events values (1, '2020-01-01'), (2, '2025-01-01'); insert into "Sales dept".deals values (1, '2020-01-01'); insert into derived values (1)`;

  test("schemas, partitions, sequences and its own indexes reach Postgres", async () => {
    const [from, to] = [await fresh("postgres", FEATURES), await fresh("postgres")];
    const { seen } = await from.copyTo(to);
    expect(await from.diff(to)).toMatchObject({ same: true, tables: { length: 5 } });
    const indexes = "select indexdef from pg_indexes where schemaname !~ '^pg_' and indexdef !~ 'odd' order by 1";
    expect(await to.query(indexes)).toEqual(await from.query(indexes));
    await to.execute("insert into events values (3, '2020-01-01')");
    expect(await to.query("select id, n from events_old order by 1")).toEqual([
      [1, 100],
      [3, 102],
    ]);
    expect(seen.notices.join("\n")).toMatch(/index odds.*inheritance from base.*routine odd/s);
    expect(seen.notices.join()).toMatch(/foreign key events_old_day_fkey on the partition events_old/);
    await expect(to.execute("insert into events values (0, '2030-01-01')")).rejects.toThrow(/check/);
  });

  test("they reach SQLite as plain tables, each row once", async () => {
    const [from, to] = [await fresh("postgres", FEATURES), await fresh("sqlite")];
    const { written, seen } = await from.copyTo(to);
    expect(written.map(({ table, rows }) => [table, rows])).toEqual([
      ["Sales dept.deals", 1],
      ["base", 0],
      ["days", 1],
      ["derived", 1],
      ["events", 2],
    ]);
    expect(seen.notices.join("\n")).toMatch(/index late.*partitioning/s);
  });

  test("a second session reads a table from the first one's snapshot", async () => {
    const db = await fresh("postgres", "create table t as select 1 as n");
    const { count } = await databases.task((io) =>
      withSession(db.location, { use: "read" }, io, async (first) => {
        const snapshot = await first.driver.exportSnapshot();
        await db.execute("insert into t values (2)");
        return withSession(db.location, { use: "read", snapshot }, io, async (second) => {
          const [table] = await second.catalog.describe(await second.catalog.tables());
          return io.staging.stage(await tableInput(second, table, true).table());
        });
      }),
    );
    expect(count).toBe(1);
  });
});

for (const engine of ["postgres", "mysql"]) {
  describeWith(needsOf[engine], `from ${engine}`, () => {
    test("tables whose names differ only in case are both copied", async () => {
      const quote = engine === "mysql" ? "`" : '"';
      const from = await fresh(engine, [
        "create table t as select 1 as a",
        `create table ${quote}T${quote} as select 2 as b`,
      ]);
      const to = await fresh(engine);
      await from.copyTo(to);
      expect([await to.read({ table: "t" }), await to.read({ table: "T" })]).toEqual([[{ a: 1 }], [{ b: 2 }]]);
    });

    test("rows that are written during a copy are not in it", async () => {
      const [from, to] = [await fresh(engine, shop(engine)), await fresh("sqlite")];
      const reshape = async (_, rows) => from.execute("insert into notes (body) values ('late')").then(() => rows);
      await from.copyTo(to, { tables: { members() {} }, hooks: { reshape } });
      expect(await to.read({ table: "notes" })).toEqual([]);
    });
  });
}

for (const [source, target] of [
  ["postgres", "postgres"],
  ["postgres", "mysql"],
  ["mysql", "postgres"],
]) {
  describeWith(needsServers, `large tables from ${source} to ${target}`, () => {
    test("are built side by side, and still appear together or not at all", async () => {
      const from = await fresh(source, [
        `create table a (id ${numbering[source]}, n integer)`,
        `create table b (id ${numbering[source]}, a integer, foreign key (a) references a (id))`,
        "create table _small (n integer not null)",
        "insert into _small values (1)",
      ]);
      for (const [table, column] of [
        ["a", "n"],
        ["b", "a"],
      ]) {
        await from.write(`select range + 1 as id, range + 1 as ${column} from range(70000)`, { table });
        await from.execute(source === "mysql" ? `analyze table ${table}` : `analyze ${table}`);
      }
      const to = await fresh(target, "create table _small (other integer)");
      const names = () =>
        to.query(
          target === "mysql"
            ? "show tables"
            : "select relname::text from pg_class where relnamespace = 2200 order by 1",
        );
      await expect(from.copyTo(to)).rejects.toThrow(/no column "n"/);
      expect(await names()).toEqual([["_small"]]);
      await to.execute("drop table _small");
      const parts = (await from.copyTo(to)).seen.progress.filter(({ done }) => done).map(({ part }) => part);
      expect(parts.at(-1)).toBe("_small");
      expect((await from.diff(to)).same).toBe(true);
      expect((await schemaOf(to)).keys).toHaveLength(1);
      expect(String(await names())).not.toContain("kirke");
      expect(
        (await to.write([{ n: 0 }], { table: "a", mode: "append", returning: ["id"] })).returned[0].id,
      ).toBeGreaterThan(70000);
    });
  });
}

describeWith(needsOf.mysql, "MySQL's index on the start of a column", () => {
  test("covers the whole column elsewhere, if that is short enough", async () => {
    const from = await fresh(
      "mysql",
      "create table meta (name varchar(255), body text, key by_name (name(191)), key by_body (body(10)))",
    );
    const to = await fresh("sqlite");
    const { seen } = await from.copyTo(to);
    expect((await schemaOf(to)).tables[0].indexes).toMatchObject([{ columns: ["name"] }]);
    expect(seen.notices).toEqual([
      expect.stringContaining("not carried: the collation"),
      'not carried: index by_body, of "meta"',
    ]);
  });
});

const data = process.env.KIRKE_TEST_DATA;
const client = findProgram("mariadb");

describeWith({ ...needsServers, "mariadb-client": client, KIRKE_TEST_DATA: data }, "public sample databases", () => {
  test("Sakila goes from MySQL to Postgres and to SQLite", async () => {
    const { port, url } = await databases.server("mysql");
    const input = ["schema", "data"]
      .map((part) => readFileSync(join(data, `sakila-mysql/sakila-mv-${part}.sql`), "utf8"))
      .join("\n");
    execFileSync(client, ["--no-defaults", "-h127.0.0.1", `-P${port}`, "-uroot"], { input });
    const sakila = databases.at(url.replace(/mysql$/, "sakila"));
    for (const engine of ["postgres", "sqlite"]) {
      const to = await fresh(engine);
      await sakila.copyTo(to);
      const { tables, keys } = await schemaOf(to);
      expect(tables.filter(({ indexes }) => indexes.some(({ kind }) => kind === "primary"))).toHaveLength(16);
      expect(keys).toHaveLength(22);
      expect((await sakila.diff(to)).same).toBe(true);
      await to.execute("update payment set amount = amount + 1 where payment_id = 9000");
      expect((await sakila.diff(to)).tables.filter(({ same }) => !same)).toMatchObject([
        { table: "payment", changed: { count: 1, columns: { amount: 1 }, rows: [{ key: { payment_id: 9000 } }] } },
      ]);
    }
  });

  test("Chinook goes round all six directions", async () => {
    const first = databases.at(join(data, "chinook/Chinook_Sqlite.sqlite"));
    let from = first;
    for (const engine of ["postgres", "mysql", "sqlite", "mysql", "postgres", "sqlite"]) {
      const to = await fresh(engine);
      await from.copyTo(to);
      expect((await schemaOf(to)).keys).toHaveLength(11);
      expect(await first.diff(to)).toMatchObject({ same: true, tables: { length: 11 } });
      from = to;
    }
  });
});
