import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";
import { fileConnector as files } from "../../file/connector.ts";
import { parseLocation } from "../../parse-location.ts";

const { fresh, folder } = testDatabases();
const TABLE = "create table t (id integer primary key, v integer)";
const rows = [1, 2, 3].map((id) => ({ id, v: id }));
const skipTwo = {
  sqlite: ["insert", "update"].map(
    (event) => `create trigger no_${event} before ${event} on t when new.v = 2 begin select raise(ignore); end`,
  ),
  postgres: [
    "create function skip() returns trigger language plpgsql as $$ begin return null; end $$",
    "create trigger no_insert before insert or update on t for each row when (new.v = 2) execute procedure skip()",
  ],
};
const keptOut = (count) => ({ notices: [expect.stringMatching(`kept ${count} rows out of "t".*trigger no_insert`)] });

for (const engine of ["sqlite", "postgres"]) {
  describeWith(needsOf[engine], `rows that a trigger skips in ${engine}`, () => {
    const target = () => fresh(engine, [TABLE, ...skipTwo[engine]]);

    test.each([{}, { mode: "replace" }, { mode: "merge" }, { returning: true }])(
      "are not counted, and are told of: %j",
      async (options) => {
        const [db, from] = [
          await target(),
          await fresh(engine, [TABLE, "insert into t values (1, 1), (2, 2), (3, 3)"]),
        ];
        const csv = join(folder, "rows.csv");
        writeFileSync(csv, "id,v\n1,1\n2,2\n3,3\n");
        for (const source of [rows, from.source({ table: "t" }), (io) => files.read(parseLocation(csv), {}, io)]) {
          const write = () => db.write(source, { table: "t", ...options });
          expect(await write()).toMatchObject({ rows: 2, inserted: 2, seen: keptOut("1 of 3") });
          await db.execute("delete from t");
        }
      },
    );

    test("are told of in a merge's updates, and rows that are unchanged are not", async () => {
      const db = await target();
      const merge = (v) => db.write([rows[0], { id: 3, v }], { table: "t", mode: "merge" });
      for (const inserted of [2, 0]) expect(await merge(3)).toMatchObject({ rows: 2, inserted, seen: { notices: [] } });
      expect(await merge(2)).toMatchObject({ rows: 1, updated: 0, seen: keptOut("1 of 2") });
    });

    test("are told of when a replace could not delete them", async () => {
      const action = { sqlite: "begin select raise(ignore); end", postgres: "execute procedure skip()" }[engine];
      const db = await target();
      await db.execute([
        "insert into t values (8, 8), (9, 9)",
        `create trigger keep before delete on t for each row when (old.id = 9) ${action}`,
      ]);
      const { deleted, seen } = await db.write([rows[0]], { table: "t", mode: "replace" });
      expect([deleted, seen.notices]).toEqual([1, [expect.stringContaining("1 of its rows stayed")]]);
    });

    test("do not end a long copy early", async () => {
      const numbers =
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 100010) select i, i from n";
      const [db, from] = [await target(), await fresh(engine, [TABLE, `insert into t ${numbers}`])];
      expect(await db.write(from.source({ table: "t" }), { table: "t" })).toMatchObject({ rows: 100009 });
      expect(await db.query("select max(id) from t")).toEqual([[100010]]);
    });
  });
}

for (const variant of ["postgres", "postgres, oldest"]) {
  describeWith(needsOf[variant], `a rule in ${variant}`, () => {
    const target = (rule) => fresh(variant, [TABLE, "create table other (like t)", `create rule r as on ${rule}`]);

    test.each([
      ["insert to t do instead insert into other values (new.*)", ["append", "merge", "replace"]],
      ["insert to t do also insert into other values (new.*)", ["append", "merge", "replace"]],
      ["update to t do instead nothing", ["merge"]],
      ["delete to t where old.v > 1 do instead nothing", ["replace"]],
      ["update to t do also insert into other values (old.*)", []],
    ])("on %s refuses %j until it is turned off", async (rule, refused) => {
      const db = await target(rule);
      for (const mode of ["append", "merge", "replace"]) {
        const write = (options) => db.write(rows, { table: "t", mode, ...options });
        if (refused.includes(mode)) {
          await expect(write()).rejects.toMatchObject({
            message: expect.stringContaining("rule r"),
            hint: expect.stringContaining('targetTriggers: "off"'),
          });
        }
        expect(await write(refused.includes(mode) && { targetTriggers: "off" })).toMatchObject({ rows: 3 });
        expect(await db.query("select id from t union all select id from other order by 1")).toEqual([[1], [2], [3]]);
      }
    });
  });
}
