import { on } from "node:events";
import { Queue } from "bullmq";
import { expect, onTestFinished, test } from "vitest";
import { redisNeeds, startRedis } from "../../../test/servers/redis.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { startWorker } from "../../ui/start-worker.ts";
import { connectRedis, PREFIX } from "../transport/redis.ts";

describeWith(redisNeeds, "a worker's queue thread", () => {
  test("gives each job in a slot its own lease, so that a late cancellation cannot hit the next", async () => {
    const server = await startRedis();
    const connection = await connectRedis(server.url);
    const queue = new Queue("pool", { connection, prefix: PREFIX });
    await queue.addBulk([1, 2, 3].map((order) => ({ name: "job", data: { order } })));
    const thread = startWorker("queue", { workerData: { url: server.url, pool: "pool", slots: 1 } });
    onTestFinished(async () => {
      await Promise.all([thread.terminate(), queue.close()]);
      connection.disconnect();
      await server.stop();
    });
    const renewals = [];
    for await (const [{ type, leaseId, held }] of on(thread, "message")) {
      if (type === "job") thread.postMessage({ type: "renew", leaseId });
      if (type !== "lock") continue;
      thread.postMessage({ type: "done", leaseId });
      if (renewals.push({ leaseId, held }) === 3) break;
    }
    expect(new Set(renewals.map(({ leaseId }) => leaseId)).size).toBe(3);
    expect(renewals.map(({ held }) => held)).toEqual([true, true, true]);
  });
});
