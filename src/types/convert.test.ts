import { expect, test } from "vitest";
import { testStaging } from "../../test/staging.ts";
import { convert } from "./convert.ts";

const staging = testStaging();
const refused = Symbol("refused");

test.each([
  ["'12.50'", "DECIMAL(6,1)", 12.5],
  ["'12.55'", "DECIMAL(6,1)", refused],
  ["'1e3'", "INTEGER", 1000],
  ["'1.5'", "INTEGER", refused],
  ["'007'", "INTEGER", refused],
  ["'007'", "INTEGER", 7, "declared"],
  ["'1_000'", "INTEGER", refused, "declared"],
  ["'0.1'", "DOUBLE", 0.1],
  ["'12345678901234567.891'", "DOUBLE", refused],
  ["9007199254740993", "DOUBLE", refused],
  ["70000", "SMALLINT", refused],
  ["1.005", "DECIMAL(6,2)", refused],
  ["0.1::double", "DECIMAL(38,18)", 0.1],
  ["0.30000000000000004::double", "DECIMAL(18,2)", refused],
  ["'nan'::double", "DECIMAL(18,2)", refused],
  ["0.123456789::double", "FLOAT", refused],
  ["1", "BOOLEAN", true],
  ["2", "BOOLEAN", refused],
  ["'2020-02-30'", "DATE", refused],
  ["'2020-01-01 10:00'", "DATE", refused],
  ["timestamp '2020-01-01 00:00:00'", "DATE", "2020-01-01"],
  ["timestamp '2020-01-01 00:00:01'", "DATE", refused],
  ["'2020-01-01T10:00:00+02:00'", "TIMESTAMP", refused],
  ["'2020-01-01T10:00:00+02:00'", "TIMESTAMP WITH TIME ZONE", "2020-01-01T08:00:00Z"],
  ["'2020-01-01 10:00:00.1234567'", "TIMESTAMP", refused],
  [`'{"a": 1}'`, "JSON", { a: 1 }],
  [`'{"a": 1}'`, "JSON", '{"a": 1}', "same"],
  ["'plain'", "JSON", refused],
  [`'"5"'::json`, "INTEGER", 5],
  [`'"5"'::json`, "INTEGER", refused, "same"],
  ["[200]", "VARCHAR[]", refused, "same"],
  ["{a: 1}", "STRUCT(a VARCHAR)", refused, "same"],
  ["{a: 1}", "STRUCT(a BIGINT, b BIGINT)", refused, "same"],
  ["[date '2020-01-01']", "TIMESTAMP[]", refused, "same"],
  ["12345::double", "VARCHAR", "12345"],
  ["'null'::json", "INTEGER", null],
  ["'[0.12345678901234567891]'::json", "DOUBLE[]", refused],
  [`'{"a": 1, "b": 12345678901234567.891}'::json`, "STRUCT(a DOUBLE, b DECIMAL(38,3))", refused],
  [`'["a, 0.12345678901234567891]"]'::json`, "VARCHAR[]", ["a, 0.12345678901234567891]"]],
  ["'[1, 2.5]'::json", "INTEGER[]", refused],
  ["'[1, null]'", "INTEGER[]", [1, null]],
  [`'{"a": 1, "b": 2}'::json`, "STRUCT(a INTEGER)", refused],
  ["['1', '2']", "INTEGER[]", [1, 2]],
  ["'\\xFF'::blob", "VARCHAR", refused],
  ["'AP8='", "BLOB", new Uint8Array([0, 255]), "declared"],
  ["'no bytes'", "BLOB", refused, "declared"],
  ["null::varchar", "DATE", null],
])("%s as %s", async (literal, to, expected, latitude = "target") => {
  const { columns, sql } = await staging.select(`select ${literal} as v`);
  const { value, exact = "true" } = convert("v", columns[0].type, to, latitude);
  const [row] = await staging.all(`select ${value} as value, ${exact} as exact from (${sql})`);
  expect(row.exact ? row.value : refused).toEqual(expected);
});
