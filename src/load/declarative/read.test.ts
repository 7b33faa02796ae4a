import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { Decimal } from "../../common/decimal.ts";
import { KirkeError } from "../../common/error.ts";
import { readEdn } from "./read-edn.ts";
import { readYaml } from "./read-yaml.ts";
import { Values } from "./values.ts";

const edn = (text) => new Values().data(readEdn(text, "a.edn")[0]);
const yaml = (text) => new Values().data(readYaml(text, "a.yaml")[0]);

function refusal(read, text) {
  try {
    read(text);
  } catch ({ message, site }) {
    return `${site.line}:${site.column} ${message}`;
  }
}

const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(fc.string({ unit: "grapheme" }), fc.integer(), fc.boolean(), fc.constant(null)),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 90n }),
    fc.array(tie("tree")),
    fc.dictionary(fc.stringMatching(/^k[a-z-]{0,5}$/), tie("tree"), { noNullPrototype: true }),
  ),
}));

function toEdn(value) {
  if (Array.isArray(value)) return `[${value.map(toEdn).join(" ;]\n")}]`;
  if (typeof value !== "object") return typeof value === "string" ? JSON.stringify(value) : String(value);
  if (value === null) return "nil";
  return `{${Object.entries(value).map(([key, member]) => `:${key} #_ [1] ${toEdn(member)}`)}}`;
}

describe("EDN", () => {
  test("reads back whatever was written", async () => {
    await fc.assert(
      fc.property(tree, (value) => void expect(edn(toEdn(value))).toEqual(value)),
      { seed: 1 },
    );
  });

  test("keeps every digit", () => {
    expect(edn("[9007199254740993 12345678901234567.891M 5N +1.5 -2e3]")).toEqual([
      9007199254740993n,
      new Decimal("12345678901234567.891"),
      5,
      1.5,
      -2000,
    ]);
  });

  test("reads lists, sets, characters, tags and discards", () => {
    const text = String.raw`(#{1} \a \newline \u00e9 \] #inst "2020-01-01" #_ #_ 1 2 :名前 :|| ##Inf)`;
    expect(edn(text)).toEqual([[1], "a", "\n", "é", "]", "2020-01-01", "名前", "||", Infinity]);
  });

  test.each([
    ['[\n  {:a "x}]', "2:7 invalid EDN: this string is never closed"],
    ["[{:a 1\n ]", "2:2 invalid EDN: ] does not close the { on line 1"],
    ["[\n {:a}]", "2:2 invalid EDN: a key of this map has no value"],
    ["[007]", "1:2 invalid EDN: 007 is not a number"],
    ['["a\nb\\q"]', "2:2 invalid EDN: \\q is not an escape"],
    ["[]]", "1:3 invalid EDN: this ] closes nothing"],
    ["[#evn X]", "1:2 evn is not a known tag"],
    ["{:a 1 :a 2}", '1:7 this map has the key "a" twice'],
    ["[".repeat(5000), "1:202 invalid EDN: values nest more than 200 deep"],
  ])("places mistake %#", (text, expected) => {
    expect(refusal(edn, text)).toBe(expected);
  });
});

describe("YAML", () => {
  test("reads back whatever was written", async () => {
    await fc.assert(
      fc.property(tree, (value) => void expect(yaml(stringify(value))).toEqual(value)),
      { seed: 2 },
    );
  });

  test("leaves codes as they are written", () => {
    expect(yaml("[007, 0x1F, NO, 2020-01-01, 12345678901234567.891]")).toEqual([
      ...["007", "0x1F", "NO", "2020-01-01"],
      new Decimal("12345678901234567.891"),
    ]);
  });

  test("follows anchors and merges", () => {
    expect(yaml("- &db {a: 1, b: 2}\n- {<<: *db, b: 3}")[1]).toEqual({ a: 1, b: 3 });
  });

  test("refuses aliases that multiply without end", () => {
    const lines = Array.from({ length: 30 }, (_, at) => `- &a${at + 1} [*a${at}, *a${at}, *a${at}]`);
    expect(refusal(yaml, ["- &a0 x", ...lines].join("\n"))).toMatch(/more than a million values/);
    expect(refusal(yaml, "&a [*a]")).toMatch(/no anchor is "a"/);
  });

  test("places a syntax error", () => {
    expect(refusal(yaml, "a: 1\n b: [")).toMatch(/^\d:\d invalid YAML/);
  });
});

test.each([edn, yaml])("any text gives a value or an error with a place (%#)", async (read) => {
  const pieces = [..."[]{}()#_\"\\:;,\n -&*!?|>'", "a", "1", "nil", "#env", "<<: ", "- ", ": "];
  const check = (parts) => {
    try {
      read(`[${parts.join("")}]`);
    } catch (error) {
      expect(error).toBeInstanceOf(KirkeError);
      expect(error.site.line).toBeGreaterThan(0);
    }
  };
  await fc.assert(fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 20 }), check), {
    seed: 3,
    numRuns: 2000,
  });
});
