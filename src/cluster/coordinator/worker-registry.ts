import type { Link } from "../transport/link.ts";
import { queueFailed } from "../transport/redis.ts";

/** A worker that is connected. The workers of one `pool` have the same tasks, and share a BullMQ queue. */
export interface WorkerInfo {
  pool: string;
  slots: number;
  address: string;
}

/** What a worker announces, to say that it has a task. */
export const offerOf = (task: string, { pool, slots, address }: WorkerInfo): string =>
  ["has", task, pool, slots, address].join(":");

/** The workers that have a task. */
export async function workersWith(link: Pick<Link<never, never>, "find">, task: string): Promise<WorkerInfo[]> {
  return (await link.find(`has:${task}:`).catch(queueFailed)).map((offer) => {
    const [, , pool, slots, address] = offer.split(":");
    return { pool: pool!, slots: Number(slots), address: address! };
  });
}

export const slotsIn = (workers: readonly WorkerInfo[]): number => workers.reduce((sum, { slots }) => sum + slots, 0);
