import { copyFileSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { builtExecutable, kirke, tempFolder, writeFiles } from "../test/cli.ts";

const home = tempFolder();
const executable = join(home, "kirke");
const alone = { PATH: "", KIRKE_CACHE: join(home, "cache") };

beforeAll(async () => copyFileSync(await builtExecutable(), executable), 300_000);

async function printed(files, { args = ["p.ts", "--print", "result"], env, cwd = tempFolder() } = {}) {
  writeFiles(cwd, files);
  const { code, stdout, stderr } = await kirke(args, { cwd, executable, env: { ...alone, ...env } });
  expect(stderr).not.toMatch(/warning|✗/i);
  expect(code).toBe(0);
  return stdout;
}

const doubling = {
  "p.ts": `import { sql } from "kirke"; import { Factor } from "./factor.ts";
    export const result = sql\`select 21 * \${Factor.Two} as n\`;`,
  "factor.ts": "export enum Factor { Two = 2 }",
};

test("alone and with an empty PATH, it runs SQL with a sibling file's import", async () => {
  expect(await printed(doubling, { cwd: home })).toBe('{"n":42}\n');
});

test("several first runs can unpack at once, and a lost file is unpacked again", async () => {
  const env = { KIRKE_CACHE: tempFolder() };
  expect(await Promise.all([1, 2, 3].map(() => printed(doubling, { env })))).toEqual(Array(3).fill('{"n":42}\n'));
  const parts = join(env.KIRKE_CACHE, "node_modules");
  const [duckdb, ...drafts] = readdirSync(parts).filter((name) => name.startsWith("duckdb"));
  expect(drafts).toEqual([]);
  rmSync(join(parts, duckdb, "duckdb.node"));
  expect(await printed(doubling, { env })).toBe('{"n":42}\n');
});

test("a second run of an unchanged pipeline loads no native library", async () => {
  const source = `import { defineTask } from "kirke";
    export const result = defineTask({ run: () => process.report.getReport().sharedObjects.filter((path) => path.endsWith(".node")) });`;
  const cwd = tempFolder();
  expect(await printed({ "p.ts": source }, { cwd })).toContain("transform");
  expect(await printed({}, { cwd })).toBe("[]\n");
});

test("zx, yaml and DuckDB's own API need nothing installed", async () => {
  const source = `import { DuckDBInstance } from "@duckdb/node-api"; import { defineTask } from "kirke";
    import YAML, { parse } from "yaml"; import { $ } from "zx"; import "zx/globals";
    const connection = await (await DuckDBInstance.create()).connect();
    export const result = defineTask({ run: async () => [
      (await $\`printf %s \${"it's $(x)"}\`).stdout, parse("a: 1"), YAML.parse("2"), typeof sleep,
      (await connection.runAndReadAll("select 3")).getRows(),
    ] });`;
  expect(JSON.parse(await printed({ "p.ts": source }))).toEqual(["it's $(x)", { a: 1 }, 2, "function", [[3]]]);
});

test("an error is at the user's line, and --resume keeps what an edit leaves alone", async () => {
  const source = (second) => `import { defineTask } from "kirke";\ninterface Gone {\n}
    export const first = defineTask({ run: (): number => 20 });
    export const result = defineTask({ needs: { first }, run: ({ first }) => ${second} });`;
  const options = { cwd: tempFolder({ "p.ts": source("first.no.such") }), executable, env: alone };
  expect(await kirke(["p.ts"], options)).toMatchObject({ code: 1, stderr: expect.stringContaining("at p.ts:5:") });
  writeFiles(options.cwd, { "p.ts": source("first + 1") });
  const { stdout, stderr } = await kirke(["p.ts", "--resume", "--print", "result"], options);
  expect(stderr).toContain("Kept from the last run: first");
  expect(stdout).toBe("21\n");
});

test("it draws a graph with no Graphviz installed", async () => {
  expect(await printed(doubling, { args: ["graph", "p.ts", "--format", "svg"] })).toContain(">result</text>");
});
