import { expect, test } from "vitest";
import { testDatabases } from "../../../../../test/databases.ts";

const { fresh } = testDatabases();

test.each([
  ["0.0::DOUBLE", "'-0.0'::DOUBLE"],
  ["'-0.0'::FLOAT", "0.0::FLOAT"],
  ["[0.0::DOUBLE]", "['-0.0'::DOUBLE]"],
  ["{ x: 0.0::DOUBLE }", "{ x: '-0.0'::DOUBLE }"],
  ["INTERVAL '1 day'", "INTERVAL '24 hours'"],
])("a merge into DuckDB replaces %s by %s, which compares as equal", async (before, after) => {
  const db = await fresh("duckdb");
  const merge = (value) => db.write(`select 1 as id, ${value} as v`, { table: "t", mode: "merge", key: "id" });
  await merge(before);
  expect([(await merge(after)).updated, (await merge(after)).updated]).toEqual([1, 0]);
  expect(await db.query(`select v::VARCHAR = (${after})::VARCHAR from t`)).toEqual([[true]]);
});

test("a row that changes only in the sign of a zero keeps the columns that the merge lacks", async () => {
  const db = await fresh("duckdb", [
    "create table t (id int, v double not null, note text, twice int generated always as (id * 2))",
    "insert into t values (1, 0, 'a'), (2, 0, 'b'), (3, 0, 'c')",
  ]);
  const rows = "select id, v::DOUBLE as v from (values (1, '7'), (1, '-0.0'), (2, '5'), (3, '0')) r(id, v)";
  expect(await db.write(rows, { table: "t", mode: "merge", key: "id" })).toMatchObject({ updated: 2, inserted: 0 });
  const stored = await db.query("select concat_ws(' ', id, v, note, twice) from t order by id");
  expect(stored.flat()).toEqual(["1 -0.0 a 2", "2 5.0 b 4", "3 0.0 c 6"]);
});
