import * as fc from "fast-check";
import { expect, test } from "vitest";
import { testFiles } from "../../test/files.ts";
import { Decimal } from "../common/decimal.ts";
import { defineTask, read as readTask, run, write as writeTask } from "../index.ts";

const { file, read, write, parse, convert } = testFiles();

const awkward = fc.constantFrom(
  "",
  " ",
  "007",
  "NO",
  "null",
  "1E5",
  "=1+1",
  '"',
  ",",
  ";",
  "\t",
  "\n",
  "\r\n",
  "\\",
  "é",
  "😀",
  "\0",
  "\x1b",
  "_x0041_",
  "<&>",
  "#",
  "- ",
  ": ",
  "2024-01-05",
  "\u2028",
  "\uFEFF",
);
const text = fc.string({ unit: awkward, maxLength: 3 });
const day = fc.date({ min: new Date("1850-01-01"), max: new Date("2200-01-01"), noInvalidDate: true });
const kinds = {
  text,
  integer: fc.integer(),
  bigint: fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n }),
  double: fc.double({ noNaN: true, min: -1e15, max: 1e15 }).filter((value) => value !== 0),
  "decimal(30,3)": fc.bigInt({ min: 10n ** 18n, max: 10n ** 26n }).map((whole) => new Decimal(`${whole}.125`)),
  boolean: fc.boolean(),
  date: day.map((date) => date.toISOString().slice(0, 10)),
  timestamp: day.map((date) => `${date.toISOString().slice(0, 19)}.25`),
  json: fc.record({ list: fc.array(fc.oneof(text, fc.integer()), { maxLength: 2 }) }, { noNullPrototype: true }),
};

const tables = fc
  .uniqueArray(
    fc.tuple(
      text.filter((name) => !name.includes("\0")),
      fc.constantFrom(...Object.keys(kinds)),
    ),
    { selector: ([name]) => name, minLength: 1, maxLength: 4 },
  )
  .chain((picked) => {
    const columns = [["id", "integer"], ...picked.map(([name, kind]) => [`c${name}c`, kind])];
    const cells = columns.map(([name, kind]) => [name, name === "id" ? kinds[kind] : fc.option(kinds[kind])]);
    const rows = fc.array(fc.record(Object.fromEntries(cells), { noNullPrototype: true }), {
      minLength: 1,
      maxLength: 5,
    });
    return fc.record({
      rows,
      schema: fc.constant(Object.fromEntries(columns.map(([name, kind]) => [name, `${kind}?`]))),
    });
  });

/** CSV and a sheet have too few types to tell the text `7` from the number, so they are read back with the schema. */
const optionsFor = (extension, schema) => (/csv|tsv|xlsx/.test(extension) ? { schema } : {});

test.for(["csv", "tsv", "csv.gz", "json", "jsonl", "yaml", "parquet", "xlsx"])(
  "random tables come back from %s",
  async (extension) => {
    await fc.assert(
      fc.asyncProperty(tables, async ({ rows, schema }) => {
        const path = file(`a.${extension}`);
        await write(rows, path);
        expect((await read(path, optionsFor(extension, schema))).rows).toEqual(rows);
      }),
      { seed: 11, numRuns: Number(process.env.RUNS ?? 25) },
    );
  },
);

test.for(["csv", "jsonl", "yaml", "parquet", "xlsx"])("and through an identity task, from %s", async (extension) => {
  await fc.assert(
    fc.asyncProperty(tables, async ({ rows, schema }) => {
      const [from, to] = [file(`a.${extension}`), file(`b.${extension}`)];
      const options = optionsFor(extension, schema);
      await write(rows, from);
      await run({ saved: writeTask(defineTask({ each: readTask(from, options), run: (row) => row }), to) });
      expect((await read(to, options)).rows).toEqual(rows);
    }),
    { seed: 12, numRuns: 6 },
  );
});

test("Parquet keeps its types, and what it has no type for stays exact", async () => {
  const path = file("a.parquet");
  const { notices } = await write(
    `select 1::UTINYINT as a, 1.50::DECIMAL(4,2) as b, timestamp_ns '2024-01-01 00:00:00.123456789' as c, [{x: 'e'::BLOB}] as d,
      9007199254740993::HUGEINT as e, 170141183460469231731687303715884105727 as f,
      interval '1.000001 seconds' as g, interval '3 days' as h`,
    path,
  );
  const { rows, types } = await read(path);
  expect(Object.values(types).join(" ")).toBe(
    "UTINYINT DECIMAL(4,2) TIMESTAMP_NS STRUCT(x BLOB)[] DECIMAL(38,0) VARCHAR VARCHAR INTERVAL",
  );
  expect(rows[0]).toMatchObject({ e: 9007199254740993n, f: String(2n ** 127n - 1n), g: "00:00:01.000001" });
  expect(notices.length).toBe(2);
  await expect(parse("b.parquet", "PAR1 and then nothing")).rejects.toThrow("b.parquet: it is cut short");
});

test("YAML keeps codes, digits and documents", async () => {
  const yaml =
    "zip: 00501\ncountry: NO\nday: 2024-01-05\nbig: 9007199254740993\nexact: 12345678901234567.891\nbase: &b {x: 0x10}\nmore: {<<: *b}\n";
  const row = {
    zip: "00501",
    country: "NO",
    day: "2024-01-05",
    big: 9007199254740993n,
    exact: new Decimal("12345678901234567.891"),
    base: { x: 16 },
    more: { x: 16 },
  };
  expect((await parse("a.yaml", yaml)).rows).toEqual([row]);
  expect(await convert("a.yaml", "country: NO\nn: 1.5\n", "b.yaml")).toBe('country: "NO"\n"n": 1.5\n');
  expect((await parse("a.yaml", "a: 1\n---\na: 2\n---\n")).rows).toEqual([{ a: 1 }, { a: 2 }]);
  await expect(parse("a.yaml", "a: 1\nb: [\n")).rejects.toThrow("a.yaml, line 3");
  await expect(parse("a.yaml", "- n: 1\n- n: x\n", { schema: { n: "integer" } })).rejects.toThrow("a.yaml, line 2");
});

test("a YAML file that expands without end is refused", async () => {
  const levels = Array.from({ length: 12 }, (_, level) => `l${level + 1}: &l${level + 1} [${`*l${level},`.repeat(9)}]`);
  await expect(parse("a.yaml", ["l0: &l0 x", ...levels].join("\n"))).rejects.toThrow("alias");
});

test("the documents of a YAML file stay documents in a new one, and are rows anywhere else", async () => {
  const text = "---\nkind: Service\nports:\n  - 80\n---\nkind: Job\n";
  expect(await convert("a.yaml", text, "b.yaml")).toBe(text);
  expect(await convert("a.yaml", text, "b.jsonl")).toBe('{"kind":"Service","ports":[80]}\n{"kind":"Job"}\n');
  const { table } = await parse("a.yaml", text, { schema: { kind: "text" } });
  const target = file("c.yaml");
  await write({ table: async () => table }, target);
  expect((await read(target)).notices).toEqual([expect.stringContaining("its 2 documents")]);
});
