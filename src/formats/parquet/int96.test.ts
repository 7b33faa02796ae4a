import { expect, test } from "vitest";
import { testFiles } from "../../../test/files.ts";

const { file, read, write } = testFiles();

const DAY = 86_400_000_000_000n;
const INT96 = 3;

/** A file of one INT96 column `t` and at most three values, in Thrift's compact protocol, where a small number is doubled. */
function parquet(values) {
  const [data, count, t] = [Buffer.concat(values), values.length * 2, [1, 0x74]];
  const header = [
    0x15,
    0,
    0x15,
    data.length * 2,
    0x15,
    data.length * 2,
    0x2c,
    0x15,
    count,
    0x15,
    0,
    0x15,
    6,
    0x15,
    6,
    0,
    0,
  ];
  const size = (header.length + data.length) * 2;
  const schema = [0x2c, 0x48, ...t, 0x15, 2, 0, 0x15, INT96 * 2, 0x25, 0, 0x18, ...t, 0];
  const column = [
    0x15,
    INT96 * 2,
    0x19,
    0x15,
    0,
    0x19,
    0x18,
    ...t,
    0x15,
    0,
    0x16,
    count,
    0x16,
    size,
    0x16,
    size,
    0x26,
    8,
    0,
  ];
  const group = [0x19, 0x1c, 0x26, 8, 0x1c, ...column, 0, 0x16, size, 0x16, count, 0];
  const footer = [0x15, 2, 0x19, ...schema, 0x16, count, 0x19, 0x1c, ...group, 0];
  const parts = ["PAR1", header, data, footer, [footer.length, 0, 0, 0], "PAR1"];
  return file("a.parquet", Buffer.concat(parts.map((part) => Buffer.from(part))));
}

function int64(value) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64LE(value);
  return bytes;
}

const int96 = (day, nanoseconds) =>
  Buffer.concat([int64(nanoseconds), int64(BigInt(Date.parse(day) / 86_400_000 + 2_440_588)).subarray(0, 4)]);
const valuesOf = ({ rows }) => rows.map(({ t }) => t);

test("INT96 keeps its nanoseconds, also through an append", async () => {
  const path = parquet([int96("2024-01-01", 123_456_789n), int96("1969-12-31", DAY - 1n)]);
  const times = ["2024-01-01T00:00:00.123456789", "1969-12-31T23:59:59.999999999"];
  expect(await read(path)).toMatchObject({ types: { t: "TIMESTAMP_NS" }, notices: [] });
  await write("select timestamp '2025-01-01' as t", path, { mode: "append" });
  expect(valuesOf(await read(path))).toEqual([...times, "2025-01-01T00:00:00"]);
});

test("INT96 with whole microseconds is a timestamp of any year", async () => {
  const result = await read(parquet([int96("9999-12-31", 1000n)]));
  expect([result.types.t, valuesOf(result)]).toEqual(["TIMESTAMP", ["9999-12-31T00:00:00.000001"]]);
});

test("nanoseconds that no type holds are text, with a notice", async () => {
  const far = await read(parquet([int96("9999-12-31", 0n), int96("2024-01-01", 10n)]));
  expect(valuesOf(far)).toEqual(["9999-12-31T00:00:00", "2024-01-01T00:00:00.00000001"]);
  expect(far.notices).toEqual([expect.stringContaining('the times in "t" as text')]);
});
