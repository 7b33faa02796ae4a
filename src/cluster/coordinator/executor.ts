import { randomUUID } from "node:crypto";
import { Queue, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { unlessAborted } from "../../common/abort.ts";
import type { Executor } from "../../runtime/executor.ts";
import { interruption } from "../../runtime/failure.ts";
import { digest } from "../../state/folder.ts";
import { clusterState } from "../incremental-state.ts";
import { orTimeout } from "../transport/link.ts";
import { openObjectStore } from "../transport/object-store.ts";
import {
  connectRedis,
  ignore,
  PREFIX,
  patience,
  queueFailed,
  REMOVED_WHEN_DONE,
  workerOptions,
} from "../transport/redis.ts";
import { clusterRun } from "./cluster-run.ts";
import { startDispatcher } from "./dispatcher.ts";

/** A claim is kept for this long, and the latest one for good. */
const CLAIM_MS = 10 * 60_000;
const CLOSE_MS = 5000;

async function withQueue<T>(redis: Redis, name: string, use: (queue: Queue) => Promise<T>): Promise<T> {
  const queue = new Queue(name, { connection: redis, prefix: PREFIX, streams: { events: { maxLen: 10 } } });
  queue.on("error", ignore);
  return use(queue)
    .catch(queueFailed)
    .finally(() => queue.close());
}

/** True for one of the processes that ask: BullMQ keeps only the first job that is added under an id. */
function claimTick(redis: Redis, key: string, dueAt: number): Promise<boolean> {
  return withQueue(redis, `ticks-${digest(key)}`, async (queue) => {
    const [jobId, by] = [`due-${dueAt}`, randomUUID()];
    await queue.add(key, { by }, { jobId });
    const ours = (await queue.getJob(jobId))?.data.by === by;
    if (ours) await queue.clean(CLAIM_MS, 1000, "wait");
    return ours;
  });
}

/**
 * Waits until no other process is running the pipeline, and gives the function that lets the next one. A turn is a job
 * in a queue that allows one at a time, so BullMQ's lock ends the turn of a process that dies.
 */
async function takeTurn(
  redis: Redis,
  url: string,
  pipeline: string,
  signal = new AbortController().signal,
): Promise<() => Promise<void>> {
  const name = `turns-${digest(pipeline)}`;
  await withQueue(redis, name, async (queue) => {
    await queue.setGlobalConcurrency(1);
    await queue.add(pipeline, {}, REMOVED_WHEN_DONE);
  });
  const [begun, ended] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const connection = await connectRedis(url);
  const hold = (): Promise<void> => {
    begun.resolve();
    return ended.promise;
  };
  const worker = new Worker(name, hold, workerOptions(connection)).on("error", ignore);
  const release = async (): Promise<void> => {
    const closed = worker.close().catch(ignore);
    ended.resolve();
    await orTimeout(closed, CLOSE_MS);
    connection.disconnect();
  };
  await unlessAborted(begun.promise, signal).catch(() => release().then(() => Promise.reject(interruption())));
  return release;
}

/** The values of `--queue` and `--store`. */
export interface ClusterAddress {
  queue: string;
  store: string;
}

/** Gives an executor that hands tasks to the workers of a cluster. */
export async function connectCluster(address: ClusterAddress): Promise<Executor> {
  const store = await openObjectStore(address.store);
  const redis = await connectRedis(address.queue, patience());
  const dispatcher = await startDispatcher(redis);
  let serves = false;
  return {
    state: clusterState(redis, store),
    claimTick(key, dueAt) {
      serves = true;
      return claimTick(redis, key, dueAt);
    },
    async open(opening) {
      // Two ticks that overlapped would both read from the same cursor.
      const release = serves ? await takeTurn(redis, address.queue, opening.run.pipeline, opening.signal) : undefined;
      const { perform, end } = clusterRun(opening, dispatcher, store);
      return { perform, end: (succeeded) => end(succeeded).finally(release) };
    },
    async close() {
      await dispatcher.close();
      redis.disconnect();
    },
  };
}
