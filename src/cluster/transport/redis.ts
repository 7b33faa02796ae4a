import { Redis, type RedisOptions } from "ioredis";
import { KirkeError, messageOf } from "../../common/error.ts";
import { parseDuration } from "../../common/units.ts";
import { decoded } from "../../graph/credentials.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { conceal } from "../../runtime/secrets/secrets.ts";

const RECONNECT_MS = 250;

/** The start of every key and channel in Redis. */
export const PREFIX = "kirke";

const setting = (name: string, fallback: string): number => parseDuration(process.env[name] || fallback, name);

/** How long a run waits for a worker that has a task, or for Redis to come back. */
export const patience = (): number => setting("KIRKE_CLUSTER_WAIT", "60s");

/** The options of a BullMQ worker. A job whose worker is lost is always handed on: the coordinator keeps the count. */
export function workerOptions(connection: Redis) {
  const lockDuration = Math.ceil(setting("KIRKE_CLUSTER_LOCK", "30s"));
  return {
    connection,
    prefix: PREFIX,
    lockDuration,
    lockRenewTime: lockDuration / 3,
    stalledInterval: Math.ceil(lockDuration / 3),
    maxStalledCount: Number.MAX_SAFE_INTEGER,
    runRetryDelay: RECONNECT_MS,
  } as const;
}

export const REMOVED_WHEN_DONE = { removeOnComplete: true, removeOnFail: true } as const;

/** For an `error` event that only says that a connection is being made again. */
export const ignore = (): void => {};

/** Connects, or says at once why it cannot. Later commands wait out an outage of up to `wait` milliseconds. */
export async function connectRedis(url: string, wait = Number.POSITIVE_INFINITY): Promise<Redis> {
  const parsed = URL.parse(url);
  if (!parsed || !/^rediss?:$/.test(parsed.protocol) || !/^\/?\d*$/.test(parsed.pathname)) {
    throw new KirkeError("usage", "--queue is not a Redis URL", { hint: "Write it as redis://host:6379/0." });
  }
  const password = decoded(parsed.password) || process.env.KIRKE_QUEUE_PASSWORD || undefined;
  conceal([parsed.password, password]);
  const options = {
    host: parsed.hostname.replace(/^\[|\]$/g, "") || "localhost",
    port: Number(parsed.port || 6379),
    db: Number(parsed.pathname.slice(1)),
    username: decoded(parsed.username) || undefined,
    password,
    tls: parsed.protocol === "rediss:" ? {} : undefined,
    lazyConnect: true,
    retryStrategy: () => RECONNECT_MS,
    maxRetriesPerRequest: Number.isFinite(wait) ? Math.ceil(wait / RECONNECT_MS) : null,
  } satisfies RedisOptions;
  const redis = new Redis(options);
  let refusal: unknown;
  const note = (error: unknown): void => {
    refusal ??= error;
  };
  await redis.on("error", note).connect().catch(note);
  if (refusal === undefined) return redis;
  redis.disconnect();
  throw new ExecutorError("io", `cannot reach Redis at ${options.host}:${options.port}: ${messageOf(refusal)}`, {
    hint: "Check --queue. A password goes in its URL, or in KIRKE_QUEUE_PASSWORD.",
  });
}

/** Throws what Redis or BullMQ threw as a failure of the cluster. */
export function queueFailed(cause: unknown): never {
  if (cause instanceof KirkeError) throw cause;
  const gone = (cause as Error).name === "MaxRetriesPerRequestError";
  const why = gone ? "Redis has gone, and not come back" : messageOf(cause);
  throw new ExecutorError("io", `cannot use the queue: ${why}`, { cause });
}
