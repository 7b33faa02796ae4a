import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { builtExecutable, kirke, spawnKirke, tempFolder } from "../test/cli.ts";
import { startKafka } from "../test/servers/kafka.ts";
import { needsMysql, startMysql } from "../test/servers/mysql.ts";
import { needsPostgres, startPostgres } from "../test/servers/postgres.ts";
import { findProgram } from "../test/servers/programs.ts";
import { startRedis } from "../test/servers/redis.ts";
import { startS3 } from "../test/servers/s3.ts";
import { describeWith } from "../test/servers/server.ts";

// Bundling can break a library that works from source, so each one does some real work inside the executable.

let executable;
beforeAll(async () => {
  executable = await builtExecutable();
}, 300_000);

const rows = '{"id":1,"name":"Zoë"}\n';

async function started(start) {
  const server = await start();
  onTestFinished(() => server.stop());
  return server;
}

/** Copies the rows to a location and back to standard output. */
async function roundTrip(location, flags = [], env = {}) {
  const options = { cwd: tempFolder({ "rows.jsonl": rows }), executable, env: { PATH: "", ...env } };
  expect(await kirke(["copy", "rows.jsonl", location, ...flags], options)).toMatchObject({ code: 0 });
  const back = await kirke(["copy", location, "-", "--to-format", "jsonl", ...flags], options);
  expect(back).toMatchObject({ code: 0, stdout: rows });
}

test.each(["a.xlsx", "a.yaml", "a.csv.gz", "a.parquet"])("%s", (file) => roundTrip(file));

test("text that is not UTF-8", async () => {
  const text = "city\nZürich liegt südlich von Köln und östlich von Besançon\n";
  const cwd = tempFolder({ "a.csv": Buffer.from(text, "latin1") });
  expect((await kirke(["copy", "a.csv", "b.csv"], { cwd, executable })).code).toBe(0);
  expect(readFileSync(join(cwd, "b.csv"), "utf8")).toBe(text);
});

test("Clojure logic, with a namespace that loads on demand", async () => {
  const logic = "(require '[clojure.math :as m]) (m/sqrt 16)";
  const cwd = tempFolder({ "kirke.edn": `[{:id "g" :tasks [{:id "root" :operation {:logic "${logic}"}}]}]` });
  expect(await kirke(["--print", "root"], { cwd, executable })).toMatchObject({ code: 0, stdout: "4\n" });
});

test("a cron schedule", async () => {
  const source = `import { defineTask } from "kirke";
    export const tick = defineTask({ every: "* * * * * *", run: ({ log }) => log("ticked") });`;
  const { child, waitFor, done } = spawnKirke(["serve", "p.ts"], { cwd: tempFolder({ "p.ts": source }), executable });
  await waitFor("ticked");
  child.kill("SIGTERM");
  expect((await done).stderr).not.toContain("✗");
});

describeWith({ ...needsPostgres, ...needsMysql }, "databases", () => {
  test("Postgres", async () => roundTrip((await started(startPostgres)).url, ["--table", "t"]));
  test("MySQL", async () => roundTrip(await (await started(startMysql)).freshDatabase(), ["--table", "t"]));
});

describeWith({ kcat: findProgram("kcat"), "weed (SeaweedFS)": findProgram("weed") }, "services", () => {
  test("Kafka, in Avro", async () => {
    const avro = ["--option", 'schema={"id":"integer","name":"text"}', "--format", "avro"];
    await roundTrip((await started(startKafka)).url("t"), avro);
  });
  test("S3", async () => {
    const s3 = await started(startS3);
    await roundTrip(s3.url("a.csv"), [], s3.env);
  });
});

describeWith({ "redis-server": findProgram("redis-server") }, "a cluster", () => {
  test("a worker takes a task from the queue", async () => {
    const flags = ["--queue", (await started(startRedis)).url, "--store", "store"];
    const source = `import { defineTask } from "kirke";
      export const pid = defineTask({ each: [1], parallel: true, run: () => process.pid });`;
    const options = { cwd: tempFolder({ "p.ts": source }), executable };
    const worker = spawnKirke(["worker", "p.ts", ...flags], options);
    await worker.waitFor("is ready");
    const run = await kirke(["p.ts", "--print", "pid", ...flags], options);
    expect(run).toMatchObject({ code: 0, stdout: `${worker.child.pid}\n` });
    worker.child.kill("SIGTERM");
    await worker.done;
  });
});
