import { randomUUID } from "node:crypto";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { unlessAborted } from "../../common/abort.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { Link, orTimeout } from "../transport/link.ts";
import {
  type Assignment,
  type CoordinatorMessage,
  type JobOutcome,
  type QueuedJob,
  REFUSED,
  type Report,
  type WorkerMessage,
} from "../transport/protocol.ts";
import { ignore, PREFIX, patience, queueFailed, REMOVED_WHEN_DONE } from "../transport/redis.ts";
import { slotsIn, type WorkerInfo, workersWith } from "./worker-registry.ts";

const LOOK_EVERY_MS = 500;
/** How long a cancelled task gets to say where it stopped. */
const WIND_DOWN_MS = 5000;
const MOST_LEASES = 4;

/** One piece of work for whichever worker has its task. */
export interface WorkRequest {
  name: string;
  /** The task's key: see `TaskKeys`. */
  task: string;
  signal: AbortSignal;
  notice(message: string): void;
  /** A worker has taken it, and from now on is the only one that is heard. `again`: another had it before. */
  begin(worker: { name: string; address: string }, again: boolean): Assignment;
  report(report: Report): Promise<unknown>;
}

interface Open {
  request: WorkRequest;
  ended: PromiseWithResolvers<JobOutcome>;
  leases: number;
  holder?: { leaseId: string; address: string };
  /** Its job in BullMQ. */
  job?: { pool: string; id: string };
}

/** Hands requests to workers through BullMQ, and listens to the worker that holds each. */
export interface Dispatcher {
  link: Link<WorkerMessage, CoordinatorMessage>;
  /** Settles once a worker has ended the request, however many it takes. */
  run(request: WorkRequest): Promise<JobOutcome>;
  close(): Promise<void>;
}

export async function startDispatcher(redis: Redis): Promise<Dispatcher> {
  const link: Dispatcher["link"] = new Link(redis);
  const queues = new Map<string, Queue<QueuedJob>>();
  const requests = new Map<string, Open>();

  async function hear(message: WorkerMessage): Promise<unknown> {
    const open = requests.get(message.request);
    if (!open) return REFUSED;
    const { request } = open;
    if (message.type !== "begin") {
      if (open.holder?.leaseId !== message.leaseId) return REFUSED;
      return message.type === "end" ? open.ended.resolve(message.outcome) : request.report(message);
    }
    dismiss(open);
    if (request.signal.aborted) return REFUSED;
    if (++open.leases > MOST_LEASES) {
      const message = `${MOST_LEASES} workers in a row were lost while they had this task`;
      const hint = "It may be what ends them, as by using up their memory. See their output.";
      open.ended.reject(new ExecutorError("io", message, { hint }));
      return REFUSED;
    }
    open.holder = { leaseId: message.leaseId, address: message.address };
    return request.begin({ name: message.worker, address: message.address }, open.leases > 1);
  }

  function cancel({ holder }: Open): void {
    if (holder) void link.tell(holder.address, { type: "cancel", leaseId: holder.leaseId });
  }

  function dismiss(open: Open): void {
    cancel(open);
    open.holder = undefined;
  }

  function queueOf(pool: string): Queue<QueuedJob> {
    const options = { connection: redis, prefix: PREFIX, streams: { events: { maxLen: 100 } } };
    if (!queues.has(pool)) queues.set(pool, new Queue<QueuedJob>(pool, options).on("error", ignore));
    return queues.get(pool)!;
  }

  /** The pool with the least of this process's work for each of its slots. */
  function idlest(workers: readonly WorkerInfo[]): string | undefined {
    const jobs = Map.groupBy(requests.values(), ({ job }) => job?.pool);
    const loads = [...Map.groupBy(workers, ({ pool }) => pool)].map(([pool, group]) => ({
      pool,
      load: (1 + (jobs.get(pool)?.length ?? 0)) / slotsIn(group),
    }));
    return loads.sort((a, b) => a.load - b.load)[0]?.pool;
  }

  /** Makes sure that the request has a job in a queue that some worker serves, if there is any such worker. */
  async function place(id: string, open: Open): Promise<void> {
    const workers = await workersWith(link, open.request.task);
    if (open.job) {
      const { pool, id: jobId } = open.job;
      const queue = queueOf(pool);
      // BullMQ hands a lost worker's job to another of its pool. With none left, the job can go once its lock has.
      const gone = workers.some((worker) => worker.pool === pool)
        ? (await queue.getJobState(jobId)) === "unknown"
        : (await queue.remove(jobId)) === 1;
      if (!gone) return;
      open.job = undefined;
      dismiss(open);
    }
    const pool = idlest(workers);
    if (pool === undefined || !requests.has(id)) return;
    open.job = { pool, id: randomUUID() };
    const queued = { coordinator: link.address, request: id };
    await queueOf(pool).add(open.request.name, queued, { jobId: open.job.id, ...REMOVED_WHEN_DONE });
  }

  async function watch(id: string, open: Open): Promise<JobOutcome> {
    const { request } = open;
    const ended = unlessAborted(open.ended.promise, request.signal);
    for (let servedAt = performance.now(); ; ) {
      const outcome =
        (await Promise.race([ended, place(id, open).catch(queueFailed)])) ?? (await orTimeout(ended, LOOK_EVERY_MS));
      if (outcome) return outcome;
      if (open.job) servedAt = performance.now();
      const waited = performance.now() - servedAt;
      if (waited > 2 * LOOK_EVERY_MS) request.notice("waiting for a worker that has this task's code and version");
      if (waited <= patience()) continue;
      const others = (await link.find("has:").catch(queueFailed)).length > 0;
      const why = others ? "those that are connected have other code or another version" : "none is connected";
      const hint = "Start `kirke worker` with the same pipeline, the same release of Kirke and the same --queue.";
      throw new ExecutorError("io", `no worker can run this task: ${why}`, { hint });
    }
  }

  async function run(request: WorkRequest): Promise<JobOutcome> {
    request.signal.throwIfAborted();
    const id = randomUUID();
    const open: Open = { request, ended: Promise.withResolvers(), leases: 0 };
    requests.set(id, open);
    try {
      return await watch(id, open);
    } catch (error) {
      cancel(open);
      if (open.job) queueOf(open.job.pool).remove(open.job.id).catch(ignore);
      const last =
        request.signal.aborted && open.holder ? await orTimeout(open.ended.promise, WIND_DOWN_MS) : undefined;
      if (last?.result) return last;
      throw error;
    } finally {
      requests.delete(id);
    }
  }

  async function close(): Promise<void> {
    link.close();
    await Promise.allSettled([...queues.values()].map((queue) => queue.close()));
  }

  await link.listen(hear);
  return { link, run, close };
}
