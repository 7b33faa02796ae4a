import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../../test/cli.ts";
import { conceal } from "../runtime/secrets/secrets.ts";
import { errorLines } from "./format-error.ts";

const plain = (_tone, text) => text;

function shown(source, report = {}, name = "p.ts") {
  const file = join(tempFolder({ [name]: `\n${source}\n` }), name);
  const site = { file, line: 2, column: source.search(/\S/) + 1 };
  return errorLines({ code: "task", message: "it broke", site, ...report }, plain)
    .join("\n")
    .replace(file, name);
}

test("an error names its task, row, column, source line and hint", () => {
  expect(shown("    row.email.trim(),", { task: "users", row: 1200, column: "email", hint: "Check it." })).toBe(
    [
      "✗ users: it broke",
      "  in row 1,200, column email",
      "  at p.ts:2:5",
      "  2 │ row.email.trim(),",
      "    │ ^",
      "  Check it.",
    ].join("\n"),
  );
});

test("a row and a column that the message names are not named again", () => {
  const report = { code: "data", message: 'row 7, column "age": not an integer', row: 7, column: "age" };
  expect(errorLines(report, plain)).toEqual([`✗ ${report.message}`]);
});

test("only a bug shows a stack", () => {
  const stack = "Error: it broke\n    at inner (run.ts:1:1)";
  expect(shown("x", { stack })).not.toContain("inner");
  expect(shown("x", { stack, code: "bug" })).toContain("at inner (run.ts:1:1)");
});

test("a file that is gone leaves only the place", () => {
  const site = { file: "/no/such/p.ts", line: 3 };
  expect(errorLines({ code: "io", message: "m", site }, plain)).toEqual(["✗ m", "  at /no/such/p.ts:3"]);
});

test("control characters in a message, a name or the source are shown", () => {
  const text = shown("// \x1b[2J", { task: "a\x07", message: "bad \x1b]0;title\x07 \u202e" });
  expect(text).toContain("a\\x07: bad \\x1b]0;title\\x07 \\u202e");
  expect(text).toContain("// \\x1b[2J");
});

test.each([
  [
    'read("postgres://me:hunter2@db/shop", { table: "users" })',
    'read("postgres://me:***@db/shop", { table: "users" })',
  ],
  ['read("https://a.test/x?api_key=hunter2")', 'read("https://a.test/x?api_key=***")'],
  ['read(url, { headers: { "X-Token": "hunter2" } })', 'read(url, { headers: { "X-Token": "***" } })'],
  ['param({ default: "hunter2", secret: true })', 'param({ default: "***", secret: true })'],
  ['read("authors.csv", { delimiter: ";" })', 'read("authors.csv", { delimiter: ";" })'],
  ['write(passengers, "out.csv")', 'write(passengers, "out.csv")'],
])("credentials written in the source are hidden: %s", (source, expected) => {
  expect(shown(source)).toContain(`2 │ ${expected}\n`);
});

test("so are those in YAML, and any secret that the run knows", () => {
  expect(shown("  password: hunter2", {}, "p.yaml")).toContain("password: ***");
  conceal("open-sesame");
  expect(shown('login("open-sesame")')).toContain('login("***")');
});
