import type { Connector } from "../connector.ts";
import { anythingSent } from "../service/delivery-log.ts";
import { storedRanges } from "./consumer.ts";
import { readTopic } from "./read.ts";
import { SchemaRegistry } from "./schema-registry.ts";
import { isAvro } from "./settings.ts";
import { Topic } from "./topic.ts";
import { checkTopicOptions, writeTopic } from "./write.ts";

export const kafkaConnector: Connector = {
  read: readTopic,
  write: writeTopic,
  committed: (_location, _token, _options, io) => anythingSent(io),
  nonIdempotent: () => true,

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
