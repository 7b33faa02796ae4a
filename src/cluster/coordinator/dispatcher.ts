import { randomUUID } from "node:crypto";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { unlessAborted } from "../../common/abort.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { Link, orTimeout } from "../transport/link.ts";
import {
  type Assignment,
  type CoordinatorMessage,
  type Outcome,
  REFUSED,
  type Report,
  type Ticket,
  type WorkerMessage,
} from "../transport/protocol.ts";
import { ignore, PREFIX, patience, queueFailed, REMOVED_WHEN_DONE } from "../transport/redis.ts";
import { type Member, membersWith, slotsIn } from "./worker-registry.ts";

const LOOK_EVERY_MS = 500;
/** How long a cancelled task gets to say where it stopped. */
const WIND_DOWN_MS = 5000;
const MOST_DELIVERIES = 4;

/** One piece of work for whichever worker has its task. */
export interface Order {
  name: string;
  /** The task's key in the `Catalog`. */
  task: string;
  signal: AbortSignal;
  notice(message: string): void;
  /** A worker has taken it, and from now on is the only one that is heard. `again`: another had it before. */
  begin(worker: { name: string; address: string }, again: boolean): Assignment;
  report(report: Report): Promise<unknown>;
}

interface Open {
  order: Order;
  ended: PromiseWithResolvers<Outcome>;
  deliveries: number;
  holder?: { delivery: string; address: string };
  /** Its job in BullMQ. */
  job?: { pool: string; id: string };
}

/** Hands orders to workers through BullMQ, and listens to the worker that holds each. */
export class Dispatcher {
  readonly link: Link<WorkerMessage, CoordinatorMessage>;
  readonly #redis: Redis;
  readonly #queues = new Map<string, Queue<Ticket>>();
  readonly #open = new Map<string, Open>();

  constructor(redis: Redis) {
    this.#redis = redis;
    this.link = new Link(redis);
  }

  start(): Promise<void> {
    return this.link.listen((message) => this.#hear(message));
  }

  async #hear(message: WorkerMessage): Promise<unknown> {
    const open = this.#open.get(message.order);
    if (!open) return REFUSED;
    const { order } = open;
    if (message.type !== "begin") {
      if (open.holder?.delivery !== message.delivery) return REFUSED;
      return message.type === "end" ? open.ended.resolve(message.outcome) : order.report(message);
    }
    this.#dismiss(open);
    if (order.signal.aborted) return REFUSED;
    if (++open.deliveries > MOST_DELIVERIES) {
      open.ended.reject(
        new ExecutorError("io", `${MOST_DELIVERIES} workers in a row were lost while they had this task`, {
          hint: "It may be what ends them, as by using up their memory. See their output.",
        }),
      );
      return REFUSED;
    }
    open.holder = { delivery: message.delivery, address: message.address };
    return order.begin({ name: message.worker, address: message.address }, open.deliveries > 1);
  }

  #cancel({ holder }: Open): void {
    if (holder) void this.link.tell(holder.address, { type: "cancel", delivery: holder.delivery });
  }

  #dismiss(open: Open): void {
    this.#cancel(open);
    open.holder = undefined;
  }

  #queue(pool: string): Queue<Ticket> {
    if (!this.#queues.has(pool)) {
      const options = { connection: this.#redis, prefix: PREFIX, streams: { events: { maxLen: 100 } } };
      this.#queues.set(pool, new Queue<Ticket>(pool, options).on("error", ignore));
    }
    return this.#queues.get(pool)!;
  }

  members(task: string): Promise<Member[]> {
    return membersWith(this.link, task).catch(queueFailed);
  }

  /** The pool with the least of this process's work for each of its slots. */
  #idlest(members: readonly Member[]): string | undefined {
    const jobs = Map.groupBy(this.#open.values(), ({ job }) => job?.pool);
    const loads = [...Map.groupBy(members, ({ pool }) => pool)].map(([pool, group]) => ({
      pool,
      load: (1 + (jobs.get(pool)?.length ?? 0)) / slotsIn(group),
    }));
    return loads.sort((a, b) => a.load - b.load)[0]?.pool;
  }

  /** Makes sure that the order has a job in a queue that some worker serves, if there is any such worker. */
  async #place(id: string, open: Open): Promise<void> {
    const members = await this.members(open.order.task);
    if (open.job) {
      const { pool, id: jobId } = open.job;
      const queue = this.#queue(pool);
      // BullMQ hands a lost worker's job to another of its pool. With none left, the job can go once its lock has.
      const gone = members.some((member) => member.pool === pool)
        ? (await queue.getJobState(jobId)) === "unknown"
        : (await queue.remove(jobId)) === 1;
      if (!gone) return;
      open.job = undefined;
      this.#dismiss(open);
    }
    const pool = this.#idlest(members);
    if (pool === undefined || !this.#open.has(id)) return;
    open.job = { pool, id: randomUUID() };
    const ticket = { coordinator: this.link.address, order: id };
    await this.#queue(pool).add(open.order.name, ticket, { jobId: open.job.id, ...REMOVED_WHEN_DONE });
  }

  async #watch(id: string, open: Open): Promise<Outcome> {
    const { order } = open;
    const ended = unlessAborted(open.ended.promise, order.signal);
    for (let servedAt = performance.now(); ; ) {
      const outcome =
        (await Promise.race([ended, this.#place(id, open).catch(queueFailed)])) ??
        (await orTimeout(ended, LOOK_EVERY_MS));
      if (outcome) return outcome;
      if (open.job) servedAt = performance.now();
      const waited = performance.now() - servedAt;
      if (waited > 2 * LOOK_EVERY_MS) order.notice("waiting for a worker that has this task's code and version");
      if (waited <= patience()) continue;
      const others = (await this.link.find("has:").catch(queueFailed)).length > 0;
      throw new ExecutorError(
        "io",
        `no worker can run this task: ${others ? "those that are connected have other code or another version" : "none is connected"}`,
        { hint: "Start `kirke worker` with the same pipeline, the same release of Kirke and the same --queue." },
      );
    }
  }

  /** Settles once a worker has ended the order, however many it takes. */
  async run(order: Order): Promise<Outcome> {
    order.signal.throwIfAborted();
    const id = randomUUID();
    const open: Open = { order, ended: Promise.withResolvers(), deliveries: 0 };
    this.#open.set(id, open);
    try {
      return await this.#watch(id, open);
    } catch (error) {
      this.#cancel(open);
      if (open.job) this.#queue(open.job.pool).remove(open.job.id).catch(ignore);
      const last = order.signal.aborted && open.holder ? await orTimeout(open.ended.promise, WIND_DOWN_MS) : undefined;
      if (last?.result) return last;
      throw error;
    } finally {
      this.#open.delete(id);
    }
  }

  async close(): Promise<void> {
    this.link.close();
    await Promise.allSettled([...this.#queues.values()].map((queue) => queue.close()));
  }
}
