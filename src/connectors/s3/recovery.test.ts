import { randomBytes } from "node:crypto";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListMultipartUploadsCommand,
  PutObjectCommand,
} from "@aws-sdk/client-s3";
import { expect, test } from "vitest";
import { kirke, tempFolder } from "../../../test/cli.ts";
import { needsS3, testS3 } from "../../../test/servers/s3.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { driving } from "../../../test/services.ts";
import { parseLocation } from "../parse-location.ts";
import { s3Connector } from "./connector.ts";

const { write, newIo } = driving(s3Connector);

describeWith(needsS3, "an interrupted write to S3", () => {
  const s3 = testS3();
  const send = (Command, Key, Body) => s3.client.send(new Command({ Bucket: s3.bucket, Key, Body }));
  const textAt = async (key) => (await send(GetObjectCommand, key)).Body.transformToString();
  const uploads = async () => (await send(ListMultipartUploadsCommand)).Uploads ?? [];
  const append = (key, id, io) => write(`select ${id} as id`, s3.url(key), { mode: "append" }, io);
  const ask = (key, token) => s3Connector.committed(parseLocation(s3.url(key)), token, {}, newIo());
  const project = (source) =>
    tempFolder({ "p.ts": `import { read, write } from "kirke";\nexport const saved = ${source};` });

  /** The token of an append that lands, or that stops just before it would. */
  async function tokenOf(key, lands) {
    const io = newIo();
    const stop = (token) => io.beforeCommit(token).then(() => Promise.reject(new Error("crash")));
    if (lands) await append(key, 1, io);
    else await expect(append(key, 1, { ...io, beforeCommit: stop })).rejects.toThrow("crash");
    return io.seen.receipts.at(-1);
  }

  test.each([true, false])(
    "is known to have landed (%s) after later appends, but not after a rewrite",
    async (lands) => {
      for (const exists of [true, false]) {
        const key = `${lands}-${exists}.csv`;
        if (exists) await send(PutObjectCommand, key, "id\n0\n");
        const token = await tokenOf(key, lands);
        expect(await ask(key, token)).toBe(lands);
        for (const id of [2, 3]) await append(key, id);
        expect(await ask(key, token)).toBe(lands);
        await send(PutObjectCommand, key, "id\n7\n");
        expect(await ask(key, token)).toBeUndefined();
        await send(DeleteObjectCommand, key);
        expect(await ask(key, token)).toBe(exists ? undefined : false);
      }
    },
  );

  test("is known not to have landed if it lost a race", async () => {
    const io = newIo();
    const race = (token) => io.beforeCommit(token).then(() => send(PutObjectCommand, "raced.csv", "id\n9\n"));
    await expect(append("raced.csv", 1, { ...io, beforeCommit: race })).rejects.toThrow("another writer");
    expect(await ask("raced.csv", io.seen.receipts.at(-1))).toBe(false);
  });

  test("is not repeated by a resume after another run has appended", async () => {
    const cwd = project(`write([{ id: 1 }], "${s3.url("shared.csv")}", { mode: "append" })`);
    const killed = await kirke(["p.ts"], { cwd, env: { KIRKE_FAILPOINT: "s3.put.after#1" } });
    expect(killed.signal).toBe("SIGKILL");
    await append("shared.csv", 2);
    expect(await kirke(["p.ts", "--resume"], { cwd })).toMatchObject({ code: 0 });
    expect(await textAt("shared.csv")).toBe("id\n1\n2\n");
  });

  test.each(["s3.part.after#1", "s3.complete.before#1", "s3.complete.after#1"])(
    "leaves no parts once the next run has followed a kill at %s",
    async (point) => {
      const [key, text] = [`${randomBytes(4).toString("hex")}.txt`, "x".repeat(17 * 2 ** 20)];
      const cwd = project(`write("x".repeat(${text.length}), "${s3.url(key)}")`);
      expect((await kirke(["p.ts"], { cwd, env: { KIRKE_FAILPOINT: point } })).signal).toBe("SIGKILL");
      expect(await uploads()).toHaveLength(point.startsWith("s3.complete.after") ? 0 : 1);
      expect(await kirke(["p.ts", "--resume"], { cwd })).toMatchObject({ code: 0 });
      expect([await uploads(), (await textAt(key)) === text]).toEqual([[], true]);
    },
    60_000,
  );
});
