import { chmodSync, mkdirSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { kirke, tempFolder, writeFiles } from "../../test/cli.ts";
import { siteOf, Task } from "../graph/task.ts";
import { loadPipeline, preloadPipeline } from "./load.ts";

process.env.KIRKE_CACHE = tempFolder();

const load = (files, entry = "p.ts") => loadPipeline(join(tempFolder(files), entry));
const installed = (name, source) => ({
  [`node_modules/${name}/package.json`]: JSON.stringify({ name, version: "1.2.3", main: "index.ts" }),
  [`node_modules/${name}/index.ts`]: source,
});

describe("a script", () => {
  test.each([{}, { "package.json": '{"type":"commonjs"}' }])("imports its own files beside %j", async (manifest) => {
    const { exports } = await load(
      {
        ...manifest,
        script: `#!/usr/bin/env kirke
          import { Size } from "./size.ts";
          import { Size as ByJs } from "./size.js";
          import { Size as Bare } from "./size";
          import { twice } from "./lib";
          import data from "./data.json";
          import same from "./data.json" with { type: "json" };
          import { old } from "./old.cjs";
          export const seen = [Size[1], Size === ByJs && Size === Bare, await twice(data.n), same.n, old];`,
        "size.ts": "export enum Size { Small, Large }",
        "lib/index.ts": "export const twice = async (n: number) => n * 2;",
        "data.json": '{"n":21}',
        "old.cjs": 'exports.old = typeof require("kirke").sql;',
      },
      "script",
    );
    expect(exports.seen).toEqual(["Large", true, 42, 21, "function"]);
  });

  test("imports installed packages, also with npm: and jsr:, and notes their versions", async () => {
    const { exports, sources } = await load({
      ...installed("plain", "export const a: number = 1;"),
      ...installed("@jsr/std__text", "export const b: number = 2;"),
      ...installed("yaml", 'export const parse = (): string => "their own";'),
      "p.ts": `import { a } from "npm:plain@^1"; import { b } from "jsr:@std/text@1"; import { parse } from "yaml";
        export const seen = [a, b, parse()];`,
    });
    expect(exports.seen).toEqual([1, 2, "their own"]);
    expect(Object.values(sources)[0].imports["npm:plain@^1"]).toBe("plain@1.2.3");
  });

  test("gets the running Kirke even where another is installed", async () => {
    const { exports, effects } = await load({
      ...installed("kirke", 'throw new Error("a second copy");'),
      ...installed("plugin", 'import { write } from "kirke"; export const save = () => write([], "a.csv");'),
      "p.ts": 'import { save } from "plugin";\ntype Gone = 1;\n\nexport const saved = save();',
    });
    expect(exports.saved).toBeInstanceOf(Task);
    expect(effects).toEqual([exports.saved]);
    expect(siteOf(exports.saved).line).toBe(4);
  });
});

describe("loading again", () => {
  test("sees edits to imported files", async () => {
    const files = (n) => ({ "a.ts": `export const a = ${n};`, "b.json": `${n}`, "c.cjs": `exports.c = ${n};` });
    const folder = tempFolder({
      ...files(1),
      "p.ts":
        'import { a } from "./a"; import b from "./b.json"; import { c } from "./c.cjs"; export const all = [a, b, c];',
    });
    expect((await loadPipeline(join(folder, "p.ts"))).exports.all).toEqual([1, 1, 1]);
    writeFiles(folder, files(2));
    const { exports, sources } = await loadPipeline(join(folder, "p.ts"));
    expect(exports.all).toEqual([2, 2, 2]);
    expect(Object.keys(sources).map((url) => basename(new URL(url).pathname))).toEqual([
      "p.ts",
      "a.ts",
      "b.json",
      "c.cjs",
    ]);
  });

  test("recovers from an error", async () => {
    const folder = tempFolder({ "p.ts": 'export { a } from "./a.ts";' });
    await expect(loadPipeline(join(folder, "p.ts"))).rejects.toThrow("no such file");
    writeFiles(folder, { "a.ts": "export const a = 1;" });
    expect((await loadPipeline(join(folder, "p.ts"))).exports.a).toBe(1);
  });

  test("keeps the effects of two pipelines apart", async () => {
    const source = (name) => `import { write } from "kirke"; await new Promise(setImmediate); write([], "${name}");`;
    const both = await Promise.all([load({ "p.ts": source("a.csv") }), load({ "p.ts": source("b.csv") })]);
    expect(both.map(({ effects }) => effects.map(({ spec }) => spec.location))).toEqual([["a.csv"], ["b.csv"]]);
  });

  test("hands over a preloaded pipeline once", async () => {
    const file = join(tempFolder({ "p.ts": "export const a = {};" }), "p.ts");
    const first = await preloadPipeline(file);
    expect(await loadPipeline(file)).toBe(first);
    expect((await loadPipeline(file)).exports.a).not.toBe(first.exports.a);
  });
});

test.each([
  ["const a: number = ;", "syntax error: Unexpected token"],
  ['throw new Error("boom");', "cannot load the pipeline: boom"],
  ['import { nope } from "./other.ts"; nope();', "does not provide an export named 'nope'"],
  ['import "./absent.ts";', "cannot import ./absent.ts: no such file"],
  ['import "npm:absent@2/sub";', "npm install absent`"],
  ["@sealed class A {}", "does not run decorators"],
])("%s is reported at its line in an imported file", async (line, message) => {
  const lib = `// Größe\ninterface Gone {\n}\n${line}\n`;
  const cwd = tempFolder({ "p.ts": 'import "./lib.ts";', "lib.ts": lib, "other.ts": "export {};" });
  const { code, stderr } = await kirke(["p.ts"], { cwd });
  expect(stderr).toContain(message);
  expect(stderr).toContain("at lib.ts:4");
  expect(code).toBe(2);
});

test("a cache folder that others can write to is not used", async () => {
  const cwd = tempFolder({ "p.ts": 'import { param } from "kirke"; export const a = param();' });
  for (const name of ["open", "tmp"]) mkdirSync(join(cwd, name));
  chmodSync(join(cwd, "open"), 0o777);
  const { code } = await kirke(["graph", "p.ts"], {
    cwd,
    env: { KIRKE_CACHE: join(cwd, "open"), TMPDIR: join(cwd, "tmp") },
  });
  expect(code).toBe(0);
  expect(readdirSync(join(cwd, "open"))).toEqual([]);
  expect(readdirSync(join(cwd, "tmp", `kirke-cache-${process.getuid()}`))).toEqual(["transformed"]);
});

test(".env cannot choose the cache folder", async () => {
  const home = tempFolder();
  const cwd = tempFolder({ ".env": "KIRKE_CACHE=planted", "p.ts": "export {};" });
  await kirke(["p.ts"], { cwd, env: { KIRKE_CACHE: undefined, XDG_CACHE_HOME: home } });
  expect(readdirSync(cwd)).not.toContain("planted");
  expect(readdirSync(join(home, "kirke"))).toEqual(["transformed"]);
});
