import { expect, test } from "vitest";
import { needsOf, needsServers, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";

const { fresh } = testDatabases();

/** Copies a new database to an empty one, and gives both with the summary's notes. */
async function copied(source, statements, target, options) {
  const [from, to] = [await fresh(source, statements), await fresh(target)];
  const { notices } = (await from.copyTo(to, options)).seen;
  return { from, to, notices: notices.map((notice) => notice.replace("not carried: ", "")) };
}

describeWith(needsServers, "a foreign key's clauses", () => {
  const DEFERRED = `create table p (id integer primary key);
    create table c (early integer references p (id) not deferrable, "references" text default 'deferrable',
      late integer references p (id) deferrable /* until the commit */ initially deferred, plain integer references p (id))`;

  test.each([
    ["sqlite", "postgres"],
    ["postgres", "sqlite"],
  ])("DEFERRABLE goes from %s to %s", async (source, target) => {
    const { to, notices } = await copied(source, DEFERRED, target);
    expect(notices).toEqual([]);
    const childFirst = (column, id) =>
      to.execute([`insert into c (${column}) values (${id})`, `insert into p values (${id})`]);
    await childFirst("late", 1);
    await expect(childFirst("early", 2)).rejects.toThrow(/foreign key/i);
    await expect(childFirst("plain", 3)).rejects.toThrow(/foreign key/i);
  });

  test.each(["sqlite", "postgres"])("DEFERRABLE from %s is listed for MySQL", async (source) => {
    const { notices } = await copied(source, DEFERRED, "mysql");
    expect(notices).toEqual(['DEFERRABLE INITIALLY DEFERRED of the foreign key (late), of "c"']);
  });

  test("MySQL gets a key without the actions that it cannot take", async () => {
    const { to, notices } = await copied(
      "postgres",
      `create table p (id int primary key); insert into p values (1), (2);
       create table c (a int not null references p on delete set null on update cascade,
         b int references p match full on update set default, d int references p on delete set null);
       insert into c values (1, 1, 2)`,
      "mysql",
    );
    expect(notices).toEqual([
      'ON DELETE SET NULL of the foreign key (a), of "c"',
      'MATCH FULL of the foreign key (b), of "c"',
      'ON UPDATE SET DEFAULT of the foreign key (b), of "c"',
    ]);
    await expect(to.execute("delete from p where id = 1")).rejects.toThrow(/foreign key/);
    await to.execute("delete from p where id = 2");
    expect(await to.query("select d from c")).toEqual([[null]]);
  });
});

describeWith(needsServers, "between engines", () => {
  test("text that a MySQL key shortens is listed", async () => {
    const create = "create table t (a varchar(1000) unique, b text unique, c varchar(300) unique, d text)";
    expect((await copied("postgres", create, "mysql")).notices).toEqual(
      ["a", "b"].map((name) => `the length of "${name}" (it is in a key, so it became varchar(255)), of "t"`),
    );
  });

  test("the labels of a DuckDB enum are listed", async () => {
    const { notices } = await copied("duckdb", "create table t (mood enum('sad', 'ok'))", "sqlite");
    expect(notices).toEqual(['the labels of "mood" (any text is allowed), of "t"']);
  });

  test.each(["sqlite", "mysql", "duckdb"])("%s gets a domain's NOT NULL and default", async (target) => {
    const { to, notices } = await copied(
      "postgres",
      `create domain qty as int not null default 7 check (value > 0); create domain stock as qty;
       create table a (d qty, s stock, own qty default 2, x int unique nulls not distinct, y int primary key deferrable)`,
      target,
    );
    expect(notices.toSorted()).toEqual([
      'DEFERRABLE of the primary key, of "a"',
      'NULLS NOT DISTINCT of index a_x_key, of "a"',
      'the checks of the domain qty, of "a"',
      'the checks of the domain stock, of "a"',
    ]);
    await to.execute("insert into a (y) values (1)");
    expect((await to.query("select d, s, own from a"))[0].map(Number)).toEqual([7, 7, 2]);
    await expect(to.execute("insert into a (y, s) values (2, null)")).rejects.toThrow(/null/i);
  });

  test("a Postgres enum's labels are listed where its column becomes text", async () => {
    const schema = "create type mood as enum ('ok'); create table a (m mood)";
    expect((await copied("postgres", schema, "sqlite")).notices).toEqual([
      'the labels of "m" (any text is allowed), of "a"',
    ]);
  });

  test("a SQLite index's collation and a table's ON CONFLICT are listed", async () => {
    const schema =
      "create table w (k text, n int unique on conflict ignore); create unique index wi on w (k collate nocase)";
    expect((await copied("sqlite", schema, "postgres")).notices).toEqual([
      'ON CONFLICT clauses, of "w"',
      'COLLATE NOCASE of index wi, of "w"',
    ]);
    expect((await copied("sqlite", schema, "sqlite")).notices).toEqual([]);
  });

  const NULL_KEYS =
    "create table u (a text, b text, primary key (a, b)); insert into u values (null, null), ('x', 'y')";

  test.each(["postgres", "mysql", "duckdb"])("a primary key with NULLs is a unique key in %s", async (target) => {
    const { to, notices } = await copied("sqlite", NULL_KEYS, target);
    expect(notices).toContain('the primary key (it holds NULLs, so it became a unique key), of "u"');
    expect(await to.query("select a from u where b is null")).toEqual([[null]]);
    await expect(to.execute("insert into u values ('x', 'y')")).rejects.toThrow(/duplicate/i);
  });

  test("a merge still refuses a NULL in its key", async () => {
    await expect(copied("sqlite", NULL_KEYS, "postgres", { mode: "merge" })).rejects.toThrow(/NULL is not allowed/);
  });
});

describeWith({ ...needsServers, ...needsOf["mysql, newest"] }, "a column of a type that the target lacks", () => {
  test("costs a Postgres table only what names that column", async () => {
    const { to, notices } = await copied(
      "postgres",
      `create extension citext; create table a ("e mail" citext unique deferrable, x int unique nulls not distinct,
         y int unique deferrable initially deferred, n int check (n > 0))`,
      "postgres",
    );
    expect(notices.filter((notice) => notice.endsWith('of "a"'))).toEqual([
      'DEFERRABLE of index a_e mail_key (the target has no extension citext), of "a"',
    ]);
    const rules = await to.query("select pg_get_constraintdef(oid) from pg_constraint where conrelid = 'a'::regclass");
    expect(rules.flat().sort()).toEqual([
      "CHECK ((n > 0))",
      'UNIQUE ("e mail")',
      "UNIQUE (y) DEFERRABLE INITIALLY DEFERRED",
      "UNIQUE NULLS NOT DISTINCT (x)",
    ]);
  });

  test("leaves a MySQL table its prefix lengths and its collation", async () => {
    const schema = "create table a (u uuid, s varchar(100), unique key (s(5))) collate utf8mb4_bin";
    const { to } = await copied("mysql", schema, "mysql, newest");
    const [[prefix, collation]] = await to.query(`select sub_part, table_collation from information_schema.statistics
      join information_schema.tables using (table_schema, table_name) where table_schema = database()`);
    expect([Number(prefix), collation]).toEqual([5, "utf8mb4_bin"]);
    expect((await copied("mysql", schema, "sqlite")).notices).toContain('the prefix length of index s, of "a"');
  });
});

describeWith({ ...needsServers, ...needsOf["postgres, oldest"] }, "from Postgres to Postgres", () => {
  test("the settings of tables and partitions are listed, with publications and unused types", async () => {
    const { notices } = await copied(
      "postgres",
      `create type unused as enum ('a'); create type mood as enum ('ok'); create domain moods as mood[];
       create table q (id int, e text) partition by range (id); create table q1 partition of q for values from (0) to (10);
       alter table q1 alter id set default 3, alter e set not null, replica identity full; comment on table q1 is 'c';
       create table plain (id serial, n int not null default 1, m moods) partition by hash (id);
       create table plain1 partition of plain (primary key (m)) for values with (modulus 1, remainder 0);
       create table b (id int primary key, t text) with (fillfactor = 70);
       alter table b replica identity full, alter t set storage external, alter t set statistics 5, cluster on b_pkey;
       create table k (id int primary key with (fillfactor = 50)); comment on constraint k_pkey on k is 'k';
       comment on index b_pkey is 'i'; create statistics st on id, t from b; create publication pub for table b`,
      "postgres",
    );
    expect(notices.toSorted()).toEqual([
      'CLUSTER ON, of "b"',
      'NOT NULL on a partition, of "q"',
      'REPLICA IDENTITY on a partition, of "q"',
      'REPLICA IDENTITY, of "b"',
      'SET STORAGE, of "b"',
      'comments on a partition, of "q"',
      'comments on constraints, of "k"',
      'comments on indexes, of "b"',
      'defaults on a partition, of "q"',
      'extended statistics, of "b"',
      "publication pub",
      'statistics settings, of "b"',
      'storage options, of "b", "k"',
      "type unused",
    ]);
  });

  test("a setting that many tables have takes one short line", async () => {
    const tables = Array.from({ length: 25 }, (_, at) => `create table t${at} (id int) with (fillfactor = 70)`);
    const { notices } = await copied("postgres, oldest", tables, "postgres");
    expect(notices).toEqual([expect.stringMatching(/^storage options, of ("t\d+",? ){20}and 5 more$/)]);
  });

  test("an index that needs an extension is carried if the target has it, and is listed if not", async () => {
    const from = await fresh(
      "postgres",
      `create extension btree_gist; create extension pg_trgm;
       create table b (room int, r tstzrange, s text, constraint booked exclude using gist (room with =, r with &&));
       create index alike on b using gin (s gin_trgm_ops)`,
    );
    const cases = {
      "create extension btree_gist": [
        "booked",
        "extension pg_trgm",
        'index alike (the target has no extension pg_trgm), of "b"',
      ],
      "create extension pg_trgm": [
        "alike",
        "extension btree_gist",
        'exclusion constraint booked (the target has no extension btree_gist), of "b"',
      ],
      "create extension btree_gist; create schema x; create extension pg_trgm schema x": [
        "booked",
        'index alike (the target has the extension pg_trgm in another schema), of "b"',
      ],
    };
    for (const [setup, [carried, ...lost]] of Object.entries(cases)) {
      const to = await fresh("postgres", setup);
      for (const dryRun of [true, false])
        expect((await from.copyTo(to, {}, { dryRun })).seen.notices).toEqual(
          lost.map((what) => `not carried: ${what}`),
        );
      expect(await to.query("select indexname::text from pg_indexes where tablename = 'b'")).toEqual([[carried]]);
    }
  });
});

describeWith({ ...needsServers, ...needsOf["postgres, newest"] }, "a function that an older Postgres lacks", () => {
  test("costs a table only the parts that call it, in a dry run too", async () => {
    const from = await fresh(
      "postgres, newest",
      `create domain ident as uuid not null default uuidv7();
       create table c (id int primary key, u uuid default uuidv7(), d ident, dice int default random(1, 6),
         kept text default upper('uuidv7()')::varchar(20), v int generated always as (uuid_extract_version(u)) stored,
         constraint seventh check (uuid_extract_version(u) = 7));
       create index made on c (uuid_extract_timestamp(u)); insert into c (id) values (1);
       create table q (u uuid) partition by hash (u);
       create table q1 partition of q (check (uuid_extract_version(u) = 7)) for values with (modulus 1, remainder 0)`,
    );
    const to = await fresh("postgres");
    const predicted = (await from.copyTo(to, {}, { dryRun: true })).seen.notices;
    const { notices } = (await from.copyTo(to)).seen;
    expect(predicted).toEqual(notices);
    for (const lost of [
      'the default of "u" (the target has no function uuidv7)',
      'the default of "dice" (it needs Postgres 17',
      'the default of "d"',
      "the domain ident",
      'the formula of "v"',
      "check seventh",
      "index made",
      "a constraint on a partition",
    ])
      expect(notices.join("\n")).toContain(lost);
    expect((await from.diff(to)).same).toBe(true);
    await to.execute("insert into c (id, d) values (2, gen_random_uuid())");
    expect(await to.query("select u, kept, pg_typeof(d)::text from c where id = 2")).toEqual([
      [null, "UUIDV7()", "uuid"],
    ]);
    expect(await to.query("select * from q1")).toEqual([]);
  });
});
