// BullMQ's worker has a thread to itself, so that its locks are renewed however busy user code keeps the main one.
import { randomUUID } from "node:crypto";
import { parentPort, workerData } from "node:worker_threads";
import { type Job, Worker } from "bullmq";
import type { QueuedJob } from "../transport/protocol.ts";
import { connectRedis, ignore, workerOptions } from "../transport/redis.ts";

export interface ThreadSettings {
  url: string;
  pool: string;
  slots: number;
}

export type FromThread =
  | { type: "ready" | "closed" }
  | { type: "job"; leaseId: string; queued: QueuedJob }
  | { type: "lock"; leaseId: string; held: boolean };
export type ToThread = { type: "close" } | { type: "done" | "renew"; leaseId: string };

async function serve({ url, pool, slots }: ThreadSettings): Promise<void> {
  const post = (message: FromThread): void => parentPort!.postMessage(message);
  const held = new Map<string, { job: Job<QueuedJob>; token: string; done(): void }>();
  const options = { ...workerOptions(await connectRedis(url)), concurrency: slots };
  const handOver = (job: Job<QueuedJob>, token?: string): Promise<void> =>
    new Promise<void>((done) => {
      // BullMQ passes a lock's token on to the next job, which a late cancellation would then hit.
      const leaseId = randomUUID();
      held.set(leaseId, { job, token: token!, done });
      post({ type: "job", leaseId, queued: job.data });
    });
  const worker = new Worker<QueuedJob>(pool, handOver, options).on("error", ignore);
  parentPort!.on("message", async (message: ToThread) => {
    if (message.type === "close") return post(await worker.close().then(() => ({ type: "closed" as const })));
    const { leaseId } = message;
    const { job, token, done } = held.get(leaseId)!;
    if (message.type === "renew") {
      const renewed = await job.extendLock(token, options.lockDuration).catch(() => 0);
      return post({ type: "lock", leaseId, held: renewed === 1 });
    }
    held.delete(leaseId);
    done();
  });
  await worker.waitUntilReady();
  post({ type: "ready" });
}

void serve(workerData);
