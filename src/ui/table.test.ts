import * as fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import { Decimal } from "../common/decimal.ts";
import { formatCount } from "../common/wording.ts";
import { formatDuration, formatShort } from "./figures.ts";
import { gridOf } from "./grid.ts";
import { tableLines } from "./table.ts";
import { visible, visibleJson } from "./visible.ts";

const plain = (_tone, text) => text;
const table = (rows, width) => tableLines(gridOf(rows, 1000), width, plain);

test("columns line up with wide characters, and NULL, the word and nothing differ", () => {
  const rows = [
    { n: 1, name: "東京", note: null },
    { n: 12345678901234567890n, name: "Oslo", note: "NULL" },
    { n: new Decimal("0.10000000000000000001"), name: "a\tb", note: "" },
  ];
  expect(table(rows, 80)).toEqual([
    "                     n  name  note",
    "──────────────────────  ────  ──────",
    "                     1  東京  NULL",
    '  12345678901234567890  Oslo  "NULL"',
    '0.10000000000000000001  a\\tb  ""',
  ]);
});

test("a table fits its width and loses no character", async () => {
  const text = fc.string({ unit: fc.constantFrom("x", "語", " "), minLength: 1, maxLength: 90, size: "max" });
  const rows = fc.array(fc.array(text, { minLength: 4, maxLength: 4 }), { minLength: 1, maxLength: 3 });
  const letters = (all) => all.replace(/[^x語]/g, "").length;
  await fc.assert(
    fc.property(rows, fc.integer({ min: 20, max: 140 }), (cells, width) => {
      const lines = table(
        cells.map((row) => ({ ...row })),
        width,
      );
      expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(width);
      expect(letters(lines.join(""))).toBe(letters(cells.join("")));
    }),
    { seed: 7, numRuns: 60 },
  );
});

test("no control character survives, and JSON keeps its value", async () => {
  await fc.assert(
    fc.property(
      fc.string({ unit: fc.nat(0x2100).map((code) => String.fromCharCode(code % 2 ? code % 160 : code)) }),
      (text) => {
        const json = visibleJson(JSON.stringify(text));
        expect(visible(text) + json).not.toMatch(/[\p{Cc}\u202e]/u);
        expect(JSON.parse(json)).toBe(text);
      },
    ),
    { seed: 7 },
  );
});

test("figures round up into the next unit", () => {
  expect([0, 999, 1000, 1234567].map(formatCount)).toEqual(["0", "999", "1,000", "1,234,567"]);
  expect([0.25, 999.6, 12_340, 999_600].map(formatShort)).toEqual(["0.3", "1.0k", "12.3k", "1.0M"]);
  expect([12, 999.7, 59_990, 3_599_900, 9e7].map(formatDuration)).toEqual(["12ms", "1.0s", "1m00s", "1h00m", "1d01h"]);
});
