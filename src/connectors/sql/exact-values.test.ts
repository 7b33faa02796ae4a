import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { needsServers, testDatabases } from "../../../test/databases.ts";
import { needsNewestMysql } from "../../../test/servers/mysql.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { copy, defineTask, read, run, sql, write } from "../../index.ts";

const { fresh, folder, at } = testDatabases();
const table = "t";
let files = 0;

function file(extension, text) {
  const path = join(folder, `file${++files}.${extension}`);
  if (text !== undefined) writeFileSync(path, text);
  return path;
}

const lines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const values = async (db) => (await db.read({ table })).map(({ v }) => v);
const changed = async (a, b) =>
  (await a.diff(b, { key: ["id"], ...(b.location.kind !== "file" && { table }) })).tables[0].changed.rows.map(
    ({ key }) => key.id,
  );
const jsonTable = (engine) =>
  fresh(engine, `create table t (id int primary key, v ${engine === "postgres" ? "jsonb" : "json"})`);

describeWith(needsServers, "exact values", () => {
  const instants = {
    "2024-01-01 10:00:00.123 +00:00": "2024-01-01T10:00:00.123Z",
    "2024-01-01 10:00:00 -0730": "2024-01-01T17:30:00Z",
    "2024-01-01 10:00:00.123456000 +0100 CET m=+0.5": "2024-01-01T09:00:00.123456Z",
    "2024-01-01 10:00:00 UTC": "2024-01-01T10:00:00Z",
    "2024-01-01t10:00:00z": "2024-01-01T10:00:00Z",
  };

  test.each([
    ["postgres", "timestamptz"],
    ["duckdb", "timestamptz"],
    ["mysql", "timestamp(6) null"],
  ])("the ways that drivers spell an instant in SQLite all reach %s", async (engine, type) => {
    for (const declared of ["text", "datetime"]) {
      const rows = Object.keys(instants).map((text) => `('${text}')`);
      const source = await fresh("sqlite", [`create table t (v ${declared})`, `insert into t values ${rows}`]);
      const target = await fresh(engine, `create table t (v ${type})`);
      await source.copyTo(target);
      expect(await values(target)).toEqual(Object.values(instants));
      expect(await source.diff(target)).toMatchObject({ same: true });
      for (const v of ["2024-01-01 10:00:00 CET", "2024-01-01 10:00:00.1234567 +00:00"])
        await expect(target.write([{ v }], { table, mode: "append" })).rejects.toMatchObject({ column: "v" });
    }
  });

  test.each(["postgres", "mysql", "sqlite", "duckdb"])("a string stays a string in %s's JSON", async (engine) => {
    const strings = ["1234", "null", "hello", "true", '{"a":1}', '"quoted"', ""];
    const rows = strings.map((v, id) => ({ id, v }));
    const [small, db] = [file("jsonl", lines(rows)), await jsonTable(engine)];
    const large = file("jsonl", lines(rows).replace("\n", `${" ".repeat(70_000)}\n`));
    const sources = [
      rows,
      read(small),
      read(large),
      read(small, { schema: { v: "text" } }),
      sql`from ${read(small)}`,
      defineTask({ each: read(small), run: (row) => ({ ...row }), schema: { v: "text" } }),
    ];
    for (const source of sources) {
      await run(write(source, db.url, { table, mode: "replace" }));
      expect(await values(db)).toEqual(strings);
    }
    const { seen } = await db.write(rows, { table, mode: "replace" });
    expect(seen.notices).toEqual([expect.stringContaining("strings that spell JSON")]);
    expect(await changed(db, at(small))).toEqual([]);
    await db.execute(["update t set v = '1234' where id = 0", "update t set v = 'null' where id = 1"]);
    expect(await changed(db, at(small))).toEqual([0, 1]);
  });

  test("a CSV field and a database's text are JSON's own text", async () => {
    const db = await jsonTable("postgres");
    await run(copy(file("csv", 'id,v\n1,"{""a"":1}"\n2,"""5"""\n3,5\n'), db.url, { table }));
    expect(await values(db)).toEqual([{ a: 1 }, "5", 5]);
    const source = await fresh("sqlite", ["create table t (id int, v text)", "insert into t values (1, '[1]')"]);
    await source.copyTo(db, { mode: "replace" });
    expect(await values(db)).toEqual([[1]]);
  });

  test.each(["postgres", "duckdb", "sqlite", "mysql"])("%s does not differ from its own exports", async (engine) => {
    const db = await fresh(engine);
    await db.write(
      `from (values (1, '\\x00\\xFF'::BLOB, from_base64('1e10'), 'null'::JSON, ['\\xFF'::BLOB]), (2, '', from_base64('1e11'), null, []),
        (3, 'abcd', null, '"1234"', null), (4, null, null, '{"a":[1.0,null]}', null)) v(id, bytes, digits, doc, list)`,
      { table },
    );
    for (const extension of ["csv", "jsonl", "yaml", "parquet"]) {
      const path = file(extension);
      await run(copy(db.url, path, { table }));
      expect(await db.diff(at(path), { table }), extension).toMatchObject({ same: true });
      expect(await at(path).diff(db, { table }), extension).toMatchObject({ same: true });
    }
    const [csv, back] = [file("csv"), await jsonTable(engine)];
    await run(copy(db.url, csv, { query: "select id, doc as v from t" }));
    await run(copy(csv, back.url, { table }));
    expect(await values(back)).toEqual([null, null, "1234", { a: [1, null] }]);
    expect(await changed(db, at(file("csv", "id,bytes\n1,AP4=\n3,YWJjZA==\n")))).toEqual([1]);
  });

  test("what only Postgres's types hold comes back by way of Parquet", async () => {
    const create = "create table t (a numeric(10,2), b numeric(50,2), c numeric, d numeric(4,1)[], e int[])";
    const source = await fresh(
      "postgres",
      `${create}; insert into t values ('NaN', 'NaN', 'NaN', '{NaN,1.5}', '{{1,2},{3,4}}'), (1.5, 2, 3, null, '[0:0]={1}')`,
    );
    const [target, path] = [await fresh("postgres", create), file("parquet")];
    await run(copy(source.url, path));
    await run(copy(path, target.url, { table }));
    expect(await source.diff(target)).toMatchObject({ same: true });
    await target.write([{ a: Number.NaN }, { a: 0.5 }], { table, mode: "replace" });
    expect(await target.query("select a::text from t")).toEqual([["NaN"], ["0.50"]]);
    await expect(target.write([{ d: "{1.25}" }], { table, mode: "append" })).rejects.toMatchObject({ column: "d" });
  });

  test.each([
    ["numeric(6,2)", "NaN", "1.50", "1.23456"],
    ["timestamp(0)", "294276-01-01 00:00:00", "2024-01-01 10:00:00", "2024-01-01 10:00:00.7"],
  ])("a %s that a function changes beside %s is not rounded", async (type, rare, plain, finer) => {
    const { url, query } = await fresh("postgres", [
      `create table t (id int, v ${type}); insert into t values (1, '${rare}'), (2, '${plain}')`,
      "create table u (like t)",
    ]);
    const load = (value) => {
      const rows = defineTask({ each: read(url, { table }), run: ({ id, v }) => ({ id, v: id === 2 ? value : v }) });
      return run(write(rows, url, { table: "u", mode: "replace" }));
    };
    await expect(load(finer)).rejects.toMatchObject({ column: "v", row: 2 });
    await load(plain);
    expect(await query("select v::text from u order by id")).toEqual([[rare], [plain]]);
  });

  test("a MySQL time beyond one day comes back by way of Parquet", async () => {
    const source = await fresh("mysql", [
      "create table t (v time(3))",
      "insert into t values ('-838:59:58.05'), ('10:00')",
    ]);
    const [target, path] = [await fresh("mysql", "create table t (v time(3))"), file("parquet")];
    await run(copy(source.url, path));
    await run(copy(path, target.url, { table }));
    expect(await values(target)).toEqual(["-838:59:58.050", "10:00:00.000"]);
  });

  test.each(["postgres", "duckdb"])("%s keeps a negative zero, and diff tells it from zero", async (engine) => {
    const db = await fresh(engine);
    await run(write(read(file("jsonl", '{"id":1,"v":-0.0}\n{"id":2,"v":1.5}\n')), db.url, { table }));
    expect(await values(db)).toEqual([-0, 1.5]);
    expect(await changed(db, at(file("csv", "id,v\n1,0\n2,1.5\n")))).toEqual([1]);
    expect(await changed(db, at(file("csv", "id,v\n1,-0\n2,1.5\n")))).toEqual([]);
  });

  test.each(["sqlite", "mysql"])("%s has one zero", async (engine) => {
    const [db, path] = [await fresh(engine), file("jsonl", '{"v":-0.0}\n{"v":1.5}\n')];
    await run(copy(path, db.url, { table }));
    expect(await values(db)).toEqual([0, 1.5]);
    expect(await db.diff(at(path))).toMatchObject({ same: true });
  });
});

