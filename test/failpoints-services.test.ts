import { afterAll, beforeAll } from "vitest";
import { testFailpoints } from "./failpoints.ts";
import { httpTarget, kafkaTarget, multipartTarget, s3Target } from "./fault-targets.ts";
import { startKafka } from "./servers/kafka.ts";
import { needsS3, startS3 } from "./servers/s3.ts";
import { describeWith, findProgram } from "./servers/server.ts";

testFailpoints("HTTP", "http.request", () => httpTarget);

for (const [name, step, needs, start, targetOf] of [
  ["S3", "s3.put", needsS3, startS3, s3Target],
  ["S3 in parts", "s3.complete", needsS3, startS3, multipartTarget],
  ["Kafka", "kafka.produce", { kcat: findProgram("kcat") }, startKafka, kafkaTarget],
]) {
  describeWith(needs, "a service", () => {
    let server;
    beforeAll(async () => {
      server = await start();
    });
    afterAll(() => server.stop());
    testFailpoints(name, step, () => targetOf(server));
  });
}
