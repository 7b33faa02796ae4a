import { KirkeError } from "../../common/error.ts";
import { counted } from "../../common/wording.ts";
import type { WriteRequest } from "../../formats/contract.ts";
import type { Connector } from "../connector.ts";
import type { Location } from "../location.ts";
import { checkSendOnly } from "../service/outgoing.ts";
import { jsonMessages } from "./messages.ts";
import { produce } from "./producer.ts";
import { encodeHeaders, roomForOne } from "./record-batch.ts";
import { isAvro } from "./settings.ts";
import { Topic } from "./topic.ts";

/** Just under what a broker takes by default. */
const MAX_MESSAGE_BYTES = 1_000_000;

export function checkTopicOptions({ label }: Location, options: WriteRequest): void {
  checkSendOnly(options, label);
  if (!isAvro(options) && options.schemaName !== undefined) {
    throw new KirkeError("usage", "schemaName has no use: the messages are JSON", { hint: 'Add format: "avro".' });
  }
}

/** Sends a message for each row, once every row is known to make one. */
export const writeTopic: Connector["write"] = (source, location, options, io) => {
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
};
