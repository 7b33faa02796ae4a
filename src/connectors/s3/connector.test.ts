import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import {
  CreateBucketCommand,
  GetObjectCommand,
  GetObjectTaggingCommand,
  ListMultipartUploadsCommand,
  PutObjectCommand,
} from "@aws-sdk/client-s3";
import { expect, test, vi } from "vitest";
import { serve } from "../../../test/servers/http.ts";
import { freePort } from "../../../test/servers/programs.ts";
import { needsS3, testS3 } from "../../../test/servers/s3.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { driving, failureOf } from "../../../test/services.ts";
import { inParallel } from "../../common/limit.ts";
import { parseLocation } from "../parse-location.ts";
import { Bucket } from "./bucket.ts";
import { checksumsFor, s3Client } from "./client.ts";
import { s3Connector } from "./connector.ts";

const { read, write, check, version, newIo, staging } = driving(s3Connector);
const row = (id, name = "a") => `select ${id} as id, '${name}' as name`;

describeWith(needsS3, "S3", () => {
  const s3 = testS3();
  const put = (Key, Body, ContentType) =>
    s3.client.send(new PutObjectCommand({ Bucket: s3.bucket, Key, Body, ContentType }));
  const textAt = async (Key) =>
    (await s3.client.send(new GetObjectCommand({ Bucket: s3.bucket, Key }))).Body.transformToString();
  const keysUnder = async (prefix) => (await Array.fromAsync(new Bucket(s3.bucket).list(prefix))).map(({ key }) => key);

  test.each(["csv", "tsv.gz", "json", "jsonl", "yaml", "parquet", "xlsx"])(
    "rows come back from %s",
    async (extension) => {
      const location = s3.url(`formats/å b+%20#.${extension}`);
      expect(await write(row(1, "00501"), location)).toMatchObject({ rows: 1 });
      expect(await read(location)).toEqual([{ id: 1, name: "00501" }]);
    },
  );

  test("a glob reads more than 1,000 keys, in order, and only those that match", async () => {
    const ids = Array.from({ length: 1005 }, (_, id) => id);
    await inParallel(ids, 16, (id) => put(`many/${String(id).padStart(4, "0")}.jsonl`, `{"id":${id}}\n`));
    await Promise.all([put("many/notes.txt", "x"), put("many/deep/9.jsonl", '{"id":-1}\n')]);
    expect((await read(s3.url("many/*.jsonl"))).map(({ id }) => id)).toEqual(ids);
    expect(await read(s3.url("many/**/9.jsonl"))).toEqual([{ id: -1 }]);
  }, 120_000);

  test("a key with brackets means itself, and one with no extension goes by its type", async () => {
    await Promise.all([
      put("odd/a[1].csv", "id\n1\n"),
      put("odd/a1.csv", "id\n2\n"),
      put("odd/export", "id\n3\n", "text/csv"),
    ]);
    expect([await read(s3.url("odd/a[1].csv")), await read(s3.url("odd/export"))]).toEqual([[{ id: 1 }], [{ id: 3 }]]);
  });

  test("each write to a prefix or a star adds an object, unless it has no rows", async () => {
    await write(row(1), s3.url("log/"));
    await write(row(2), s3.url("log/part-*.csv"), { mode: "append" });
    await write(`${row(3)} where false`, s3.url("log/"));
    expect(await keysUnder("log/")).toEqual([
      expect.stringMatching(/^log\/\d{8}T\w+Z-\w+\.jsonl$/),
      expect.stringMatching(/^log\/part-.*\.csv$/),
    ]);
    await put("log/_SUCCESS", "done");
    expect((await read(s3.url("log/"))).map(({ id }) => id)).toEqual([1, 2]);
    await expect(write(row(1), s3.url("log/"), { mode: "replace" })).rejects.toThrow("cannot replace");
    const nonIdempotent = (key, mode) => s3Connector.nonIdempotent(parseLocation(s3.url(key)), { mode });
    expect([nonIdempotent("log/"), nonIdempotent("a.csv", "append"), nonIdempotent("a.csv")]).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("an object is appended to and merged into, but not over another writer's change", async () => {
    const location = s3.url("table.csv");
    await write(row(1), location, { mode: "append" });
    await write(row(2), location, { mode: "append" });
    await write(row(1, "b"), location, { mode: "merge", key: "id" });
    expect(await textAt("table.csv")).toBe("id,name\n1,b\n2,a\n");
    const raced = { ...newIo(), beforeCommit: () => put("table.csv", "id,name\n9,z\n") };
    await expect(write(row(3), location, { mode: "append" }, raced)).rejects.toThrow("another writer");
    expect(await textAt("table.csv")).toBe("id,name\n9,z\n");
  });

  test("a prefix gives its partition folders as columns, and leaves out what a job left behind", async () => {
    const keys = ["year=2023/a.csv", "year=2024/a.csv", "_temporary/0/part-0.csv"];
    await Promise.all([
      ...keys.map((key) => put(`lake/${key}`, "id\n1\n")),
      put("lake/year=2023_$folder$", Buffer.alloc(0)),
    ]);
    for (const location of ["lake/", "lake/**/*.csv"])
      expect(await read(s3.url(location))).toEqual([2023, 2024].map((year) => ({ id: 1, year })));
  });

  test.each([{ mode: "append" }, { mode: "merge", key: "id" }])(
    "an object keeps its properties through %j",
    async (options) => {
      const target = { Bucket: s3.bucket, Key: `described-${options.mode}.csv` };
      const properties = {
        ContentType: "text/csv; charset=utf-8",
        ContentEncoding: "gzip",
        CacheControl: "max-age=60",
        ContentDisposition: 'attachment; filename="a.csv"',
        Metadata: { owner: "finance" },
      };
      const Body = gzipSync("id,name\n1,a\n");
      await s3.client.send(
        new PutObjectCommand({ ...target, ...properties, Body, Tagging: "team=a%20b&path=x%2Fy%2Bz" }),
      );
      const tags = async () =>
        Object.fromEntries(
          (await s3.client.send(new GetObjectTaggingCommand(target))).TagSet.map(({ Key, Value }) => [Key, Value]),
        );
      const io = newIo();
      await write(row(2), s3.url(target.Key), options, io);
      const object = await s3.client.send(new GetObjectCommand(target));
      expect(object).toMatchObject(properties);
      expect(gunzipSync(await object.Body.transformToByteArray()).toString()).toBe("id,name\n1,a\n2,a\n");
      expect([await tags(), io.seen.notices]).toEqual([{ team: "a b", path: "x/y+z" }, []]);
    },
  );

  test("with no credentials a public bucket is read, and nothing else is done", async () => {
    await s3.client.send(new CreateBucketCommand({ Bucket: "public" }));
    await write(row(1), "s3://public/open/a.csv");
    for (const name of ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]) vi.stubEnv(name, "");
    for (const key of ["open/a.csv", "open/", "open/*.csv"])
      expect(await read(`s3://public/${key}`)).toEqual([{ id: 1, name: "a" }]);
    await expect(read(s3.url("ready"))).rejects.toThrow("no credentials were found");
    await expect(write(row(2), "s3://public/open/a.csv")).rejects.toThrow("no credentials were found");
  });

  test("uploads carry checksums for AWS, and for another store on request", async () => {
    const endpoints = [undefined, "https://s3.eu-west-1.amazonaws.com", "https://amazonaws.com.example", s3.endpoint];
    expect(endpoints.map(checksumsFor)).toEqual(["WHEN_SUPPORTED", "WHEN_SUPPORTED", "WHEN_REQUIRED", "WHEN_REQUIRED"]);
    const [bytes, from, to] = [randomBytes(17 * 2 ** 20), staging.tempPath(), staging.tempPath()];
    writeFileSync(from, bytes);
    const checksumsOf = async (upload) => {
      const sent = [];
      const watch = (next) => (call) => {
        if (call.request.method === "PUT") sent.push("x-amz-checksum-crc32" in call.request.headers);
        return next(call);
      };
      s3Client().middlewareStack.add(watch, { step: "finalizeRequest" });
      await upload();
      return [...sent];
    };
    expect(await checksumsOf(() => write(row(1), s3.url("summed.csv")))).toEqual([false]);
    vi.stubEnv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported");
    const bucket = new Bucket(s3.bucket);
    const both = () => write(row(1), s3.url("summed.csv")).then(() => bucket.put("summed", from));
    expect(await checksumsOf(both)).toEqual([true, true, true]);
    await bucket.get("summed", to);
    expect(readFileSync(to).equals(bytes)).toBe(true);
  }, 60_000);

  test("a dry run and a failed write leave the object as it was", async () => {
    await put("kept.csv", "id,name\n1,a\n");
    const before = await version(s3.url("kept.csv"));
    const dry = await write(row(2), s3.url("kept.csv"), { mode: "append" }, newIo({ dryRun: true }));
    expect(dry.preview.samples.inserted).toEqual([{ id: 2, name: "a" }]);
    await expect(write("select error('late') as id", s3.url("kept.csv"))).rejects.toThrow("late");
    expect(await version(s3.url("kept.csv"))).toBe(before);
    await write(row(2), s3.url("kept.csv"));
    expect(await version(s3.url("kept.csv"))).not.toBe(before);
  });

  test("a token tells whether its write happened", async () => {
    const [location, io] = [s3.url("receipts/"), newIo()];
    await write(row(1), location, {}, io);
    const crash = (token) => io.beforeCommit(token).then(() => Promise.reject(new Error("crash")));
    await expect(write(row(2), location, {}, { ...io, beforeCommit: crash })).rejects.toThrow("crash");
    const answers = io.seen.receipts.map((token) => s3Connector.committed(parseLocation(location), token, {}, io));
    expect(await Promise.all(answers)).toEqual([true, false]);
  });

  test("a large file goes in parts, and an aborted upload leaves nothing", async () => {
    const [bytes, from, to] = [randomBytes(17 * 2 ** 20), staging.tempPath(), staging.tempPath()];
    writeFileSync(from, bytes);
    const controller = new AbortController();
    const onProgress = () => controller.abort(new Error("stop"));
    await expect(new Bucket(s3.bucket, controller.signal).put("large/a", from, { onProgress })).rejects.toThrow("stop");
    const { Uploads = [] } = await s3.client.send(new ListMultipartUploadsCommand({ Bucket: s3.bucket }));
    expect([await keysUnder("large/"), Uploads]).toEqual([[], []]);
    const bucket = new Bucket(s3.bucket);
    await bucket.put("large/a", from);
    expect((await bucket.get("large/a", to)).ETag).toMatch(/-2"$/);
    expect(readFileSync(to).equals(bytes)).toBe(true);
    await bucket.delete("large/a");
    expect(await bucket.head("large/a")).toBeUndefined();
  }, 60_000);

  test("what is missing or refused is named", async () => {
    await expect(read(s3.url("none.csv"))).rejects.toThrow("there is no such object");
    await expect(check(s3.url("none/*.csv"), "read")).rejects.toThrow("no object matches");
    await expect(check("s3://absent/a.csv", "write")).rejects.toThrow("there is no such bucket");
    vi.stubEnv("AWS_SECRET_ACCESS_KEY", "wrong");
    expect(await failureOf(read(s3.url("ready")))).toMatchObject({
      code: "io",
      message: expect.stringContaining("access was denied"),
    });
    vi.stubEnv("AWS_ENDPOINT_URL_S3", `http://127.0.0.1:${await freePort()}`);
    await expect(write(row(1), s3.url("a.csv"))).rejects.toThrow("the connection was refused");
  });

  test("a download that is cut short is an error", async () => {
    const { origin, requests } = await serve(({ method }, response) => {
      response.writeHead(200, { "content-length": 999 });
      return method === "HEAD" ? response.end() : void response.write("id\n1\n", () => response.destroy());
    });
    vi.stubEnv("AWS_ENDPOINT_URL_S3", origin);
    await expect(read(s3.url("a.csv"))).rejects.toThrow("cut short");
    expect(requests.filter(({ method }) => method === "GET").length).toBeGreaterThan(1);
  });
});
