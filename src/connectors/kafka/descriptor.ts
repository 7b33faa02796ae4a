import { type Descriptor, loginOptions } from "../descriptor.ts";

const shared = [...loginOptions, "bearer", "sasl", "registry", "format"] as const;

export const kafka: Descriptor = {
  kind: "kafka",
  title: "Kafka",
  schemes: ["kafka"],
  options: {
    read: [...shared, "rows", "metadata"],
    write: [...shared, "key", "headers", "schemaName", "maxMessageBytes"],
  },
  // Both send a message for each row. A compacted topic then keeps the last of each key.
  modes: ["append", "merge"],
  capabilities: { holds: "messages", incremental: true },
  load: async () => (await import("./connector.ts")).kafkaConnector,
};
