import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const root = join(import.meta.dirname, "..");
export const executable = join(root, "build/out/kirke");

/** Holds the data, the pipelines and the outputs of one benchmark run. */
export const folder = mkdtempSync(join(tmpdir(), "kirke-bench-"));
process.once("exit", () => rmSync(folder, { recursive: true, force: true }));

export const inFolder = (name: string): string => join(folder, name);

export function remove(...names: string[]): void {
  for (const name of names) rmSync(inFolder(name), { recursive: true, force: true });
}

export const kirke = (...args: string[]): string[] => [executable, ...args];

let pipelines = 0;

/** Saves a pipeline, and gives the command that runs it. TypeScript gets the API imported. */
export function pipeline(source: string, flags: string[] = [], extension = "ts"): string[] {
  const name = `pipeline-${++pipelines}.${extension}`;
  const imports =
    extension === "ts" ? 'import { converter, copy, defineTask, read, sql, validator, write } from "kirke";\n' : "";
  writeFileSync(inFolder(name), imports + source);
  return kirke(name, ...flags);
}

export const peerScript = (name: string, ...args: string[]): string[] => [
  process.execPath,
  join(root, "bench/peers", name),
  ...args,
];
