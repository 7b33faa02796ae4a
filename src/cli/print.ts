import { KirkeError, messageOf } from "../common/error.ts";
import { stringifyJson } from "../common/json.ts";
import { isDistinctive, patternOf, secretsOf } from "../common/secrets.ts";
import type { ShownResult } from "../runtime/run-results.ts";
import { visible, visibleJson } from "../ui/visible.ts";

/** Writes to standard output. False if its reader has gone, as `head` does when it has enough. */
export function writeOut(text: string): Promise<boolean> {
  return new Promise((resolve, reject) =>
    process.stdout.write(text, (cause) => {
      if (!cause || (cause as NodeJS.ErrnoException).code === "EPIPE") resolve(!cause);
      else reject(new KirkeError("io", `cannot write to standard output: ${cause.message}`, { cause }));
    }),
  );
}

export const writeLines = (lines: readonly string[]): Promise<boolean> =>
  writeOut(lines.map((line) => `${line}\n`).join(""));

/** Prints a value as JSON, or rows as JSON Lines. A skipped task prints nothing. */
export async function printResult(task: string, result: ShownResult): Promise<void> {
  const lineOf = (value: unknown): string => {
    try {
      const json = stringifyJson(value);
      return `${process.stdout.isTTY ? visibleJson(json) : json}\n`;
    } catch (cause) {
      throw new KirkeError("data", `cannot print the result as JSON: ${messageOf(cause)}`, { task, cause });
    }
  };
  if (result.kind === "value") await writeOut(lineOf(result.value));
  if (result.kind !== "table") return;
  const { readRows } = await import("../staging/read-rows.ts");
  // A password such as `test` would garble rows that hold it by chance.
  const secrets = patternOf(secretsOf("declared").filter(isDistinctive));
  let told = false;
  const maskedLine = (row: unknown): string => {
    const line = lineOf(row);
    if (line.search(secrets!) < 0) return line;
    if (!told) console.error(`A secret in the rows of ${visible(task)} is printed as ***.`);
    told = true;
    return line.replace(secrets!, "***");
  };
  for await (const { rows } of readRows(result.staging, result.table)) {
    if (!(await writeOut(rows.map(secrets ? maskedLine : lineOf).join("")))) return;
  }
}
