import { Base, type ClusterMetadata, type Connection, findErrorBy, NetworkError } from "@platformatic/kafka";
import { onAbort } from "../../common/abort.ts";
import { KirkeError, messageOf } from "../../common/error.ts";
import { backoff, retry } from "../../common/retry.ts";
import { ABORT_DELAY, type ConnectorContext } from "../connector.ts";
import type { Location } from "../location.ts";
import type { AccessOptions } from "../service/credentials.ts";
import { type KafkaSettings, kafkaSettings } from "./settings.ts";

/** With waits that double from 125 ms, long enough in all for a new leader to be elected. */
const RETRIES = 7;

/** The client wraps an error in several others; the innermost says what happened. */
function innermost(error: unknown): unknown {
  const { errors, cause } = error as { errors?: unknown[]; cause?: unknown };
  const inner = errors?.at(-1) ?? cause;
  return inner ? innermost(inner) : error;
}

const isUnknownTopic = (error: unknown): boolean => messageOf(error).startsWith("Unknown topic");

/** One topic of a cluster. The client library does the connections, TLS and SASL. */
export class Topic {
  readonly name: string;
  readonly #label: string;
  readonly #settings: KafkaSettings;
  readonly #client: Base;
  readonly #signal: AbortSignal;
  readonly #closing = new AbortController();
  #metadata: ClusterMetadata | undefined;

  private constructor(label: string, settings: KafkaSettings, signal: AbortSignal) {
    this.name = settings.topic;
    this.#label = label;
    this.#settings = settings;
    this.#signal = AbortSignal.any([signal, this.#closing.signal]);
    this.#client = new Base({ ...settings.client, clientId: "kirke", retries: 0, connectTimeout: 10_000 });
  }

  /** Lends the topic to `use`, and closes its connections afterwards or on abort. */
  static async open<T>(
    at: Location,
    options: AccessOptions,
    io: ConnectorContext,
    use: (topic: Topic) => Promise<T>,
  ): Promise<T> {
    const topic = new Topic(at.label, kafkaSettings(at, options, io), io.signal);
    using _closer = onAbort(io.signal, () => topic.#close(), ABORT_DELAY);
    try {
      return await use(topic);
    } catch (error) {
      throw io.signal.aborted ? io.signal.reason : error;
    } finally {
      await topic.#close();
    }
  }

  /** Differs for a topic that is made anew. A broker before Kafka 2.8 has none, and the client then gives the name. */
  get id(): string | undefined {
    const id = this.#metadata?.topics.get(this.name)?.id;
    return id && id !== this.name && /[^0-]/.test(id) ? id : undefined;
  }

  async #close(): Promise<void> {
    this.#closing.abort();
    // An orderly close would wait for a stalled broker to take what is still unsent.
    for (const [, connection] of this.#client.connections) connection.socket?.destroy(new Error("closed"));
    await this.#client.close().catch(() => {});
  }

  #failure(cause: unknown): KirkeError {
    const { apiId, serverErrorMessage } = innermost(cause) as { apiId?: string; serverErrorMessage?: string };
    const why = serverErrorMessage ?? messageOf(innermost(cause));
    const { tls } = this.#settings.client;
    const hints: [RegExp, string][] = [
      [/ECONNREFUSED|ENOTFOUND|EAI_AGAIN/, "Check the address, and the one that the broker advertises."],
      [/certificate/i, "Give a private authority as tls: { ca }."],
      [/SASL/i, "Check username, password and sasl."],
      [/TOO_LARGE/, "Set maxMessageBytes to the topic's max.message.bytes."],
      [/closed|TLS|SSL|ECONNRESET|timed out/i, `Check tls, which is ${tls ? "on" : "off"}, and the credentials.`],
    ];
    const hint = hints.find(([pattern]) => pattern.test(`${apiId} ${why}`))?.[1];
    return new KirkeError("io", `${this.#label} failed: ${why.replace(/\.$/, "")}`, { hint, cause });
  }

  async #retrying<T>(work: (attempt: number) => Promise<T>, mayPass: (error: unknown) => boolean): Promise<T> {
    this.#signal.throwIfAborted();
    return retry(work, {
      signal: this.#signal,
      afterError: (error, attempt) => (attempt <= RETRIES && mayPass(error) ? backoff(attempt, 125, 8000) : undefined),
    }).catch((error) => Promise.reject(this.#failure(error)));
  }

  async #refresh(autocreateTopics = false): Promise<ClusterMetadata> {
    this.#metadata = await this.#client.metadata({ topics: [this.name], autocreateTopics, forceUpdate: true });
    return this.#metadata;
  }

  /** The count of partitions, or 0 if there is no such topic. With `create`, the broker may make it. */
  partitions(create = false): Promise<number> {
    // A new topic is unknown, and then leaderless, for a moment. A broker that cannot be reached at all fails at once.
    let unknownAllowed = create ? 4 : 0;
    const count = async (): Promise<number> => {
      try {
        return (await this.#refresh(create)).topics.get(this.name)?.partitionsCount ?? 0;
      } catch (error) {
        if (isUnknownTopic(error) && unknownAllowed-- === 0) return 0;
        throw error;
      }
    };
    return this.#retrying(
      count,
      (error) => isUnknownTopic(error) || findErrorBy(error as Error, "apiId", "LEADER_NOT_AVAILABLE") !== null,
    );
  }

  /** As `partitions`, for a topic that must be there. */
  async existingPartitions(create = false): Promise<number> {
    const count = await this.partitions(create);
    if (count > 0) return count;
    throw new KirkeError("io", `${this.#label} failed: there is no topic ${this.name}`, { hint: "Create it first." });
  }

  /** Puts a request to a partition's leader, again if the connection drops or the leader moves. */
  atLeader<T>(partition: number, request: (connection: Connection) => Promise<T>): Promise<T> {
    return this.#retrying(
      async (attempt) => {
        const { brokers, topics } = attempt > 1 ? await this.#refresh() : this.#metadata!;
        const leader = brokers.get(topics.get(this.name)!.partitions[partition]!.leader);
        if (!leader) throw new NetworkError(`partition ${partition} has no leader`);
        return request(await this.#client.connections.get(leader));
      },
      (error) => !!findErrorBy(error as Error, "canRetry", true) && !findErrorBy(error as Error, "canRetry", false),
    );
  }
}