describeWith(needsNewestMysql, "MySQL itself", () => {
  test("keeps a negative zero", async () => {
    const db = await fresh("mysql, newest");
    await db.write([{ v: -0 }, { v: 1e-7 }], { table });
    expect(await values(db)).toEqual([-0, 1e-7]);
  });
});

test("a column of no type in SQLite keeps a negative zero, and so does a value that is bound in SQL", async () => {
  const db = await fresh("sqlite", "create table t (v)");
  await run(write(sql`select ${-0} as v`, db.url, { table }));
  expect(await values(db)).toEqual([-0]);
});

test("diff compares the numbers in JSON by their exact values", async () => {
  const same = [
    ["[1.0, 1e2, 0.10000000000000000000, -0.0]", "[1, 100, 0.1, 0]"],
    ['{"a":1e30,"b":"1.0"}', '{"b":"1.0","a":1000000000000000000000000000000}'],
    ["0.00000000000012", "1.2E-13"],
  ];
  const different = [
    ["0.10000000000000000001", "0.10000000000000000002"],
    [
      '{"a":0.10000000000000000001,"b":0.10000000000000000002}',
      '{"b":0.10000000000000000001,"a":0.10000000000000000002}',
    ],
    ["[1e-400]", "[2e-400]"],
    ["[1.00000000000000000001e5]", "[100000]"],
    ['["1.0", 1.0]', '["1", 1.0]'],
    ["null", null],
  ];
  const [a, b] = [await jsonTable("duckdb"), await jsonTable("duckdb")];
  for (const [id, pair] of [...same, ...different].entries())
    for (const [side, db] of [a, b].entries())
      await db.execute("insert into t values (?, ?)", { params: [id, pair[side]] });
  expect(await changed(a, b)).toEqual(different.map((_, at) => same.length + at));
});

