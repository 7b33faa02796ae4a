import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../test/cli.ts";

const pipeline = `import { writeFileSync } from "node:fs";
  import { defineTask, param, read, write } from "kirke";
  export const to = param({ secret: true });
  const orders = read("orders.csv");
  export const saved = write(orders, to, { table: "orders" });
  export const mark = defineTask({ after: [saved], run: () => writeFileSync("ran", "") });`;
const args = ["p.ts", "--explain", "--to", "postgres://ada:hunter2@db.invalid/shop"];

test("the plan is printed with its reasons, and nothing runs", async () => {
  const cwd = tempFolder({ "p.ts": pipeline });
  expect(await kirke(args, { cwd })).toMatchObject({
    code: 0,
    stderr: "",
    stdout: `orders: read
  rows      inline: saved is its one consumer
  text      spellings, record: its targets can use no more
saved: write ← orders, to
  bulk      file: Postgres loads CSV
            only if it is one file, and no value needs converting
mark: run
  after     saved: its \`after\` says so
`,
  });
  expect(readdirSync(cwd)).toEqual(["p.ts"]);
});

test("as JSON it has each task's place on a cluster, which it does not contact, and no secret", async () => {
  const cluster = ["--json", "--queue", "redis://db.invalid", "--store", "store"];
  const { stdout } = await kirke([...args, ...cluster], { cwd: tempFolder({ "p.ts": pipeline }) });
  const places = JSON.parse(stdout).steps.map(({ task, place }) => `${task} ${place?.take}`);
  expect(places.sort()).toEqual(["mark coordinator", "orders coordinator", "saved worker", "to undefined"]);
  expect(stdout).not.toMatch(/hunter2|db\.invalid/);
});

test("kirke copy has a plan too", async () => {
  const { code, stdout } = await kirke(["copy", "a.sqlite", "b.duckdb", "--table", "t", "--explain"]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("bulk      direct")]);
});

test.each(["captions.edn", "captions.yaml"])("%s has a plan", async (file) => {
  const { code, stdout } = await kirke([new URL(`../../pipelines/${file}`, import.meta.url).pathname, "--explain"]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/: read\n {2}rows .*: write ← /s)]);
});

test("a pipeline that a run would refuse is refused", async () => {
  const { code, stderr } = await kirke(["p.ts", "--explain"], { cwd: tempFolder({ "p.ts": pipeline }) });
  expect([code, stderr]).toEqual([2, expect.stringContaining("the param to is missing")]);
});
