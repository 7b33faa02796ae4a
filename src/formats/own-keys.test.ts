import { appendFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse as parseYaml, stringify as toYaml } from "yaml";
import { testFiles } from "../../test/files.ts";
import { Task } from "../graph/task.ts";
import { copy, read as readTask, run, write as writeTask } from "../index.ts";
import { savedTable, saveTable } from "../staging/table-file.ts";

const { file, read, write, source, text, convert, parse, staging } = testFiles();

const linesOf = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const printers = { jsonl: linesOf, json: (rows) => JSON.stringify(rows, null, 2), yaml: toYaml };
const rowsIn = (path) =>
  path.endsWith("jsonl")
    ? text(path)
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
    : parseYaml(text(path));
/** Compares the order of keys too. */
const expectRows = (path, rows) => expect(linesOf(rowsIn(path))).toBe(linesOf(rows));

const uneven = [
  { id: 1, a: null },
  { id: 2, b: "x y" },
  { b: null, id: 3, a: { n: [1] } },
  { id: 4, A: true },
];
const extensions = Object.keys(printers);

describe.for(extensions)("rows of a .%s file keep their own keys", (from) => {
  const input = (rows = uneven) => file(`in.${from}`, printers[from](rows));

  test.for(extensions)("in a copy, an append and a merge to .%s", async (to) => {
    const path = file(`out.${to}`);
    await write(await source(input()), path);
    expectRows(path, uneven);
    const more = [{ id: 5, c: 1 }, { id: 6 }];
    await write(await source(input(more)), path, { mode: "append" });
    expectRows(path, [...uneven, ...more]);
    const changes = [
      { id: 7, d: null },
      { id: 2, b: null },
      { id: 1, e: 5 },
      { id: 5, c: 1 },
    ];
    const merge = async (options) =>
      write(await source(input(changes)), path, { mode: "merge", key: "id", ...options });
    expect((await merge({ dryRun: true })).preview.samples).toMatchObject({
      inserted: [{ id: 7 }],
      updated: [{ id: 1 }, { id: 2 }],
    });
    expect(await merge()).toMatchObject({ inserted: 1, updated: 2 });
    expect(await merge()).toMatchObject({ inserted: 0, updated: 0 });
    expectRows(path, [{ id: 1, a: null, e: 5 }, { id: 2, b: null }, ...uneven.slice(2), ...more, changes[0]]);
  });

  test("in a merge that makes the file", async () => {
    const path = file(`out.${from}`);
    await write(await source(input([{ id: 1, z: 0 }, ...uneven])), path, { mode: "merge", key: "id" });
    expectRows(path, uneven);
  });

  test("when they are exported, retried, given a schema or stored", async () => {
    const [rows, paths] = [readTask(input()), [1, 2, 3, 4].map(() => file("out.jsonl"))];
    const schema = { id: "text" };
    await run({
      rows,
      a: writeTask(rows, paths[0]),
      b: copy(input(), paths[1], { retries: 1 }),
      c: copy(input(), paths[2], { schema }),
    });
    const stored = staging.tempPath();
    const outline = JSON.stringify(await saveTable(staging, (await read(input())).table, stored));
    await write({ table: async () => savedTable(JSON.parse(outline), stored) }, paths[3]);
    for (const path of paths.toSpliced(2, 1)) expectRows(path, uneven);
    expectRows(
      paths[2],
      uneven.map((row) => ({ ...row, id: String(row.id) })),
    );
  });

  test("and integer keys their order", async () => {
    const line = '{"country":"x","2021":1,"2020":{"b":1,"2":2,"1":3}}';
    const content = {
      jsonl: `${line}\n`.repeat(2000),
      json: `[${line}]`,
      yaml: "- country: x\n  2021: 1\n  2020: {b: 1, 2: 2, 1: 3}\n",
    }[from];
    expect((await convert(`a.${from}`, content, "b.jsonl")).split("\n")[0]).toBe(line);
    expect((await convert(`a.${from}`, content, "b.yaml")).match(/\d+(?=":)/g).slice(0, 4)).toEqual([
      "2021",
      "2020",
      "2",
      "1",
    ]);
  });
});

test("lines with 8 keys out of 800 come through as they are, and so does one late line", async () => {
  const sparse = linesOf(
    Array.from({ length: 3000 }, (_, row) =>
      Object.fromEntries(
        Array.from({ length: 8 }, (_, at) => [`k${(row * 7 + at * 97) % 800}`, at === 3 ? null : row]),
      ),
    ),
  );
  const late = `${'{"a":1.50,"b":null}\n'.repeat(30_000)}{"a":2}\n`;
  for (const content of [sparse, late]) {
    expect(await convert("a.jsonl", content, "b.jsonl")).toBe(content);
    const list = `[\n  ${content.trim().replaceAll(",", ",\n    ").replaceAll("}\n", "},\n")}\n]`;
    expect(await convert("a.json", list, "b.jsonl")).toBe(content);
    const [{ table }, path] = [await parse("a.jsonl", content), file("b.jsonl")];
    await write({ table: async () => table }, path);
    expect(text(path)).toBe(content);
  }
});

test("rows keep their keys past a cursor, `once` and a folder's column", async () => {
  const [from, byCursor, byKey] = [file("p=1/in.jsonl", linesOf(uneven.slice(0, 2))), file("a.jsonl"), file("b.jsonl")];
  const tasks = () => ({
    a: copy(from, byCursor, { cursor: "id" }),
    b: writeTask(readTask(from), byKey, { once: "id" }),
  });
  await run(tasks());
  writeFileSync(from, linesOf(uneven));
  await run(tasks());
  expect([text(byCursor), text(byKey)]).toEqual([linesOf(uneven), linesOf(uneven)]);
  await write(await source(dirname(dirname(from))), byKey);
  expectRows(
    byKey,
    uneven.map((row) => ({ ...row, p: 1 })),
  );
});

test.for([
  [
    "a.jsonl",
    '{"id": 1, "n": 1.50, "x": NaN, "s": "a"}\r\n{"id": 2, "ID": 1E3}\r\n',
    '{"id": 1, "n": 1.50, "x": NaN, "s": "b"}\r\n{"id": 2, "ID": 1E3}\r\n{"id":3,"n":1.5,"s":"b"}\r\n',
  ],
  [
    "a.json",
    '[\n  {\n    "id": 1,\n    "n": 1.50\n  }\n]\n',
    '[\n  {\n    "id": 1,\n    "n": 1.50,\n    "s": "b"\n  },\n  {"id":3,"n":1.5,"s":"b"}\n]\n',
  ],
  [
    "a.geojson",
    '{"type":"FeatureCollection","features":[{"id":1,"n":1.50}],"bbox":[0.0]}',
    '{"type":"FeatureCollection","features":[\n{"id":1,"n":1.50,"s":"b"},\n{"id":3,"n":1.5,"s":"b"}\n],"bbox":[0.0]}',
  ],
  [
    "a.yaml",
    "# Stock\n- id: 1 # first\n  s: |\n    long\n  n: 1.50\n  zip: 007\n# end\n",
    '# Stock\n- id: 1 # first\n  s: b\n  n: 1.50\n  zip: 007\n# end\n- id: 3\n  "n": 1.5\n  s: b\n',
  ],
  [
    "a.yaml",
    "  - {id: 1, n: 2} # one\r\n",
    '  - {id: 1, n: 1.5, s: b} # one\r\n  - id: 3\r\n    "n": 1.5\r\n    s: b\r\n',
  ],
  [
    "a.yaml",
    "id: 1\ns:\n  - x\nt: !Ref y\n---\n# two\nid: 2",
    'id: 1\ns: b\nt: !Ref y\n"n": 1.5\n---\n# two\nid: 2\n---\nid: 3\n"n": 1.5\ns: b\n',
  ],
  ["a.yaml", "[{id: 1, s: }]\n", '[{id: 1, s: b, "n": 1.5 }, {id: 3, "n": 1.5, s: b}]\n'],
])("a merge into %s changes only the values that differ: %#", async ([name, before, after]) => {
  const path = file(name, before);
  await write(
    [1, 3].map((id) => ({ id, n: 1.5, s: "b" })),
    path,
    { mode: "merge", key: "id" },
  );
  expect(text(path)).toBe(after);
});

test.for([
  ["# one\na: 1\n---\na: 2\n", "# one\na: 1\n---\na: 2\n---\nb: 3\n"],
  ["---\na: 1\n...\n---\na: 2\n...\n", "---\na: 1\n...\n---\na: 2\n...\n---\nb: 3\n"],
  ["a: 1\n---\na: 2\n---\n", "a: 1\n---\na: 2\n---\nb: 3\n"],
  ["- a: 1\n---\n- a: 2\n...\n", "- a: 1\n---\n- a: 2\n- b: 3\n...\n"],
  ["# none yet\n[]\n", "# none yet\n- b: 3\n"],
])("an append to the YAML %j keeps its form", async ([before, after]) => {
  const path = file("a.yaml", before);
  await write([{ b: 3 }], path, { mode: "append" });
  expect(text(path)).toBe(after);
});

test("a merge into YAML never changes another row through an anchor", async () => {
  const content = "- &base {id: 1, n: 1}\n- {<<: *base, id: 2}\n";
  const path = file("a.yaml", content);
  await expect(write([{ id: 1, n: 2 }], path, { mode: "merge", key: "id" })).rejects.toThrow("an anchor");
  await write([{ id: 2, n: 'a, "b"\n}' }], path, { mode: "merge", key: "id" });
  expect((await read(path)).rows).toEqual([
    { id: 1, n: 1 },
    { id: 2, n: 'a, "b"\n}' },
  ]);
});

test("keys that differ in case, a negative zero and a bare NaN are written back or told of", async () => {
  expect(await convert("a.jsonl", '{"id":1,"ID":5}\n', "b.jsonl")).toBe('{"id":1,"ID":5}\n');
  expect(await convert("a.yaml", "- id: 1\n  ID: 5\n", "b.yaml")).toBe("- id: 1\n  ID: 5\n");
  expect((await parse("a.jsonl", `${'{"n":1}\n'.repeat(20_000)}{"n":-0}\n`)).rows.at(-1).n).toBe(-0);
  expect((await parse("a.jsonl", '{"n":1}\n{"n":NaN}\n')).notices).toEqual([
    expect.stringContaining("line 2: read a bare NaN"),
  ]);
});

test("a large file of differing rows may grow during the read, or turn out not to be UTF-8", async () => {
  const content = '{"a":1}\n{"b":"x"}\n'.repeat(70_000);
  const path = file("a.jsonl", content);
  const table = await (await source(path)).table();
  appendFileSync(path, '{"a":2}\n');
  const out = file("b.jsonl");
  await write({ table: () => staging.stage(table) }, out);
  expect(text(out) === content).toBe(true);
  const late = `${content}{"b":"Müller"}\n`;
  expect((await convert("a.jsonl", Buffer.from(late, "latin1"), "b.jsonl")) === late).toBe(true);
});

test("a tab or a no-break space that breaks YAML is named", async () => {
  await expect(parse("a.yaml", "- a: 1\n\tb: 2\n")).rejects.toMatchObject({ hint: expect.stringContaining("a tab") });
  await expect(parse("a.yaml", "- a:\u00a01\n  b: 2\n")).rejects.toMatchObject({
    hint: expect.stringContaining("no-break"),
  });
});

test("files of several formats keep their keys, and YAML its NaN", async () => {
  const folder = dirname(file("a.jsonl", linesOf(uneven)));
  file("b.csv", "id,z\n5,\n", folder);
  file("c.yaml", "- id: 6\n- y: true\n", folder);
  const path = file("out.jsonl");
  await write(await source(`${folder}/*`), path);
  expectRows(path, [...uneven, { id: 5, z: null }, { id: 6 }, { y: true }]);
  expect(await convert("a.yaml", "- a: .nan\n- b: 1\n", "b.yaml")).toBe("- a: .nan\n- b: 1\n");
});

test.for([
  ["a.jsonl", '{"id":1}\n{"id":\n'],
  ["a.csv", "id,n\n1,1\n2,2,2\n3,3\n4,4\n"],
])("a merge that skips bad rows never removes one from %s", async ([name, content]) => {
  const path = file(name, content);
  await expect(write([{ id: 9 }], path, { mode: "merge", key: "id", onError: "skip" })).rejects.toThrow("line");
  expect(text(path)).toBe(content);
});

test("inputs that are joined keep their keys", async () => {
  const input = [uneven, [{ z: 1 }]].map((rows) => readTask(file("a.jsonl", linesOf(rows))));
  const path = file("out.jsonl");
  await run({ saved: writeTask(new Task({ kind: "concat", input }), path) });
  expectRows(path, [...uneven, { z: 1 }]);
});

test("random rows are appended and merged as they are, whatever the file's style", async () => {
  const word = fc.string({
    unit: fc.constantFrom("a", " ", "\n", ": ", "#", ",", "}", "]", '"', "- ", "\\", "é"),
    maxLength: 3,
  });
  const leaf = fc.oneof(word, fc.constantFrom(null, 1, 2.5, true));
  const plain = { noNullPrototype: true };
  const value = fc.oneof(leaf, fc.array(leaf, { maxLength: 2 }), fc.record({ x: leaf }, plain));
  const row = fc.record({ id: fc.nat(4), a: value, "b c": value }, { ...plain, requiredKeys: ["id"] });
  const rows = fc.uniqueArray(row, { selector: ({ id }) => id, minLength: 2, maxLength: 3 });
  const styles = fc.constantFrom(
    ...Object.entries(printers),
    ["yaml", (all) => toYaml(all, { collectionStyle: "flow" })],
    ["yaml", (all) => all.map((one) => `# row\n${toYaml(one)}`).join("---\n")],
  );
  await fc.assert(
    fc.asyncProperty(styles, rows, rows, fc.boolean(), async ([extension, print], old, given, merges) => {
      const path = file(`a.${extension}`, print(old));
      const before = (await read(path)).rows.map((one, at) =>
        Object.fromEntries(Object.keys(old[at]).map((key) => [key, one[key]])),
      );
      await write(await source(file("in.jsonl", linesOf(given))), path, {
        mode: merges ? "merge" : "append",
        key: "id",
      });
      const match = (among, { id }) => merges && among.find((one) => one.id === id);
      const expected = [
        ...before.map((one) => ({ ...one, ...match(given, one) })),
        ...given.filter((one) => !match(old, one)),
      ];
      const out = file("out.jsonl");
      await write(await source(path), out);
      expect(rowsIn(out)).toEqual(expected);
    }),
    { seed: 3, numRuns: Number(process.env.RUNS ?? 40) },
  );
});

test.for(extensions)("a dry run shows the keys that a .%s file would get", async (to) => {
  const path = file(`out.${to}`);
  const shown = async (rows, options) => {
    const { preview } = await write(await source(file("in.jsonl", linesOf(rows))), path, { dryRun: true, ...options });
    return preview.samples;
  };
  expect(await shown(uneven)).toEqual({ inserted: uneven });
  writeFileSync(path, printers[to](uneven));
  const more = [{ id: 5, c: 1 }, { id: 6 }];
  expect(await shown(more)).toEqual({ inserted: more, deleted: uneven });
  expect(await shown(more, { mode: "append" })).toEqual({ inserted: more });
  expect(await shown([{ id: 1, a: 1 }, { id: 2, b: "z" }, ...more], { mode: "merge", key: "id" })).toEqual({
    inserted: more,
    updated: [
      { id: 1, a: 1 },
      { id: 2, b: "z" },
    ],
  });
});
