import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CreateBucketCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, beforeEach, vi } from "vitest";
import { daemonHome } from "./daemon.ts";
import { findProgram, freePort } from "./programs.ts";

export const needsS3 = { "weed (SeaweedFS)": findProgram("weed") };

const credentials = { accessKeyId: "kirke-test", secretAccessKey: "kirke-test-secret" };
const region = "us-east-1";
const parts = ["s3", "master", "volume", "filer"];
const listeners = parts.flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);

/**
 * Starts SeaweedFS on loopback, with one bucket. Anyone may read a bucket named `public`, once a test has made it.
 * `env` holds the settings that reach it, and shuts off every other source of credentials.
 */
export async function startS3(bucket = "test") {
  // It may be installed under root's home, where no other user can run it.
  const home = daemonHome("s3", { takesRoot: true });
  const { folder } = home;
  const keys = [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }];
  const identities = [
    { name: "test", credentials: keys, actions: ["Admin", "Read", "Write", "List"] },
    { name: "anonymous", actions: ["Read:public", "List:public"] },
  ];
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));
  const free = new Set();
  while (free.size < listeners.length) free.add(await freePort());
  const ports = [...free];
  const flags = {
    ...Object.fromEntries(listeners.map((name, index) => [name, ports[index]])),
    dir: folder,
    ip: "127.0.0.1",
    "ip.bind": "127.0.0.1",
    "master.telemetry": false,
    "master.peers": "none",
    "master.volumeSizeLimitMB": 1024,
    "volume.max": 100,
    "volume.minFreeSpace": 0,
    "filer.localSocket": join(folder, "filer.sock"),
    s3: true,
    "s3.config": join(folder, "s3.json"),
    "s3.localSocket": join(folder, "s3.sock"),
    "s3.port.iceberg": 0,
  };
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const client = new S3Client({ endpoint, region, credentials, forcePathStyle: true, maxAttempts: 1 });
  await home.start("weed", [`-logdir=${folder}`, "server", ...args], async () => {
    await client.send(new CreateBucketCommand({ Bucket: bucket })).catch(() => {});
    // SeaweedFS takes one object at once, and holds up the next until it is 15 seconds old.
    for (const Key of ["first", "ready"]) await client.send(new PutObjectCommand({ Bucket: bucket, Key, Body: Key }));
  });
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_SESSION_TOKEN: "",
    AWS_PROFILE: "",
    AWS_REGION: region,
    AWS_CONFIG_FILE: join(folder, "none"),
    AWS_SHARED_CREDENTIALS_FILE: join(folder, "none"),
    AWS_EC2_METADATA_DISABLED: "true",
  };
  const stop = async () => {
    client.destroy();
    await home.remove("SIGKILL");
    // SeaweedFS makes these whatever it is told.
    for (const part of parts) rmSync(`/tmp/seaweedfs-${part}-grpc-${flags[`${part}.port.grpc`]}.sock`, { force: true });
  };
  return { bucket, endpoint, env, client, url: (key) => `s3://${bucket}/${key}`, stop };
}

/** One store for the tests of a suite, whose `AWS_*` settings point to it. The result is filled in before they run. */
export function testS3() {
  const s3 = {};
  beforeAll(async () => void Object.assign(s3, await startS3()), 150_000);
  beforeEach(() => {
    for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
  });
  afterAll(() => s3.stop());
  return s3;
}
