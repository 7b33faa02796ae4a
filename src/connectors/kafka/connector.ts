import { KirkeError } from "../../common/error.ts";
import { counted } from "../../common/wording.ts";
import type { WriteRequest } from "../../formats/contract.ts";
import type { Connector } from "../connector.ts";
import type { Location } from "../location.ts";
import { anythingSent } from "../service/delivery-log.ts";
import { checkSendOnly } from "../service/outgoing.ts";
import { storedRanges } from "./consumer.ts";
import { jsonMessages } from "./messages.ts";
import { produce } from "./producer.ts";
import { readTopic } from "./read.ts";
import { encodeHeaders, roomForOne } from "./record-batch.ts";
import { SchemaRegistry } from "./schema-registry.ts";
import { isAvro } from "./settings.ts";
import { Topic } from "./topic.ts";

/** Just under what a broker takes by default. */
const MAX_MESSAGE_BYTES = 1_000_000;

function checkTopicOptions({ label }: Location, options: WriteRequest): void {
  checkSendOnly(options, label);
  if (!isAvro(options) && options.schemaName !== undefined) {
    throw new KirkeError("usage", "schemaName has no use: the messages are JSON", { hint: 'Add format: "avro".' });
  }
}

export const kafkaConnector: Connector = {
  read: readTopic,
  committed: (_location, _token, _options, io) => anythingSent(io),
  nonIdempotent: () => true,

  /** Sends a message for each row, once every row is known to make one. */
  write(source, location, options, io) {
    checkTopicOptions(location, options);
    const maxBytes = options.maxMessageBytes ?? MAX_MESSAGE_BYTES;
    const headers = encodeHeaders(options.headers);
    const room = roomForOne(maxBytes, headers);
    return Topic.open(location, options, io, async (topic) => {
      // A cluster that cannot be reached is found out before the rows are worked on.
      const found = await topic.partitions();
      const table = await source.table();
      const messages = isAvro(options)
        ? await (await import("./avro-messages.ts")).avroMessages(table, topic.name, room, options, io)
        : await jsonMessages(table, room, options, io);
      const { count, description } = messages;
      const written = { target: location.label, rows: count, inserted: count };
      if (io.dryRun) {
        const to = `${found ? "" : "the new topic "}${topic.name}`;
        const statements = [`send ${counted(count, "message")} to ${to} as ${description}`];
        return { written: [{ ...written, preview: { statements, samples: { inserted: await messages.sample() } } }] };
      }
      if (count === 0) return { written: [written] };
      const partitions = found || (await topic.existingPartitions(true));
      await messages.prepare?.();
      await produce(topic, { partitions, maxBytes, headers, totalRows: count }, messages.sendTo, io);
      return { written: [written] };
    });
  },

  async check(location, use, options, io) {
    if (use === "write") checkTopicOptions(location, options);
    if (isAvro(options) && options.registry) await new SchemaRegistry(options, io).check();
    await Topic.open(location, options, io, async (topic) => {
      if (use === "read") await topic.existingPartitions();
      else if ((await topic.partitions()) === 0)
        io.notice(`there is no topic ${topic.name}: the broker must create it`);
    });
  },

  version: (location, options, io) =>
    Topic.open(location, options, io, async (topic) => {
      const ranges = await storedRanges(topic);
      return [topic.id, ...ranges.map(([, end]) => end)].join();
    }),
};
