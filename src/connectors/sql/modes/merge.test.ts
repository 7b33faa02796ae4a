import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";

const { fresh } = testDatabases();
const LOOSE = "create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)";

for (const [variant, type, ...setup] of [
  ["sqlite", "text collate nocase"],
  ["duckdb", "varchar collate nocase"],
  ["postgres", "citext", "create extension citext"],
  ["postgres", "text collate loose", LOOSE],
  ["postgres", "handle", LOOSE, "create domain handle as text collate loose"],
  ["mysql", "varchar(20) collate latin1_swedish_ci"],
  ["mysql, oldest", "varchar(20) collate utf8mb4_general_ci"],
  ["mysql, newest", "varchar(20)"],
]) {
  describeWith(needsOf[variant], `a merge on a key of ${type} in ${variant}`, () => {
    const target = (...more) => fresh(variant, [...setup, `create table u (name ${type} primary key, n int)`, ...more]);
    const merge = (db, names, settings) =>
      db.write(
        names.map((name, n) => ({ name, n })),
        { table: "u", mode: "merge" },
        settings,
      );

    test("refuses different keys that the table takes for one, and keeps the last of equal ones", async () => {
      const db = await target();
      const refused = async (settings) =>
        expect(merge(db, ["Zoë", "al", "al", "zoë"], settings)).rejects.toThrow(
          /"name" takes for one: "Zoë" and "zoë"$/,
        );
      await refused({ dryRun: true });
      await refused();
      expect(await merge(db, ["zoë", "zoë"])).toMatchObject({ inserted: 1, duplicates: 1 });
      await refused();
      expect(await db.query("select * from u")).toEqual([["zoë", 1]]);
    });

    test("compares the whole of a key with several columns", async () => {
      const db = await fresh(variant, [...setup, `create table u (n int, name ${type}, primary key (n, name))`]);
      const rows = [1, 2, 2].map((n) => ({ n, name: n === 1 ? "Bob" : "bob" }));
      const write = (more) => db.write([...rows, ...more], { table: "u", mode: "merge" });
      expect(await write([])).toMatchObject({ inserted: 2, duplicates: 1 });
      await expect(write([{ n: 1, name: "BOB" }])).rejects.toThrow('"BOB" and "Bob"');
    });

    test("gives a matched key the row's spelling", async () => {
      const db = await target("insert into u values ('BOB', 0), ('al', 1)");
      expect(await merge(db, ["bob", "al"], { dryRun: true })).toMatchObject({ inserted: 0, updated: 1 });
      const { seen, updated } = await merge(db, ["bob", "al"]);
      expect([updated, seen.notices]).toEqual([1, [expect.stringMatching(/"BOB" for "bob". They take/)]]);
      expect(await db.query("select name from u order by n")).toEqual([["bob"], ["al"]]);
      expect(await merge(db, ["bob", "al"])).toMatchObject({ inserted: 0, updated: 0, seen: { notices: [] } });
    });

    test("updates a value whose only change is its case", async () => {
      const db = await fresh(variant, [...setup, `create table u (n int primary key, name ${type})`]);
      await merge(db, ["BOB"]);
      expect(await merge(db, ["bob"])).toMatchObject({ updated: 1 });
    });

    test("says that it keeps the spelling of a key that another table refers to", async () => {
      const db = await target(
        `create table c (name ${type}, foreign key (name) references u (name))`,
        "insert into u values ('BOB', 5)",
        "insert into c values ('BOB')",
      );
      const { seen } = await merge(db, ["bob"]);
      expect(seen.notices).toEqual([expect.stringMatching(/keep their spelling.*"c"/)]);
      expect(await db.query("select * from u")).toEqual([["BOB", 0]]);
    });
  });
}

describeWith(needsOf.mysql, "a merge into MySQL", () => {
  const KEYS = "values ('résumé'), ('resume'), ('a'), ('a ')";
  const TABLE = "create table u (name varchar(20) collate utf8mb4_general_ci)";

  test("refuses keys that differ by accents or trailing spaces, also for a table that it makes", async () => {
    const from = await fresh("mysql", [TABLE, `insert into u ${KEYS}`]);
    for (const db of [await fresh("mysql", TABLE), await fresh("mysql")]) {
      await expect(db.write(from.source({ table: "u" }), { table: "u", mode: "merge", key: "name" })).rejects.toThrow(
        '"a" and "a "; "resume" and "résumé"',
      );
    }
  });
});
