import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { builtExecutable, fromSource } from "../../../test/cli.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { gatedPipeline, openTerminal, tmux } from "../../../test/terminal.ts";

const onScreen = "q cancel";
const waits = `export const hold = defineTask({ run: ({ signal }) => gate("never", signal) });`;
const afterGate = (code) => `export const step = defineTask({ async run() { await gate("go"); ${code} } });`;

describeWith({ tmux }, "the TUI gives the terminal back", () => {
  let executable = [];
  beforeAll(async () => {
    executable = [await builtExecutable()];
  }, 300_000);

  async function start(body, line = "kirke p.ts", command = executable) {
    const terminal = openTerminal(command, { "p.ts": gatedPipeline(body) });
    terminal.run(line);
    await terminal.until(onScreen);
    return terminal;
  }

  test.each([
    ["q", "kirke p.ts"],
    ["C-c", "kirke p.ts"],
    ["q", "echo data | kirke p.ts"],
    ["C-c", "set -o pipefail; kirke p.ts | cat"],
  ])("when %s cancels `%s`", async (key, line) => {
    const terminal = await start(waits, line);
    terminal.press(key);
    expect(await terminal.until("exit=130")).toContain("■ Cancelled after");
    await terminal.expectRestored();
  });

  test("after q, with no program of a task left running", async () => {
    const script = "trap 'echo > stopped; exit' TERM; echo ready >&2; while sleep 0.05; do :; done";
    const terminal = await start(`import { $ } from "zx";
      export const child = defineTask({ run: () => $\`exec sh -c \${"${script}"}\` });`);
    await terminal.until("child │ ready");
    terminal.press("q");
    await terminal.until(() => existsSync(join(terminal.folder, "stopped")));
  });

  test("from source too", async () => {
    const terminal = await start(waits, "kirke p.ts", fromSource);
    terminal.press("q");
    await terminal.until("exit=130");
    await terminal.expectRestored();
  });

  test("on a second Ctrl-C, when the first task never yields and the screen has kept moving", async () => {
    const terminal = await start(`export const spin = defineTask({ run() { for (;;); } });`);
    const first = await terminal.until("1 running");
    await terminal.until((screen) => screen.includes(onScreen) && screen !== first);
    terminal.press("C-c");
    await terminal.until("Press Ctrl-C to force it");
    terminal.press("C-c");
    await terminal.until("exit=130");
    await terminal.expectRestored();
  });

  test.each([
    ["process.exit", "process.exit(7);", "exit=7"],
    ["an uncaught error", `setTimeout(() => { throw new Error("stray"); }); await gate("never");`, /stray.*exit=1/s],
    ["SIGTERM", `process.kill(process.pid); await gate("never");`, "exit=130"],
    ["SIGKILL", `process.kill(process.pid, "SIGKILL");`, "kirke was killed"],
  ])("after %s", async (_, code, shown) => {
    const terminal = await start(afterGate(code));
    terminal.open("go");
    await terminal.until(shown);
    await terminal.expectRestored();
  });

  test("on Ctrl-Z, and takes it again on fg", async () => {
    const terminal = await start(waits);
    terminal.press("C-z");
    await terminal.until("Stopped");
    await terminal.expectRestored();
    terminal.type("fg");
    await terminal.until(onScreen);
  });

  test.each([
    ["the terminal", "kirke p.ts"],
    ["a pipe", "kirke p.ts | cat"],
  ])("before data goes to standard output on %s", async (_, line) => {
    const terminal = await start(
      `const rows = defineTask({ async *run() { await gate("go"); for (let n = 1; n <= 500; n++) yield { n }; } });
      export const shown = write(rows, "-", { format: "jsonl" });`,
      line,
    );
    terminal.open("go");
    await terminal.until("exit=0");
    const expected = Array.from({ length: 500 }, (_, index) => `{"n":${index + 1}}`);
    expect(terminal.screen("-S", "-").match(/^\{.*/gm)).toEqual(expected);
  });

  test("before --print, and keeps out of a redirected standard output", async () => {
    const terminal = await start(afterGate("return { a: 1 };"), "kirke p.ts --print step | tee out.json");
    terminal.open("go");
    await terminal.until(/^\{"a":1\}\nexit=0/m);
    expect(readFileSync(join(terminal.folder, "out.json"), "utf8")).toBe('{"a":1}\n');
  });

  test("to a prompt", async () => {
    const terminal = await start(
      `import { question } from "zx";\n${afterGate(`console.log("hello", await question("Name? "));`)}`,
    );
    terminal.open("go");
    await terminal.until("Name?");
    terminal.type("quentin");
    await terminal.until(/step │ hello quentin.*exit=0/s);
  });

  test("to a program that inherits it", async () => {
    const run = `execSync("echo from-$((1+1))", { stdio: "inherit" });`;
    const terminal = await start(`import { execSync } from "node:child_process";\n${afterGate(run)}`);
    terminal.open("go");
    await terminal.until(/from-2.*exit=0/s);
  });

  test("and never takes it from the background", async () => {
    const terminal = openTerminal(executable, {
      "p.ts": gatedPipeline(`export const first = defineTask({ run: () => console.log("began") }); ${waits}`),
    });
    terminal.type("kirke p.ts &");
    await terminal.until("first │ began");
    await terminal.expectRestored();
  });
});
