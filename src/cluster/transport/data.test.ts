import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Decimal } from "../../common/decimal.ts";
import { decodeData, encodeData } from "./data.ts";

test("data comes back the same", async () => {
  const decimal = fc.bigInt().map((digits) => new Decimal(`${digits}.5`));
  const values = [fc.double(), fc.bigInt(), fc.string({ unit: "binary" }), fc.date(), fc.uint8Array(), decimal];
  const property = fc.property(fc.anything({ values }), (value) => {
    expect(decodeData(encodeData(value))).toEqual(value);
  });
  await fc.assert(property, { seed: 9, numRuns: 200 });
});

test("what would come back as something else does not travel", () => {
  const cycle = {};
  cycle.self = cycle;
  for (const value of [new Set(["1"]), { call() {} }, [new URL("file:///")], cycle])
    expect(encodeData(value)).toBeUndefined();
});
