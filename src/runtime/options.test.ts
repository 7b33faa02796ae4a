import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";
import { freePort } from "../../test/servers/programs.ts";
import { specificOptions } from "../connectors/applicable-options.ts";
import { copyOptionNames, optionKinds } from "../graph/option-kinds.ts";
import { copy, defineTask, execute, param, read, run, write } from "../index.ts";

const files = {
  "in.csv": "id,name\n1,Ada\n2,Bo\n",
  "in.json": '[{"id":1,"name":"Ada"}]',
  "bad.csv": "id,name\n1,Ada\n2,Bo,extra\n3,Cy\n",
  "bad.jsonl": '{"id":1}\n{"id":\n{"id":3}\n',
  "notes.txt": "a note",
};
const rows = [{ id: 1, name: "Ada" }];
let folder;
let closed;
const web = createServer((_, response) => response.setHeader("content-type", "text/csv").end(files["in.csv"]));
beforeAll(async () => {
  closed = `127.0.0.1:${await freePort()}`;
  await new Promise((resolve) => web.listen(0, "127.0.0.1", resolve));
});
afterAll(() => web.close());
beforeEach(() => {
  folder = tempFolder(files);
  vi.stubEnv("KIRKE_STATE", join(folder, "state"));
  vi.stubEnv("AWS_ENDPOINT_URL", `http://${closed}`);
  vi.stubEnv("AWS_ENDPOINT_URL_S3", `http://${closed}`);
  vi.stubEnv("AWS_ACCESS_KEY_ID", "id");
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", "secret-key");
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
});

const at = (name) => (name.includes("://") ? name.replace("HOST", closed) : join(folder, name));
const textOf = (name) => readFileSync(at(name), "utf8");
const calling = (name, options, own) => defineTask({ run: (ctx) => ctx.read(at(name), options), ...own });
const refusal = (pattern) => ({ code: "usage", message: expect.stringMatching(pattern) });

test("every option of a location has a kind of value, and the places where it applies", () => {
  const everywhere = ["mode", "cursor", "lookback", "watch", "source", "target", "tables", "include"];
  expect(copyOptionNames.filter((name) => !optionKinds[name])).toEqual([]);
  expect(copyOptionNames.filter((name) => !specificOptions.has(name) && !everywhere.includes(name))).toEqual([]);
});

