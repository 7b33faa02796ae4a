import { afterAll, beforeAll, expect, test } from "vitest";
import { selfSigned } from "../../../test/servers/certificate.ts";
import { startKafka } from "../../../test/servers/kafka.ts";
import { kafkaGateway } from "../../../test/servers/kafka-gateway.ts";
import { findProgram, freePort } from "../../../test/servers/programs.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { driving, failureOf } from "../../../test/services.ts";
import { kafkaConnector } from "./connector.ts";

const { write, read, check, newIo, staging } = driving(kafkaConnector);
const numbers = (count) => `select range as id, 'k' || range % 7 as name from range(${count})`;
const upTo = (count) => Array.from({ length: count }, (_, id) => id);
const TOPIC_AUTHORIZATION_FAILED = 29;
const NOT_LEADER = 6;

describeWith({ kcat: findProgram("kcat"), openssl: findProgram("openssl") }, "writing to Kafka", () => {
  let kafka = null;
  beforeAll(async () => {
    kafka = await startKafka();
  });
  afterAll(() => kafka.stop());
  const idsIn = async (topic) =>
    (await kafka.messages(topic)).map(({ payload }) => JSON.parse(payload).id).sort((a, b) => a - b);

  test("kcat reads every digit, the key and the headers", async () => {
    const row = `select 9007199254740993 as id, 12345678901234567.891 as total, 'é"' || chr(10) as note, null as gone,
      timestamptz '2024-01-02 03:04:05.123456+00' as at`;
    const written = await write(row, kafka.url("exact"), { key: "id", headers: { origin: "shop" } });
    expect(written).toMatchObject({ rows: 1, target: kafka.url("exact") });
    expect(await kafka.messages("exact")).toMatchObject([
      {
        key: "9007199254740993",
        headers: ["origin", "shop"],
        payload: String.raw`{"id":9007199254740993,"total":12345678901234567.891,"note":"é\"\n","gone":null,"at":"2024-01-02T03:04:05.123456Z"}`,
      },
    ]);
  });

  test("a key goes where librdkafka's Java partitioner puts it, and keeps its order, over three brokers", async () => {
    const cluster = await startKafka({ brokers: 3 });
    try {
      await write(numbers(9000), cluster.url("ours"), { key: "name", maxMessageBytes: 5000 });
      const keys = upTo(7).map((key) => `k${key}`);
      await cluster.kcat(
        ["-P", "-t", "theirs", "-K:", "-X", "partitioner=murmur2"],
        keys.map((key) => `${key}:x\n`).join(""),
      );
      const [ours, theirs] = [await cluster.messages("ours"), await cluster.messages("theirs")];
      expect(theirs).toHaveLength(7);
      for (const { key, partition } of theirs) {
        const own = ours.filter((message) => message.key === key);
        expect(new Set(own.map((message) => message.partition))).toEqual(new Set([partition]));
        expect(own.map(({ payload }) => JSON.parse(payload).id)).toEqual(
          upTo(9000).filter((id) => `k${id % 7}` === key),
        );
      }
    } finally {
      await cluster.stop();
    }
  });

  test("several key columns make a JSON key", async () => {
    await write(numbers(1), kafka.url("pairs"), { key: ["name", "id"] });
    expect(await kafka.messages("pairs")).toMatchObject([{ key: '{"name":"k0","id":0}' }]);
  });

  test("a bad last row stops the write before the first is sent", async () => {
    const rows = (name) =>
      `select range as id, case when range = 4999 then ${name} else 'a' end as name from range(5000)`;
    const io = newIo();
    expect(await failureOf(write(rows("repeat('x', 1000000)"), kafka.url("bad"), {}, io))).toMatchObject({
      code: "data",
      row: 5000,
      hint: expect.stringContaining("maxMessageBytes"),
    });
    const noKey = await failureOf(write(rows("null"), kafka.url("bad"), { key: "name" }, io));
    expect(noKey).toMatchObject({ row: 5000, column: "name" });
    await expect(write(rows("error('late')"), kafka.url("bad"), {}, io)).rejects.toThrow("late");
    expect([io.seen.receipts, await kafka.messages("bad")]).toEqual([[], []]);
  });

  test("with onError skip, a row that cannot be sent is set aside", async () => {
    const io = newIo({ skips: true });
    const written = await write(
      "select range as id, nullif(range, 1) as k from range(3)",
      kafka.url("skips"),
      { key: "k" },
      io,
    );
    expect(written.rows).toBe(2);
    expect(io.seen.rejects).toMatchObject([{ line: 2, column: "k", item: '{"id":1,"k":null}' }]);
    expect(await idsIn("skips")).toEqual([0, 2]);
  });

  test("types that are a guess are settled first", async () => {
    const settled = await staging.select("select '007' as id");
    const guess = { ...(await staging.select("select error('wrong')::INTEGER as id")), prove: async () => settled };
    await write({ table: async () => guess }, kafka.url("settled"));
    expect(await idsIn("settled")).toEqual(["007"]);
  });

  test("a dry run previews and sends nothing", async () => {
    const { preview } = await write(numbers(9), kafka.url("dry"), {}, newIo({ dryRun: true }));
    expect(preview.statements).toEqual(["send 9 messages to dry as JSON"]);
    expect(preview.samples.inserted[1]).toEqual({ id: 1, name: "k1" });
    expect(await kafka.messages("dry")).toEqual([]);
  });

  test("a dropped connection or a moved leader is retried with the very same batch", async () => {
    const batches = [];
    const onProduce = (number, batch) => {
      batches.push(batch.toString("hex"));
      return { 2: "drop", 4: NOT_LEADER }[number];
    };
    const address = await kafkaGateway(kafka.address, { onProduce });
    await write("select range as id, 'one' as k from range(500)", `kafka://${address}/retried`, {
      key: "k",
      maxMessageBytes: 2000,
    });
    expect([batches[2], batches[4]]).toEqual([batches[1], batches[3]]);
    expect((await kafka.messages("retried")).map(({ payload }) => JSON.parse(payload).id)).toEqual(upTo(500));
  });

  test.each([undefined, "name"])("a resumed write sends only what was not acknowledged (key: %s)", async (key) => {
    const topic = `resumed-${key}`;
    const onProduce = (number) => (number === 9 ? TOPIC_AUTHORIZATION_FAILED : undefined);
    const location = `kafka://${await kafkaGateway(kafka.address, { onProduce })}/${topic}`;
    const [io, options] = [newIo(), { key, maxMessageBytes: 2000 }];
    await expect(write(numbers(3000), location, options, io)).rejects.toThrow("Topic authorization failed");
    expect(io.seen.receipts).toHaveLength(1);
    expect(await kafkaConnector.committed(undefined, undefined, options, io)).toBeUndefined();
    const partial = (await idsIn(topic)).length;
    await write(numbers(3000), location, options, io);
    expect(await idsIn(topic)).toEqual(upTo(3000));
    expect(io.seen.notices).toEqual([`left out ${partial} rows already delivered`]);
  });

  test("a write that the broker refuses outright is known not to have happened", async () => {
    const address = await kafkaGateway(kafka.address, { onProduce: () => TOPIC_AUTHORIZATION_FAILED });
    const io = newIo();
    await expect(write(numbers(50), `kafka://${address}/denied`, { key: "name" }, io)).rejects.toThrow("authorization");
    expect(await kafkaConnector.committed(undefined, undefined, {}, io)).toBe(false);
  });

  test("a resumed write whose rows have changed loses none", async () => {
    const io = newIo();
    await write("select 1 as id", kafka.url("changed"), {}, io);
    await write("select 2 as id", kafka.url("changed"), {}, io);
    expect(await idsIn("changed")).toEqual([1, 2]);
    expect(io.seen.notices).toEqual([expect.stringContaining("the rows changed")]);
  });

  test("batches that are under way at an abort are heard out, so a resume repeats none", async () => {
    const controller = new AbortController();
    const onProduce = (number) => void (number === 9 && controller.abort(new Error("stop")));
    const location = `kafka://${await kafkaGateway(kafka.address, { onProduce })}/aborted`;
    const [io, options] = [newIo({ signal: controller.signal }), { maxMessageBytes: 2000 }];
    await expect(write(numbers(9000), location, options, io)).rejects.toThrow("stop");
    await write(numbers(9000), location, options, { ...newIo(), resumeFolder: io.resumeFolder });
    expect(await idsIn("aborted")).toEqual(upTo(9000));
  });

  test("an abort ends a write that the broker never answers", async () => {
    const controller = new AbortController();
    const onProduce = () => {
      controller.abort(new Error("stop"));
      return "stall";
    };
    const location = `kafka://${await kafkaGateway(kafka.address, { onProduce })}/stalled`;
    await expect(write(numbers(5), location, {}, newIo({ signal: controller.signal }))).rejects.toThrow("stop");
  });

  test("a login goes over TLS unless told otherwise, and the certificate is verified", async () => {
    const [certificate, login] = [selfSigned(), { username: "ann", password: "p@ss/word" }];
    const address = await kafkaGateway(kafka.address, { certificate, login });
    const [tls, io] = [{ ca: certificate.cert }, newIo()];
    await write(numbers(2), `kafka://ann:p%40ss%2Fword@${address}/secure`, { tls }, io);
    expect(io.seen.secrets).toContain(login.password);
    expect(await read(`kafka://${address}/secure`, { ...login, tls })).toHaveLength(2);
    const failure = (options) => failureOf(check(`kafka://${address}/secure`, "read", options));
    expect(await failure(login)).toMatchObject({
      message: expect.stringMatching(/self-signed/),
      hint: expect.stringMatching(/ca/),
    });
    expect((await failure({ ...login, password: "wrong", tls })).message).toMatch(/SASL Authentication failed/i);
    expect((await failure({})).hint).toMatch(/tls, which is off/);
  });

  test("a refused connection and a wrong location are named", async () => {
    const refused = await failureOf(write(numbers(1), `kafka://ann:hunter2@127.0.0.1:${await freePort()}/t`));
    expect(refused).toMatchObject({ code: "io", message: expect.stringMatching(/^kafka:\/\/127.*ECONNREFUSED/) });
    for (const location of [`kafka://${kafka.address}`, `${kafka.url("a b")}`, `${kafka.url("t")}?acks=0`]) {
      expect(await failureOf(check(location, "write"))).toMatchObject({ name: "KirkeError", code: "usage" });
    }
    await expect(check(kafka.url("t"), "write", { mode: "replace" })).rejects.toThrow("cannot replace");
  });
});
