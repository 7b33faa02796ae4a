import { execFile, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll } from "vitest";

/** The project's folder. */
export const root = fileURLToPath(new URL("..", import.meta.url));
/** The command that runs Kirke from source. */
export const fromSource = [process.execPath, join(root, "bin/kirke.js")];

const folders = [];
const running = new Set();
afterAll(() => {
  for (const child of running) child.kill("SIGKILL");
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

/** Writes `files`, which are contents by relative path. */
export function writeFiles(folder, files) {
  for (const [path, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), contents);
  }
}

/** A new folder that holds `files`. It is removed when the test file ends. */
export function tempFolder(files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "kirke-test-")));
  folders.push(folder);
  writeFiles(folder, files);
  return folder;
}

/**
 * Starts Kirke. `cwd` defaults to a new folder, `env` adds to the environment, and `executable` is a path from
 * `builtExecutable`. `output` grows while it runs, `waitFor` waits for text or a pattern on either stream, and `done`
 * gives `{ code, signal, stdout, stderr }`. Standard input stays open unless `input` is given.
 */
export function spawnKirke(args, { cwd = tempFolder(), env = {}, input, executable } = {}) {
  const [program, ...first] = executable ? [executable] : fromSource;
  const child = spawn(program, [...first, ...args], {
    cwd,
    env: { ...process.env, NO_COLOR: "1", KIRKE_CACHE: join(root, "node_modules/.cache/kirke"), ...env },
  });
  running.add(child);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
      child.emit("output");
    });
  }
  child.stdin.on("error", () => {});
  if (input !== undefined) child.stdin.end(input);
  const done = new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => {
      running.delete(child);
      resolve({ code, signal, ...output });
    });
  });
  const waitFor = (wanted) =>
    new Promise((resolve, reject) => {
      const look = () => {
        const text = output.stdout + output.stderr;
        if (typeof wanted === "string" ? text.includes(wanted) : wanted.test(text)) resolve();
      };
      child.on("output", look);
      look();
      done.then(() => reject(new Error(`kirke ended before it printed ${wanted}:\n${output.stderr}`)), reject);
    });
  return { child, output, waitFor, done };
}

/** Runs Kirke to its end, with the options of `spawnKirke`. */
export function kirke(args, options = {}) {
  return spawnKirke(args, { input: "", ...options }).done;
}

/** The path of the executable, which is built first if it is out of date. Test files can ask at the same time. */
export async function builtExecutable() {
  const build = [join(root, "build/build.ts"), "--if-changed"];
  return (await promisify(execFile)(process.execPath, build, { cwd: root })).stdout.trim();
}
