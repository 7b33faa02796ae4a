import type { Rows } from "../graph/context.ts";
import { KirkeError, messageOf } from "../graph/error.ts";
import { stringifyJson } from "../graph/json.ts";
import { visibleJson } from "../ui/visible.ts";

const CHUNK_LENGTH = 2 ** 16;

/** Writes to standard output. False if its reader has gone, as `head` does when it has enough. */
export function writeOut(text: string): Promise<boolean> {
  return new Promise((resolve, reject) =>
    process.stdout.write(text, (cause) => {
      if (!cause || (cause as NodeJS.ErrnoException).code === "EPIPE") resolve(!cause);
      else reject(new KirkeError("io", `cannot write to standard output: ${cause.message}`, { cause }));
    }),
  );
}

const isRows = (value: unknown): value is Rows<unknown> =>
  Symbol.asyncIterator in Object(value) && "count" in Object(value);

/** Prints a value as JSON, or rows as JSON Lines. */
export async function printResult(task: string, result: unknown): Promise<void> {
  const lineOf = (value: unknown): string => {
    try {
      const json = stringifyJson(value);
      return `${process.stdout.isTTY ? visibleJson(json) : json}\n`;
    } catch (cause) {
      throw new KirkeError("data", `cannot print the result as JSON: ${messageOf(cause)}`, { task, cause });
    }
  };
  if (!isRows(result)) return void (await writeOut(lineOf(result)));
  let text = "";
  for await (const row of result) {
    text += lineOf(row);
    if (text.length < CHUNK_LENGTH) continue;
    if (!(await writeOut(text))) return;
    text = "";
  }
  await writeOut(text);
}
