// Every minute, sends the names that have not been sent yet to a topic and to an archive. As it stands, both are files:
//
//   kirke serve pipelines/emit-names.ts
//   kirke serve pipelines/emit-names.ts --topic kafka://localhost:9092/names --archive s3://my-bucket/names/
import { param, read, write } from "kirke";

export const from = param({ default: "fixtures/names.jsonl", description: "A file or an API that lists names" });
export const topic = param({ default: "out/names-topic.jsonl", description: "A Kafka topic, or a file" });
export const archive = param({ default: "out/names-archive.jsonl", description: "An S3 prefix, or a file" });

export const names = read(from, {
  every: "1m",
  schema: { first_name: "text", middle_name: "text?", last_name: "text" },
  onError: "skip",
});

const once = ["first_name", "middle_name", "last_name"];

export const emitted = write(names, topic, { once });
export const archived = write(names, archive, { once });
