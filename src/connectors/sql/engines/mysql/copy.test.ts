import { setTimeout as sleep } from "node:timers/promises";
import mysql from "mysql2/promise";
import { expect, test } from "vitest";
import { testMysqls } from "../../../../../test/mysql.ts";
import { describeWith } from "../../../../../test/servers/server.ts";

const { databases, tools, needs, onEach } = testMysqls();

const notices = ({ seen }) => seen.notices.join("\n");

/** A table's definition byte for byte, with its indexes in any order. */
async function definitionOf({ root }, db, table) {
  const [[, sql]] = await root(db, `set character_set_results = binary; show create table ${table}`);
  const lines = sql
    .replace(/ \S+ TABLESPACE \S+ \S+| ROW_FORMAT=DYNAMIC| CHARACTER SET \w+| COLLATE utf8mb4_\w+_ci/g, "")
    .split("\n");
  return lines.map((line) => line.replace(/,$/, "")).sort();
}

/** Copies `source`, and calls `during` once the first table is read and before any other is. */
function copyWith(source, target, during) {
  const reshape = async (_, rows) => {
    await rows.table();
    await during();
    return rows;
  };
  return source.copyTo(target, { tables: { a: () => {} }, hooks: { reshape } });
}

const FAMILY = `create table parents (id int primary key, secret text, name text);
  create table children (id int primary key, parent int,
    constraint of_parent foreign key (parent) references parents (id) on delete cascade on update set null);
  create trigger stamp before insert on children for each row set new.id = new.id;
  insert into parents values (1, 's', 'n'); insert into children values (1, 1)`;

