import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";
import { commands } from "./commands.ts";

const params = `import { defineTask, param } from "kirke";
  export const sourceUrl = param({ default: "postgres://ada:hunter2@localhost/shop", description: "Where from" });
  export const limit = param({ default: 10 });
  export const verbose = param({ default: true });
  export const noCache = param({ default: false });
  export const json = param({ default: "plain" });
  export const token = param({ env: "SHOP_TOKEN", secret: true, default: "swordfish" });
  export const region = param({ env: "REGION", default: "north" });
  export const seen = defineTask({
    needs: { sourceUrl, limit, verbose, noCache, json, region },
    run: ({ sourceUrl, limit, verbose, noCache, json, region }) => ({ sourceUrl, limit, verbose, noCache, json, region }),
  });`;

test("params are flags", async () => {
  const flags = ["--source-url=a=b", "--limit", "-3", "--no-verbose", "--no-cache", "--param", "json=named"];
  const { stdout } = await kirke(["p.ts", ...flags, "--print", "seen"], { cwd: tempFolder({ "p.ts": params }) });
  expect(JSON.parse(stdout)).toEqual({
    sourceUrl: "a=b",
    limit: -3,
    verbose: false,
    noCache: true,
    json: "named",
    region: "north",
  });
});

test("with no file named, kirke.ts runs, and .env fills in what the environment lacks", async () => {
  const cwd = tempFolder({ "kirke.ts": params, ".env": "REGION=south\n" });
  expect(JSON.parse((await kirke(["--print", "seen"], { cwd })).stdout).region).toBe("south");
  expect(JSON.parse((await kirke(["--print", "seen"], { cwd, env: { REGION: "east" } })).stdout).region).toBe("east");
});

test("--version is Kirke's alone, and a param's after a pipeline", async () => {
  const cwd = tempFolder({
    "p.ts": 'import { param } from "kirke"; export const version = param(), v = version.pipe(String);',
  });
  expect((await kirke(["--version"], { cwd })).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
  expect((await kirke(["p.ts", "--version", "7", "--print", "v"], { cwd })).stdout).toBe('"7"\n');
});

test("a pipeline's help lists its params and tasks, and no secret", async () => {
  const { code, stdout } = await kirke(["p.ts", "--help"], { cwd: tempFolder({ "p.ts": params }) });
  expect(code).toBe(0);
  expect(stdout).toMatch(/--source-url <text> +Where from/);
  expect(stdout).toContain("env: SHOP_TOKEN");
  expect(stdout).toContain("--param json=<text>");
  expect(stdout).toMatch(/Tasks:\n {2}seen {2}run/);
  expect(stdout).not.toMatch(/hunter2|swordfish/);
});

test("in an empty folder, kirke lists its commands", async () => {
  const { code, stdout } = await kirke([]);
  expect(code).toBe(0);
  for (const { name } of commands) expect(stdout).toContain(`\n  ${name} `);
});

test.each(["copy", "serve"])("kirke %s --help has examples", async (name) => {
  const { code, stdout } = await kirke([name, "--help"]);
  expect(code).toBe(0);
  expect(stdout).toContain(`Examples:\n  kirke ${name} `);
});

test.each([
  ["cpy", 'Did you mean "copy"?'],
  ["q.ts", 'Did you mean "p.ts"?'],
  ["p.ts --limt 3", 'Did you mean "--limit"?'],
  ["p.ts --tokn=hunter2", 'Did you mean "--token"?'],
  ["p.ts --limit many", "--limit must be of type number"],
  ["p.ts --version", "unknown option --version"],
  ["p.ts --json --only seen", "--param json=<value>"],
  ["p.ts --resume --fresh", "cannot be used with"],
  ["p.ts --concurrency 0", "above 0"],
  ["p.ts --queue redis://127.0.0.1:1", "--store is missing"],
  ["--limit 3 p.ts", "before any param's flag"],
  ["copy a.csv b.csv postgres://ada:hunter2@localhost/shop", "too many arguments"],
  ["postgres://ada:hunter2@localhost/shop", "a pipeline is a local file"],
])("kirke %s is bad usage", async (line, message) => {
  const { code, stdout, stderr } = await kirke(line.split(" "), { cwd: tempFolder({ "p.ts": params }) });
  expect(stderr).toContain(message);
  expect(stderr).not.toContain("hunter2");
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
});

test("with --json, an error in loading is an event", async () => {
  const { stderr } = await kirke(["p.ts", "--json"], { cwd: tempFolder({ "p.ts": "let = ;" }) });
  expect(JSON.parse(stderr)).toMatchObject({ type: "problem", error: { code: "usage", site: { line: 1 } } });
});
