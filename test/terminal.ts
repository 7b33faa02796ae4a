import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { root, tempFolder, writeFiles } from "./cli.ts";
import { findProgram } from "./servers/server.ts";

export const tmux = findProgram("tmux");

/** A pipeline whose tasks can `await gate(name)`, which holds them until a file of that name exists. */
export const gatedPipeline = (body) => `import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineTask, read, write } from "kirke";
const gate = async (name, signal) => { while (!existsSync(name)) await sleep(20, null, { signal }); };
${body}
`;

/**
 * A shell in a real pseudo-terminal, in a new folder that holds `files`, where `kirke` runs `command`.
 * Each has a tmux server of its own, which ends with the test.
 */
export function openTerminal(command, files = {}, { columns = 80, rows = 24, env = {} } = {}) {
  const folder = tempFolder(files);
  const home = tempFolder({ "bin/kirke": `#!/bin/sh\nexec ${command.map((word) => `'${word}'`).join(" ")} "$@"\n` });
  execFileSync("chmod", ["+x", join(home, "bin/kirke")]);
  const environment = {
    PATH: `${home}/bin:${process.env.PATH}`,
    HOME: home,
    LANG: "C.UTF-8",
    KIRKE_CACHE: join(root, "node_modules/.cache/kirke"),
    ...env,
  };
  const control = (...args) =>
    execFileSync(tmux, ["-u", "-f", "/dev/null", "-S", join(home, "tmux"), ...args], {
      encoding: "utf8",
      env: environment,
    });
  const size = (columns, rows) => ["-x", String(columns), "-y", String(rows)];
  control("new-session", "-d", ...size(columns, rows), "-c", folder, "env", "PS1=$ ", "bash", "--norc", "--noprofile");
  onTestFinished(() => void control("kill-server"));

  const read = (format) => control("display-message", "-p", format).trim();
  const terminal = {
    folder,
    /** What is on the screen. `-e` adds its colours, and `-S -` the scrollback. */
    screen: (...flags) => control("capture-pane", "-p", ...flags).trimEnd(),
    press: (...keys) => void control("send-keys", ...keys),
    type(line) {
      control("send-keys", "-l", line);
      control("send-keys", "Enter");
    },
    /** Runs a shell command, and then prints `exit=` and its exit code. */
    run: (line) => terminal.type(`PROMPT_COMMAND='echo exit""=$?; unset PROMPT_COMMAND'; ${line}`),
    resize: (columns, rows) => void control("resize-window", ...size(columns, rows)),
    /** Waits until the screen has some text or pattern, or passes a test, and gives that screen. */
    until: (wanted) =>
      vi.waitFor(
        () => {
          const screen = terminal.screen();
          const found = wanted.call ? wanted(screen) : wanted.test ? wanted.test(screen) : screen.includes(wanted);
          if (!found) throw new Error(`the screen never showed ${wanted}:\n${screen}`);
          return screen;
        },
        { timeout: 25_000, interval: 60 },
      ),
    /** Lets a `gatedPipeline` past its `gate(name)`. */
    open: (name) => writeFiles(folder, { [name]: "" }),
    /** The main screen and the cursor are back, and the shell gets its keys with echo and line editing. */
    async expectRestored() {
      terminal.type("stty -a | grep -ow -e '-\\?icanon' -e '-\\?echo' | xargs echo modes:");
      await terminal.until("modes: icanon echo");
      expect(read("alternate #{alternate_on}, cursor #{cursor_flag}")).toBe("alternate 0, cursor 1");
    },
  };
  return terminal;
}
