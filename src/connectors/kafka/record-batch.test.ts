import { jsCRC32C, murmur2, Reader, readRecordsBatch } from "@platformatic/kafka";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { partitionOf } from "./partition.ts";
import { encodeHeaders, RecordBatch, roomForOne } from "./record-batch.ts";

const bytes = fc.oneof(
  fc.uint8Array({ maxLength: 70, size: "max" }).map((array) => Buffer.from(array)),
  fc.integer({ min: 8170, max: 8200 }).map((length) => Buffer.alloc(length, length)),
);
const slice = (value) => ({
  bytes: Buffer.concat([Buffer.alloc(3), value ?? Buffer.alloc(0)]),
  start: 3,
  length: value?.length ?? -1,
});

test("the client library reads back any batch", async () => {
  const messages = fc.array(fc.record({ key: fc.option(bytes), value: bytes }), {
    minLength: 1,
    maxLength: 80,
    size: "max",
  });
  const property = fc.property(
    messages,
    fc.dictionary(fc.string(), fc.string({ unit: "grapheme" })),
    (sent, headers) => {
      const batch = new RecordBatch(1e6, encodeHeaders(headers));
      for (const { key, value } of sent) batch.add(slice(key), slice(value));
      const sealed = batch.seal({ producerId: 7n, producerEpoch: 1 }, 40);
      const { records, ...header } = readRecordsBatch(Reader.from(sealed));
      expect(header).toMatchObject({ crc: jsCRC32C(sealed.subarray(21)), producerId: 7n, firstSequence: 40 });
      const spelled = ({ key, value }) => [key?.toString("hex"), value.toString("hex")];
      expect(records.map(spelled)).toEqual(sent.map(spelled));
      expect(records.at(-1).headers.map((pair) => pair.map(String))).toEqual(Object.entries(headers));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("the largest message that is let through fits its batch, and fills it", () => {
  const headers = encodeHeaders({ origin: "shop" });
  const batch = new RecordBatch(3e6, headers);
  batch.add(slice(Buffer.alloc(1.2e6)), slice(Buffer.alloc(roomForOne(3e6, headers) - 1.2e6)));
  expect(batch.add(slice(null), slice(Buffer.alloc(20)))).toBe(false);
  expect(batch.seal({ producerId: 1n, producerEpoch: 0 }, 0).length).toBeLessThanOrEqual(3e6);
});

test("a key's partition is the one that the library's murmur2 gives", async () => {
  const property = fc.property(bytes, fc.integer({ min: 1, max: 500 }), (key, partitions) => {
    expect(partitionOf(slice(key), partitions)).toBe((murmur2(key) & 0x7fffffff) % partitions);
  });
  await fc.assert(property, { seed: 1 });
});