onEach((server) => {
  const { name, fresh, root, user, setGlobal } = server;
  const mariadb = name === "MariaDB";
  const tables = (engine) => `create table a (id int); insert into a values (1);
    create table b (id int) engine = ${engine}; insert into b values (1), (2); create table spare like b`;

  async function untilWaiting(db) {
    const waiting = "select 1 from information_schema.processlist where state like 'Waiting for table%'";
    while ((await root(db, waiting)).length === 0) await sleep(10);
  }

  test.for([
    ["InnoDB", "truncate b"],
    ["InnoDB", "alter table b modify id bigint"],
    ["InnoDB", "rename table b to old, spare to b"],
    ["MyISAM", "update b set id = 9"],
    ["MyISAM", "insert into b values (3)"],
  ])("copies a table of %s as it was at the start, while `%s` waits", async ([engine, change]) => {
    const [db, target] = [await fresh(tables(engine)), await databases.fresh("sqlite")];
    let changing;
    await copyWith(await user(db, engine === "MyISAM" ? "select, lock tables on *" : "select on *"), target, () => {
      changing = root(db, change);
      return untilWaiting(db);
    });
    await changing;
    expect(await target.query("select id from b")).toEqual([[1], [2]]);
  });

  test("takes its snapshot after a swap that it had to wait for, and lets writers go on", async () => {
    const [db, target] = [
      await fresh(`${tables("InnoDB")}; insert into spare values (7)`),
      await databases.fresh("sqlite"),
    ];
    const holder = await mysql.createConnection(db.url);
    await holder.query("begin");
    await holder.query("select * from spare");
    const swapping = root(db, "rename table b to old, spare to b");
    await untilWaiting(db);
    const copying = copyWith(db, target, () => root(db, "delete from b"));
    const waiting = "select 1 from information_schema.processlist where state like 'Waiting for table%'";
    while ((await root(db, waiting)).length < 2) await sleep(10);
    await holder.end();
    await Promise.all([swapping, copying]);
    expect(await target.query("select id from b union all select id from old")).toEqual([[7], [1], [2]]);
  });

  test("proves that a MyISAM table did not change, for a user who may not lock it", async () => {
    const db = await fresh(tables("MyISAM"));
    const reader = await user(db, "select on *");
    const changed = copyWith(reader, await databases.fresh("sqlite"), () => root(db, "update b set id = id + 1"));
    await expect(changed).rejects.toThrow(/"b" changed during the copy/);
    const target = await fresh();
    expect(notices(await reader.copyTo(target))).toMatch(/not carried: the table option ENGINE=MyISAM, of "b"/);
    expect(await target.query("select id from b")).toEqual([[2], [3]]);
  });

  test("carries a foreign key's actions for a user who may only read, and names what is hidden from that user", async () => {
    const [db, target] = [await fresh(FAMILY), await fresh()];
    const told = notices(await (await user(db, "select on *")).copyTo(target));
    expect(await definitionOf(server, target, "children")).toEqual(await definitionOf(server, db, "children"));
    expect(told).toMatch(/any triggers \(only a user with the TRIGGER privilege can see them\), of .*"children"/);
    expect(told).toMatch(/any routines or events that this user has no privilege to see/);
    const trusted = await user(db, "select, trigger, event, execute on *");
    expect(notices(await trusted.copyTo(await fresh()))).toBe('not carried: trigger stamp, of "children"');
  });

  test("refuses a table of which the user may read only some columns", async () => {
    const db = await fresh(FAMILY);
    const reader = await user(db, "select (id, name) on parents", "select (id, parent) on children");
    const message = /"parents".*may read only some of its columns \("id", "name"\)/;
    await expect(reader.copyTo(await fresh())).rejects.toThrow(message);
    await expect(reader.read({ table: "parents" })).rejects.toThrow(message);
    expect(await reader.query("select name from parents")).toEqual([["n"]]);
    const told = notices(await reader.copyTo(await fresh(), { include: ["children"] }));
    expect(told).toMatch(/any checks.*of "children"[\s\S]*any tables or routines/);
  });

  test("gives a new table and an existing one the source's next id", async () => {
    const create = "create table t (id int primary key auto_increment)";
    const source = await fresh(`${create}; insert into t values (1), (4999); delete from t where id > 1`);
    for (const target of [await fresh(), await fresh(create)]) {
      await source.copyTo(target);
      expect(await root(target, "insert into t values (); select max(id) from t")).toEqual([["5000"]]);
    }
    const writer = await user(await fresh(create), "select, insert, trigger on *");
    expect(notices(await source.copyTo(writer))).toMatch(/not carried: the next id 5000 of "t" \(ALTER command denied/);
  });

  test("keeps all of a table's definition", async () => {
    const own = {
      MariaDB: `inv int invisible, tx text default '😀''\\\\', j json, unique key whole (body),
        key hidden (id, d) ignored, fulltext key words (body), constraint fine check (d <> 'é😀')`,
      "MySQL 5.7": "fulltext key words (body) with parser ngram",
      "MySQL 9": `inv int invisible, tx text default ('é😀''\\\\'), place point not null srid 4326, spatial key (place),
        key hidden (id, d) invisible, key sums ((id + 1)), fulltext key words (body) with parser ngram,
        constraint fine check (d <> 'é😀'), constraint lax check (id < 0) not enforced`,
    };
    const [db, target] = [
      await fresh(`create table t (id int primary key comment 'it''s, (', body text, d varchar(9) not null default '😀',
        latin varchar(9) charset latin1 default 'é\\\\', raw varbinary(4) default x'ff0027', bits bit(3) default b'101',
        g varchar(30) as (concat(d, 'é\\\\')) stored, \`a, \`\`b\` double default -1.5e20,
        at timestamp(3) null default current_timestamp(3) on update current_timestamp(3),
        key same (d) comment 'why', ${own[name]}) comment 'notes';
        create table u (id int, key same (id));
        insert into t (id, body ${name === "MySQL 9" ? ", place) values (1, 'x', st_srid(point(1, 2), 4326))" : ") values (1, 'x')"}`),
      await fresh(),
    ];
    expect(notices(await db.copyTo(target))).toBe("");
    for (const table of ["t", "u"])
      expect(await definitionOf(server, target, table)).toEqual(await definitionOf(server, db, table));
    expect((await db.diff(target)).same).toBe(true);
    expect(await root(target, "select default(d) from t")).toEqual([["😀"]]);
  });

  test("keeps the emoji that the catalog prints as question marks", async () => {
    const columns =
      "e enum('😀', 'why?', 'b😁') not null default 'b😁', s set('x', '😀'), d char(2) not null default '?😀'";
    const db = await fresh(`create table empty_one (${columns}); create table used (${columns});
      insert into used (e, s) values (1, 3), (2, 0), (3, 2)`);
    const target = await fresh();
    await db.copyTo(target);
    await target.write([{ e: "😀", s: "😀" }], { table: "empty_one" });
    expect(await root(target, "insert into empty_one () values (); select * from empty_one")).toEqual([
      ["😀", "😀", "?😀"],
      ["b😁", null, "?😀"],
    ]);
    const other = await fresh();
    const told = notices(await (await user(db, "select on *")).copyTo(other));
    expect((await db.diff(other)).same).toBe(true);
    expect(told).toMatch(/any emoji in the unused labels of "e".*, of "empty_one"$/m);
  });

  test.for([0, 1])("keeps the values that only a lax server takes, with local_infile=%i", async (local) => {
    const db =
      await fresh(`set sql_mode = ''; create table t (id int, e enum('a', 'b'), d date, bits bit(9), raw blob, j json);
      insert into t values (1, 'nope', '0000-00-00', 257, '', '[1.5]'), (2, 'b', '2020-00-15', null, x'00ff', null)`);
    await setGlobal({ local_infile: local });
    const target = await fresh();
    await db.copyTo(target);
    const all = "select id, e + 0, d, bits + 0, hex(raw), j from t";
    expect(await root(target, all)).toEqual(await root(db, all));
    await target.write(db.source({ query: "select id + 2 as id, 'a' as e from t" }), { table: "t", mode: "append" });
    await expect(target.write([{ e: "" }], { table: "t", mode: "append" })).rejects.toThrow(/cannot hold ""/);
  });

  test("lets no TIMESTAMP turn into the current time", async () => {
    const db = await fresh(`set explicit_defaults_for_timestamp = 1;
      create table t (id int primary key, n int, made timestamp not null, seen timestamp null);
      insert into t values (1, 0, '2020-01-01', null)`);
    const target = await user(await fresh(), "all on *");
    await db.copyTo(target);
    for (const side of [db, target]) await side.execute("update t set n = 1");
    expect((await db.diff(target)).same).toBe(true);
    const stricter = await fresh(
      "create table t (id int, n int, made timestamp null, seen timestamp not null default now())",
    );
    await expect(db.copyTo(stricter)).rejects.toThrow(/column "seen": NULL is not allowed/);
  });

  test("keeps a JSON number that MySQL may round", async () => {
    const [db, target] = [await fresh("create table t (j json)"), await fresh()];
    await db.execute("insert into t values (json_object('\\\\\"', 0.9299718e0 * 1.000000123e0))");
    await db.copyTo(target);
    const text = "select cast(j as char) from t";
    expect(await root(target, text)).toEqual(await root(db, text));
  });

  test("keeps more of an enum's blanks than the server lists warnings", async () => {
    const doubling = "insert into t select * from t;".repeat(17);
    const db = await fresh(`set sql_mode = ''; create table t (e enum('a')); insert into t values (''); ${doubling}`);
    await setGlobal({ local_infile: Number(mariadb) });
    const target = await fresh();
    await db.copyTo(target);
    expect(await root(target, "select count(*) from t where e = 0")).toEqual([[String(2 ** 17)]]);
  });
});

describeWith(needs("MariaDB", "MySQL 5.7", "MySQL 9"), "between kinds of server", () => {
  const [maria, oldest, newest] = ["MariaDB", "MySQL 5.7", "MySQL 9"].map(tools);

  test("MySQL's own features are listed where the target lacks them", async () => {
    const db =
      await newest.fresh(`create table t (id int primary key, inv int invisible, p point srid 4326, body text default ('x'),
      u binary(16) default (uuid_to_bin(uuid())), g int as (regexp_like(body, 'x')), fulltext key words (body) with parser ngram,
      key k (inv) invisible, key sums ((id + 1)), constraint plain check (id > 0), constraint lax check (id < 0) not enforced);
      insert into t (id, inv) values (1, 2)`);
    const always = ['SRID 4326 on "p"', 'the default of "u"', 'the formula of "g"', "index sums", "check lax"];
    for (const [server, lost, kept] of [
      [maria, ["fulltext index words", "the options of index k"], ["INVISIBLE on", "check plain", '"body"']],
      [oldest, ['INVISIBLE on "inv"', "check plain", 'the default of "body"'], ["index words"]],
    ]) {
      const target = await server.fresh();
      const told = notices(await db.copyTo(target));
      for (const what of [...always, ...lost, "the collation utf8mb4_0900_ai_ci"]) expect(told).toContain(what);
      for (const what of kept) expect(told).not.toContain(what);
      expect((await db.diff(target)).same).toBe(true);
    }
  });

  test("MariaDB's sequences go on from their next value, and its history is listed", async () => {
    const db = await maria.fresh(`create sequence s start with 100 increment by 10 nocache;
      create table t (id int primary key default nextval(s), n int check (n > 0), check (n < 9)) with system versioning;
      create table u (n int, check (n < 9)); insert into t (n) values (1), (2); do nextval(s)`);
    const [same, other] = [await maria.fresh(), await newest.fresh()];
    const next = (server, target) => server.root(target, "insert into t (n) values (3); select max(id) from t");
    expect(notices(await db.copyTo(same))).toBe('not carried: system versioning and past rows, of "t"');
    expect(await next(maria, same)).toEqual([["130"]]);
    expect(notices(await db.copyTo(other))).toMatch(/sequence s[\s\S]*the increment 10 of "id"/);
    expect(await next(newest, other)).toEqual([["130"]]);
    await expect(newest.root(other, "insert into u values (9)")).rejects.toThrow(/Check constraint/);
    await expect(maria.root(same, "insert into t (n) values (0)")).rejects.toThrow(/CONSTRAINT `n` failed/);
    await maria.root(db, "do setval(s, 500)");
    await db.copyTo(same, { mode: "replace" });
    expect(await next(maria, same)).toEqual([["510"]]);
    await db.copyTo(other, { mode: "replace" });
    expect(await next(newest, other)).toEqual([["510"]]);
  });
});