test("diff compares a CSV file's cells as written with the other side's text", async () => {
  const versions = at(file("csv", "id,v\n1,1.1\n2,1.9\n3,1.10\n"));
  expect(await changed(versions, at(file("csv", "id,v\n1,1.1\n2,1.9\n3,1.1\n")))).toEqual([3]);
  expect(await changed(at(file("csv", "id,v\n1,1.10\n2,1.9\n3,1.10\n")), versions)).toEqual([1]);
});

test.each([0, 70_000])("a negative zero lasts through JSON, CSV and a function, with %d bytes more", async (size) => {
  const row = { v: -0, list: [-0], struct: { x: -0 }, mixed: -0 };
  const other = { v: 1, list: [1], struct: { x: 1.5 }, mixed: "a" };
  const text = `${lines([other, other]).replace("\n", `${" ".repeat(size)}\n`)}${lines([row]).replaceAll("0", "-0")}`;
  const [json, csv] = [file("jsonl"), file("csv")];
  const rows = defineTask({ each: read(file("jsonl", text)), run: (given) => ({ ...given, made: [given.v] }) });
  await run([write(rows, json), write(sql`select v from ${rows}`, csv)]);
  expect(JSON.parse(readFileSync(json, "utf8").split("\n")[2])).toEqual({ ...row, made: [-0] });
  expect((await run(read(csv))).results).toEqual([{ v: 1 }, { v: 1 }, { v: -0 }]);
});

test("a function of all the rows gets a notice where JSON's null becomes NULL", async () => {
  const rows = sql`select 'null'::json as v, '1'::json as w, null::json as x`;
  const noticesOf = async (task) => JSON.stringify((await run(task)).notices);
  expect((await noticesOf(rows.pipe((all) => all.all()))).match(/JSON's null in \S+/g)).toEqual([
    `JSON's null in \\"v\\"`,
  ]);
  expect(await noticesOf(rows.pipe((all) => all.count))).toBe("[]");
});
