import avro from "avsc";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { serve } from "../../../test/servers/http.ts";
import { startKafka } from "../../../test/servers/kafka.ts";
import { findProgram } from "../../../test/servers/programs.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { driving, failureOf } from "../../../test/services.ts";
import { exactNumber } from "../../common/decimal.ts";
import { parseJson, stringifyJson } from "../../common/json.ts";
import { avroReader } from "./avro-read.ts";
import { avroWriter } from "./avro-write.ts";
import { kafkaConnector } from "./connector.ts";

const { read, write, newIo, staging } = driving(kafkaConnector);
const encoded = (type, value) =>
  avroWriter([{ name: "v", type, required: true }], "R")
    .encode({ v: value })
    .toString("hex");

test("values have the bytes that Avro's specification gives them", () => {
  expect(encoded("BIGINT", -(2n ** 63n))).toBe("ffffffffffffffffff01");
  expect([1.27, 1.28, -1.28, -1.29, 0].map((value) => encoded("DECIMAL(5,2)", value))).toEqual([
    "027f",
    "040080",
    "0280",
    "04ff7f",
    "0200",
  ]);
  expect(encoded("DATE", "1969-12-31")).toBe("01");
  expect(encoded("TIMESTAMP WITH TIME ZONE", "1969-12-31T23:59:59.999999Z")).toBe("01");
  expect(encoded("TIME", "00:00:00.000064")).toBe("8001");
});

test("a float has the fewest digits that give it back, wherever it stands", () => {
  const types = {
    plain: "float",
    optional: ["null", "float"],
    list: { type: "array", items: { type: "float" } },
    wide: "double",
  };
  const schema = { type: "record", name: "R", fields: Object.entries(types).map(([name, type]) => ({ name, type })) };
  const [type, decode] = [avro.Type.forSchema(schema), avroReader(schema)];
  const row = { plain: 0.1, optional: 19.99, list: [3.4028235e38, 1e-45, -1.1, 16777216], wide: Math.fround(0.1) };
  expect(JSON.parse(decode(type.toBuffer(row)))).toEqual(row);
  const property = fc.property(fc.float({ noNaN: true, noDefaultInfinity: true }), (plain) => {
    expect(Math.fround(JSON.parse(decode(type.toBuffer({ ...row, plain }))).plain) === plain).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("any decimal comes back with every digit", async () => {
  const limit = 10n ** 38n - 1n;
  const unscaled = fc.oneof(fc.bigInt(-limit, limit), fc.bigInt(-999n, 999n));
  const property = fc.property(unscaled, fc.integer({ min: 0, max: 38 }), (digits, scale) => {
    const v = exactNumber(`${digits}e-${scale}`);
    const { schema, encode } = avroWriter([{ name: "v", type: `DECIMAL(38,${scale})` }], "R");
    const [whole, fraction = ""] = avroReader(schema)(encode({ v })).slice(5, -1).split(".");
    expect([BigInt(whole + fraction), fraction.length]).toEqual([digits, scale]);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("every type comes back as TypeScript had it", async () => {
  const table = await staging.select(`select 9007199254740993 as big, 18446744073709551615::UBIGINT as unsigned,
    0.1::DOUBLE as ratio, 'a'::BLOB as bytes, date '0001-01-01' as day, time '23:59:59.5' as clock, true as flag,
    timestamp '1900-01-02 03:04:05.123456' as wall, timestamp_ns '1969-01-02 03:04:05.1234567' as fine, uuid() as id,
    [1, null] as list, map {'k': 1.5} as lookup, {seen: timestamptz '2024-01-01 00:00:00+00', deep: {n: 1::BIGINT}} as nested,
    null::BIGINT as gone`);
  const [row] = await staging.all(table.sql);
  const { schema, encode } = avroWriter(table.columns, "shop.Row");
  expect(parseJson(avroReader(schema)(encode(row)))).toEqual(parseJson(stringifyJson(row)));
});

describeWith({ kcat: findProgram("kcat") }, "Avro in Kafka", () => {
  let kafka = null;
  beforeAll(async () => {
    kafka = await startKafka();
  });
  afterAll(() => kafka.stop());
  const row = { first: "Ben", middle: null };
  const columns = [
    { name: "first", type: "VARCHAR", required: true },
    { name: "middle", type: "VARCHAR" },
  ];
  const names = { table: async () => ({ columns, sql: "select 'Ben' as first, null::VARCHAR as middle" }) };

  test("with a registry, the schema is registered and its id leads each message", async () => {
    let schema = "";
    const { origin, requests } = await serve(({ method, body }) => {
      if (method === "GET") return { schema };
      schema = JSON.parse(body).schema;
      return { id: 258 };
    });
    const options = { registry: origin.replace("//", "//ann:pw@"), schemaName: "com.example.Name", key: "first" };
    await write(names, kafka.url("names"), options, newIo({ dryRun: true }));
    expect(requests).toEqual([]);
    await write(names, kafka.url("names"), options);
    expect(requests[0]).toMatchObject({
      url: "/subjects/names-value/versions",
      headers: { authorization: "Basic YW5uOnB3" },
    });
    expect(JSON.parse(schema)).toEqual({
      type: "record",
      name: "com.example.Name",
      fields: [
        { name: "first", type: "string" },
        { name: "middle", type: ["null", "string"], default: null },
      ],
    });
    const sent = await kafka.consume("names", ["-f", "%k%s"]);
    expect(sent.toString("latin1", 0, 8)).toBe("Ben\0\0\0\x01\x02");
    expect({ ...avro.Type.forSchema(JSON.parse(schema)).fromBuffer(sent.subarray(8)) }).toEqual(row);
    expect(await read(kafka.url("names"), { registry: origin })).toEqual([row]);
    expect(requests.at(-1).url).toBe("/schemas/ids/258");
  });

  test("without a registry, a message is the bare record, and a schema reads it", async () => {
    await write(names, kafka.url("bare-names"), { format: "avro" });
    expect((await kafka.consume("bare-names", ["-f", "%s"])).toString("latin1")).toBe("\x06Ben\0");
    expect(await read(kafka.url("bare-names"), { format: "avro", schema: { first: "text", middle: "text?" } })).toEqual(
      [row],
    );
  });

  test("nothing is sent if a value, a name or the schema is refused", async () => {
    const location = kafka.url("refused");
    const dates = "select case when range = 2999 then 'infinity' else '2024-01-01' end::DATE as day from range(3000)";
    expect(await failureOf(write(dates, location, { format: "avro" }))).toMatchObject({ row: 3000, column: "day" });
    await expect(write('select 1 as "a b"', location, { format: "avro" })).rejects.toThrow("cannot name an Avro field");
    const { origin } = await serve((_, response) => response.writeHead(409).end('{"message":"incompatible"}'));
    await expect(write(names, location, { registry: origin })).rejects.toThrow("incompatible");
    expect(await kafka.messages("refused")).toEqual([]);
  });
});
