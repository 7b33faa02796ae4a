import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { kirke, tempFolder } from "../test/cli.ts";
import { needsPostgres, startPostgres } from "../test/servers/postgres.ts";
import { describeWith } from "../test/servers/server.ts";

const example = (name) => join(import.meta.dirname, name);

test.each([
  ["chain.ts", "4"],
  ["branches.ts", "72"],
  ["queries.ts", '{"total":14}'],
  ["stream.ts", "856"],
  ["stream.ts", "856", ["--concurrency", "1"]],
])("%s gives %s", async (name, expected, flags = []) => {
  expect(await kirke([example(name), "--print", "result", ...flags])).toMatchObject({
    code: 0,
    stdout: `${expected}\n`,
  });
});

test("the migration cleans, rejects and merges, and a second run changes nothing", async () => {
  const cwd = tempFolder();
  const accounts = async () => {
    expect(await kirke([example("migrate.ts")], { cwd })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("Rejected 2 rows"),
    });
    using database = new DatabaseSync(join(cwd, "out/shop.sqlite"));
    return database.prepare("select * from accounts order by id").all();
  };
  const first = await accounts();
  expect(first).toHaveLength(38);
  expect(first[11]).toMatchObject({ id: 12, name: "Maple Cycles", email: "orders@maple-cycles.example" });
  expect(first.map(({ postcode }) => postcode)).toContain("00501");
  expect(new Set(first.map(({ country }) => country))).toEqual(new Set(["NO", "DE", "US", "SE"]));
  expect(await accounts()).toEqual(first);
});

describeWith(needsPostgres, "the migration to Postgres", () => {
  test("sends the same rows", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    const cwd = tempFolder();
    for (const flags of [[], ["--to", server.url], ["--to", server.url]])
      expect((await kirke([example("migrate.ts"), ...flags], { cwd })).code).toBe(0);
    expect(await kirke(["diff", "out/shop.sqlite", server.url, "--table", "accounts"], { cwd })).toMatchObject({
      code: 0,
    });
  });
});
