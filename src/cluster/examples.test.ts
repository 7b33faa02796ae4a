import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { GetObjectCommand, ListObjectsV2Command } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, expect, test } from "vitest";
import { kirke, root, tempFolder } from "../../test/cli.ts";
import { clusterOf } from "../../test/cluster.ts";
import { redisNeeds, startRedis } from "../../test/servers/redis.ts";
import { startS3 } from "../../test/servers/s3.ts";
import { describeWith, findProgram } from "../../test/servers/server.ts";

function checkout() {
  const folder = tempFolder();
  for (const part of ["pipelines", "fixtures"]) cpSync(join(root, part), join(folder, part), { recursive: true });
  return folder;
}

function accountsIn(folder) {
  using database = new DatabaseSync(join(folder, "out/shop.sqlite"));
  return ["sqlite_schema", "accounts"].map((table) => database.prepare(`select * from ${table}`).all());
}

const printed = (_folder, { stdout }) => stdout;
const examples = [
  ["branches.ts", ["--print", "result"], printed],
  ["stream.ts", ["--print", "result"], printed],
  ["queries.ts", ["--alpha", "5", "--print", "result"], printed],
  ["migrate.ts", [], accountsIn],
  ["share-customers.ts", [], (folder) => readFileSync(join(folder, "out/customers.csv"), "utf8")],
  ["captions.edn", [], (folder) => readFileSync(join(folder, "out/captions.json"), "utf8")],
];

describeWith({ ...redisNeeds, seaweedfs: findProgram("weed") }, "the examples on two workers, through S3", () => {
  const env = { PSEUDONYM_KEY: "a key for the test" };
  let [redis, s3, cluster, workers] = [];
  beforeAll(async () => {
    [redis, s3] = await Promise.all([startRedis(), startS3()]);
    cluster = clusterOf({ queue: redis.url, store: s3.url("kirke"), env: { ...env, ...s3.env }, makeFolder: checkout });
    const files = examples.map(([file]) => `pipelines/${file}`);
    workers = await Promise.all([cluster.worker(files), cluster.worker(files)]);
  });
  afterAll(() => Promise.all([cluster?.stop(), redis?.stop(), s3?.stop()]));

  test.each(examples)("%s gives what it gives locally, and leaves the store empty", async (file, flags, outputOf) => {
    const args = [`pipelines/${file}`, ...flags];
    const [here, there] = [checkout(), checkout()];
    const [local, shared] = await Promise.all([kirke(args, { cwd: here, env }), cluster.run(args, { cwd: there })]);
    expect([local.code, shared.error]).toEqual([0, undefined]);
    expect(outputOf(there, shared)).toEqual(outputOf(here, local));
    // This one has nothing but functions.
    expect(shared.events.some(({ worker }) => worker)).toBe(file !== "branches.ts");
    expect(workers.filter(({ cwd }) => existsSync(join(cwd, "out")))).toEqual([]);
    const { Contents = [] } = await s3.client.send(new ListObjectsV2Command({ Bucket: s3.bucket, Prefix: "kirke/" }));
    expect(Contents).toEqual([]);
  });

  test("a worker writes to S3 itself", async () => {
    const [cwd, to] = [checkout(), s3.url("customers.csv")];
    await kirke(["pipelines/share-customers.ts"], { cwd, env });
    expect((await cluster.run(["pipelines/share-customers.ts", "--to", to])).workersOf("shared")).toHaveLength(1);
    const { Body } = await s3.client.send(new GetObjectCommand({ Bucket: s3.bucket, Key: "customers.csv" }));
    expect(await Body.transformToString()).toBe(readFileSync(join(cwd, "out/customers.csv"), "utf8"));
  });
});
