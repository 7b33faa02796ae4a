import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { builtExecutable } from "../../../test/cli.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { gatedPipeline, openTerminal, tmux } from "../../../test/terminal.ts";

describeWith({ tmux }, "the TUI's screens", () => {
  let command = [];
  beforeAll(async () => {
    command = [await builtExecutable()];
  }, 300_000);

  function start(body, { args = "", files, ...options } = {}) {
    const terminal = openTerminal(command, { "p.ts": gatedPipeline(body), ...files }, options);
    terminal.run(`kirke p.ts ${args}`);
    return terminal;
  }

  test("progress is live, a task's rows, schema and rejects open, and the run leaves a summary", async () => {
    const terminal = start(
      `export const people = read("people.csv");
      export const adults = defineTask({ each: people, onError: "skip", run(row) {
        if (row.age < 18) throw new Error("too young");
        return row;
      } });
      export const slow = defineTask({ needs: { adults }, async run({ progress }) {
        console.log("half way");
        progress(50, 100);
        await gate("go");
      } });
      export const saved = write(adults, "out.csv");`,
      { files: { "people.csv": "name,age\n東京太郎,30\nKid,7\nbell\x07\x1b[2J,41\n" } },
    );
    await terminal.until(/slow .*█+░+ 50%/);
    await terminal.until("slow │ half way");
    expect(terminal.screen("-e")).toContain("\x1b[32m✓");

    terminal.press("Down", "Down", "2");
    const rows = await terminal.until("東京太郎");
    expect(rows).toMatch(/❯ ✓ adults +2 .*1 rejected ← people/);
    expect(rows).toContain("bell\\x07\\x1b[2J");
    terminal.press("Right");
    await terminal.until(/age +BIGINT/);
    terminal.press("Right");
    await terminal.until(/too young\n.*"Kid"/);
    terminal.press("?");
    await terminal.until("Zoom the lower pane");

    terminal.open("go");
    const after = await terminal.until("exit=0");
    expect(after).toMatch(/slow │ half way\n.*Read 3 rows from people\n.*Wrote 2 rows to out.csv\n.*Rejected 1 row/);
    expect(after).not.toContain("TASK");
    await terminal.expectRestored();
  });

  test("a failure is told once, with the source line and the command to go on", async () => {
    const terminal = start(`export const first = defineTask({ run: () => 1 });
      export const second = defineTask({ needs: { first }, async run() {
        await gate("go");
        throw new Error("no such " + "customer");
      } });`);
    await terminal.until("1 running");
    terminal.open("go");
    const after = await terminal.until("exit=1");
    expect(after.split("no such customer")).toHaveLength(2);
    expect(after).toMatch(/✗ second: no such customer\n {2}at p.ts:\d+:\d+\n.*│ throw new Error/);
    expect(after).toContain("Go on with: kirke p.ts --resume");
    await terminal.expectRestored();
  });

  test("200 tasks scroll, and fit again after a resize, with no colour under NO_COLOR", async () => {
    const terminal = start(
      `export const hold = defineTask({ run: () => gate("go") });
      export const 表 = Array.from({ length: 199 }, () => defineTask({ needs: { hold }, run: () => 1 }));`,
      { env: { NO_COLOR: "1" } },
    );
    await terminal.until(" 13 of 200");
    terminal.press("End");
    await terminal.until(/❯ · 表.198 /);
    expect(terminal.screen("-e")).not.toContain("\x1b[");
    terminal.resize(50, 12);
    const small = await terminal.until("196–200 of 200");
    expect(small.split("\n")).toHaveLength(12);
    expect(small).toMatch(/^ kirke p.ts .*q cancel$/s);
    terminal.resize(120, 40);
    await terminal.until("179–200 of 200");
  });

  test("zx and direct writes go to the task's log, which scrolls", async () => {
    const terminal = start(`import { $ } from "zx";
      export const noisy = defineTask({ async run() {
        for (let line = 1; line <= 100; line++) console.log("line", line);
        await $\`echo from-zx >&2\`;
        process.stdout.write("to stdout\\n");
        process.stderr.write("to \\x1b[2Jstderr\\n");
        await gate("go");
      } });`);
    const screen = await terminal.until("noisy │ to \\x1b[2Jstderr");
    expect(screen).toMatch(/^ kirke p.ts .*noisy │ from-zx\n noisy │ to stdout\n/s);
    terminal.press("Down", "Enter", "Home");
    await terminal.until(/1–21 of 103 ─\n line 1\n/);
  });

  test("a dry run shows what it would change", async () => {
    const terminal = start(
      `export const saved = write([{ id: 1, name: "Ada" }], "shop.sqlite", { table: "users" });
      export const hold = defineTask({ run: () => gate("go") });`,
      { args: "--dry-run" },
    );
    const preview = /Would write 1 row to shop.sqlite.*create table.*\+ \{"id":1,"name":"Ada"\}/is;
    expect(await terminal.until(preview)).toMatch(/^ kirke p.ts +dry run/);
    terminal.open("go");
    expect(await terminal.until("exit=0")).toMatch(preview);
    expect(existsSync(join(terminal.folder, "shop.sqlite"))).toBe(false);
  });

  test("in watch mode the screen stays, r runs again, and a broken file shows its error", async () => {
    const terminal = start(
      `import { appendFileSync } from "node:fs";
      export const count = defineTask({ run: () => appendFileSync("count", "x") });`,
      { args: "--watch" },
    );
    await terminal.until(/✓ Done in.*r rerun/s);
    terminal.press("r");
    await terminal.until(() => readFileSync(join(terminal.folder, "count"), "utf8") === "xx");
    writeFileSync(join(terminal.folder, "p.ts"), "export const = ;");
    await terminal.until(/✗.*export const = ;.*q quit/s);
    terminal.press("q");
    await terminal.until("exit=");
    await terminal.expectRestored();
  });

  test("kirke serve shows last and next runs", async () => {
    const terminal = openTerminal(command, {
      "p.ts": gatedPipeline(`export const tick = defineTask({ every: "1s", run: () => 1 });`),
    });
    terminal.run("kirke serve p.ts");
    await terminal.until(/p.ts tick +every 1s +✓ \d\d:\d\d:\d\d +\d\d:\d\d:\d\d in 1s/);
    terminal.press("q");
    await terminal.until("exit=");
    await terminal.expectRestored();
  });
});
