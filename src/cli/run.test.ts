import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { kirke, spawnKirke, tempFolder } from "../../test/cli.ts";

const folderWith = (source, files = {}) =>
  tempFolder({ ...files, "p.ts": `import { defineTask, param, sql, write } from "kirke";\n${source}` });

describe("--print", () => {
  test("gives every digit, and standard output holds nothing else", async () => {
    const cwd = folderWith(`console.log("loading");
      export const rows = sql\`select 9007199254740993 + range as n, 12345678901234567.891 as d from range(2)\`;
      export const other = defineTask({ run() { throw new Error("not asked for"); } });`);
    const { code, stdout } = await kirke(["p.ts", "--print", "rows"], { cwd });
    expect(stdout).toBe(
      '{"n":9007199254740993,"d":12345678901234567.891}\n{"n":9007199254740994,"d":12345678901234567.891}\n',
    );
    expect(code).toBe(0);
  });

  test("writes all of a long result, although a timer is still running", async () => {
    const cwd = folderWith(
      'setInterval(() => {}, 1000); export const long = defineTask({ run: () => "x".repeat(3e6) });',
    );
    const { code, stdout } = await kirke(["p.ts", "--print", "long"], { cwd });
    expect({ code, length: stdout.length }).toEqual({ code: 0, length: 3e6 + 3 });
  });

  test("ends quietly when its reader goes away", async () => {
    const cwd = folderWith("export const rows = sql`from range(300000)`;");
    const { child, waitFor, done } = spawnKirke(["p.ts", "--print", "rows"], { cwd });
    await waitFor('{"range":0}');
    child.stdout.destroy();
    const { code, stderr } = await done;
    expect(stderr).not.toMatch(/EPIPE|✗/);
    expect(code).toBe(0);
  });
});

describe("a signal", () => {
  test("that comes again ends a task that will not stop", async () => {
    const cwd = folderWith(`export const stubborn = defineTask({ run({ log, signal }) {
      signal.onabort = () => setInterval(() => process.kill(process.pid, "SIGINT"), 50);
      log("under way");
      return new Promise((go) => setTimeout(go, 600_000));
    } });`);
    const { child, waitFor, done } = spawnKirke(["p.ts"], { cwd });
    await waitFor("under way");
    child.kill("SIGINT");
    const { code, stderr } = await done;
    expect(stderr).not.toContain("Cancelled");
    expect(code).toBe(130);
  });

  test.each(["SIGINT", "SIGTERM"])("%s leaves the target as it was", async (signal) => {
    const cwd = folderWith(
      `const rows = defineTask({ async *run({ log }) {
        for (let n = 0; ; n++) { if (n === 50) log("under way"); yield { n }; await new Promise((go) => setTimeout(go, 2)); }
      } });
      export const saved = write(rows, "out/rows.csv");`,
      { "out/rows.csv": "old\n" },
    );
    const { child, waitFor, done } = spawnKirke(["p.ts"], { cwd });
    await waitFor("under way");
    child.kill(signal);
    expect((await done).code).toBe(130);
    expect(readdirSync(join(cwd, "out"))).toEqual(["rows.csv"]);
    expect(readFileSync(join(cwd, "out/rows.csv"), "utf8")).toBe("old\n");
  });
});

test.each([
  [
    "a promise that is rejected and never awaited",
    'Promise.reject(new Error("stray")); await new Promise((go) => setTimeout(go, 500));',
    /stray[\s\S]*p\.ts:2/,
  ],
  [
    "an error in a timer",
    'setTimeout(() => { throw new Error("stray"); }); await new Promise((go) => setTimeout(go, 500));',
    /stray[\s\S]*p\.ts:2/,
  ],
  ["a promise that never settles", "await new Promise(() => {});", /nothing will settle/],
])("%s fails the run before it writes", async (_name, body, message) => {
  const cwd = folderWith(`const rows = defineTask({ async run() { ${body} return [{ n: 1 }]; } });
    export const saved = write(rows, "rows.csv");`);
  const { code, stderr } = await kirke(["p.ts"], { cwd });
  expect(stderr).toMatch(message);
  expect(stderr).not.toContain("bug in Kirke");
  expect(code).toBe(1);
  expect(readdirSync(cwd)).not.toContain("rows.csv");
});

test("a promise that the last task leaves rejected fails the command", async () => {
  const cwd = folderWith('export const a = defineTask({ run() { Promise.reject(new Error("stray")); return 1; } });');
  const { code, stderr } = await kirke(["p.ts"], { cwd });
  expect(stderr).toContain("stray");
  expect(code).toBe(1);
});

test("the command to go on holds no secret", async () => {
  const cwd = folderWith(`export const token = param({ secret: true }), url = param();
    export const first = defineTask({ run: () => 1 });
    export const second = defineTask({ needs: { first, token, url }, run() { throw new Error("down"); } });`);
  const { code, stderr } = await kirke(["p.ts", "--token", "abc", "--url=mysql://ada:hunter2@localhost/shop"], { cwd });
  expect(stderr).toContain("kirke p.ts --token '***' '--url=mysql://ada:***@localhost/shop' --resume");
  expect(code).toBe(1);
});
