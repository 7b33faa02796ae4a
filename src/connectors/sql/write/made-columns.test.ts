import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";
import { defineTask, read, run, sql, write } from "../../../index.ts";

const { fresh } = testDatabases();

const typesOf = async (db, table) =>
  Object.fromEntries((await db.table({ table })).columns.map(({ name, origin }) => [name, origin.type]));
const mapped = (db, map, options) => defineTask({ each: read(db.url, { table: "t" }), run: map, ...options });

for (const variant of ["postgres", "postgres, unfriendly"]) {
  describeWith(needsOf[variant], `a column that a task gives, in ${variant}`, () => {
    const SOURCE = `create domain year as int check (value > 1900);
      create table t (id int primary key, c char(6), v tsvector, y year, a inet[], n interval);
      insert into t values (1, 'ab', 'b a', 2006, '{10.0.0.1}', '1 day 02:00'), (2, null, null, null, null, null)`;
    const change = (row) =>
      row.id === 2 ? row : { ...row, c: row.c.trim(), v: "b a", y: row.y - 2000, a: ["10.0.0.1/32"] };

    test("gets its own type back if it was left alone", async () => {
      const [from, to] = [await fresh(variant, SOURCE), await fresh(variant)];
      await run(
        write(
          mapped(from, (row) => ({ ...row })),
          to.url,
          { table: "each" },
        ),
      );
      await run(write(sql`from ${read(from.url, { table: "t" })}`, to.url, { table: "query" }));
      for (const table of ["each", "query"]) {
        expect(await typesOf(to, table)).toEqual(await typesOf(from, "t"));
        expect(await to.read({ table })).toEqual(await from.read({ table: "t" }));
      }
    });

    test("gets the usual type where its own would rewrite or refuse a value", async () => {
      const [from, to] = [await fresh(variant, SOURCE), await fresh(variant, "create table added (id int)")];
      const changed = mapped(from, change);
      await run(write(changed, to.url, { table: "made" }));
      await run(write(changed, to.url, { table: "added", addColumns: true }));
      for (const table of ["made", "added"]) {
        expect(await typesOf(to, table)).toMatchObject({ c: "text", v: "text", y: "integer", n: "interval" });
        expect(await to.read({ table })).toEqual((await from.read({ table: "t" })).map(change));
      }
    });

    test("takes no type from a column of its name in another input", async () => {
      const db = await fresh(
        variant,
        `create table a (name text); create table b (name varchar(20));
         insert into a values ('x'); insert into b values ('y')`,
      );
      const [a, b] = ["a", "b"].map((table) => read(db.url, { table }));
      await run(write(sql`select a.name from ${a} a, ${b} b`, db.url, { table: "c" }));
      expect(await typesOf(db, "c")).toEqual({ name: "text" });
    });

    test.each([{}, { batch: 2 }])("keeps JSON's null apart from NULL through an each with %o", async (options) => {
      const db = await fresh(
        variant,
        `create table t (id int, j jsonb, l jsonb[]);
         insert into t values (1, 'null', array['null', null, '1']::jsonb[]), (2, null, null), (3, '{}', '{}')`,
      );
      await run(
        write(
          mapped(db, (given) => given, options),
          db.url,
          { table: "u" },
        ),
      );
      const printed = (table) => db.query(`select j::text, l::text from ${table} order by id`);
      expect(await printed("u")).toEqual(await printed("t"));
    });
  });
}

for (const variant of ["mysql", "mysql without LOAD DATA", "mysql, oldest", "mysql, newest"]) {
  describeWith(needsOf[variant], `a column that a task gives, in ${variant}`, () => {
    const SOURCE = [
      "create table t (s set('a', 'b'), c char(6), u varchar(9) charset utf8, l varchar(9) charset latin1, j json)",
      "insert into t values ('a,b', 'x', 'é', 'é', 'null'), ('', '', '', '', null)",
    ];

    test("gets its own type back only where that holds each value", async () => {
      const db = await fresh(variant, SOURCE);
      await run(
        write(
          mapped(db, (row) => ({ ...row })),
          db.url,
          { table: "same" },
        ),
      );
      expect(await typesOf(db, "same")).toEqual(await typesOf(db, "t"));
      expect(await db.query("select j is null from same")).toEqual([[0], [1]]);
      const change = (row) => ({ s: "b,a", c: `${row.c} `, u: `${row.u}🎬`, l: `${row.l}ж` });
      await run(write(mapped(db, change), db.url, { table: "made" }));
      expect(await db.read({ table: "made" })).toEqual((await db.read({ table: "t" })).map(change));
    });

    test.each(["B", "b,a", "a,a"])("is refused by a SET that would rewrite %s", async (s) => {
      const db = await fresh(variant, SOURCE);
      await expect(db.write([{ s }], { table: "t", mode: "append" })).rejects.toThrow(/column "s": set.* cannot hold/);
    });
  });
}
