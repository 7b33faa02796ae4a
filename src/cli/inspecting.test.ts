import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { builtExecutable, kirke, tempFolder } from "../../test/cli.ts";
import { describeWith } from "../../test/servers/server.ts";
import { openTerminal, tmux } from "../../test/terminal.ts";

const files = {
  "people.csv": "name,age,owed\n東京太郎,30,12345678901234567.891\nKid,7,1.000\nAda,41,\n",
  "p.ts": `import { defineTask, param, read, sql, write } from "kirke";
    const token = param({ default: "hunter2-token", secret: true });
    export const people = read("people.csv");
    export const adults = defineTask({ each: people, onError: "skip", run(row) {
      if (row.age < 18) throw new Error("too young");
      return { ...row, name: row.name.toUpperCase() };
    } });
    const counted = sql\`select count(*) as n from \${adults}\`;
    export const saved = write(counted, "out.csv");
    export const login = defineTask({ needs: { token }, run: ({ token }) => ({ token }) });
    export const wait = defineTask({ run: ({ payload, signal, log }) => payload && new Promise((_, reject) => {
      log("waiting");
      setInterval(() => signal.aborted && reject(signal.reason), 20);
    }) });`,
};

let executable = "";
const cwd = tempFolder(files);
const inFolder = (...args) => kirke(args, { cwd, executable });

beforeAll(async () => {
  executable = await builtExecutable();
  expect(await inFolder("p.ts")).toMatchObject({ code: 0 });
}, 300_000);

describe("kirke sql", () => {
  test("gives a task's exact rows as JSON Lines when piped", async () => {
    const { stdout } = await inFolder("sql", "p.ts", "select name, owed from adults where age = 30;");
    expect(stdout).toBe('{"name":"東京太郎","owed":12345678901234567.891}\n');
  });

  test("has the rejects, and can copy them out", async () => {
    await inFolder("sql", "p.ts", "copy (select task, reason from rejects) to 'rejects.csv'");
    expect(readFileSync(join(cwd, "rejects.csv"), "utf8")).toBe("task,reason\nadults,too young\n");
  });

  test.each([
    ["from adluts", 'no table named adluts\n  Did you mean "adults"?'],
    ["from counted", "no table for counted: its result was not kept"],
  ])("says why `%s` finds no table", async (query, message) => {
    const { code, stderr } = await inFolder("sql", "p.ts", query);
    expect(stderr).toContain(message);
    expect(code).toBe(2);
  });
});

describe("kirke runs", () => {
  test("shows each run, and the newest one's tasks", async () => {
    const { stdout } = await inFolder("runs");
    expect(stdout).toMatch(/^ +1 .* p.ts +✓ done +[\d.]+m?s +1 +1$/m);
    expect(stdout).toMatch(/^adults +✓ done +[\d.]+m?s +2 +1$/m);
    expect(stdout).toMatch(/^saved .* 1 +out.csv$/m);
  });

  test("finds one run by its number", async () => {
    expect(JSON.parse((await inFolder("runs", "1", "--json")).stdout)).toMatchObject({ id: 1, status: "done" });
    expect(await inFolder("runs", "9")).toMatchObject({ code: 2, stderr: expect.stringContaining("no run 9") });
  });

  test("says so where nothing has run", async () => {
    expect(await kirke(["runs"], { executable })).toMatchObject({ code: 0, stderr: "Nothing has run here yet.\n" });
  });
});

describe("kirke console with piped input", () => {
  async function converse(input) {
    const folder = tempFolder(files);
    return { folder, ...(await kirke(["console", "p.ts"], { cwd: folder, executable, input })) };
  }

  test("calls a task with a payload, and answers each line before the next", async () => {
    const { code, stdout } = await converse(
      `call(adults, [{ name: "bo", age: 50 }])
      const rows = await call("people");
      const twice = (n) => {
        return n * 2;
      }
      twice(rows.count)
      .sql select max(age) as oldest from adults join rows using (age)
      require("node:path").basename("/a/b")\n`,
    );
    expect(stdout.trimEnd().split("\n").flatMap(JSON.parse)).toEqual([{ name: "BO", age: 50 }, 6, { oldest: 41 }, "b"]);
    expect(code).toBe(0);
  });

  test("stops at the first error", async () => {
    const { code, stderr, folder } = await converse("nothing.here\ncall(saved)\n");
    expect([code, stderr]).toEqual([1, "✗ ReferenceError: nothing is not defined\n"]);
    expect(existsSync(join(folder, "out.csv"))).toBe(false);
  });

  test("writes only when asked to by a call", async () => {
    const refused = await converse(".sql from saved\n");
    expect(refused.stderr).toContain("saved would change data");
    expect(existsSync(join(refused.folder, "out.csv"))).toBe(false);
    expect((await converse("call(saved)\n")).stderr).toContain("Wrote 1 row to out.csv");
  });

  test("shows no secret", async () => {
    expect((await converse("call(login)\n")).stdout).toBe('{"token":"***"}\n');
  });
});

describeWith({ tmux }, "on a terminal", () => {
  test("kirke sql aligns its table", async () => {
    const terminal = openTerminal([executable]);
    terminal.run(`cd ${cwd}; kirke sql p.ts "from adults"`);
    expect(await terminal.until("exit=0")).toContain(
      [
        "name      age                   owed",
        "────────  ───  ─────────────────────",
        "東京太郎   30  12345678901234567.891",
        "ADA        41                   NULL",
        "2 rows",
      ].join("\n"),
    );
  });

  test("kirke console completes names, and goes on after an error and after Ctrl-C", async () => {
    const terminal = openTerminal([executable], files);
    terminal.run("kirke console p.ts");
    await terminal.until("kirke>");
    terminal.type("call(wait, true)");
    await terminal.until("wait │ waiting");
    terminal.press("C-c");
    await terminal.until(/cancelled\nkirke>$/);
    terminal.type(".sql selec");
    await terminal.until(/✗ .*kirke>$/s);
    terminal.press("call(adu", "Tab");
    await terminal.until("call(adults");
    terminal.type(")");
    await terminal.until(/ADA +41 +NULL\n2 rows\nkirke>$/);
    terminal.press("C-d");
    await terminal.until("exit=0");
    await terminal.expectRestored();
  });
});