describe("an option that does not apply is refused by name", () => {
  test.each([
    ["in.csv", { metadata: true }],
    ["in.csv", { query: "select 1" }],
    ["in.csv", { table: "t" }],
    ["in.csv", { rows: "data" }],
    ["in.csv", { bearer: "t0ken" }],
    ["in.json", { nulls: "N/A" }],
    ["in.json", { delimiter: ";" }],
    ["in.parquet", { encoding: "latin1" }],
    ["in.xlsx", { dateFormat: "DD/MM/YYYY" }],
    ["in.sqlite", { format: "csv" }],
    ["in.duckdb", { password: "sesame" }],
    ["postgres://HOST/db", { skipLines: 1 }],
    ["mysql://HOST/db", { rowSecurity: true }],
    ["http://HOST/a.json", { header: false }],
    ["http://HOST/a", { sasl: "plain" }],
    ["s3://bucket/a.csv", { username: "ann" }],
    ["kafka://HOST/topic", { headers: { a: "b" } }],
  ])("in a read of %s with %j", async (name, options) => {
    const error = refusal(`"${Object.keys(options)}" does not apply to a read of`);
    await expect(run(read(at(name), options))).rejects.toMatchObject(error);
    await expect(run(calling(name, options))).rejects.toMatchObject(error);
  });

  test.each([
    ["out.csv", { table: "t" }],
    ["out.csv", { batch: 10 }],
    ["out.csv", { convert: { id: "round" } }],
    ["out.json", { lineEnding: "\r\n" }],
    ["out.xlsx", { spreadsheet: true }],
    ["out.sqlite", { sheet: "S" }],
    ["http://HOST/rows", { key: "id" }],
    ["http://HOST/rows", { delimiter: ";" }],
    ["s3://bucket/folder/", { header: false }],
    ["kafka://HOST/topic", { addColumns: true }],
  ])("in a write to %s with %j", async (name, options) => {
    const error = refusal(`"${Object.keys(options)}" does not apply to a write to`);
    await expect(run(write(rows, at(name), options))).rejects.toMatchObject(error);
    await expect(run(copy(at("in.parquet"), at(name), { target: options }))).rejects.toMatchObject(error);
  });

  test.each([
    ["in.json", "out.parquet", { delimiter: ";" }, '"delimiter" does not apply'],
    ["in.csv", "out.json", { table: "t" }, '"table" does not apply'],
    ["in.csv", "out.json", { toTable: "t" }, '"toTable" does not apply'],
    ["in.sqlite", "out.duckdb", { format: "csv" }, '"format" does not apply'],
    ["in.sqlite", "out.duckdb", { source: { cursor: "id" } }, "cursor applies to one table"],
    ["in.csv", "out.json", { source: { onError: "skip" } }, '"onError" does not apply to source alone'],
    ["in.csv", "out.json", { target: { retries: 2 } }, '"retries" applies to a target alone only over HTTP'],
  ])("in a copy of %s to %s with %j", async (from, to, options, message) => {
    await expect(run(copy(at(from), at(to), options))).rejects.toMatchObject(refusal(message));
    expect(existsSync(at(to))).toBe(false);
  });

  test("in execute, and where a file is read whole", async () => {
    await expect(run(execute(at("a.sqlite"), "select 1", { tls: true }))).rejects.toMatchObject(refusal('"tls"'));
    await expect(run(read(at("notes.txt"), { cursor: "id" }))).rejects.toMatchObject(refusal('"cursor"'));
  });

  test("once a glob or a server has told the format", async () => {
    const url = `http://127.0.0.1:${web.address().port}/export`;
    await expect(run(read(url, { rows: "data" }))).rejects.toMatchObject(refusal('"rows" does not apply.* as csv'));
    await expect(run(calling("in.j*", { nulls: "-" }))).rejects.toMatchObject(
      refusal('"nulls" does not apply.* as json'),
    );
    expect((await run(read(at("in.*"), { nulls: "Bo" }))).results.map(({ name }) => name)).toEqual([
      "Ada",
      null,
      "Ada",
    ]);
  });

  test("before any task runs, and whatever onError says", async () => {
    const first = write(rows, at("first.csv"));
    const second = write(rows, at("second.json"), { header: false, onError: "skip", after: [first] });
    await expect(run(second)).rejects.toMatchObject(refusal('"header" does not apply'));
    expect(existsSync(at("first.csv"))).toBe(false);
  });

  test("as is a write to a file whose settings make it read-only", async () => {
    await run(write(rows, at("a.db"), { table: "t" }));
    expect((await run(read(at("a.db?mode=ro")))).results).toEqual(rows);
    await expect(run(execute(at("a.db?mode=ro"), "delete from t"))).rejects.toMatchObject(refusal("read-only"));
  });

  test("by kirke copy and kirke check, in TypeScript, EDN and YAML", async () => {
    const cwd = tempFolder({
      ...files,
      "p.ts": 'import { read } from "kirke"; export const a = read("in.csv", { metadata: true });',
      "p.edn": '[{:id "g" :tasks [{:id "a" :type "reader" :input [{:url "in.csv" :metadata true}]}]}]',
      "p.yaml": "- id: g\n  tasks:\n    - { id: a, type: reader, input: [{ url: in.csv, metadata: true }] }\n",
    });
    const commands = ["p.ts", "p.edn", "p.yaml"].map((file) => ["check", file]);
    for (const args of [...commands, ["copy", "in.csv", "out.json", "--option", "metadata=true"]]) {
      expect(await kirke(args, { cwd })).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(/"metadata" does not apply to a read of in.csv.*It is for Kafka/s),
      });
    }
  });
});

test.each([
  [{ key: { id: true } }, 'key must be a column or a list of columns, but it is {"id":true}'],
  [{ key: ["id", 2] }, "key must be a column or a list"],
  [{ addColumns: "false" }, 'addColumns must be true or false, but it is "false"'],
  [{ table: 5 }, "table must be text"],
  [{ tables: ["a"] }, "tables must be a record"],
  [{ include: "a" }, "include must be a list"],
  [{ convert: { at: "epoch" } }, "convert must be a record"],
  [{ targetTriggers: false }, 'targetTriggers must be "off" or "fire"'],
  [{ headers: new Headers({ a: "b" }) }, "headers must be a record.*a Headers"],
  [{ tls: { rejectUnauthorized: false } }, "tls must be .* a record with rejectUnauthorized"],
  [{ password: ["sesame"] }, "password must be text, but it is a list$"],
  [{ retries: { times: 1, wait: "1s" } }, "retries must be"],
  [{ watch: "often" }, "watch must be"],
  [{ source: { header: "no" } }, "header must be true or false"],
  [{ target: { mode: "upsert" } }, 'mode cannot be "upsert"'],
  [{ key: param({ default: 7 }) }, "key must be a column or a list of columns, but it is 7"],
])("a value of the wrong kind is refused: %#", async (options, message) => {
  await expect(run(copy(at("in.csv"), at("out.sqlite"), options))).rejects.toMatchObject(refusal(message));
});

