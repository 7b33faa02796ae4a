import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kirke, root, tempFolder } from "../test/cli.ts";
import { startKafka } from "../test/servers/kafka.ts";
import { findProgram } from "../test/servers/programs.ts";
import { startS3 } from "../test/servers/s3.ts";
import { describeWith } from "../test/servers/server.ts";

const pipeline = join(root, "pipelines/emit-names.ts");
const newFolder = () =>
  tempFolder({ "fixtures/names.jsonl": readFileSync(join(root, "fixtures/names.jsonl"), "utf8") });
const lastNames = (lines) =>
  lines
    .filter(Boolean)
    .map((line) => JSON.parse(line).last_name)
    .sort();

test("with no servers, the names go to files once, and one with no last name is refused with its reason", async () => {
  const cwd = newFolder();
  expect(await kirke([pipeline], { cwd })).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/last_name.*no value/),
  });
  expect(await kirke([pipeline], { cwd })).toMatchObject({ code: 0 });
  for (const file of ["out/names-topic.jsonl", "out/names-archive.jsonl"]) {
    expect(lastNames(readFileSync(join(cwd, file), "utf8").split("\n"))).toEqual(["Hopper", "Lovelace", "Turing"]);
  }
});

describeWith({ kcat: findProgram("kcat"), "weed (SeaweedFS)": findProgram("weed") }, "with Kafka and S3", () => {
  test("each name is sent once, also after a trial against files", async ({ onTestFinished }) => {
    const [kafka, s3] = await Promise.all([startKafka(), startS3()]);
    onTestFinished(() => Promise.all([kafka.stop(), s3.stop()]));
    const settings = { cwd: newFolder(), env: s3.env };
    const tick = () => kirke([pipeline, "--topic", kafka.url("names"), "--archive", s3.url("names/")], settings);
    expect(await kirke([pipeline], settings)).toMatchObject({ code: 0 });
    expect(await tick()).toMatchObject({ code: 0 });
    appendFileSync(join(settings.cwd, "fixtures/names.jsonl"), '{"first_name":"Emmy","last_name":"Noether"}\n');
    expect(await tick()).toMatchObject({ code: 0 });

    const all = ["Hopper", "Lovelace", "Noether", "Turing"];
    expect(lastNames((await kafka.messages("names")).map(({ payload }) => payload))).toEqual(all);
    const { stdout } = await kirke(["copy", s3.url("names/"), "-", "--format", "jsonl"], settings);
    expect(lastNames(stdout.split("\n"))).toEqual(all);
  }, 180_000);
});
