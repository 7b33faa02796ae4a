import { cpSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { kirke, root, tempFolder, writeFiles } from "../../test/cli.ts";
import { FORMAT_VERSION } from "./store.ts";

const one = { "p.ts": `import { defineTask } from "kirke"; export const one = defineTask({ run: () => 1 });` };

test("the state is private and ignored by git", async () => {
  const cwd = tempFolder(one);
  await kirke(["p.ts"], { cwd });
  expect([".kirke", ".kirke/state.sqlite"].map((path) => statSync(join(cwd, path)).mode & 0o777)).toEqual([
    0o700, 0o600,
  ]);
  expect(readFileSync(join(cwd, ".kirke/.gitignore"), "utf8")).toBe("*\n");
});

test("a newer format is refused and left as it is", async () => {
  const cwd = tempFolder(one);
  await kirke(["p.ts"], { cwd });
  using database = new DatabaseSync(join(cwd, ".kirke/state.sqlite"));
  database.exec(`pragma user_version = ${FORMAT_VERSION + 1}`);
  expect(await kirke(["p.ts"], { cwd })).toMatchObject({ code: 2, stderr: expect.stringContaining("Upgrade Kirke") });
  expect(database.prepare("select count(*) as runs from runs").get().runs).toBe(1);
});

// The fixture is what one run of its pipeline left, before the row with id 3 was added. It is never made again.
test("the state of format 1 opens whole", async () => {
  const stored = (name) => readFileSync(join(root, "fixtures/state-1", name));
  const cwd = tempFolder({
    "p.ts": stored("p.ts"),
    "in.csv": stored("in.csv"),
    ".kirke/state.sqlite": stored("state.sqlite"),
  });
  expect((await kirke(["p.ts"], { cwd })).code).toBe(0);
  const written = ["by-cursor.jsonl", "by-key.jsonl", "memory.json"].map((name) =>
    JSON.parse(readFileSync(join(cwd, name), "utf8")),
  );
  expect(written).toMatchObject([{ id: 3 }, { id: 3 }, { runs: 2, hasRun: true }]);
  expect((await kirke(["runs", "--json"], { cwd })).stdout.trim().split("\n")).toHaveLength(2);
});

// The fixture is what format 1 held after one good run, and one that failed at the fourth item of `sent`.
test("a run that format 1 left unfinished is resumed, and nothing is done twice", async () => {
  const cwd = tempFolder();
  cpSync(join(root, "fixtures/state-1-unfinished"), cwd, { recursive: true });
  renameSync(join(cwd, "state"), join(cwd, ".kirke"));
  const run = (...args) => kirke(args, { cwd });
  const texts = (...names) => names.map((name) => readFileSync(join(cwd, name), "utf8"));
  const rows = "id,price\n1,1.10\n2,2.50\n";
  expect((await run("sql", "p.ts", 'select id from "in"', "--json")).stdout).toBe('{"id":2}\n');
  expect((await run("p.ts")).code).toBe(2);
  const resumed = await run("p.ts", "--resume", "--print", "sent");
  expect(resumed.stdout.match(/(?<="total":)\d+/g), resumed.stderr).toEqual(["16", "18", "21", "25", "30"]);
  expect(texts("sent.txt", "by-cursor.csv", "by-key.csv")).toEqual(["1 2 3 4 5 ", rows, rows]);

  writeFiles(cwd, { "in.csv": `${rows}3,3.75\n` });
  expect((await run("p.ts", "--only", "byCursor", "--only", "byKey")).code).toBe(0);
  expect(texts("by-cursor.csv", "by-key.csv")).toEqual([`${rows}3,3.75\n`, `${rows}3,3.75\n`]);
  expect((await run("runs", "--json")).stdout.trim().split("\n")).toHaveLength(4);
});

test("the staged tables of a pipeline that has not run for weeks are cleared", async () => {
  const table = `import { sql } from "kirke"; export const t = sql\`select 1 as n\`;`;
  const cwd = tempFolder({ "old.ts": table, "recent.ts": table, ...one });
  for (const file of ["old.ts", "recent.ts"]) await kirke([file], { cwd });
  using database = new DatabaseSync(join(cwd, ".kirke/state.sqlite"));
  database.exec("update runs set started = 0 where pipeline = 'old.ts'");
  await kirke(["p.ts"], { cwd });
  const codeOf = async (file) => (await kirke(["sql", file, "from t"], { cwd })).code;
  expect([await codeOf("old.ts"), await codeOf("recent.ts")]).toEqual([2, 0]);
});
