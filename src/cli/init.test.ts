import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtExecutable, kirke, root, tempFolder, writeFiles } from "../../test/cli.ts";

const tsc = (cwd) =>
  spawnSync(process.execPath, [join(root, "node_modules/typescript/bin/tsc")], { cwd, encoding: "utf8" });

test("with only the executable, the new project runs, passes its test and type-checks", {
  timeout: 300_000,
}, async () => {
  const options = { cwd: tempFolder(), executable: await builtExecutable(), env: { PATH: "" } };
  const { cwd } = options;
  expect((await kirke(["init"], options)).stderr).toMatch(/Run it: +kirke\nTest it: +kirke test\n/);
  for (const _time of [1, 2]) expect(await kirke([], options)).toMatchObject({ code: 0 });
  const { stdout } = await kirke(
    ["copy", "out/shop.sqlite", "-", "--table", "customers", "--format", "jsonl"],
    options,
  );
  expect(JSON.parse(stdout.split("\n")[0])).toEqual({ id: 1, name: "Ada", email: "ada@example.com", spent: 25 });
  expect(await kirke(["test"], options)).toMatchObject({ code: 0, stdout: expect.stringContaining("pass 1") });

  writeFiles(cwd, { "more.ts": 'import { $ } from "zx"; import { parse } from "yaml"; parse((await $`ls`).stdout);' });
  expect(tsc(cwd)).toMatchObject({ status: 0, stdout: "" });

  const pipeline = readFileSync(join(cwd, "kirke.ts"), "utf8");
  writeFiles(cwd, {
    "kirke.ts": pipeline.replace("customer.email", "customer.mail").replace('mode: "merge"', 'mode: "marge"'),
  });
  expect(tsc(cwd).stdout).toMatch(/'mail' does not exist[\s\S]*marge/);
  expect(await kirke(["test"], options)).toMatchObject({ code: 1, stdout: expect.stringContaining("fail 1") });
});

test("it overwrites nothing of the user's", async () => {
  const cwd = tempFolder({ "my app/data/orders.csv": "mine", "my app/tsconfig.json": "{}" });
  const { code, stderr } = await kirke(["init", "my app"], { cwd });
  expect(code).toBe(0);
  expect(stderr).toContain("data/orders.csv is already there");
  expect(["data/orders.csv", "tsconfig.json"].map((path) => readFileSync(join(cwd, "my app", path), "utf8"))).toEqual([
    "mine",
    "{}",
  ]);
  expect(readFileSync(join(cwd, "my app/.kirke-types/kirke/index.d.ts"), "utf8")).toContain("defineTask");
});
