import { once } from "node:events";
import { hostname } from "node:os";
import type { Worker as Thread } from "node:worker_threads";
import { type ErrorReport, messageOf, reportOf } from "../../common/error.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { interruption } from "../../runtime/failure.ts";
import { masked } from "../../runtime/secrets/secrets.ts";
import type { ClusterAddress } from "../coordinator/executor.ts";
import { offerOf } from "../coordinator/worker-registry.ts";
import { Gone, Link, orTimeout } from "../transport/link.ts";
import { openObjectStore } from "../transport/object-store.ts";
import {
  type Assignment,
  type CoordinatorMessage,
  type JobOutcome,
  type QueuedJob,
  REFUSED,
  type WorkerMessage,
} from "../transport/protocol.ts";
import { connectRedis, ignore, patience } from "../transport/redis.ts";
import type { Lease } from "./outbox.ts";
import type { FromThread, ThreadSettings, ToThread } from "./queue-thread.ts";
import type { TaskRegistry } from "./task-registry.ts";
import { WorkerCaches } from "./worker-cache.ts";
import { runAssignment } from "./worker-job.ts";

/** How long a worker that has nothing left to do waits for Redis before it ends. */
const CLOSE_MS = 3000;

/** `abandoned`: the job became another worker's, or its coordinator has gone. */
type JobStatus = "done" | "failed" | "cancelled" | "abandoned";

export type WorkerEvent =
  | { type: "worker-ready"; worker: string; tasks: number; concurrency: number }
  | { type: "worker-stopping"; running: number }
  | { type: "job-start"; pipeline: string; task: string }
  | { type: "job-end"; pipeline: string; task: string; status: JobStatus; ms: number; error?: ErrorReport };

export interface WorkerSettings extends ClusterAddress {
  registry: TaskRegistry;
  /** How many tasks or batches it has at a time. */
  concurrency: number;
  memory?: string;
  /** Starts `queue-thread.ts`. */
  startThread(settings: ThreadSettings): Thread;
  onEvent(event: WorkerEvent): void;
}

interface Held {
  controller: AbortController;
  /** Whether the lock still held, for the renewal that is under way. */
  renewal?: PromiseWithResolvers<boolean>;
  ended?: Promise<void>;
}

export interface ClusterWorker {
  /** Fails the tasks under way. False if there are none. */
  abort(error: unknown): boolean;
  /** Once `stop` aborts it takes no more jobs, and settles when those under way have ended. */
  serve(stop: AbortSignal): Promise<void>;
}

/** Gives a worker that takes jobs from a cluster's queue until it is stopped. */
export async function connectWorker(settings: WorkerSettings): Promise<ClusterWorker> {
  const { queue, registry, concurrency, onEvent } = settings;
  const name = `${hostname()}:${process.pid}`;
  const caches = new WorkerCaches(await openObjectStore(settings.store), settings.memory);
  const redis = await connectRedis(queue, patience());
  const link = new Link<CoordinatorMessage, WorkerMessage>(redis);
  const thread = settings.startThread({ url: queue, pool: registry.pool, slots: concurrency });
  const post = (message: ToThread): void => thread.postMessage(message);
  const leases = new Map<string, Held>();

  function abort(error: unknown): boolean {
    for (const { controller } of leases.values()) controller.abort(error);
    return leases.size > 0;
  }

  async function work(leaseId: string, { coordinator, request }: QueuedJob, held: Held): Promise<void> {
    const { controller } = held;
    let abandoned = false;
    const abandon = (): never => {
      abandoned = true;
      controller.abort(interruption());
      throw interruption();
    };
    const ask = async <T>(body: object): Promise<T> => {
      if (abandoned) abandon();
      const answer = await link
        .ask<T | typeof REFUSED>(coordinator, { ...body, request, leaseId } as WorkerMessage)
        .catch((error) => (error instanceof Gone ? REFUSED : Promise.reject(error)));
      return answer === REFUSED ? abandon() : (answer as T);
    };
    const renew = async (): Promise<void> => {
      if (!held.renewal) post({ type: "renew", leaseId });
      held.renewal ??= Promise.withResolvers();
      const renewed = await held.renewal.promise;
      held.renewal = undefined;
      if (!renewed) abandon();
    };
    const lease: Lease = { controller, ask, renew };
    const assignment = await ask<Assignment>({ type: "begin", worker: name, address: link.address });
    const about = { pipeline: assignment.run.pipeline, task: registry.tasks.get(assignment.task)!.name };
    const began = performance.now();
    onEvent({ type: "job-start", ...about });
    const outcome = await caches
      .use(assignment.run, (cache) => runAssignment(assignment, lease, cache, registry))
      .catch((error): JobOutcome => ({ ms: 0, error: masked(reportOf(error)), inExecutor: true }));
    await ask({ type: "end", outcome }).catch(ignore);
    const error = outcome.error?.code === "interrupted" ? undefined : outcome.error;
    const status = abandoned ? "abandoned" : error ? "failed" : outcome.error ? "cancelled" : "done";
    onEvent({ type: "job-end", ...about, status, ms: performance.now() - began, error });
  }

  /** A job ends in BullMQ however its task did. The coordinator adds another if it has heard no outcome. */
  function take(leaseId: string, queued: QueuedJob, listening: Promise<void>): void {
    const held: Held = { controller: new AbortController() };
    leases.set(leaseId, held);
    held.ended = listening
      .then(() => work(leaseId, queued, held))
      .catch(ignore)
      .finally(() => {
        leases.delete(leaseId);
        post({ type: "done", leaseId });
      });
  }

  async function serve(stop: AbortSignal): Promise<void> {
    const listening = link.listen(async (message) =>
      message.type === "cancel"
        ? leases.get(message.leaseId)?.controller.abort(interruption())
        : caches.end(message.run),
    );
    const signs = { ready: Promise.withResolvers<void>(), closed: Promise.withResolvers<void>() };
    const broken = once(thread, "error").then(([cause]) => {
      throw new ExecutorError("io", `cannot take jobs: ${messageOf(cause)}`, { cause });
    });
    thread.on("message", (message: FromThread) => {
      if (message.type === "job") take(message.leaseId, message.queued, listening);
      else if (message.type === "lock") leases.get(message.leaseId)?.renewal?.resolve(message.held);
      else signs[message.type].resolve();
    });
    const worker = { pool: registry.pool, slots: concurrency, address: link.address };
    const offers = [...registry.tasks.keys()].map((task) => offerOf(task, worker));
    try {
      await Promise.race([broken, Promise.all([listening, signs.ready.promise])]);
      if (offers.length > 0) await link.announce(offers);
      onEvent({ type: "worker-ready", worker: name, tasks: offers.length, concurrency });
      await Promise.race([broken, stop.aborted || once(stop, "abort")]);
      onEvent({ type: "worker-stopping", running: leases.size });
      link.withdraw(offers).catch(ignore);
      post({ type: "close" });
      // A job that was already on its way can still arrive.
      do {
        await Promise.all([...leases.values()].map(({ ended }) => ended));
        await orTimeout(signs.closed.promise, CLOSE_MS);
      } while (leases.size > 0);
    } finally {
      link.close();
      redis.disconnect();
      await Promise.all([caches.close(), thread.terminate()]);
    }
  }

  return { abort, serve };
}
