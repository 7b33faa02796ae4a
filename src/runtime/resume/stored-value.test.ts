import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Decimal } from "../../common/decimal.ts";
import { orderedKeys, orderedObject } from "../../common/key-order.ts";
import { decodeValue, encodeValue } from "./stored-value.ts";

test("data comes back the same", async () => {
  const decimal = fc.bigInt().map((digits) => new Decimal(`${digits}.5`));
  const values = [fc.double(), fc.bigInt(), fc.string({ unit: "binary" }), fc.date(), fc.uint8Array(), decimal];
  const property = fc.property(fc.anything({ values }), (value) => {
    expect(decodeValue(encodeValue(value))).toEqual(value);
  });
  await fc.assert(property, { seed: 9, numRuns: 200 });
});

test("a row keeps the order of its integer keys", () => {
  const keys = ["country", "2021", "2020"];
  const [row] = decodeValue(encodeValue([orderedObject(keys.map((key) => [key, 1]))]));
  expect(orderedKeys(row)).toEqual(keys);
});

test("what would come back as something else is not stored", () => {
  const cycle = {};
  cycle.self = cycle;
  for (const value of [new Set(["1"]), { call() {} }, [new URL("file:///")], cycle])
    expect(encodeValue(value)).toBeUndefined();
});
