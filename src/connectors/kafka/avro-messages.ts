import { appendFile, open, writeFile } from "node:fs/promises";
import { KirkeError, messageOf } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { quoteName } from "../../common/quote.ts";
import type { WriteRequest } from "../../formats/contract.ts";
import { readRows } from "../../staging/read-rows.ts";
import type { Table } from "../../staging/table.ts";
import { uniqueNames } from "../../types/names.ts";
import type { ConnectorContext } from "../connector.ts";
import { PREVIEW_ROWS, refuseRow } from "../service/outgoing.ts";
import { avroWriter } from "./avro-write.ts";
import { keyOf, type Messages, missingKey, NO_KEY, tooLarge } from "./messages.ts";
import type { Slice } from "./record-batch.ts";
import { PREFIX_BYTES, SchemaRegistry } from "./schema-registry.ts";

/** `shop.new-orders` gives the record `shop.new_orders`. */
const nameFor = (topic: string): string => topic.replaceAll("-", "_").replace(/(?<=^|\.)(?=\d|\.|$)/g, "_");

function lengthOf({ length }: Buffer): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeInt32LE(length);
  return bytes;
}

/** Encodes every row to a temporary file, in blocks of length-prefixed keys and values. */
export async function avroMessages(
  rows: Table,
  topic: string,
  room: number,
  options: WriteRequest,
  io: ConnectorContext,
): Promise<Messages> {
  const table = await io.staging.stage(rows);
  const { schema, encode } = avroWriter(table.columns, options.schemaName ?? nameFor(topic));
  const registry = options.registry ? new SchemaRegistry(options, io) : undefined;
  const prefix = Buffer.alloc(registry ? PREFIX_BYTES : 0);
  const key = keyOf(table, options);
  const keyName = uniqueNames([...table.columns.map(({ name }) => name), "key"]).at(-1)!;
  const withKeys = {
    columns: [...table.columns, { name: keyName, type: "VARCHAR" }],
    sql: `select *, ${key ?? "''"} as ${quoteName(keyName)} from (${table.sql})`,
  };
  const path = io.staging.tempPath();
  await writeFile(path, "");
  const blocks: number[] = [];
  const sample: unknown[] = [];
  let [number, count] = [0, 0];
  for await (const batch of readRows(io.staging, withKeys)) {
    const parts: Buffer[] = [];
    for (const { [keyName]: text, ...row } of batch.rows) {
      number++;
      try {
        if (text === null) throw missingKey(options);
        const [keyBytes, value] = [Buffer.from(text), Buffer.concat([prefix, encode(row)])];
        if (keyBytes.length + value.length > room) throw tooLarge(keyBytes.length + value.length);
        parts.push(lengthOf(keyBytes), keyBytes, lengthOf(value), value);
        if (count++ < PREVIEW_ROWS) sample.push(row);
      } catch (error) {
        const fault = error instanceof KirkeError ? error : new KirkeError("data", messageOf(error));
        await refuseRow(fault, number, stringifyJson(row), io);
      }
    }
    const block = Buffer.concat(parts);
    await appendFile(path, block);
    blocks.push(block.length);
  }
  return {
    count,
    description: `Avro with the schema ${JSON.stringify(schema)}`,
    sample: async () => sample,
    async prepare() {
      if (registry) prefix.writeInt32BE(await registry.register(topic, schema), 1);
    },
    async sendTo(producer) {
      await using file = await open(path);
      for (const size of blocks) {
        const { buffer: bytes } = await file.read(Buffer.allocUnsafe(size));
        let at = 0;
        const next = (): Slice => {
          const slice = { bytes, start: at + 4, length: bytes.readInt32LE(at) };
          at = slice.start + slice.length;
          return slice;
        };
        while (at < size) {
          const [keySlice, value] = [next(), next()];
          prefix.copy(bytes, value.start);
          producer.add(key ? keySlice : NO_KEY, value);
        }
        await producer.ready();
      }
    },
  };
}
