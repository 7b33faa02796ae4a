import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { testDatabases } from "../../../../../test/databases.ts";
import { copyDatabase } from "../../copy/copy-database.ts";

const databases = testDatabases();

/** Runs SQL as an application would, and gives the rows of `query`. */
function app({ location }, sql, query = "select 1") {
  using file = new DatabaseSync(location.address, { enableDoubleQuotedStringLiterals: true, returnArrays: true });
  file.exec(sql);
  return file.prepare(query).all();
}

async function fresh(sql) {
  const db = await databases.fresh("sqlite");
  if (sql) app(db, sql);
  return db;
}

const notices = ({ seen }) => seen.notices.join("\n");

test("keeps the numbers in the file's header, unless the target has its own", async () => {
  const db = await fresh("pragma user_version = 7; pragma application_id = -5; create table t (id)");
  const [empty, own] = [await fresh(), await fresh("pragma user_version = 3")];
  const numbers = "select * from pragma_user_version, pragma_application_id";
  await db.copyTo(empty);
  expect(await empty.query(numbers)).toEqual([[7, -5]]);
  expect(notices(await db.copyTo(own))).toMatch(/not carried: pragma user_version = 7 \(the target has 3\)/);
  expect(await own.query(numbers)).toEqual([[3, -5]]);
  expect(notices(await db.copyTo(await databases.fresh("duckdb")))).toMatch(/not carried: user_version 7/);
});

test("keeps checks, formulas and indexes that have text in double quotes", async () => {
  const db = await fresh(`create table t (s text check (s in ("a", "b")), g as (s || "!"));
    create index only_a on t (s) where s = "a"; insert into t values ('a')`);
  const target = await fresh();
  await db.copyTo(target);
  const schema = "select sql from sqlite_schema order by name";
  expect(await target.query(schema)).toEqual(await db.query(schema));
  await expect(target.write([{ s: "c" }], { table: "t", mode: "append" })).rejects.toThrow(/CHECK/);
  await expect(target.query('select "typo" from t')).rejects.toThrow(/no such column/);
});

test.for(["fts5(title, body, tokenize = 'porter')", "fts4(title, body)"])(
  "copies and compares a table that is %s, with its rowids",
  async (module) => {
    const db = await fresh(`create virtual table notes using ${module};
      insert into notes (rowid, title, body) values (5, 'one', 'green tea'), (9, 'two', 'black coffee')`);
    const [target, other] = [await fresh(), await databases.fresh("duckdb")];
    for (const mode of [undefined, "replace", "merge"]) {
      expect(notices(await db.copyTo(target, { mode }))).toBe("");
      expect(await target.query("select rowid from notes where notes match 'coffee'")).toEqual([[9]]);
    }
    expect(notices(await db.copyTo(other))).toContain('not carried: the full-text index, of "notes"');
    expect((await db.diff(other)).same).toBe(true);
    app(target, "update notes set body = 'water' where rowid = 5");
    expect((await db.diff(target)).same).toBe(false);
  },
);

test("builds a full-text index of another table from the rows that arrive, and lists one that has no text", async () => {
  const db =
    await fresh(`create table docs (id integer primary key, body text); insert into docs values (3, 'green tea');
    create virtual table search using fts5(body, content = 'docs', content_rowid = 'id');
    insert into search (search, rank) values ('rank', 'bm25(2.0)'); insert into search (search) values ('rebuild');
    create virtual table blind using fts5(body, content = '');
    create virtual table boxes using rtree(id, x0, x1); insert into boxes values (4, 0.1, 2.5)`);
  const target = await fresh();
  expect(notices(await db.copyTo(target))).toBe("not carried: virtual table blind");
  expect(await target.query("select rowid from search('tea')")).toEqual([[3]]);
  expect(await target.query("select v from search_config where k = 'rank'")).toEqual([["bm25(2.0)"]]);
  expect(await target.query("select * from boxes where x0 < 1")).toEqual(await db.query("select * from boxes"));
  app(db, "update docs set body = 'coffee'");
  await db.copyTo(target, { mode: "replace" });
  expect(await target.query("select rowid from search('coffee')")).toEqual([[3]]);
});

test("copies every table as it was at the start, while another program replaces one", async () => {
  const db = await fresh(`pragma journal_mode = wal; create table a (id); create table b (id);
    insert into a values (1); insert into b values (1), (2)`);
  const target = await databases.fresh("duckdb");
  let swapped = false;
  await databases.task(async (io) => {
    io.progress = ({ part, rows }) => {
      if (part !== "a" || rows === 0 || swapped) return;
      swapped = true;
      app(db, "drop table b; create table b (other)");
    };
    return copyDatabase(db.location, target.location, { source: {}, target: {} }, io, {});
  });
  expect([swapped, await target.query("select id from b")]).toEqual([true, [[1], [2]]]);
});

test("gives a new table and an existing one the source's next id", async () => {
  const create = "create table t (id integer primary key autoincrement)";
  const db = await fresh(`${create}; insert into t values (4999); delete from t`);
  for (const target of [await fresh(), await fresh(create)]) {
    await db.copyTo(target);
    expect(app(target, "insert into t default values", "select id from t")).toEqual([[5000]]);
  }
});

test("names the row of text that is not UTF-8, sets it aside, or reads it in its encoding", async () => {
  const db = await fresh(`create table t (id integer primary key, s text);
    insert into t values (3, 'é \uFFFD'), (7, cast(x'636166e9' as text))`);
  await expect(db.read({ table: "t" })).rejects.toThrow(/"t".*row 2 \(id=7\), column "s": the text is not UTF-8/);
  const [rest, decoded] = [await databases.fresh("duckdb"), await fresh()];
  const { seen } = await db.copyTo(rest, {}, { skips: true });
  expect([await rest.query("select id from t"), seen.rejects]).toMatchObject([[[3]], [{ line: 2, column: "s" }]]);
  await db.copyTo(decoded, { source: { encoding: "windows-1252" } });
  expect(await decoded.query("select s from t")).toEqual([["é \uFFFD"], ["café"]]);
});

test.for([1100, 1990])("merges %i columns", async (count) => {
  const row = Object.fromEntries(Array.from({ length: count }, (_, at) => [`c${at}`, at]));
  const db = await fresh();
  await db.write([row], { table: "t", key: "c0" });
  const changed = { ...row, [`c${count - 1}`]: -1 };
  expect(await db.write([row, changed], { table: "t", mode: "merge" })).toMatchObject({ updated: 1, duplicates: 1 });
  expect(await db.query(`select c${count - 1} from t`)).toEqual([[-1]]);
});

test("a merge tells the two zeros apart in a column that can hold both", async () => {
  const db = await databases.fresh("sqlite", "create table t (id integer primary key, v)");
  const merge = (...zeros) =>
    db.write(
      zeros.map((v, id) => ({ id, v })),
      { table: "t", mode: "merge" },
    );
  await merge(0, -0, -0);
  expect(await merge(-0, 0, -0)).toMatchObject({ updated: 2 });
  expect(await db.query("select v from t")).toEqual([[-0], [0], [-0]]);
});
