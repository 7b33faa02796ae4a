import { renameSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { tempFolder, writeFiles } from "../../test/cli.ts";
import { eventually, startLasting } from "../../test/lasting.ts";
import { needsPostgres, startPostgres } from "../../test/servers/postgres.ts";
import { describeWith } from "../../test/servers/server.ts";

const pipeline = (body) => `import { defineTask, read, write } from "kirke";\n${body}`;

test("reruns only what depends on a file that is saved by rename or newly matches a glob", async () => {
  const cwd = tempFolder({
    "a.csv": "n\n1\n",
    "drop/1.csv": "n\n1\n",
    "p.ts": pipeline(
      `export const x = write(read("a.csv"), "x.csv"); export const y = write(read("drop/*.csv"), "y.csv");`,
    ),
  });
  const { runs, text, stop } = startLasting(["p.ts", "--watch"], cwd);
  await eventually(runs).toHaveLength(1);
  writeFiles(cwd, { "a.tmp": "n\n2\n" });
  renameSync(join(cwd, "a.tmp"), join(cwd, "a.csv"));
  await eventually(runs).toHaveLength(2);
  writeFiles(cwd, { "drop/2.csv": "n\n3\n" });
  await eventually(runs).toHaveLength(3);
  expect(runs().slice(1)).toEqual(["done: a,x", "done: read,y"]);
  expect([text("x.csv"), text("y.csv")]).toEqual(["n\n2\n", "n\n1\n3\n"]);
  expect(await stop("SIGINT")).toMatchObject({ code: 130 });
});

test("reloads an edited pipeline, and outlives one that does not load", async () => {
  const main = (from) => pipeline(`import { n } from "${from}"; export const out = write([{ n }], "o.csv");`);
  const cwd = tempFolder({ "p.ts": main("./one.ts"), "one.ts": "export const n = 1;" });
  const { text, waitFor } = startLasting(["p.ts", "--watch"], cwd);
  await eventually(() => text("o.csv")).toBe("n\n1\n");
  writeFiles(cwd, { "one.ts": "export const n = 2;" });
  await eventually(() => text("o.csv")).toBe("n\n2\n");
  writeFiles(cwd, { "p.ts": main("./later.ts") });
  await waitFor("later.ts");
  writeFiles(cwd, { "later.ts": "export const n = 3;" });
  await eventually(() => text("o.csv")).toBe("n\n3\n");
});

test("an edit to a helper reruns its users, and does not append another task's rows again", async () => {
  const main = (n) =>
    pipeline(`const helper = () => ${n};
      export const out = write(defineTask({ run: () => [{ n: helper() }] }), "o.csv");
      export const log = write(read("a.csv"), "log.csv", { mode: "append" });`);
  const cwd = tempFolder({ "p.ts": main(1), "a.csv": "n\n7\n" });
  const { runs, text } = startLasting(["p.ts", "--watch"], cwd);
  await eventually(runs).toHaveLength(1);
  writeFiles(cwd, { "p.ts": main(2) });
  await eventually(runs).toHaveLength(2);
  expect([text("o.csv"), text("log.csv")]).toEqual(["n\n2\n", "n\n7\n"]);
});

test("waits for an input that is missing, and notices a change that comes during a run", async () => {
  const cwd = tempFolder({
    "p.ts": pipeline(`import { writeFileSync } from "node:fs";
      const seen = read("a.csv").pipe((rows) => {
        if (rows.count === 2) writeFileSync("a.csv", "n\\n7\\n");
        return rows;
      });
      export const out = write(seen, "o.csv");`),
  });
  const { runs, text } = startLasting(["p.ts", "--watch"], cwd);
  await eventually(runs).toEqual(["failed: "]);
  writeFiles(cwd, { "a.csv": "n\n1\n2\n" });
  await eventually(() => text("o.csv")).toBe("n\n7\n");
});

test("does not fire on its own outputs", async () => {
  const cwd = tempFolder({
    "log.csv": "n\n1\n",
    "drop/in.csv": "n\n1\n",
    "other.csv": "n\n0\n",
    "p.ts": pipeline(`export const doubled = write(read("log.csv"), "log.csv", { mode: "append" });
      export const joined = write(read("drop/*.csv"), "drop/all.csv");
      export const copied = write(read("db.sqlite", { table: "source" }), "db.sqlite", { table: "target", mode: "append" });
      export const other = read("other.csv");`),
  });
  const database = new DatabaseSync(join(cwd, "db.sqlite"), { timeout: 10_000 });
  database.exec("create table source (n integer); insert into source values (1)");
  const { runs } = startLasting(["p.ts", "--watch"], cwd);
  // Each of these runs gives a false alarm the time to show.
  for (const n of [1, 2, 3]) {
    await eventually(() => runs().length).toBeGreaterThanOrEqual(n);
    writeFiles(cwd, { "other.csv": `n\n${n}\n` });
  }
  await eventually(() => runs().length).toBeGreaterThanOrEqual(4);
  database.exec("update source set n = 2");
  await eventually(() => runs().length).toBeGreaterThanOrEqual(5);
  expect(runs().slice(1)).toEqual(["done: other", "done: other", "done: other", "done: copied,source"]);
});

test("polls a URL that has :watch, with no flag, and runs only when the answer changes", async () => {
  const answer = { n: 1, requests: 0 };
  const server = createServer((_request, response) => {
    answer.requests++;
    response.setHeader("content-type", "application/json").end(`[{"n": ${answer.n}}]`);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close());
  const input = `{:url "http://127.0.0.1:${server.address().port}/n" :watch "30ms"}`;
  const cwd = tempFolder({ "kirke.edn": `[{:tasks [{:id "r" :input [${input}] :output "o.csv"}]}]` });
  const { runs, text } = startLasting(["kirke.edn"], cwd);
  await eventually(() => answer.requests).toBeGreaterThan(8);
  expect(runs()).toHaveLength(1);
  answer.n = 2;
  await eventually(() => text("o.csv")).toBe("n\n2\n");
});

test("a read with `watch` does not make the pipeline's other reads watched", async () => {
  const cwd = tempFolder({
    "a.csv": "n\n0\n",
    "b.csv": "n\n0\n",
    "p.ts": pipeline(
      `export const x = write(read("a.csv", { watch: true }), "x.csv"); export const y = write(read("b.csv"), "y.csv");`,
    ),
  });
  const { runs, text } = startLasting(["p.ts"], cwd);
  await eventually(runs).toHaveLength(1);
  writeFiles(cwd, { "b.csv": "n\n1\n" });
  // Each of these runs gives a false alarm the time to show.
  for (const n of [1, 2, 3]) {
    writeFiles(cwd, { "a.csv": `n\n${n}\n` });
    await eventually(() => text("x.csv")).toBe(`n\n${n}\n`);
  }
  expect(text("y.csv")).toBe("n\n0\n");
});

describeWith(needsPostgres, "with Postgres", () => {
  test("polls a table by its rows, and outlives a restart of the server", async () => {
    const server = await startPostgres();
    onTestFinished(server.stop);
    await server.query(server.url, "create table t (n int); insert into t values (1)");
    const cwd = tempFolder({
      "p.ts": pipeline(`export const out = write(read("${server.url}", { table: "t", watch: "50ms" }), "o.csv");`),
    });
    const { runs, text } = startLasting(["p.ts"], cwd);
    await eventually(runs).toHaveLength(1);
    await server.restart();
    await server.query(server.url, "update t set n = 2");
    await eventually(() => text("o.csv")).toBe("n\n2\n");
  });
});
