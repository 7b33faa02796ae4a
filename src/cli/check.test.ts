import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";
import { freePort } from "../../test/servers/programs.ts";

test("every problem is reported at once, and nothing runs", async () => {
  const cwd = tempFolder({
    "p.ts": `import { writeFileSync } from "node:fs";
      import { defineTask, param, read, write } from "kirke";
      export const region = param();
      export const absent = read("absent.csv");
      export const odd = read("p.csv", { delimeter: ";" });
      export const down = read("postgres://ada:hunter2@127.0.0.1:${await freePort()}/shop", { table: "t" });
      export const timed = defineTask({ every: "61 * * * *", run: () => writeFileSync("ran", "") });
      write(absent, "lost.csv");`,
  });
  const { code, stderr } = await kirke(["check", "p.ts"], { cwd });
  for (const line of [3, 4, 5, 6, 7, 8]) expect(stderr).toContain(`at p.ts:${line}:`);
  expect(stderr).toContain("p.ts: 6 problems");
  expect(stderr).not.toContain("hunter2");
  expect(code).toBe(2);
  expect(readdirSync(cwd)).toEqual(["p.ts"]);
});

test("params are given as for a run", async () => {
  const cwd = tempFolder({
    "p.ts": 'import { param, read } from "kirke"; export const from = param(), rows = read(from);',
    "a.csv": "id\n1\n",
  });
  const { code, stderr } = await kirke(["check", "p.ts", "--from", "a.csv"], { cwd });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "✓ p.ts: no problems in 1 task\n" });
});
