import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { testMysqls } from "../../../../../test/mysql.ts";

const { databases, onEach } = testMysqls();

const PEOPLE = `create table people (id int primary key auto_increment, name text, code char(5), at timestamp null) charset utf8mb4;
  set time_zone = '+00:00';
  insert into people values (1, 'ok 😀', 'a', '2024-01-01 10:00:00'), (2, '', 'b\\\\"', null), (3, null, '', null)`;
const people = [
  { id: 1, name: "ok 😀", code: "a", at: "2024-01-01T10:00:00Z" },
  { id: 2, name: "", code: 'b\\"', at: null },
  { id: 3, name: null, code: "", at: null },
];
const wide = (count, value) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`c${at}`, value(at)]));

onEach(({ name, fresh, root, user, setGlobal }) => {
  const mariadb = name === "MariaDB";

  test.for([
    ["a three-byte character set", { init_connect: "SET NAMES utf8" }],
    ["Latin-1 and another database", { init_connect: "SET NAMES latin1; USE information_schema", local_infile: 1 }],
    ["limits on rows", { init_connect: "SET sql_select_limit = 1, max_join_size = 1, sql_safe_updates = 1" }],
    [
      "another dialect",
      {
        sql_mode: `ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH${mariadb ? ",ORACLE,EMPTY_STRING_IS_NULL" : ""}`,
        sql_quote_show_create: 0,
        lc_messages: "de_DE",
        local_infile: 0,
      },
    ],
    [
      "other habits",
      {
        time_zone: "+05:45",
        sql_auto_is_null: 1,
        completion_type: "RELEASE",
        auto_increment_increment: 7,
        default_storage_engine: "MyISAM",
        default_tmp_storage_engine: "MEMORY",
        innodb_default_row_format: "compact",
        max_sort_length: 64,
      },
    ],
  ])("reads, writes and compares the same on a server with %s", async ([, settings]) => {
    const [source, target] = [await user(await fresh(PEOPLE), "select on *"), await user(await fresh(), "all on *")];
    await setGlobal(settings);
    expect(await source.read({ table: "people" })).toEqual(people);
    expect(await source.read({ query: "select * from people where name <> ? or id > 1", params: ["ok ?"] })).toEqual(
      people,
    );
    await source.copyTo(target);
    expect(await target.read({ table: "people" })).toEqual(people);
    await target.execute("update people set name = ?, at = ? where code = 'a'", { params: ["ok 😁", new Date(5000)] });
    expect((await target.read({ table: "people" }))[0]).toMatchObject({ name: "ok 😁", at: "1970-01-01T00:00:05Z" });
    expect((await source.diff(target)).same).toBe(false);
    await target.write([...people, people[2]], { table: "people", mode: "merge" });
    expect((await source.diff(target)).same).toBe(true);
    const keys = ["a", "b", "b"].map((end) => ({ k: `${"é😀".repeat(100)}${end}` }));
    await target.write(keys, { table: "ké", mode: "merge", key: "k" });
    await target.write([{ k: "" }], { table: "ké", mode: "append" });
    expect(await target.query("select k from `ké` order by k")).toEqual([[""], [keys[0].k], [keys[1].k]]);
  });

  test("runs a query in the server's dialect, and gives all of its result or an error", async () => {
    const db = await fresh(PEOPLE);
    await setGlobal({ sql_mode: "ANSI_QUOTES,PIPES_AS_CONCAT", group_concat_max_len: 4, max_allowed_packet: 2 ** 20 });
    expect(await db.query(`select group_concat("id" || 'xyz' order by id) from people`)).toEqual([["1xyz,2xyz,3xyz"]]);
    await expect(db.query("select repeat(code, 2000000) from people")).rejects.toThrow(/cut.*max_allowed_packet/);
  });

  test("refuses a value that a lax server would cut", async () => {
    const db = await user(await fresh("create table t (s varchar(3), x text charset latin1)"), "all on *");
    await setGlobal({ sql_mode: "", max_error_count: 0, local_infile: 1 });
    await expect(db.execute("insert into t (s) values (?)", { params: ["abcd"] })).rejects.toThrow(/too long/);
    await expect(db.write([{ x: "ж" }], { table: "t" })).rejects.toThrow(/Incorrect string value/);
    expect(await db.read({ table: "t" })).toEqual([]);
  });

  test("outlasts the server's limit on a statement's time", async () => {
    const db = await fresh(`${PEOPLE}; create view slow as select id, sleep(0.1) as slept from people`);
    await setGlobal(mariadb ? { max_statement_time: 0.15 } : { max_execution_time: 150 });
    expect(await db.read({ table: "slow" })).toEqual([1, 2, 3].map((id) => ({ id, slept: 0 })));
    expect(await db.query("select sum(slept) from slow")).toEqual([[0]]);
    await db.execute("update people set code = sleep(0.1)");
    expect(await db.query("select distinct code from people")).toEqual([["0"]]);
  });

  test.for([0, 1])("writes rows that are larger than a packet, with local_infile=%i", async (local) => {
    const [db, copy] = [await fresh(), await fresh()];
    await setGlobal({ local_infile: local, max_allowed_packet: 2 ** 20 });
    const rows = [
      { id: 1, bytes: new Uint8Array(randomBytes(700_000)), text: '"\\😀'.repeat(150_000) },
      { id: 2, bytes: null, text: "short" },
    ];
    await db.write(rows, { table: "t" });
    await db.copyTo(copy);
    const [first, second] = await copy.read({ table: "t" });
    expect([Buffer.compare(first.bytes, rows[0].bytes), first.text === rows[0].text, second]).toEqual([
      0,
      true,
      rows[1],
    ]);
    if (local) return;
    const tooLarge = db.write([{ id: 3, bytes: new Uint8Array(2 ** 20 + 1) }], { table: "t", mode: "append" });
    await expect(tooLarge).rejects.toThrow(/max_allowed_packet/);
  });

  test("makes and merges into a table of 300 text columns for an ordinary user", async () => {
    const db = await user(await fresh(), "all on *");
    const odd = { 1: "é😀", 2: "long ".repeat(900), 3: "Grüße aus Köln" };
    const row = { id: 1, ...wide(300, (at) => odd[at] ?? `value number ${at}`) };
    await db.write([row], { table: "t", key: "id" });
    await db.write([{ ...row, c0: "new" }], { table: "t", mode: "merge" });
    expect(await db.read({ table: "t" })).toEqual([{ ...row, c0: "new" }]);
    const long = [wide(300, (at) => `${at} é`.repeat(30))];
    const { seen } = await db.write(long, { table: "long" });
    expect(await db.read({ table: "long" })).toEqual(long);
    expect(/"long" is a MyISAM table/.test(seen.notices.join())).toBe(name === "MySQL 9");
    await db.write(long, { table: "long", mode: "append" });
    expect(await db.read({ table: "long" })).toEqual([...long, ...long]);
    const columns = Object.keys(wide(300, String)).map((column) => `${column} text`);
    await root(db, `set innodb_strict_mode = 0; create table theirs (id int primary key, ${columns}) charset utf8mb4`);
    expect(await db.write([row], { table: "theirs", mode: "merge" })).toMatchObject({ inserted: 1 });
  });

  test("names the row of a date that is none, or sets that row aside", async () => {
    const db =
      await fresh(`set sql_mode = 'ALLOW_INVALID_DATES'; create table t (id int primary key, d date, at datetime);
      insert into t values (5, '2020-01-15', null), (7, '2020-00-15', null), (9, null, '2021-02-30 10:00:00')`);
    const file = await databases.fresh("sqlite");
    const message = /^cannot read "t".*: row 2 \(id=7\), column "d": 2020-00-15 is not a date/;
    await expect(db.read({ table: "t" })).rejects.toThrow(message);
    await expect(db.copyTo(file)).rejects.toThrow(message);
    const [preview] = (await db.copyTo(await fresh(), {}, { dryRun: true })).written;
    expect(preview).toMatchObject({ inserted: 3 });
    const { seen } = await db.copyTo(file, {}, { skips: true });
    expect(await file.query("select id, d from t")).toEqual([[5, "2020-01-15"]]);
    expect(seen.rejects).toMatchObject([
      { column: "d", line: 2, item: '{"id":"7","d":"2020-00-15","at":null}' },
      { column: "at", reason: "2021-02-30 10:00:00 is not a date" },
    ]);
  });

  test("names text that is not UTF-8, and reads a column's bytes in another encoding", async () => {
    const db = await fresh(`create table t (id int primary key, old text charset latin1, new text charset utf8mb4);
      insert into t values (1, x'4772c3bcc39f65', 'é')`);
    expect(await db.read({ table: "t", encoding: "utf-8" })).toEqual([{ id: 1, old: "Grüße", new: "é" }]);
    const copy = await fresh();
    await db.copyTo(copy, { include: ["t"], source: { encoding: "windows-1251" } });
    expect(await copy.read({ table: "t" })).toEqual([{ id: 1, old: "GrГјГџe", new: "é" }]);
    await expect(db.read({ query: "select 1", encoding: "utf-8" })).rejects.toThrow(/encoding is for a table/);
    const since = { column: "id", value: 1 };
    expect(await db.read({ table: "t", encoding: "utf-8", since })).toEqual([{ id: 1, old: "Grüße", new: "é" }]);
    await root(db, "create table cyrillic (id int, s text charset cp1251); insert into cyrillic values (1, x'c43f')");
    expect(await db.read({ table: "cyrillic" })).toEqual([{ id: 1, s: "Д?" }]);
    await root(db, "insert into cyrillic values (2, x'c498c4')");
    for (const options of [{}, { since }])
      await expect(db.read({ table: "cyrillic", ...options })).rejects.toThrow(/row 2, column "s": the text is not/);
    // Only the others store half of a surrogate pair.
    if (name === "MySQL 9") return;
    await root(db, "create table halves (id int primary key, s text); insert into halves values (4, x'eda0bd')");
    await expect(db.read({ table: "halves" })).rejects.toThrow(/row 1 \(id=4\), column "s": the text is not UTF-8/);
  });
});
