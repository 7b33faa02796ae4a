import { isUtf8 } from "node:buffer";
import { appendFile, writeFile } from "node:fs/promises";
import { KirkeError, messageOf } from "../../common/error.ts";
import { stringifyJson } from "../../common/json.ts";
import { counted } from "../../common/wording.ts";
import type { Source } from "../../formats/contract.ts";
import { readFiles } from "../../formats/formats.ts";
import { parseSchemaType } from "../../graph/schema.ts";
import type { Reject } from "../../staging/table.ts";
import type { ConnectorContext, ReadRequest } from "../connector.ts";
import type { Location } from "../location.ts";
import { consume, type Message } from "./consumer.ts";
import { checksumOf, unreadRanges } from "./position.ts";
import { PREFIX_BYTES, SchemaRegistry } from "./schema-registry.ts";
import { isAvro } from "./settings.ts";
import { Topic } from "./topic.ts";

/** Turns values into JSON on one line. `prepare` fetches what `decode` needs, so its failure is no fault of a message. */
interface ValueReader {
  prepare?(messages: readonly Message[]): Promise<void>;
  decode(value: Buffer): string;
}

function jsonLine(value: Buffer): string {
  if (!isUtf8(value)) throw new Error("it is not UTF-8 text");
  const text = value.toString();
  // Only a check: the text itself goes on, with every digit.
  JSON.parse(text);
  return text.replace(/[\r\n]/g, " ").trim();
}

async function valueReader(options: ReadRequest, io: ConnectorContext): Promise<ValueReader> {
  if (!isAvro(options)) return { decode: jsonLine };
  const { avroReader } = await import("./avro-read.ts");
  if (!options.registry) {
    if (!options.schema) throw new KirkeError("usage", "Avro messages cannot be read without a registry or a schema");
    const { avroWriter } = await import("./avro-write.ts");
    const columns = Object.entries(options.schema).map(([name, type]) => ({ name, ...parseSchemaType(type) }));
    return { decode: avroReader(avroWriter(columns, "Row").schema) };
  }
  const registry = new SchemaRegistry(options, io);
  const readers = new Map<number, (message: Buffer) => string>();
  const idOf = (value: Buffer | null): number | undefined =>
    value && value.length >= PREFIX_BYTES && value[0] === 0 ? value.readInt32BE(1) : undefined;
  return {
    async prepare(messages) {
      for (const id of new Set(messages.map(({ value }) => idOf(value)))) {
        if (id === undefined || readers.has(id)) continue;
        const schema = await registry.schema(id);
        try {
          readers.set(id, avroReader(JSON.parse(schema)));
        } catch (cause) {
          throw new KirkeError("data", `schema ${id} is not valid Avro: ${messageOf(cause)}`, { cause });
        }
      }
    },
    decode(value) {
      const id = idOf(value);
      if (id === undefined) throw new Error("it does not start with a schema's id");
      return readers.get(id)!(value.subarray(PREFIX_BYTES));
    },
  };
}

const readable = (bytes: Buffer): string => bytes.toString(isUtf8(bytes) ? "utf8" : "base64");

function withMetadata(json: string, { key, partition, offset, timestamp }: Message): string {
  const time = timestamp < 0 ? null : new Date(Number(timestamp));
  const added = stringifyJson({ _key: key && readable(key), _partition: partition, _offset: offset, _timestamp: time });
  const members = json.startsWith("{") ? json.slice(1, -1).trim() : `"value":${json}`;
  return members ? `{${members},${added.slice(1)}` : added;
}

/** Reads from the stored offsets to the topic's present end, a partition at a time. */
export async function readTopic(location: Location, options: ReadRequest, io: ConnectorContext): Promise<Source> {
  const { label } = location;
  const reader = await valueReader(options, io);
  const path = io.staging.tempPath(".jsonl");
  await writeFile(path, "");
  let [rows, deletions] = [0, 0];

  const spool = async (messages: readonly Message[]): Promise<void> => {
    await reader.prepare?.(messages);
    const rejects: Reject[] = [];
    let lines = "";
    for (const message of messages) {
      const { value, partition, offset } = message;
      try {
        const json = value ? reader.decode(value) : "{}";
        if (options.metadata) lines += `${withMetadata(json, message)}\n`;
        else if (value) lines += `${json}\n`;
        else deletions++;
      } catch (cause) {
        const reason = `the message at offset ${offset} of partition ${partition} cannot be read: ${messageOf(cause)}`;
        const hint = 'Check format and registry, or set it aside with onError: "skip".';
        if (!io.reject) throw new KirkeError("data", reason, { hint, cause });
        rejects.push({ reason, item: readable(value!), file: label });
      }
    }
    if (rejects.length > 0) await io.reject!(rejects);
    await appendFile(path, lines);
    rows += messages.length;
  };

  const position = await Topic.open(location, options, io, async (topic) => {
    const { ranges, next } = await unreadRanges(topic, io);
    const totalRows = Number(ranges.reduce((sum, [from, to]) => sum + to - from, 0n));
    for (const [partition, range] of ranges.entries()) {
      for await (const messages of consume(topic, partition, range)) {
        await spool(messages);
        if (messages.length > 0) next.last[partition] = checksumOf(messages.at(-1)!);
        io.progress({ rows, totalRows });
      }
    }
    return next;
  });
  if (deletions > 0)
    io.notice(`left out ${counted(deletions, "message")} with no value, which metadata: true would keep`);
  const source = await readFiles([{ path, label }], { ...options, format: "jsonl" }, io);
  io.advance(position);
  return source;
}
