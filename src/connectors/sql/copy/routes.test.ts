import { expect, onTestFinished, test } from "vitest";
import { needsOf, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";
import { allRows } from "../../../staging/read-rows.ts";
import { metadataOf } from "../../../staging/table.ts";
import { sqlConnector } from "../connector.ts";
import { withSession } from "../engines/open.ts";

const { fresh, task, staging } = testDatabases();
const engines = ["sqlite", "duckdb", "postgres", "mysql"];

const related = [
  "create table users (id integer primary key, email varchar(40) not null unique, plan varchar(9) default 'free')",
  "create table orders (id integer primary key, user_id integer not null, foreign key (user_id) references users (id))",
  "insert into users values (1, 'a', 'paid'), (2, 'b', null)",
  "insert into orders values (1, 2)",
];

/** For each engine, a table of values that its own bulk path and staging might spell in different ways. */
const awkward = {
  sqlite: [
    `create table t (id integer primary key autoincrement, mixed, number numeric, price decimal(5,2), at datetime,
       flag boolean, word text collate nocase check (word <> ''), bytes blob, doc json, float real, day date,
       numbers, anything, label text)`,
    `insert into t values (1, 5, 1.5, 1.005, '2024-01-01T10:00:00', 1, 'a', x'00', '{"a": 1.50}', 1, '2024-01-01', 1.0, x'00ff', x'61'),
       (2, '5', 2, 3, '2024-01-01 10:00:00.120', 0, '007', x'01', '"x"', 0.1, '2024-01-01 00:00:00', 9007199254740993, 'é', 'b'),
       (7, 1.5, 0.25, 1.5, '2024-01-02', null, 'B', null, '12', 1e300, null, 0.5, 2.0, null),
       (8, 5.0, null, null, null, null, null, null, null, null, null, null, 3, 'c')`,
  ],
  duckdb: [
    "create table t (id integer primary key, price decimal(5,2) default 1, doc json, list integer[], kind enum('a', 'b'))",
    `insert into t values (1, 1.5, '{"a": 1.50}', [1, null], 'b')`,
  ],
  postgres: [
    `create table t (id serial primary key, number numeric check (number <> 0), code char(4), doc json, took interval,
       list numeric[], at timestamptz(3), day date, float real, twice integer generated always as (id * 2) stored)`,
    `insert into t (number, code, doc, took, list, at, day, float) values
       (1.5, 'a', '{"b": 1.50,  "a": 1}', '1 mon 25 hours', '{1.0,2.25}', '2024-01-01 10:00:00.12+02', '0044-03-15', '-0'),
       (1.250, 'abcd', 'null', '-1 day', '{}', null, '2024-01-01', 0.1)`,
  ],
  mysql: [
    `create table t (id integer auto_increment primary key, flag tinyint(1), small tinyint(1), bits bit(5), took time,
       kind enum('a', 'b'), doc json, at datetime(3), year year, big bigint unsigned, price decimal(40,2), f float)`,
    `insert into t values (1, 1, 2, 5, '30:00:00', 'b', '{"a": 1.50}', '2024-01-01 10:00:00.12', 2024, 18446744073709551615, 1.5, 0.1),
       (5, 0, 1, 0, '01:00:00', null, 'null', null, null, 1, 2, 1e30)`,
  ],
};

/** A read's rows as a checkpoint or a worker would give them. */
const staged = (db, options) => async (io) => {
  const table = await io.staging.stage(
    await (await db.source(options)({ ...io, sourceText: { spellings: true } })).table(),
  );
  return { table: async () => ({ ...JSON.parse(JSON.stringify(metadataOf(table))), sql: table.sql }) };
};

const printed = { sqlite: "quote(?)", duckdb: "?::varchar", postgres: "?::text", mysql: "hex(?)" };

/** Every table's definition and keys, and its values as the database itself prints them. */
const contentsOf = (db) =>
  task((io) =>
    withSession(db.location, { use: "read" }, io, async ({ catalog, dialect, driver, engine }) => {
      const names = await catalog.tables();
      const tables = [];
      for (const { estimate, ...table } of await catalog.describe(names)) {
        const list = table.columns.map(({ name }) => printed[engine].replace("?", dialect.quote(name)));
        tables.push({ ...table, rows: await driver.texts(`select ${list} from ${table.sql} order by 1`) });
      }
      const keys = await catalog.foreignKeys(names, false);
      return { tables, keys: keys.map(({ table, parent }) => `${table.name} to ${parent.name}`) };
    }),
  ).then(({ tables, keys }) => ({ tables, keys }));

for (const engine of engines) {
  describeWith(needsOf[engine], `reads of ${engine}`, () => {
    for (const other of engines) {
      describeWith(needsOf[other], `written to ${other}`, () => {
        test("give the same table whether they are staged or not", async () => {
          const from = await fresh(engine, [...related, ...awkward[engine]]);
          const [direct, indirect] = [await fresh(other), await fresh(other)];
          for (const table of ["users", "orders", "t"]) {
            await direct.write(from.source({ table }), {});
            await indirect.write(staged(from, { table }), {});
          }
          const contents = await contentsOf(indirect);
          expect(contents).toEqual(await contentsOf(direct));
          expect(contents.tables.find(({ name }) => name === "users").indexes).toHaveLength(2);
        });
      });
    }

    test("keep the foreign key between them, under new names too", async () => {
      const [from, to] = [await fresh(engine, related), await fresh(engine === "duckdb" ? "sqlite" : engine)];
      await to.writeTables({ sales: staged(from, { table: "orders" }), people: from.source({ table: "users" }) }, {});
      expect((await contentsOf(to)).keys).toEqual(["sales to people"]);
    });

    test("see one snapshot under a live writer, each with its own progress", async () => {
      const db = await fresh(engine, related);
      let writing = true;
      const writer = (async () => {
        for (let id = 3; writing; id++)
          await db.execute([
            `insert into users (id, email) values (${id}, '${id}')`,
            `insert into orders values (${id}, ${id})`,
          ]);
      })();
      const requests = [{ query: "select id from users" }, { table: "orders" }, { table: "users" }];
      onTestFinished(() => {
        writing = false;
        return writer;
      });
      for (let round = 0; round < 12; round++) {
        const { counts, told } = await task(async (io) => {
          const told = [];
          const reads = requests.map((options, at) => ({
            options,
            io: { ...io, progress: ({ rows }) => (told[at] = rows) },
          }));
          const counts = [];
          for (const table of await sqlConnector.readTogether(db.location, reads))
            counts.push((await allRows(staging, await staging.stage(table))).length);
          return { counts, told };
        });
        expect(counts).toEqual([counts[0], counts[0] - 1, counts[0]]);
        expect(told).toEqual(counts);
      }
    });
  });
}

test("a write of one table lists the foreign keys that it leaves", async () => {
  const from = await fresh("sqlite", related);
  for (const rows of [from.source({ table: "orders" }), staged(from, { table: "orders" })]) {
    const { seen } = await (await fresh("sqlite")).write(rows, {});
    expect(seen.notices).toEqual([expect.stringMatching(/^not carried: the foreign key \(user_id\) to "users"/)]);
  }
});

test("a foreign key does not join tables from two databases", async () => {
  const [one, two, to] = [await fresh("sqlite", related), await fresh("sqlite", related), await fresh("sqlite")];
  const { seen } = await to.writeTables(
    { users: staged(one, { table: "users" }), orders: staged(two, { table: "orders" }) },
    {},
  );
  expect((await contentsOf(to)).keys).toEqual([]);
  expect(seen.notices.join()).toMatch(/not carried: the foreign key \(user_id\) to "users"/);
});

test("the rows of a cursor's read can be appended again when they change", async () => {
  const [from, to] = [await fresh("sqlite", related), await fresh("sqlite")];
  for (const _ of [1, 2])
    await to.write(staged(from, { table: "users", cursor: "id" }), { table: "log", mode: "append" });
  expect(await to.query("select count(*) from log")).toEqual([[4]]);
});

test("an error of one read in a group passes through that read", async () => {
  const db = await fresh("sqlite", related);
  for (const wrong of [{ table: "userz" }, { query: "select nothing from users" }]) {
    const read = (io) =>
      sqlConnector.readTogether(
        db.location,
        [{ table: "users" }, wrong].map((options, at) => ({ options, io, fail: () => new Error(`read ${at}`) })),
      );
    await expect(task(read)).rejects.toThrow("read 1");
  }
});

describeWith(needsOf.postgres, "a Postgres query that is read with tables", () => {
  test("keeps the database's time zone", async () => {
    const db = await fresh("postgres", related);
    await db.execute(`alter database ${new URL(db.url).pathname.slice(1)} set timezone to 'Asia/Tokyo'`);
    const requests = [{ table: "users" }, { query: "select current_setting('timezone') as zone" }];
    const [, zone] = await task((io) =>
      sqlConnector.readTogether(
        db.location,
        requests.map((options) => ({ options, io })),
      ),
    );
    expect(await allRows(staging, await staging.stage(zone))).toEqual([{ zone: "Asia/Tokyo" }]);
  });

  test("is refused if its table was truncated and filled since the snapshot", async () => {
    const db = await fresh("postgres", related);
    const read = (io) =>
      withSession(db.location, { use: "read" }, io, async ({ catalog, bulk }) => {
        await catalog.holdTables(() => ({ tables: [] }));
        await db.execute(["truncate orders", "insert into orders values (2, 1)"]);
        return bulk.read({ query: "select * from orders", params: [], io });
      });
    await expect(task(read)).rejects.toThrow("rewritten or renamed after the read began");
  });
});
