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
