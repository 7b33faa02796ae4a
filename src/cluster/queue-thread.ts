// BullMQ's worker has a thread to itself, so that its locks are renewed however busy user code keeps the main one.
import { parentPort, workerData } from "node:worker_threads";
import { type Job, Worker } from "bullmq";
import type { Ticket } from "./protocol.ts";
import { connectRedis, ignore, workerOptions } from "./redis.ts";

export interface ThreadSettings {
  url: string;
  pool: string;
  slots: number;
}

/** A delivery is named by the token of its job's lock. */
export type FromThread =
  | { type: "ready" | "closed" }
  | { type: "job"; delivery: string; ticket: Ticket }
  | { type: "lock"; delivery: string; held: boolean };
export type ToThread = { type: "close" } | { type: "done" | "renew"; delivery: string };

async function serve({ url, pool, slots }: ThreadSettings): Promise<void> {
  const post = (message: FromThread): void => parentPort!.postMessage(message);
  const held = new Map<string, { job: Job<Ticket>; done(): void }>();
  const options = { ...workerOptions(await connectRedis(url)), concurrency: slots };
  const handOver = (job: Job<Ticket>, token?: string): Promise<void> =>
    new Promise<void>((done) => {
      held.set(token!, { job, done });
      post({ type: "job", delivery: token!, ticket: job.data });
    });
  const worker = new Worker<Ticket>(pool, handOver, options).on("error", ignore);
  parentPort!.on("message", async (message: ToThread) => {
    if (message.type === "close") return post(await worker.close().then(() => ({ type: "closed" as const })));
    const { delivery } = message;
    const { job, done } = held.get(delivery)!;
    if (message.type === "renew") {
      const renewed = await job.extendLock(delivery, options.lockDuration).catch(() => 0);
      return post({ type: "lock", delivery, held: renewed === 1 });
    }
    held.delete(delivery);
    done();
  });
  await worker.waitUntilReady();
  post({ type: "ready" });
}

void serve(workerData);
