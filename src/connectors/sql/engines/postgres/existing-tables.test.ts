import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../../../test/databases.ts";
import { describeWith } from "../../../../../test/servers/server.ts";
import { fileConnector } from "../../../file/connector.ts";
import { parseLocation } from "../../../parse-location.ts";

const { fresh, folder } = testDatabases();

describeWith(needsOf.postgres, "a merge into Postgres", () => {
  const options = { table: "t", mode: "merge" };

  test("tells -0 from 0", async () => {
    const db = await fresh("postgres", "create table t (id int primary key, v float8); insert into t values (1, 0)");
    expect((await db.write("select 1 as id, '-0.0'::DOUBLE as v", options)).updated).toBe(1);
    expect(await db.query("select v::text from t")).toEqual([["-0"]]);
  });

  test("refuses two keys that the column's collation takes for one", async () => {
    const db = await fresh("postgres", [
      "create collation anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
      "create table t (id text collate anycase primary key, v int)",
    ]);
    await expect(db.write([{ id: "a" }, { id: "A" }], options)).rejects.toThrow("takes for one");
  });
});

for (const variant of ["postgres", "postgres, oldest"]) {
  describeWith(needsOf[variant], `a table whose trigger routes rows to its children in ${variant}`, () => {
    // The trigger makes each child when it first needs it, and drops the row with v = 0.
    const target = () =>
      fresh(variant, [
        "create table t (id int primary key, v int); create sequence fired",
        `create function route() returns trigger language plpgsql as $$ begin
           perform nextval('fired');
           if new.v = 0 then return null; end if;
           execute format('create table if not exists t_%s () inherits (t)', new.id % 2);
           execute format('insert into t_%s select ($1).*', new.id % 2) using new;
           return null;
         end $$`,
        "create trigger route before insert on t for each row execute procedure route()",
      ]);
    const rows = [1, 2, 3].map((id) => ({ id, v: id }));

    test.each(["append", "replace", "merge"])(
      "counts them as written in mode %s, and fires once a row",
      async (mode) => {
        const from = await fresh(variant, "create table t as select n as id, n as v from generate_series(1, 3) n");
        const csv = join(folder, "rows.csv");
        writeFileSync(csv, "id,v\n1,1\n2,2\n3,3\n");
        for (const source of [
          rows,
          from.source({ table: "t" }),
          (io) => fileConnector.read(parseLocation(csv), {}, io),
        ]) {
          const db = await target();
          const written = await db.write(source, { table: "t", mode });
          expect(written).toMatchObject({ rows: 3, inserted: 3, seen: { notices: [] } });
          expect(
            await db.query(
              "select count(*)::int, calls from t, (select last_value::int from fired) f(calls) group by 2",
            ),
          ).toEqual([[3, 3]]);
        }
      },
    );

    test("is merged into and replaced as a whole, and tells of a row that the trigger dropped", async () => {
      const db = await target();
      await db.write(rows, { table: "t" });
      const changes = [rows[0], { id: 2, v: 9 }, { id: 4, v: 4 }, { id: 5, v: 0 }];
      const seen = { notices: [expect.stringContaining("kept 1 of 4 rows out")] };
      expect(await db.write(changes, { table: "t", mode: "merge" })).toMatchObject({
        rows: 3,
        inserted: 1,
        updated: 1,
        seen,
      });
      expect(await db.write(changes, { table: "t", mode: "replace" })).toMatchObject({
        rows: 3,
        inserted: 3,
        deleted: 4,
      });
      expect(await db.query("select id, v from t order by id")).toEqual([
        [1, 1],
        [2, 9],
        [4, 4],
      ]);
    });
  });
}
