import * as fc from "fast-check";
import { expect, test } from "vitest";
import { testStaging } from "../../test/staging.ts";
import { Decimal } from "../common/decimal.ts";
import { allRows } from "../staging/read-rows.ts";
import { stageItems } from "../staging/table-writer.ts";
import { unionByName } from "../staging/union.ts";
import { guessType, typeOf } from "./infer.ts";
import { addNumeral, addValue } from "./profile.ts";
import { widerTypes } from "./widen.ts";

const staging = testStaging();

function profileOf(add, values) {
  const profile = { kinds: 0 };
  for (const value of values) add(profile, value);
  return profile;
}

const withShuffle = (item) =>
  fc
    .array(item, { minLength: 1, maxLength: 5 })
    .chain((items) => fc.tuple(fc.constant(items), fc.shuffledSubarray(items, { minLength: items.length })));

const numeral = fc.stringMatching(/^-?(0|[1-9]\d{0,20})(\.\d{1,18})?(e-\d)?$/);
const scalar = fc.constantFrom(
  null,
  true,
  "a",
  7,
  2.5,
  -0,
  5n,
  2n ** 60n,
  2n ** 70n,
  new Decimal("0.12345678901234567891"),
);
const record = fc.record({ x: scalar, y: scalar }, { requiredKeys: ["x"], noNullPrototype: true });
const value = fc.oneof(scalar, fc.array(scalar, { maxLength: 2 }), record, fc.array(record, { maxLength: 2 }));

test.for([
  ["numerals", addNumeral, numeral],
  ["values", addValue, value],
])("the same %s give the same type in any order", ([, add, item]) => {
  fc.assert(
    fc.property(withShuffle(item), ([items, shuffled]) => {
      expect(typeOf(profileOf(add, shuffled))).toBe(typeOf(profileOf(add, items)));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a type is unknown until there is a value", () => {
  const certainty = (...values) => guessType(profileOf(addValue, values)).certainty;
  expect([certainty(null), certainty([], [null]), certainty([], [1]), certainty("")]).toEqual([
    "unknown",
    "unknown",
    "guessed",
    "guessed",
  ]);
});

test("the order of the parts does not change the types that are tried", () => {
  const type = fc.constantFrom("BIGINT", "DOUBLE", "DECIMAL(9,2)", "DATE", "VARCHAR", "JSON", "BIGINT[]", "DOUBLE[]");
  fc.assert(
    fc.property(withShuffle(fc.record({ type })), ([parts, shuffled]) => {
      expect(widerTypes(shuffled)).toEqual(widerTypes(parts));
    }),
    { seed: 2, numRuns: 300 },
  );
});

test("widening is commutative and associative, gives what one batch would, and loses nothing", async () => {
  const cell = fc.oneof(
    {
      weight: 5,
      arbitrary: fc.constantFrom(null, 7, 2.5, 1e-7, 2n ** 60n, 2n ** 70n, new Decimal("12345678901234567.891")),
    },
    { weight: 1, arbitrary: fc.constantFrom("7", true) },
  );
  const part = fc.array(
    cell.map((v) => ({ v })),
    { minLength: 1, maxLength: 2 },
  );
  // A long decimal comes back with the zeros of its column's scale.
  const textsOf = (rows) => rows.map(({ v }) => (v instanceof Decimal ? v.digits.replace(/0+$/, "") : v));
  const union = (...tables) => unionByName(staging, tables);
  await fc.assert(
    fc.asyncProperty(fc.tuple(part, part, part), async (parts) => {
      const [a, b, c] = await Promise.all(parts.map((rows) => stageItems(staging, [rows])));
      const together = await stageItems(staging, parts);
      const [left, right] = [await union(await union(a, b), c), await union(a, await union(b, c))];
      for (const table of [left, right, await union(c, b, a)])
        expect(table.columns[0].type).toBe(together.columns[0].type);
      for (const table of [left, right]) expect(textsOf(await allRows(staging, table))).toEqual(textsOf(parts.flat()));
    }),
    { seed: 3, numRuns: 40 },
  );
});