test("a pace that a location cannot keep is left out with a notice", async () => {
  const { notices } = await run(write(rows, at("out.sqlite"), { table: "t", rate: "1/s" }));
  expect(notices).toEqual([expect.stringMatching(/"rate" does not apply.*left out/)]);
  const url = `http://127.0.0.1:${web.address().port}/export`;
  expect((await run(copy(url, at("out.csv"), { rate: "9/s" }))).notices).toEqual([]);
});

describe("a location that is a param", () => {
  test("takes the options of any kind of place, and says which it leaves out", async () => {
    const to = param({ id: "to" });
    const saved = write(rows, to, { table: "users", mode: "merge", key: "id", sheet: "Users" });
    for (const [name, unused] of [
      ["out.csv", ["table", "sheet"]],
      ["out.sqlite", ["sheet"]],
      ["out.xlsx", ["table"]],
    ]) {
      const { notices } = await run(saved, { params: { to: at(name) } });
      expect(notices.map((message) => /"(\w+)" does not apply.*left out$/.exec(message)?.[1])).toEqual(unused);
      expect((await run(read(at(name)))).results).toEqual(rows);
    }
  });

  test("refuses an option without which the rows would be others", async () => {
    const active = read(param({ default: at("in.csv") }), { query: "select * from users where active" });
    await expect(run(active)).rejects.toMatchObject(refusal('"query" does not apply'));
  });
});

describe("a copy", () => {
  test("gives an option to the side that can use it", async () => {
    await run(copy(at("in.json"), at("out.csv"), { delimiter: ";", header: false }));
    expect(textOf("out.csv")).toBe("1;Ada\n");
    await run(copy(`http://127.0.0.1:${web.address().port}/export`, at("out.xlsx"), { sheet: "People" }));
    expect((await run(read(at("out.xlsx"), { sheet: "People" }))).results).toHaveLength(2);
  });

  test("applies the source's schema to a table too", async () => {
    await run(write(rows, at("a.sqlite"), { table: "t" }));
    await run(copy(at("a.sqlite"), at("out.jsonl"), { source: { schema: { id: "text" } } }));
    expect(textOf("out.jsonl")).toBe('{"id":"1","name":"Ada"}\n');
  });
});

describe("ctx.read", () => {
  test.each(["bad.csv", "bad.jsonl"])("sets the bad rows of %s aside, among its task's rejects", async (name) => {
    await expect(run(calling(name))).rejects.toMatchObject({ code: "data" });
    const { results, rejects } = await run(calling(name, { onError: "skip" }));
    expect(results.map(({ id }) => id)).toEqual([1, 3]);
    expect(rejects).toMatchObject([{ file: at(name) }]);
  });

  test("calls a handler, and keeps to maxRejects", async () => {
    const seen = [];
    await run(calling("bad.csv", { onError: (_, item) => seen.push(item) }));
    expect(seen).toEqual(["2,Bo,extra"]);
    await expect(run(calling("bad.csv", { onError: "skip", maxRejects: 0 }))).rejects.toThrow(/more than 0 rows/);
  });

  test("applies a schema to a table", async () => {
    await run(write([{ n: "1" }, { n: "x" }], at("a.sqlite"), { table: "t" }));
    const schema = { n: "integer", note: "text?" };
    await expect(run(calling("a.sqlite", { schema }))).rejects.toThrow(/n is not of type integer/);
    expect(await run(calling("a.sqlite", { schema, onError: "skip" }))).toMatchObject({
      results: [{ n: 1, note: null }],
      rejects: [{ file: at("a.sqlite"), line: 2 }],
    });
  });

  test("does not have its rejects taken for the items of a task with once", async () => {
    const sent = [];
    const send = defineTask({
      each: [{ id: 1 }, { id: 2 }, { id: 3 }],
      effect: true,
      once: "id",
      run: async ({ id }, ctx) => void sent.push(id, (await ctx.read(at("bad.csv"), { onError: "skip" })).length),
    });
    await run(send);
    await run(send);
    expect(sent).toEqual([1, 2, 2, 2, 3, 2]);
  });

  test.each([{ cursor: "id" }, { watch: true }, { triggers: {} }])(
    "refuses %j, which needs a task",
    async (options) => {
      await expect(run(calling("in.csv", options))).rejects.toMatchObject(refusal("does not apply to ctx.read"));
    },
  );
});
