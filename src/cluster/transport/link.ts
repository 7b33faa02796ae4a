import { randomUUID } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import type { Redis } from "ioredis";
import { type ErrorReport, KirkeError, reportOf } from "../../common/error.ts";
import { ExecutorError } from "../../runtime/executor.ts";
import { masked } from "../../runtime/secrets/secrets.ts";
import { ignore, PREFIX } from "./redis.ts";

const RESEND_MS = 1000;
const REMEMBER_MS = 60_000;
/** After Redis has come back, how long the others get to find it again. */
const SETTLE_MS = 5000;

type Answer = { value: unknown } | { error: ErrorReport };
type Envelope = { id: string; from: string; body: unknown } | { id: string; answer: Answer };

/** The error that `reportOf` was given, as far as it can be rebuilt. */
export function errorFrom({ code, message, stack, ...details }: ErrorReport, inExecutor = false): Error {
  if (code === "bug") return Object.assign(new Error(message), { stack });
  return new (inExecutor ? ExecutorError : KirkeError)(code, message, details);
}

/** Settles as `work` does, or with undefined after a time. */
export function orTimeout<T>(work: Promise<T>, milliseconds: number): Promise<T | undefined> {
  const late = Promise.withResolvers<undefined>();
  const timer = setTimeout(late.resolve, milliseconds, undefined);
  return Promise.race([work, late.promise]).finally(() => clearTimeout(timer));
}

/** Nobody listens at an address any more. */
export class Gone extends Error {}

/**
 * Questions and answers between processes, over Redis's publish and subscribe, which stores nothing. A question is
 * repeated until it is answered, so it outlasts a restart of Redis, and is handled only once.
 */
export class Link<In, Out> {
  readonly address = randomUUID();
  readonly #redis: Redis;
  readonly #listener: Redis;
  /** Channels are shared by all of a server's databases. */
  readonly #prefix: string;
  readonly #asked = new Map<string, (answer: Answer) => void>();
  readonly #answered = new Map<string, Promise<Answer>>();
  #reconnectedAt = Number.NEGATIVE_INFINITY;
  #serial = 0;

  constructor(redis: Redis) {
    this.#redis = redis;
    this.#listener = redis.duplicate().on("error", ignore);
    this.#prefix = `${PREFIX}:${redis.options.db}:`;
    redis.on("ready", () => {
      this.#reconnectedAt = performance.now();
    });
  }

  async listen(handle: (message: In) => Promise<unknown>): Promise<void> {
    this.#listener.on("messageBuffer", (_channel: Buffer, bytes: Buffer) => {
      const envelope = deserialize(bytes) as Envelope;
      const { id } = envelope;
      if ("answer" in envelope) return this.#asked.get(id)?.(envelope.answer);
      if (!this.#answered.has(id)) {
        const answer = handle(envelope.body as In).then(
          (value) => ({ value }),
          (error) => ({ error: masked(reportOf(error)) }),
        );
        this.#answered.set(id, answer);
        void answer.then(() => setTimeout(() => this.#answered.delete(id), REMEMBER_MS).unref());
      }
      this.#answered
        .get(id)!
        .then((answer) => this.#send(envelope.from, { id, answer }))
        .catch(ignore);
    });
    await this.announce([this.address]);
  }

  #send(address: string, envelope: Envelope): Promise<number> {
    return this.#redis.publish(this.#prefix + address, serialize(envelope));
  }

  /** Throws `Gone` if the other process is. */
  async ask<T>(address: string, body: Out): Promise<T> {
    const id = `${this.address} ${this.#serial++}`;
    const { promise, resolve } = Promise.withResolvers<Answer>();
    this.#asked.set(id, resolve);
    try {
      for (;;) {
        const listeners = await this.#send(address, { id, from: this.address, body });
        if (listeners === 0 && performance.now() - this.#reconnectedAt > SETTLE_MS) throw new Gone();
        const answer = await orTimeout(promise, RESEND_MS);
        if (answer && "error" in answer) throw errorFrom(answer.error);
        if (answer) return answer.value as T;
      }
    } finally {
      this.#asked.delete(id);
    }
  }

  /** Sends a message that can be done without. */
  tell(address: string, body: Out): Promise<unknown> {
    return this.#send(address, { id: randomUUID(), from: this.address, body }).catch(ignore);
  }

  /** Makes names known to `find`, for as long as this process is connected. */
  async announce(names: readonly string[]): Promise<void> {
    await this.#listener.subscribe(...names.map((name) => this.#prefix + name));
  }

  async withdraw(names: readonly string[]): Promise<void> {
    await this.#listener.unsubscribe(...names.map((name) => this.#prefix + name));
  }

  /** The announced names that begin with `start`. */
  async find(start: string): Promise<string[]> {
    const channels = (await this.#redis.pubsub("CHANNELS", `${this.#prefix}${start}*`)) as string[];
    return channels.map((channel) => channel.slice(this.#prefix.length));
  }

  close(): void {
    this.#listener.disconnect();
  }
}
