import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";

test("loads a file into a table, refuses to load it again unasked, and merges", async () => {
  const cwd = tempFolder({ "a.csv": "id,zip\n1,00501\n", "b.csv": "id,zip\n1,007\n2,\n" });
  const copy = (...args) => kirke(["copy", ...args], { cwd });
  expect((await copy("a.csv", "shop.sqlite", "--table", "t", "--key", "id")).code).toBe(0);
  const refused = await copy("b.csv", "shop.sqlite", "--table", "t");
  expect(refused.code).not.toBe(0);
  expect(refused.stderr).toContain("merge");
  await copy("b.csv", "shop.sqlite", "--table", "t", "--mode", "merge", "--key", "id");
  const { stdout } = await copy("shop.sqlite", "-", "--table", "t", "--format", "jsonl");
  expect(stdout).toBe('{"id":1,"zip":"007"}\n{"id":2,"zip":null}\n');
});

test("converts standard input, with options for each side", async () => {
  const formats = ["--from-format", "jsonl", "--to-format", "csv"];
  const options = ["--option", "target.delimiter=;", "--option", "target.header=false"];
  const { stdout } = await kirke(["copy", "-", "-", ...formats, ...options], { input: '{"a":1,"b":"x"}\n' });
  expect(stdout).toBe("1;x\n");
});

test("a dry run writes nothing, and a mistyped option is refused", async () => {
  const cwd = tempFolder({ "a.csv": "id\n1\n" });
  expect((await kirke(["copy", "a.csv", "a.parquet", "--dry-run"], { cwd })).code).toBe(0);
  const { code, stderr } = await kirke(["copy", "a.csv", "a.parquet", "--option", "delimeter=;"], { cwd });
  expect(stderr).toContain('"delimiter"');
  expect(code).toBe(2);
  expect(readdirSync(cwd)).toEqual(["a.csv"]);
});

test("flags describe the source file", async () => {
  const cwd = tempFolder({ "a.csv": "Report\nNA\t03/04/2024\t1,5\n" });
  const flags = "--skip-lines 1 --no-header --delimiter \\t --nulls NA --date-format DD/MM/YYYY --decimal ,".split(" ");
  const { stdout } = await kirke(["copy", "a.csv", "-", "--format", "jsonl", ...flags], { cwd });
  expect(Object.values(JSON.parse(stdout))).toEqual([null, "2024-04-03", 1.5]);
});

test.each(["sqlite", "duckdb"])(
  "sets aside the rows that do not fit a table in %s, unless all do not",
  async (kind) => {
    const cwd = tempFolder({
      "some.csv": "name,version\na,1.1\n,1.2\nc,1.10\n",
      "none.csv": "name,version\n,2.0\n",
      "make.ts": `import { execute } from "kirke";
      export const made = execute("t.${kind}", "create table t (name text not null, version text)");`,
      "load.ts": `import { read, write } from "kirke";
      export const saved = write(read("some.csv"), "t.${kind}", { table: "t", mode: "append", onError: "skip" });`,
    });
    const replace = (file) =>
      kirke(["copy", file, `t.${kind}`, ..."--table t --mode replace --on-error skip".split(" ")], { cwd });
    const rows = async () =>
      (await kirke(["copy", `t.${kind}`, "-", "--table", "t", "--format", "csv"], { cwd })).stdout;
    await kirke(["make.ts"], { cwd });
    expect((await kirke(["load.ts"], { cwd })).stderr).toContain("1 rejected");
    expect(await rows()).toMatch(/^name,version\na,.+\nc,.+\n$/);
    expect(await replace("some.csv")).toMatchObject({ code: 0, stderr: expect.stringContaining("1 rejected") });
    expect((await replace("none.csv")).code).toBe(1);
    expect(await rows()).toBe("name,version\na,1.1\nc,1.10\n");
  },
);
