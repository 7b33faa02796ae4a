import * as fc from "fast-check";
import { expect, test } from "vitest";
import { KirkeError } from "../common/error.ts";
import { parseLocation } from "./parse-location.ts";

test.each([
  ["data/a.csv", "file", `${process.cwd()}/data/a.csv`],
  ["file://a%20b.json", "file", `${process.cwd()}/a b.json`],
  ["notes:2024.csv", "file", `${process.cwd()}/notes:2024.csv`],
  ["/tmp/Shop.DB", "sqlite", "/tmp/Shop.DB"],
  ["jdbc:sqlite:/tmp/shop", "sqlite", "/tmp/shop"],
  ["jdbc:mariadb://h/db", "mysql", "mariadb://h/db"],
  ["-", "file", "-"],
  ["postgresql+psycopg2://h/db", "postgres", "postgresql+psycopg2://h/db"],
  ["mysql2://h/db", "mysql", "mysql2://h/db"],
  ["host=h dbname = 'a b'", "postgres", "host=h dbname = 'a b'"],
  ["service=prod", "postgres", "service=prod"],
  ["host=/run/pg", "postgres", "host=/run/pg"],
  ["host=web1/log.csv", "file", `${process.cwd()}/host=web1/log.csv`],
  ["user=7.json", "file", `${process.cwd()}/user=7.json`],
  ["year=2024", "file", `${process.cwd()}/year=2024`],
  ["10:30@home.csv", "file", `${process.cwd()}/10:30@home.csv`],
  ["file:./dev.db?connection_limit=1", "sqlite", `${process.cwd()}/dev.db`],
  ["sqlite:///./app.db", "sqlite", `${process.cwd()}/app.db`],
  ["jdbc:sqlite:file:/tmp/shop?journal_mode=WAL", "sqlite", "/tmp/shop"],
  ["/tmp/a.duckdb?threads=4", "duckdb", "/tmp/a.duckdb"],
  ["s3://bucket/a?.csv", "s3", "s3://bucket/a?.csv"],
])("%s is a %s", (text, kind, address) => {
  expect(parseLocation(text)).toMatchObject({ kind, address });
});

test.each([
  ["postgres://ann:p%40ss@h:5432/db", "postgres://h:5432/db", "p@ss"],
  ["postgres://ann:p@s/s#1@h/db", "postgres://h/db", "p@s/s#1"],
  ["mysql://ann:123456@h/db", "mysql://h/db", "123456"],
  ["mysql://ann:12/ab@h/db", "mysql://h/db", "12/ab"],
  ["jdbc:mysql://h/db?user=ann&password=sesame", "mysql://h/db?user=ann&password=***", "sesame"],
  ["postgres://ann:p?a=b@h/db?user=a@b", "postgres://h/db?user=a@b", "p?a=b"],
  ["postgres://h:5432/db?user=a@b&password=a#b&c", "postgres://h:5432/db?user=a@b&password=***", "a#b&c"],
  ["postgres://h/db?pasword=sesame", "postgres://h/db?pasword=***", "sesame"],
  ["postgres://ann:sesame/db", "postgres://ann:***", "sesame/db"],
  ["postgres:/ann:sesame@h/db", "postgres:/h/db", "sesame"],
  ["host=h password=sesame user=ann", "host=h password=*** user=ann", "sesame"],
  ["password = 'it\\'s a=b' host=h", "password = *** host=h", "it's a=b"],
  ["host=h password=open sesame", "host=h password=***", "open sesame"],
  ["https://t0ken@h/a?api_key=k3y&author=bob", "https://h/a?api_key=***&author=bob", "k3y"],
])("%s is shown without its credentials", (text, label, secret) => {
  expect(parseLocation(text)).toMatchObject({ label, secrets: expect.arrayContaining([secret]) });
});

test("an @ behind the host is no credential", () => {
  expect(parseLocation("https://h:8080/@ann?to=a@b").label).toBe("https://h:8080/@ann?to=a@b");
});

test("a setting that gives no access is no secret", () => {
  const places = ["https://h/a?pageToken=abcd", "postgres://[::1]:1,h2/db?require_auth=none&passfile=/etc/pw"];
  expect(places.flatMap((text) => parseLocation(text).secrets)).toEqual([]);
});

test("no part of an unescaped password is left in a label", async () => {
  const pieces = fc.array(fc.constantFrom("X", "Xy", "7", ...":/?#@&=,;%[ "), { maxLength: 8 });
  const hidden = fc.property(pieces, fc.constantFrom("", "?sslmode=require", "?user=a@b"), (parts, query) => {
    expect(parseLocation(`postgres://ann:X${parts.join("")}@h:1,h:2/db${query}`).label).toBe(
      `postgres://h:1,h:2/db${query}`,
    );
  });
  await fc.assert(hidden, { seed: 1, numRuns: 2000 });
});

test.each([
  ["a.sqlite?mod=ro", '"mod" is not a setting of SQLite', 'Did you mean "mode"?'],
  ["sqlite:a?mode=memory", "mode has a value that it cannot take", "Choose from ro, rw, rwc."],
  ["sqlite:a.db?key=sesame", "cannot obey the setting key", "Decrypt the file first."],
  ["sqlite::memory:", "in memory", "Name a file."],
  ["duckdb:a?motherduck_token=sesame", '"motherduck_token" is not a setting of DuckDB', undefined],
  ["s3://bucket/a.csv?region=eu-west-1", "cannot obey the setting region", undefined],
  ["s3://bucket/a.csv?a=b&versionId=3", "cannot obey the setting versionId", undefined],
])("%s is refused", (text, message, hint) => {
  const expected = { code: "usage", message: expect.stringContaining(message), ...(hint && { hint }) };
  expect(() => parseLocation(text)).toThrow(expect.objectContaining(expected));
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
