import * as fc from "fast-check";
import { expect, test } from "vitest";
import { diffSchema } from "./schema-diff.ts";

const name = fc.string({ unit: fc.constantFrom("a", "A", "b", "é", "É"), minLength: 1, maxLength: 3 });
const columns = fc.uniqueArray(fc.record({ name, type: fc.constantFrom("BIGINT", "VARCHAR", "DATE") }), {
  selector: (column) => column.name,
});
const defOf = ({ name, type }) => ({ name, type: { engine: "any", type: type.toLowerCase(), holds: type } });
const targets = columns.map((list) => list.map(defOf));
const same = (name) => name;
const check = (...parts) => fc.assert(fc.property(...parts), { seed: 15, numRuns: 500 });

test("every column of either side is in exactly one list, in its side's order", () =>
  check(columns, targets, (rows, table) => {
    const { matched, missing, extra } = diffSchema(rows, table, same);
    const taken = matched.map(({ target }) => target);
    expect(matched.map(({ column }) => column)).toEqual(rows.filter((column) => !missing.includes(column)));
    expect(missing).toEqual(rows.filter((column) => missing.includes(column)));
    expect(new Set(taken).size).toBe(taken.length);
    expect(extra).toEqual(table.filter((target) => !taken.includes(target)));
  }));

test("equal names always match, and others only if they differ in case alone", () =>
  check(columns, targets, (rows, table) => {
    const { matched, missing } = diffSchema(rows, table, same);
    for (const { column, target, needsConversion } of matched) {
      expect(target.name.toLowerCase()).toBe(column.name.toLowerCase());
      expect(target).toBe(table.find(({ name }) => name === column.name) ?? target);
      expect(needsConversion).toBe(column.type !== target.type.holds);
    }
    expect(missing.filter((column) => table.some(({ name }) => name === column.name))).toEqual([]);
  }));

test("the order of the table's columns does not change what matches", () =>
  check(columns, targets, (rows, table) => {
    expect(diffSchema(rows, table.toReversed(), same).matched).toEqual(diffSchema(rows, table, same).matched);
  }));

test("a table that was made for the rows does not differ from them, whatever it does to their names", () =>
  check(columns, (rows) => {
    const fitName = (name) => `${name}_1`;
    const table = rows.map((column) => defOf({ ...column, name: fitName(column.name) }));
    const { matched, ...rest } = diffSchema(rows, table, fitName);
    expect(rest).toEqual({ missing: [], extra: [] });
    expect(matched).toEqual(rows.map((column, at) => ({ column, target: table[at], needsConversion: false })));
  }));

test("nothing is missing once the missing columns are added", () =>
  check(columns, targets, (rows, table) => {
    const added = diffSchema(rows, table, same).missing.map(defOf);
    expect(diffSchema(rows, [...table, ...added], same).missing).toEqual([]);
  }));

test("a name matches one in another case only if there is no choice", () => {
  const missingOf = (...names) =>
    diffSchema(
      [{ name: "id", type: "BIGINT" }],
      names.map((name) => defOf({ name, type: "BIGINT" })),
      same,
    ).missing;
  expect([missingOf("ID").length, missingOf("ID", "Id").length]).toEqual([0, 1]);
});
