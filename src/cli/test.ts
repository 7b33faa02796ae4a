import { globSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { KirkeError } from "../common/error.ts";
import { importUserModule } from "../load/load.ts";
import { beginTests } from "../runtime/incremental/test-state.ts";
import type { ExitCode } from "./flags.ts";
import { unguardProcess } from "./lifetime.ts";

function testsAt(path: string): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const found = globSync("**/*.test.{ts,mts,js,mjs}", {
    cwd: path,
    exclude: (name) => basename(name) === "node_modules",
  });
  return found.sort().map((file) => join(path, file));
}

/** Loads test files in this process. `node:test` then runs and reports them, and ends the process with its verdict. */
export async function testCommand(paths: readonly string[]): Promise<ExitCode> {
  const files = (paths.length > 0 ? paths : ["."]).flatMap(testsAt);
  if (files.length === 0) throw new KirkeError("usage", "there is no test to run: no file is named *.test.ts");
  beginTests();
  for (const file of files) await importUserModule(file);
  unguardProcess();
  return new Promise(() => {});
}
