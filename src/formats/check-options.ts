import { KirkeError } from "../graph/error.ts";
import type { FileReadOptions, FileWriteOptions } from "../graph/file-options.ts";

type Rule = [expected: string, holds: (value: unknown) => boolean];

const isText = (value: unknown): value is string => typeof value === "string";
const text: Rule = ["text", isText];
const flag: Rule = ["true or false", (value) => typeof value === "boolean"];
const character: Rule = ['one character, or ""', (value) => isText(value) && /^[^\r\n]?$/.test(value)];

const rules: Record<Exclude<keyof FileReadOptions | keyof FileWriteOptions, "format">, Rule> = {
  sheet: text,
  rows: text,
  encoding: text,
  dateFormat: text,
  delimiter: ["one character", (value) => isText(value) && /^([^\r\n"\0]|\\t)$/.test(value)],
  quote: character,
  escape: character,
  decimal: ['"." or ","', (value) => value === "." || value === ","],
  lineEnding: ['"\\n" or "\\r\\n"', (value) => value === "\n" || value === "\r\n"],
  skipLines: ["a count of lines", (value) => Number.isSafeInteger(value) && (value as number) >= 0],
  nulls: ["text or a list of texts", (value) => [value].flat().every(isText)],
  header: flag,
  inferTypes: flag,
  keepEmptyRows: flag,
  padRows: flag,
  spreadsheet: flag,
};

/** Options also come from YAML, EDN and the command line, where no compiler has seen them. */
export function checkOptions(options: FileReadOptions | FileWriteOptions): void {
  for (const [name, [expected, holds]] of Object.entries(rules)) {
    const value = (options as Record<string, unknown>)[name];
    if (value !== undefined && !holds(value))
      throw new KirkeError("usage", `${name} must be ${expected}, but it is ${JSON.stringify(value)}`);
  }
}
