import * as fc from "fast-check";
import { expect, test } from "vitest";
import { KirkeError } from "../graph/error.ts";
import { parseLocation } from "./location.ts";

test.each([
  ["data/a.csv", "file", `${process.cwd()}/data/a.csv`],
  ["file://a%20b.json", "file", `${process.cwd()}/a b.json`],
  ["notes:2024.csv", "file", `${process.cwd()}/notes:2024.csv`],
  ["/tmp/Shop.DB", "sqlite", "/tmp/Shop.DB"],
  ["jdbc:sqlite:/tmp/shop", "sqlite", "/tmp/shop"],
  ["jdbc:mariadb://h/db", "mysql", "mariadb://h/db"],
  ["-", "file", "-"],
])("%s is a %s", (text, kind, address) => {
  expect(parseLocation(text)).toMatchObject({ kind, address });
});

test.each([
  ["postgres://ann:p%40ss@h:5432/db", "postgres://h:5432/db", "p@ss"],
  ["postgres://ann:p@s/s#1@h/db", "postgres://h/db", "p@s/s#1"],
  ["mysql://ann:123456@h/db", "mysql://h/db", "123456"],
  ["mysql://ann:12/ab@h/db", "mysql://h/db", "12/ab"],
  ["jdbc:mysql://h/db?user=ann&password=sesame", "mysql://h/db?user=ann&password=***", "sesame"],
  ["https://t0ken@h/a?api_key=k3y&author=bob", "https://h/a?api_key=***&author=bob", "k3y"],
])("%s is shown without its credentials", (text, label, secret) => {
  expect(parseLocation(text)).toMatchObject({ label, secrets: expect.arrayContaining([secret]) });
});

test("an @ behind the host is no credential", () => {
  expect(parseLocation("https://h:8080/@ann?to=a@b").label).toBe("https://h:8080/@ann?to=a@b");
});

test("any text gives a location or a clear error", async () => {
  const parts = fc.constantFrom(
    "postgres:",
    "jdbc:",
    "file:",
    "s3:",
    "constructor:",
    "//",
    "/",
    ":",
    "@",
    "?",
    "#",
    "%",
    "=",
    "a",
    "1",
    "\0",
    "\n",
  );
  await fc.assert(
    fc.property(fc.array(parts, { maxLength: 12 }), (pieces) => {
      try {
        expect(parseLocation(pieces.join("")).label).toBeTypeOf("string");
      } catch (error) {
        expect(error).toBeInstanceOf(KirkeError);
      }
    }),
    { seed: 1, numRuns: 3000 },
  );
});
