import { afterAll, beforeAll, expect, test } from "vitest";
import { startKafka } from "../../../test/servers/kafka.ts";
import { findProgram } from "../../../test/servers/programs.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { driving, failureOf } from "../../../test/services.ts";
import { parseLocation } from "../parse-location.ts";
import { kafkaConnector } from "./connector.ts";
import { committedBatches } from "./consumer.ts";
import { isRecreated } from "./position.ts";

const { read, write, version, newIo } = driving(kafkaConnector);

describeWith({ kcat: findProgram("kcat") }, "reading from Kafka", () => {
  let kafka = null;
  beforeAll(async () => {
    kafka = await startKafka({ brokers: 2 });
  });
  afterAll(() => kafka.stop());
  const produce = (topic, lines, args = ["-p0"]) => kafka.kcat(["-P", "-t", topic, "-D|", ...args], lines.join("|"));

  test("each run reads from the stored offsets to the present end", async () => {
    await produce("log", ['{"id":9007199254740993}', '{\n  "id": 2\n}']);
    await produce("log", ['{"id":3}'], ["-p3"]);
    const [first, before] = [newIo(), await version(kafka.url("log"))];
    expect(await read(kafka.url("log"), {}, first)).toEqual([{ id: 9007199254740993n }, { id: 2 }, { id: 3 }]);
    const { position } = first.seen;
    expect(await read(kafka.url("log"), {}, newIo({ position }))).toEqual([]);
    expect(await version(kafka.url("log"))).toBe(before);
    await produce("log", ['{"id":4}']);
    expect(await read(kafka.url("log"), {}, newIo({ position }))).toEqual([{ id: 4 }]);
    expect(await version(kafka.url("log"))).not.toBe(before);
  });

  test.each(["gzip", "snappy", "lz4", "zstd"])("reads from the middle of a %s batch", async (codec) => {
    const rows = Array.from({ length: 200 }, (_, id) => ({ id, note: "the same words again" }));
    await produce(
      codec,
      rows.map((row) => JSON.stringify(row)),
      ["-p0", "-z", codec],
    );
    expect(await read(kafka.url(codec), {}, newIo({ position: ["150", "0", "0", "0"] }))).toEqual(rows.slice(150));
  });

  test("numbers get the types that they would have in CSV", async () => {
    await produce("rates", ['{"a":0.12345,"b":1.50}']);
    const { columns } = await (await kafkaConnector.read(parseLocation(kafka.url("rates")), {}, newIo())).table();
    expect(columns.map(({ type }) => type)).toEqual(["DECIMAL(18,5)", "DECIMAL(18,2)"]);
  });

  test("a deletion is counted, or with metadata kept as a row", async () => {
    await produce("users", ['a:{"n":1}', "a:"], ["-p1", "-K:", "-Z"]);
    const io = newIo();
    expect(await read(kafka.url("users"), {}, io)).toEqual([{ n: 1 }]);
    expect(io.seen.notices).toEqual([expect.stringContaining("1 message with no value")]);
    expect(await read(kafka.url("users"), { metadata: true })).toEqual([
      { n: 1, _key: "a", _partition: 1, _offset: 0, _timestamp: expect.stringMatching(/^2.*Z$/) },
      { n: null, _key: "a", _partition: 1, _offset: 1, _timestamp: expect.any(String) },
    ]);
  });

  test("a message that is not JSON is named, or set aside", async () => {
    await produce("mixed", ['{"n":1}', '{"n":2}\n{"n":3}', '{"n":4}']);
    const [strict, lenient] = [newIo(), newIo({ skips: true })];
    await expect(read(kafka.url("mixed"), {}, strict)).rejects.toThrow("offset 1 of partition 0");
    expect(strict.seen.position).toBeUndefined();
    expect(await read(kafka.url("mixed"), {}, lenient)).toEqual([{ n: 1 }, { n: 4 }]);
    expect(lenient.seen.rejects).toMatchObject([{ item: '{"n":2}\n{"n":3}' }]);
  });

  test.each([2, 3, 5])("a topic that is made anew with %i messages is read from its start", async (count) => {
    // The mock cannot delete a topic, so another stands for the new one.
    const [old, remade, first] = [`old-${count}`, `new-${count}`, newIo()];
    await produce(old, ['{"n":0}', '{"n":1}', '{"n":2}']);
    await read(kafka.url(old), {}, first);
    const idle = newIo({ position: first.seen.position });
    expect([await read(kafka.url(old), {}, idle), idle.seen.notices]).toEqual([[], []]);
    const rows = Array.from({ length: count }, (_, n) => ({ n }));
    await produce(
      remade,
      rows.map((row) => JSON.stringify(row)),
    );
    const io = newIo({ position: idle.seen.position });
    expect([await read(kafka.url(remade), {}, io), io.seen.notices]).toEqual([
      rows,
      [expect.stringContaining("made anew")],
    ]);
    expect(await read(kafka.url(remade), {}, newIo({ position: io.seen.position }))).toEqual([]);
  });

  test("a position of offsets alone goes on, and from then on recognises its topic", async () => {
    await produce("upgraded", ['{"n":1}', '{"n":2}']);
    await produce("upgraded-anew", ['{"n":7}', '{"n":8}', '{"n":9}']);
    const io = newIo({ position: ["2", "0", "0", "0"] });
    expect([await read(kafka.url("upgraded"), {}, io), io.seen.notices]).toEqual([[], []]);
    expect(await read(kafka.url("upgraded-anew"), {}, newIo({ position: io.seen.position }))).toHaveLength(3);
  });

  test.each([
    ["?sasl=plain", {}, "sasl has no use without"],
    ["", { sasl: "plain", bearer: "token" }, "sasl has no use with bearer"],
    ["", { bearer: "token", username: "ann" }, "bearer cannot go with"],
    ["?security.protocol=SSL", {}, '"security.protocol" is not a setting of Kafka'],
  ])("a setting that would have no effect is refused: %s %j", async (query, options, message) => {
    await expect(read(kafka.url("log") + query, options)).rejects.toThrow(message);
  });

  test("offsets past the end are refused, and deleted ones are reported", async () => {
    const ahead = await failureOf(read(kafka.url("remade"), {}, newIo({ position: ["5", "0", "0", "0"] })));
    expect(ahead.hint).toMatch(/made anew/);
    await write("select 'k' as k, repeat('x', 900000) as text from range(8)", kafka.url("trimmed"), { key: "k" });
    const io = newIo({ position: ["0", "0", "0", "0"] });
    const kept = (await read(kafka.url("trimmed"), {}, io)).length;
    expect(io.seen.notices).toEqual([expect.stringContaining(`deleted offsets 0 to ${7 - kept} `)]);
  });
});

test("a topic's id decides where its messages cannot, and one partition that was cut back is no new topic", () => {
  expect(isRecreated([undefined], "a", "b")).toBe(true);
  expect(isRecreated([undefined], "a", "a")).toBe(false);
  expect(isRecreated([true, undefined], "a", "b")).toBe(false);
  expect(isRecreated([false], "a", "a")).toBe(false);
  expect(isRecreated([false, true])).toBe(false);
});

test("transaction markers and aborted batches are left out", () => {
  const [plain, data, marker] = [0, 16, 48];
  const log = [
    [data, 1n],
    [data, 2n],
    [plain, -1n],
    [data, 1n],
    [marker, 1n],
    [marker, 2n],
    [data, 1n],
    [marker, 1n],
    [data, 1n],
  ];
  const batches = log.map(([attributes, producerId], at) => ({
    attributes,
    producerId,
    firstOffset: BigInt(at),
    lastOffsetDelta: 0,
  }));
  const aborted = [0n, 8n].map((firstOffset) => ({ producerId: 1n, firstOffset }));
  expect(committedBatches(batches, aborted).map(({ firstOffset }) => firstOffset)).toEqual([1n, 2n, 6n]);
});
